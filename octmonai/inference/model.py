"""A model on disk: `models/model.json` and `models/model.safetensors` in a bundle folder.

Both are read as data. The folder's configs, which can hold code, are never run here.
"""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import torch
from monai.utils import ensure_tuple
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors.torch import load_file, save

import octmonai
from octmonai.errors import InputError, concerning, reading
from octmonai.io.atomic import staging
from octmonai.io.facts import Levels
from octmonai.networks import build_network
from octmonai.networks.hardware import default_device, has_fast_bfloat16
from octmonai.networks.unet import Rectified
from octmonai.scanner import Scanner
from octmonai.scanner.keys import MAX_PROFILE_BYTES, describe

CARD, WEIGHTS = Path("models/model.json"), Path("models/model.safetensors")
_QUICK = ("restorer", "segmenter", "synthesizer")


class ModelCard(BaseModel):
    """What a model is, and what it was trained on."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal[1] = 1
    octmonai_version: str = octmonai.__version__
    method: str = Field(pattern="^[a-z][a-z0-9_]*$")
    network: str
    arguments: dict[str, Any]
    # Set for a network that maps pictures of this size; else it works at the input's own size.
    picture_size: tuple[int, int] | None = None
    images: Levels | None = None  # set for a model of finished images, which has no bit depth
    bits: list[int] = []
    contrasts: list[Literal["dopu", "retardation"]] = []  # that it estimates,
    intensity: Levels | None = None  # from images of this kind
    classes: list[str] = []
    scanner: Scanner | None = None
    data: dict[str, Any]
    validation: dict[str, float] = {}
    seconds: float | None = None  # of training

    @property
    def subject(self) -> str:
        """What the model is for, in a few words."""
        if self.bits:
            return f"{'/'.join(map(str, self.bits))} bits"
        return " and ".join(self.contrasts) or " or ".join(self.classes) or "images"


@dataclass(frozen=True)
class Model:
    card: ModelCard
    network: torch.nn.Module
    folder: Path

    @property
    def files(self) -> list[Path]:
        return [self.folder / CARD, self.folder / WEIGHTS]

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device


def load_model(
    folder: str | PathLike[str], device: torch.device | str | None = None, quick: bool = True
) -> Model:
    """Read the model in a bundle folder. `quick` lets a restorer use bfloat16 where that pays."""
    folder = Path(folder)
    card = read_card(folder)
    with reading(folder / WEIGHTS, "Copy the whole model folder again."):
        # Built without memory, so that a damaged card cannot ask for more than the weights hold.
        with torch.device("meta"), concerning(folder / CARD):
            network = build_network(card.network, card.arguments)
        network.load_state_dict(load_file(folder / WEIGHTS), assign=True)
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise InputError(f"{folder / WEIGHTS} holds NaN weights. Copy or train the model again.")
    device = torch.device(device or default_device())
    quick = quick and card.network in _QUICK and has_fast_bfloat16(device)
    network.to(device, torch.bfloat16 if quick else torch.float32, memory_format=_layout(card))  # type: ignore[call-overload]
    network.eval().requires_grad_(False)
    for layer in network.modules() if quick and device.type == "cpu" else ():
        if isinstance(layer, Rectified):
            layer.fuse()
    return Model(card, network, folder)


def plain_network(folders: Any, untrained: str | None = None) -> torch.nn.Module:
    """The first model's network in float32 on the CPU, for MONAI's checks and exporters. A bundle
    without weights gets the `untrained` one."""
    folder = Path(ensure_tuple(folders)[0])
    if untrained and not (folder / CARD).exists():
        return build_network(untrained, {}).eval()
    return load_model(folder, "cpu", quick=False).network


def _layout(card: ModelCard) -> torch.memory_format:
    return torch.contiguous_format if card.picture_size else torch.channels_last


def read_card(folder: Path) -> ModelCard:
    if not (folder / CARD).is_file() or (folder / CARD).stat().st_size > MAX_PROFILE_BYTES:
        raise InputError(f"{folder} holds no {CARD}. Name the output folder of a training run.")
    with concerning(folder / CARD):
        try:
            return ModelCard.model_validate_json((folder / CARD).read_bytes())
        except ValidationError as error:
            raise InputError(describe(error, ModelCard)) from None


def save_model(folder: Path, card: ModelCard, weights: dict[str, torch.Tensor]) -> None:
    with staging(folder / CARD.parent) as stage:
        tensors = {name: value.contiguous() for name, value in weights.items()}
        (stage / WEIGHTS.name).write_bytes(save(tensors))  # `save_file` lets only its owner read
        (stage / CARD.name).write_text(card.model_dump_json(indent=1, exclude_none=True) + "\n")
