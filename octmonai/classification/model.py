"""Classifying images with a trained model."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from octmonai.classification.images import (
    LabelledImages,
    colour_picture,
    open_labelled,
    scale_of,
    with_range,
)
from octmonai.classification.networks import SIZE, Classifier, extract_features, input_channels
from octmonai.errors import InputError
from octmonai.io.images.file import ImageFile
from octmonai.io.recordings.cases import Range, contrasts_in, data_source
from octmonai.io.recordings.finding import Paths
from octmonai.io.recordings.images import Images
from octmonai.locations import CLASSIFICATION
from octmonai.models.model import Model, Prediction, Signature, Source


class ClassifierModel(Model):
    title, bundle = "a classifier", CLASSIFICATION
    command = "classify IMAGES --model THIS_FOLDER --out classes.csv"

    def features(self, pictures: Iterable[np.ndarray]) -> torch.Tensor:
        return extract_features(self.network, pictures, input_channels(self.card.arguments))

    def probabilities(self, features: torch.Tensor) -> np.ndarray:
        if isinstance(self.network, Classifier):
            features = self.network.head(features.to(self.device))
        return features.softmax(dim=1).numpy(force=True)

    def open_like_training(
        self, paths: Paths | None, contrast: str | None = None, value_range: Range = None
    ) -> LabelledImages:
        """Labelled images, by default of the contrast and range that it was trained on."""
        trained = self.card.data.get("contrast")
        if contrast and trained and contrast != trained:
            raise InputError(
                f"{self.folder} was trained on {trained}, not {contrast}. Train another."
            )
        if trained and not contrast and trained in contrasts_in(data_source(paths)):
            contrast = trained
        return open_labelled(paths, contrast, value_range or self.card.data.get("range"))

    def check_scale(self, file: ImageFile) -> None:
        if scale_of(file) not in self.card.data["scales"]:
            raise InputError(
                f"{file.path} is on a {scale_of(file)} scale, which {self.folder} was not trained "
                "on. Export it like the training images."
            )

    def infer(self, scans: Images, **_: Any) -> Prediction:
        """Each B-scan has `"pred"`, the probability of each class."""
        stated = self.card.data.get("contrast"), self.card.data.get("range")
        files = [with_range(file, *stated) for file in scans.files]
        self.check_scale(files[0])
        pictures = (colour_picture(file, at) for file in files for at in range(file.shape[0]))
        found = self.probabilities(self.features(pictures))
        return Prediction(scans, ({"pred": own} for own in found), self.card.classes)

    @property
    def signature(self) -> Signature:
        return Signature(shape=(-1, -1, -1, -1), outputs=self.card.classes, output_shape=(-1,))

    def serve(self, data: Iterable[np.ndarray], **_: Any) -> dict[str, np.ndarray]:
        found = self.probabilities(self.features(map(_checked, data)))
        return dict(zip(self.card.classes, found.T, strict=True))

    def network_channels(self) -> tuple[list[str], list[str]]:
        colours = ["red", "green", "blue"] if input_channels(self.card.arguments) == 3 else ["grey"]
        return colours, [f"logit of {name}" for name in self.card.classes]

    def graphs(self) -> Any:
        return {"": (self.network, (input_channels(self.card.arguments), SIZE, SIZE))}


def classify(pictures: Iterable[np.ndarray], model: Source) -> dict[str, np.ndarray]:
    """Each class's probability for each picture: 0 to 1, (row, column) or (3, row, column)."""
    return ClassifierModel.load(model).serve(pictures)


def _checked(picture: np.ndarray) -> np.ndarray:
    fits = np.ndim(picture) == 2 or (np.ndim(picture) == 3 and len(picture) in (1, 3))
    if not (fits and 0 <= np.min(picture) <= np.max(picture) <= 1):
        raise InputError("give pictures from 0 to 1, each (row, column) or (3, row, column).")
    return np.reshape(picture, (-1, *np.shape(picture)[-2:]))
