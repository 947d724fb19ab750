"""A model on disk: `models/model.json` and `models/model.safetensors` in a bundle folder.

Both are read as data. The folder's configs, which can hold code, are never run here.
"""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

import octmonai
from octmonai.errors import InputError, concerning, reading
from octmonai.io.atomic import atomic
from octmonai.io.facts import Levels
from octmonai.io.marks import overwriting
from octmonai.io.tensors import load_tensors, save_tensors
from octmonai.scanner import Scanner
from octmonai.scanner.keys import MAX_PROFILE_BYTES, describe

if TYPE_CHECKING:
    import torch

CARD, WEIGHTS = Path("models/model.json"), Path("models/model.safetensors")
_COPY_AGAIN = "Copy the whole model folder again."
_COMPILED = {"restorer": "restorer:CompiledRestorer", "segmenter": "segmenter:CompiledSegmenter"}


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


class Model:
    """A card and its weights. On a CPU the shipped kinds run without torch, which loads slowly."""

    def __init__(self, folder: Path, device: torch.device | str | None, quick: bool) -> None:
        self.folder, self.card, self._device, self._quick = folder, read_card(folder), device, quick
        self._compiled: Any = None
        self._weights, _ = load_tensors(folder / WEIGHTS, _COPY_AGAIN)
        with reading(folder / WEIGHTS, _COPY_AGAIN):
            if not all(np.isfinite(weight).all() for weight in self._weights.values()):
                raise InputError(
                    f"{folder / WEIGHTS} holds NaN weights. Copy or train the model again."
                )
            if quick and self.card.network in _COMPILED and self.on_cpu:
                build = resolve_name(f"octmonai.compiled.{_COMPILED[self.card.network]}")
                self._compiled = build(self._weights, **self.card.arguments)
            else:
                self._stored  # noqa: B018 (so that damage shows now)

    @property
    def files(self) -> list[Path]:
        return [self.folder / CARD, self.folder / WEIGHTS]

    @cached_property
    def device(self) -> torch.device:
        import torch

        from octmonai.networks.hardware import default_device

        return torch.device(self._device or default_device())

    @cached_property
    def on_cpu(self) -> bool:
        return not (self._device or _has_gpu_driver()) or self.device.type == "cpu"

    @cached_property
    def _stored(self) -> torch.nn.Module:
        from octmonai.networks.registry import stored_network

        with concerning(self.folder / CARD):
            return stored_network(self.card.network, self.card.arguments, self._weights)

    @cached_property
    def network(self) -> torch.nn.Module:
        for part in self._stored.to(self.device).modules():
            if self._quick and self.on_cpu and hasattr(part, "freeze_for_cpu"):
                part.freeze_for_cpu()  # type: ignore[operator]
        return self._stored

    def predict(self, channels: np.ndarray, part: str = "__call__") -> np.ndarray:
        """The output of the network, or of a part of it, for one input without a batch axis."""
        if self._compiled:
            return getattr(self._compiled, part)(channels)
        import torch

        with torch.inference_mode():
            batch = torch.from_numpy(channels)[None].to(self.device)
            return getattr(self.network, part)(batch)[0].cpu().numpy()


def _has_gpu_driver() -> bool:
    for library in ("libcuda.so.1", "nvcuda.dll"):
        with suppress(OSError):
            return bool(ctypes.CDLL(library))
    return Path("/dev/kfd").exists()  # AMD's


def load_model(
    folder: str | os.PathLike[str], device: torch.device | str | None = None, quick: bool = True
) -> Model:
    """Read the model in a bundle folder, for a GPU if there is one.

    `quick` runs our small U-Nets in Numba on a CPU. Such a network cannot be trained or exported.
    """
    return Model(Path(folder), device, quick)


def plain_network(folders: Any, untrained: str | None = None) -> torch.nn.Module:
    """The first model's network in float32 on the CPU, for MONAI's checks and exporters. A bundle
    without weights gets the `untrained` one."""
    from octmonai.networks import build_network

    folder = Path(folders if isinstance(folders, str | os.PathLike) else folders[0])
    if untrained and not (folder / CARD).exists():
        return build_network(untrained, {}).eval()
    return load_model(folder, "cpu", quick=False).network


def read_card(folder: Path) -> ModelCard:
    if not (folder / CARD).is_file() or (folder / CARD).stat().st_size > MAX_PROFILE_BYTES:
        raise InputError(f"{folder} holds no {CARD}. Name the output folder of a training run.")
    with reading(folder / CARD, "Save it as UTF-8."):
        text = (folder / CARD).read_text("utf-8-sig")
    with concerning(folder / CARD):
        try:
            return ModelCard.model_validate_json(text)
        except ValidationError as error:
            raise InputError(describe(error, ModelCard)) from None


def save_model(folder: Path, card: ModelCard, weights: dict[str, torch.Tensor]) -> None:
    with overwriting(), atomic(folder / CARD) as target:
        target.write_text(card.model_dump_json(indent=1, exclude_none=True) + "\n", "utf-8")
        save_tensors(folder / WEIGHTS, {name: w.numpy(force=True) for name, w in weights.items()})
