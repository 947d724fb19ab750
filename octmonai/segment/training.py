"""What training a segmenter needs: its examples, its loss and its card."""

import hashlib
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from octmonai.io.recordings.finding import Paths
from octmonai.models.card import ModelCard
from octmonai.segment.labels import LabelledScans
from octmonai.segment.model import SegmenterModel, is_export, picture_of, spacing_of
from octmonai.segment.networks import Segmenter
from octmonai.segment.scans import grid_of
from octmonai.segment.transforms import RETINA_ROWS, RandGridd, RandViewsd, as_example
from octmonai.training.description import describe_data
from octmonai.training.validation import MixedPrecisionInferer

_MOST_BSCANS = 5000  # that are kept in memory


def boundary_cross_entropy(log_probability: Tensor, rows: Tensor, blur: float = 0.8) -> Tensor:
    """Cross-entropy against `rows` (batch, boundary, 1, aline), which are NaN where absent."""
    depths = log_probability.shape[2] - 1
    present = (rows >= 0) & (rows <= depths - 1)
    distance = (torch.arange(depths, device=rows.device)[:, None] - rows.nan_to_num(0)) / blur
    target = (-distance.square().clamp(max=100) / 2).softmax(dim=2) * present
    return -(torch.cat([target, ~present], dim=2) * log_probability).sum(dim=2).mean()


def two_stages(image: Tensor, network: Any) -> Tensor:
    """The inferer for `RandViewsd`'s examples. The two outputs lie one above the other too."""
    retina, band = (
        network.retina(image[:, :2, :RETINA_ROWS]),
        network.choroid(image[:, :, RETINA_ROWS:]),
    )
    return torch.cat([retina, band.expand(-1, 2, -1, -1)], dim=2)


def two_stage_loss(prediction: Tensor, rows: Tensor) -> Tensor:
    retina, band = prediction.tensor_split([RETINA_ROWS + 1], dim=2)
    return (
        boundary_cross_entropy(retina, rows[:, :2])
        + boundary_cross_entropy(band[:, :1], rows[:, 2:3], blur=0.6) / 2
        + boundary_cross_entropy(band[:, 1:], rows[:, 3:], blur=1.2)
    )


def direct_loss(logits: Tensor, rows: Tensor) -> Tensor:
    return boundary_cross_entropy(
        functional.pad(logits, (0, 0, 0, 1)).log_softmax(dim=2), rows, 1.0
    )


class Stages(NamedTuple):
    """How a network is shown its examples, and scored."""

    views: Callable[..., RandViewsd]
    inferer: Callable[..., Tensor]
    loss: Callable[[Tensor, Tensor], Tensor]

    def likelihood(self, prediction: np.ndarray, rows: np.ndarray) -> float:
        return -float(self.loss(torch.as_tensor(prediction)[None], torch.as_tensor(rows)[None]))


def stages_of(network: nn.Module) -> Stages:
    if isinstance(network, Segmenter):
        return Stages(RandViewsd, two_stages, two_stage_loss)
    return Stages(RandGridd, MixedPrecisionInferer(), direct_loss)


def validation_views(examples: Sequence[Any], views: Callable[..., RandViewsd]) -> list[Any]:
    """Some stretches of them, which are the same at every validation."""
    transform: Any = views(columns=192).set_random_state(0)
    return [transform(examples[at % len(examples)]) for at in range(48)]


def segmenter_card(network: dict[str, Any], data: dict[str, Any]) -> ModelCard:
    kind = "segmenter" if network["network"] == "segmenter" else "direct_segmenter"
    return ModelCard(method="segmenter", kind=kind, data=data, **network)


class LabelledExamples:
    """A user's images with their drawn boundaries, split by subject."""

    def __init__(
        self,
        images: Paths | None,
        truth: str | PathLike[str] | None,
        pixel_um: Sequence[float] | None,
        model: SegmenterModel,
        views: Callable[..., RandViewsd],
    ) -> None:
        self.scans = scans = LabelledScans(images, truth)
        self.split = scans.split()

        def example(index: int) -> dict[str, np.ndarray]:
            volume, at, rows = scans.bscans[index]
            spacing_um, picture = spacing_of(volume, pixel_um), picture_of(volume, at)
            grid, (down, across) = grid_of(
                picture, model.networks.retina, spacing_um, is_export(volume)
            )
            rows = (rows[:, across] - down.start + 0.5) * len(grid) / (down.stop - down.start) - 0.5
            places = (np.arange(grid.shape[1]) + 0.5) * rows.shape[1] / grid.shape[1] - 0.5
            return as_example(grid, np.array([np.interp(places, range(len(r)), r) for r in rows]))

        self.train = [example(at) for at in scans.spread(self.split.train, _MOST_BSCANS)]
        self.validation = validation_views(
            [example(at) for at in scans.spread(self.split.validation, 48)], views
        )

    def card(self, network: dict[str, Any]) -> ModelCard:
        # Apart from the fingerprint, which finds the held-out images whatever their labels.
        drawn = hashlib.sha256(b"".join(rows.tobytes() for _, _, rows in self.scans.bscans))
        data = describe_data(self.scans, self.split) | {"labels": drawn.hexdigest()[:12]}
        return segmenter_card(network, data)
