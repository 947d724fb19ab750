"""The engine and the inferer of every bundle's inference."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import Dataset
from monai.engines import Evaluator
from monai.inferers import Inferer
from monai.transforms import Compose
from monai.utils import convert_to_numpy
from torch import Tensor

from octmonai.errors import InputError
from octmonai.io.each import Writer, process
from octmonai.models.card import ModelCard
from octmonai.models.model import Prediction, model_of


class ModelInferer(Inferer):
    """Calls the model's own `infer`, as the command line does, with `options`.

    Given a tensor and a bare network, as by Deploy's bundle operator, it calls `serve` on a model
    that `metadata` describes.
    """

    def __init__(self, metadata: dict[str, Any], **options: Any) -> None:
        self.metadata, self.options = metadata, options

    def __call__(self, inputs: Any, network: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(network, torch.nn.Module):
            return self._serve(inputs, network)
        return network.infer(inputs, **self.options)

    def _serve(self, inputs: Tensor, network: torch.nn.Module) -> Tensor:
        model = model_of(
            ModelCard(**self.metadata["model_card"]), Path("the bundle"), inputs.device
        )
        model.network, own = network, model.signature
        data = convert_to_numpy(inputs).astype(own.dtype)
        data = data.reshape(-1, *data.shape[1 - len(own.shape) :])
        given = {name: self.options[name] for name, *_ in own.parameters if self.options.get(name)}
        found = model.serve(data, **given)
        result = np.stack([*found.values()]) if isinstance(found, dict) else found
        return torch.from_numpy(np.ascontiguousarray(result))[None]


class VolumeEvaluator(Evaluator):
    """An iteration takes one volume from `dataset` through `inferer` to `writer`.

    The volume streams, and so `preprocessing` and `postprocessing` get one B-scan at a time:
    `"image"`, and the task's results, each with a channel axis. A bad file stops no other.
    """

    def __init__(
        self,
        device: torch.device | str,
        dataset: Dataset,
        preprocessing: Compose,
        network: Any,
        inferer: Callable[..., Prediction],
        postprocessing: Compose,
        writer: Writer,
        val_handlers: Sequence[Any] | None = None,
    ) -> None:
        super().__init__(device, dataset.data, val_handlers=val_handlers, decollate=False)
        self.dataset, self.network, self.inferer, self.writer = dataset, network, inferer, writer
        self.before, self.after = preprocessing, postprocessing
        self.logger.disabled = True

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        def on_engine(job: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
            self._job, self._done = job, list[Any]()
            self.data_loader, self.state.epoch_length = items, len(items)
            if items:
                Evaluator.run(self, global_epoch)
            return self._done

        process(self.dataset.data, self._predict, self.writer, on_engine)

    def _iteration(self, engine: Any, batchdata: Any) -> dict:
        self._done.append(self._job(batchdata))
        return {}

    def _predict(self, item: dict[str, Any]) -> Prediction:
        scans = self.dataset.transform.transforms[0](item)["image"]  # type: ignore[attr-defined]
        if self.before.transforms:
            scans.files = [replace(f, read=partial(self._read, f.read)) for f in scans.files]
        found = self.inferer(scans, self.network)
        return found._replace(bscans=(_applied(self.after, bscan) for bscan in found.bscans))

    def _read(self, read: Callable[[int], np.ndarray], index: int) -> np.ndarray:
        return _applied(self.before, {"image": read(index)})["image"]


def _applied(transform: Compose, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if not transform.transforms:
        return arrays
    changed = transform({key: array[None].copy() for key, array in arrays.items()})
    if any(changed[key].shape[1:] != array.shape for key, array in arrays.items()):
        raise InputError("a transform changes the size of a B-scan. Use only ones that keep it.")
    return {key: convert_to_numpy(changed[key])[0].astype(a.dtype) for key, a in arrays.items()}
