"""What training a classifier needs."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

import numpy as np
import torch
import yaml
from ignite.engine import Events
from monai.data import Dataset
from monai.inferers import SimpleInferer
from torch import Tensor, nn
from torch.nn import functional

from octmonai.classification.datasets import LabelledPictures, as_features
from octmonai.classification.images import LabelledImages, scale_of
from octmonai.classification.networks import Classifier, Head, input_channels, load_imagenet
from octmonai.errors import InputError
from octmonai.io.recordings.scans import Split
from octmonai.locations import CLASSIFICATION, bundle_path
from octmonai.models.card import ModelCard
from octmonai.training.description import describe_data
from octmonai.training.schedules import constant_then_linear
from octmonai.training.trainer import ConditionalTrainer
from octmonai.training.validation import MixedPrecisionInferer

Items = Sequence[dict[str, Any]]


class Examples:
    """The items, parameters and losses with which `network` is trained.

    Ours starts from ImageNet's `weights`. Unless `fine_tune` is set only its last layer learns, so
    the features are computed once and the epochs see only those. Any other network learns whole.
    """

    def __init__(
        self,
        images: LabelledImages,
        split: Split,
        network: nn.Module,
        arguments: dict[str, Any],
        fine_tune: bool,
        weights: str | PathLike[str] | None,
    ) -> None:
        channels = input_channels(arguments)
        pictures = [LabelledPictures(images, part, channels) for part in split[1:3]]
        self.train: Items = pictures[0]
        self.validation: Items = pictures[1]
        self.parameters: list[dict[str, Any]] = [{"params": network.parameters()}]
        self.losses = balanced_losses(pictures[0].labels, len(images.classes))
        self.inferer: Callable[..., Tensor] = MixedPrecisionInferer()
        if not isinstance(network, Classifier):
            if weights:
                raise InputError("--weights are ResNet-18's, and network_def is not. Drop one.")
            return
        load_imagenet(network, weights)
        features = as_features(pictures[0], network)
        network.head.standardise(torch.stack([item["image"] for item in features]))
        self.parameters = [{"params": network.head.parameters()}]
        if fine_tune:
            self.parameters.append({"params": network.resnet.parameters(), "share": 0.1})
        else:
            self.train, self.validation = features, as_features(pictures[1], network)
            self.inferer = lambda batch, whole: whole.head(batch)


def balanced_losses(labels: Sequence[int], classes: int) -> list[dict[str, Any]]:
    """Cross-entropy in which each class weighs the same."""
    weights = torch.tensor(1 / np.maximum(np.bincount(labels, minlength=classes), 1)).float()

    def loss(logits: Tensor, label: Tensor) -> Tensor:
        return functional.cross_entropy(logits, label, weights.to(logits.device))

    return [{"name": "cross_entropy", "loss": loss, "weight": 1.0}]


def log_likelihood(logits: Any, label: Any) -> float:
    """Of one item's true class. Unlike accuracy, it seldom ties on a small validation part."""
    return float(torch.as_tensor(logits).log_softmax(dim=0)[int(label)])


def fit_head(
    train: Items,
    validation: Items,
    classes: int,
    epochs: int,
    batch_size: int,
    learning_rate: float,
) -> Head:
    """What the bundle's training does, for features that are in memory and with no files."""
    head = Head(classes)
    head.standardise(torch.stack([item["image"] for item in train]))
    trainer = ConditionalTrainer(
        "cpu",
        epochs,
        Dataset(train),
        head,
        SimpleInferer(),
        torch.optim.Adam(head.parameters(), learning_rate, fused=True),
        balanced_losses([item["label"] for item in train], classes),
        constant_then_linear,
        batch_size,
    )
    kept: list[tuple[float, dict[str, Tensor]]] = []

    @trainer.on(Events.EPOCH_COMPLETED)
    @torch.no_grad()
    def validate() -> None:
        logits = head(torch.stack([item["image"] for item in validation]))
        score = sum(map(log_likelihood, logits, (item["label"] for item in validation)))
        kept.append((score, {name: value.clone() for name, value in head.state_dict().items()}))

    trainer.run()
    head.load_state_dict(max(kept, key=lambda pair: pair[0])[1])
    return head.requires_grad_(False)


def cross_validate(features: Tensor, labels: Sequence[int], folds: Sequence[Split]) -> Tensor:
    """Each item's logits, from a last layer that is fitted anew for the fold that tests it."""
    config = yaml.safe_load((bundle_path(CLASSIFICATION) / "configs/train.yaml").read_bytes())
    settings = {key: config[key] for key in ("epochs", "batch_size", "learning_rate")}
    items = [{"image": x, "label": int(y)} for x, y in zip(features, labels, strict=True)]
    logits = torch.zeros(len(items), classes := int(max(labels)) + 1)
    for _, train, validation, test in folds:
        head = fit_head(
            [items[n] for n in train], [items[n] for n in validation], classes, **settings
        )
        logits[test] = head(features[test])
    return logits


def describe_classifier(
    network: dict[str, Any], fine_tune: bool, images: LabelledImages, split: Split
) -> ModelCard:
    data = describe_data(images, split)
    trained = {images.case_of[index].label for index in split.train}
    if len(images.classes) < 2 or trained != set(images.classes):
        raise InputError(
            f"{images} has the classes {images.classes}, and its training part {sorted(trained)}. "
            "Give two classes or more, each with three subjects or more."
        )
    own = network["network"].rpartition(".")[2].lower()
    method = "resnet18" + "_fine_tuned" * fine_tune if own == "classifier" else own
    stated = {"contrast": images.contrast, "range": images.value_range}
    scales = sorted(set(map(scale_of, images.files)))
    return ModelCard(
        method=method,
        **network,
        classes=images.classes,
        data=data | stated | {"scales": scales, "simulated": images.simulated},
    )
