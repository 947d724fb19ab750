"""Fitting the classifier's last layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from monai.data import Dataset
from monai.inferers import SimpleInferer
from torch import Tensor

from octmonai.networks.classifier import Head
from octmonai.training.schedules import constant_then_linear
from octmonai.training.trainer import ConditionalTrainer

Items = Sequence[dict[str, Any]]


def prepare_head(head: Head, features: Items) -> list[dict[str, Any]]:
    """Standardise `head` for the training features, and return losses that weigh classes alike."""
    head.standardise(torch.stack([item["image"] for item in features]))
    counts = np.bincount([item["label"] for item in features], minlength=head.out_features)
    weights = torch.tensor(
        1 / np.maximum(counts, 1), dtype=torch.float32, device=head.weight.device
    )
    return [{"name": "cross_entropy", "loss": torch.nn.CrossEntropyLoss(weights), "weight": 1.0}]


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
    trainer = ConditionalTrainer(
        "cpu",
        epochs,
        Dataset(train),
        head,
        SimpleInferer(),
        torch.optim.Adam(head.parameters(), learning_rate, fused=True),
        prepare_head(head, train),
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
