"""Restoring finished images, with a model that was trained on pairs of them."""

from os import PathLike
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.inference.model import Model
from octmonai.inference.outputs import save_images
from octmonai.inference.restoration import ModelSource, as_model
from octmonai.recordings import Images
from octmonai.signal.display import resize


def restore_image(images: Images, index: int, model: Model) -> np.ndarray:
    """One B-scan, restored, on the scale on which it is stored."""
    trained = model.card.images
    if trained is None or trained.scale != images.levels.scale:
        kind = f"images on a {trained.scale} scale" if trained else "raw fringes"
        raise InputError(
            f"{images} holds images on a {images.levels.scale} scale, but {model.folder} restores "
            f"{kind}. Train a model on such images, with --reference."
        )
    levels = trained if trained.range else images.levels
    return levels.from_picture(restore_picture(images.picture(index, levels), model))


def restore_picture(picture: np.ndarray, model: Model) -> np.ndarray:
    """From 0 to 1, with axes (depth, aline)."""
    if size := model.card.picture_size:
        return resize(model.predict(resize(picture, size)[None])[0], picture.shape)
    return model.predict(picture[None])[0]


def restore_images(images: Images, model: ModelSource) -> np.ndarray:
    """All of `open_images`'s B-scans, restored, with axes (bscan, depth, aline)."""
    images.check_one_size()
    loaded = as_model(model)
    return np.array([restore_image(images, index, loaded) for index in range(len(images))])


def save_restored_images(
    images: Images, out: str | PathLike[str], model: ModelSource, laterality: str | None = None
) -> list[Path]:
    loaded = as_model(model)
    return save_images(
        images,
        Path(out),
        laterality,
        "restored",
        lambda at: restore_image(images, at, loaded),
        loaded.files,
    )
