"""A model: `models/model.json` and `models/model.safetensors` in a bundle folder.

Both are read as data. The folder's configs, which can hold code, are never run here. Each task's
`model.py` has a subclass for each kind of method, and all that differs between methods is on those.
"""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from octmonai.errors import InputError, naming_file, reading
from octmonai.io.tensors import load_tensors
from octmonai.locations import bundle_path
from octmonai.models.card import CARD, WEIGHTS, ModelCard, read_card
from octmonai.models.registry import COMPILED

if TYPE_CHECKING:
    import torch


# Imported on use, so that no task loads another's libraries.
TYPES = {
    "restorer": "octmonai.restoration.model:RestorerModel",
    "picture_restorer": "octmonai.restoration.model:PictureModel",
    "image_restorer": "octmonai.restoration.images:ImageModel",
    "denoiser": "octmonai.denoising.model:DenoiserModel",
    "segmenter": "octmonai.segment.model:SegmenterModel",
    "direct_segmenter": "octmonai.segment.model:DirectSegmenterModel",
    "synthesizer": "octmonai.polarization.model:SynthesisModel",
    "tiled_synthesizer": "octmonai.polarization.model:TiledSynthesisModel",
    "classifier": "octmonai.classification.model:ClassifierModel",
}
_COPY_AGAIN = "Copy the whole model folder again."


class Prediction(NamedTuple):
    """What `Model.infer` gives. The B-scans may be computed only as they are drawn."""

    source: Any  # the recording or images
    bscans: Iterable[dict[str, np.ndarray]]
    details: Any = None  # whatever else the task's writer needs


class Signature(NamedTuple):
    """Of `Model.serve`, for MLflow. A size of -1 is free."""

    dtype: str = "float32"
    shape: tuple[int, ...] = (-1, -1, -1)
    outputs: Sequence[str | None] = (None,)
    output_shape: tuple[int, ...] = (-1, -1, -1)
    parameters: Sequence[tuple[str, str, Any]] = ()  # name, type and default


class Model(ABC):
    title: ClassVar[str] = "a model"
    bundle: ClassVar[str]  # whose configs run it
    shipped: ClassVar[bool] = False  # whether that bundle has weights of this kind
    inference_config: ClassVar[str] = "inference"
    command: ClassVar[str]  # an example of its use

    def __init__(
        self,
        folder: Path,
        card: ModelCard,
        device: torch.device | str | None = None,
        quick: bool = True,
    ) -> None:
        self.folder, self.card, self._device, self._quick = folder, card, device, quick

    @classmethod
    def load(cls, source: Source, device: torch.device | str | None = None) -> Self:
        """`source` as a model of this type. None stands for the shipped one."""
        if not (source or cls.shipped):
            raise InputError(f"no model is given. Train {cls.title}, and name it with --model.")
        if isinstance(source, Model):
            model = source
        else:
            model = load_model(source, device) if source else _shipped(cls.bundle, device)
        if not isinstance(model, cls):
            raise InputError(
                f"{model.folder} is {model.title}, not {cls.title}. Use another model."
            )
        return model

    @abstractmethod
    def infer(self, scans: Any, **options: Any) -> Prediction:
        """The task's results for an opened recording or volume of images."""

    @abstractmethod
    def serve(self, data: np.ndarray, **parameters: Any) -> Any:
        """The same for an array, as `signature` describes it."""

    @property
    def signature(self) -> Signature:
        return Signature()

    def network_channels(self) -> tuple[list[str], list[str]]:
        """What the network's input and output channels are."""
        return ["picture, 0 to 1"], ["picture, 0 to 1"]

    def graphs(self) -> dict[str, tuple[torch.nn.Module, tuple[int, ...]]]:
        """Each network to export, by what is added to the file's name, with an input's shape."""
        return {"": (self.network, (len(self.network_channels()[0]), 320, 288))}

    @property
    def files(self) -> list[Path]:
        return [self.folder / CARD, self.folder / WEIGHTS]

    @cached_property
    def device(self) -> torch.device:
        import torch

        from octmonai.models.hardware import default_device

        return torch.device(self._device or default_device())

    @cached_property
    def weights(self) -> dict[str, np.ndarray]:
        weights, _ = load_tensors(self.folder / WEIGHTS, _COPY_AGAIN)
        if not all(np.isfinite(weight).all() for weight in weights.values()):
            raise InputError(
                f"{self.folder / WEIGHTS} holds NaN weights. Copy or train the model again."
            )
        return weights

    @cached_property
    def network(self) -> torch.nn.Module:
        """The torch module. Once it has been asked for, the model runs it, with any changes."""
        from octmonai.models.torch_networks import stored_network

        weights = self.weights
        with reading(self.folder / WEIGHTS, _COPY_AGAIN), naming_file(self.folder / CARD):
            return stored_network(self.card.network, self.card.arguments, weights).to(self.device)

    @cached_property
    def _compiled(self) -> Any:
        from octmonai._kernels.lanes import has_wide_vectors

        on_cpu = not (self._device or _has_gpu_driver()) or self.device.type == "cpu"
        if not (self._quick and on_cpu and self.card.network in COMPILED and has_wide_vectors()):
            return None
        with reading(self.folder / WEIGHTS, _COPY_AGAIN):
            return resolve_name(COMPILED[self.card.network])(self.weights, **self.card.arguments)

    @property
    def back_end(self) -> Any:
        """What runs the network: on a CPU with wide vectors its twin in Numba, if it has one; and
        else torch."""
        return self.network if "network" in vars(self) else self._compiled or self.network

    def predict(self, channels: np.ndarray, part: str = "") -> np.ndarray:
        """The output of the network, or of a part of it, for one input without a batch axis."""
        back_end = self.back_end
        network = getattr(back_end, part) if part else back_end
        if "network" not in vars(self):
            return network(channels)
        import torch

        from octmonai.models.torch_networks import run_network

        with torch.inference_mode():
            batch = torch.from_numpy(np.asarray(channels, np.float32))[None].to(self.device)
            return run_network(network, batch)[0].cpu().numpy()


Source = Model | str | PathLike[str] | None


def model_of(
    card: ModelCard, folder: Path, device: torch.device | str | None = None, quick: bool = True
) -> Model:
    """The model of the card's type, which reads its weights when it first needs them."""
    if card.kind not in TYPES:
        raise InputError(f"{folder / CARD} is of an unknown kind, {card.kind!r}. Upgrade octmonai.")
    return resolve_name(TYPES[card.kind])(folder, card, device, quick)


def load_model(
    folder: str | PathLike[str], device: torch.device | str | None = None, quick: bool = True
) -> Model:
    """Read the model in a bundle folder, for a GPU if there is one. Without `quick`, it always
    runs in torch."""
    model = model_of(read_card(Path(folder)), Path(folder), device, quick)
    model.back_end  # noqa: B018 (so that damage shows now)
    return model


@cache
def _shipped(bundle: str, device: torch.device | str | None) -> Model:
    return load_model(bundle_path(bundle), device)


def _has_gpu_driver() -> bool:
    for library in ("libcuda.so.1", "nvcuda.dll"):
        with suppress(OSError):
            return bool(ctypes.CDLL(library))
    return Path("/dev/kfd").exists()  # AMD's
