"""Labelled images as the items of a MONAI data set."""

from collections.abc import Sequence
from typing import Any

from octmonai.classification.images import LabelledImages
from octmonai.classification.networks import Classifier, as_input, extract_features
from octmonai.data.items import LazyItems


class LabelledPictures(LazyItems):
    """Each item is an `"image"`, and its class's number as `"label"`."""

    def __init__(self, images: LabelledImages, indices: Sequence[int], channels: int = 3) -> None:
        self.images, self.indices, self.channels = images, indices, channels
        self.labels = [images.classes.index(images.case_of[index].label) for index in indices]

    def __len__(self) -> int:
        return len(self.indices)

    def read(self, index: int) -> dict[str, Any]:
        picture = self.images.picture(self.indices[index])
        return {"image": as_input(picture, self.channels), "label": self.labels[index]}


def as_features(pictures: LabelledPictures, network: Classifier) -> list[dict[str, Any]]:
    """The same items with each `"image"` replaced by its features, which a frozen network would
    give again in every epoch."""
    features = extract_features(network, map(pictures.images.picture, pictures.indices))
    return [{"image": x, "label": y} for x, y in zip(features, pictures.labels, strict=True)]
