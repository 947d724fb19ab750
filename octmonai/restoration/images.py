"""Restoring finished images, with a model that was trained on pairs of them."""

from typing import Any

import numpy as np

from octmonai.errors import InputError
from octmonai.io.recordings.images import Images
from octmonai.locations import RESTORATION
from octmonai.models.model import Model, Prediction, Source
from octmonai.signal.display import resize


class ImageModel(Model):
    title, bundle, inference_config = "a model of images", RESTORATION, "inference_images"
    command = "restore IMAGES --model THIS_FOLDER --out restored.nii"

    def restore_picture(self, picture: np.ndarray) -> np.ndarray:
        """From 0 to 1, with axes (depth, aline)."""
        if size := self.card.picture_size:
            return resize(self.predict(resize(picture, size)[None])[0], picture.shape)
        return self.predict(picture[None])[0]

    def infer(self, scans: Images, **_: Any) -> Prediction:
        """Each B-scan has `"pred"`, on the scale on which it is stored."""
        trained = self.card.images
        assert trained
        if trained.scale != scans.levels.scale:
            raise InputError(
                f"{scans} holds images on a {scans.levels.scale} scale, but {self.folder} restores "
                f"images on a {trained.scale} scale. Train a model on such images, with "
                f"--reference."
            )
        levels = trained if trained.range else scans.levels
        pictures = (self.restore_picture(scans.picture(at, levels)) for at in range(len(scans)))
        return Prediction(scans, ({"pred": levels.from_picture(one)} for one in pictures), self)

    def serve(self, data: np.ndarray, **_: Any) -> np.ndarray:
        return np.array([self.restore_picture(picture) for picture in data])


def restore_images(images: Images, model: Source) -> np.ndarray:
    """All of `open_images`'s B-scans, restored, with axes (bscan, depth, aline)."""
    images.check_one_size()
    return np.array([bscan["pred"] for bscan in ImageModel.load(model).infer(images).bscans])
