"""Classifying images with a trained model."""

import csv
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from octmonai import workers
from octmonai.errors import InputError
from octmonai.inference.each import for_each, raise_if_failed
from octmonai.inference.model import Model, load_model
from octmonai.io.atomic import atomic, protect
from octmonai.io.images import IMAGE_SUFFIXES, ImageFile, open_image_file
from octmonai.io.marks import Kind, check_replaceable
from octmonai.io.tables import as_text
from octmonai.networks.classifier import extract_features
from octmonai.recordings.cases import colour_picture, images_under, scale_of
from octmonai.recordings.finding import Paths, as_paths, find_files

Source = Model | str | PathLike[str] | None


def as_classifier(source: Source, device: torch.device | str | None = None) -> Model:
    if not source:
        raise InputError("no model is given. Train a classifier, and name it with --model.")
    model = source if isinstance(source, Model) else load_model(source, device)
    if not model.card.classes:
        raise InputError(f"{model.folder} is no classifier. Use another model.")
    return model


def classify(pictures: Iterable[np.ndarray], model: Source) -> dict[str, np.ndarray]:
    """Each class's probability for each picture: 0 to 1, (row, column) or (3, row, column)."""
    loaded = as_classifier(model)

    def checked(picture: np.ndarray) -> np.ndarray:
        fits = np.ndim(picture) == 2 or (np.ndim(picture) == 3 and len(picture) in (1, 3))
        if not (fits and 0 <= np.min(picture) <= np.max(picture) <= 1):
            raise InputError("give pictures from 0 to 1, each (row, column) or (3, row, column).")
        return np.reshape(picture, (-1, *np.shape(picture)[-2:]))

    found = probabilities(loaded, extract_features(loaded.network, map(checked, pictures)))  # type: ignore[arg-type]
    return dict(zip(loaded.card.classes, found.T, strict=True))


def probabilities(model: Model, features: torch.Tensor) -> np.ndarray:
    network: Any = model.network
    return network.head(features.to(model.device)).softmax(dim=1).cpu().numpy()


def check_kind(model: Model, file: ImageFile) -> None:
    if scale_of(file) not in model.card.data["scales"]:
        raise InputError(
            f"{file.path} is on a {scale_of(file)} scale, which {model.folder} was not trained on. "
            "Export it like the training images."
        )


def save_classes(inputs: Paths | None, out: str | PathLike[str], model: Source) -> None:
    """A CSV file with a row for each B-scan: its likeliest class, and each one's probability."""
    loaded, out, paths = as_classifier(model), Path(out), list[Path]()
    for root in as_paths(inputs or []):
        paths += (root.is_dir() and images_under(root)) or find_files(root, IMAGE_SUFFIXES)
    if not paths or out.suffix.lower() != ".csv":
        raise InputError(f"{out}: give some images, and an output that ends in .csv.")
    protect(paths, out)
    kind = Kind("table of classes")
    check_replaceable(out.parent, [out.name], kind)
    classes = loaded.card.classes

    def rows_of(path: Path) -> list[list[object]]:
        files = open_image_file(path)
        check_kind(loaded, files[0])
        pictures = (colour_picture(file, at) for file in files for at in range(file.shape[0]))
        name, found = as_text(path.as_posix()), np.transpose([*classify(pictures, loaded).values()])
        return [
            [name, index, as_text(classes[own.argmax()]), *(f"{p:.5f}" for p in own)]
            for index, own in enumerate(found)
        ]

    sources = {path: path for path in paths}
    if (done := for_each(rows_of, sources)) and workers.is_first():
        with atomic(out, kind) as target, target.open("w", newline="", encoding="utf-8") as file:
            heading = ["file", "bscan", "class", *(f"p_{name}" for name in classes)]
            csv.writer(file).writerows([heading, *(row for rows in done for row in rows)])
        print(f"The classes of {sum(map(len, done))} images are in {out}")
    raise_if_failed(len(sources) - len(done), len(sources))
