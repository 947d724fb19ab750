"""A model folder as an MLflow model. Loading one runs this module, and unpickles nothing."""

from dataclasses import dataclass
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np

import octmonai.tracking  # which turns MLflow's telemetry off
from octmonai.errors import InputError
from octmonai.inference.classification import classify
from octmonai.inference.images import restore_picture
from octmonai.inference.model import Model, ModelCard, load_model
from octmonai.inference.restoration import restore
from octmonai.inference.segmentation import find_boundaries
from octmonai.inference.synthesis import contrasts_of, takes_pictures
from octmonai.io.facts import Levels
from octmonai.scanner import Scanner
from octmonai.scanner.keys import parse_mapping
from octmonai.signal.contrasts import intensity_picture

MLFLOW_FILES = ("MLmodel", "requirements.txt")
_VOLUME = (-1, -1, -1)


def write_mlmodel(folder: Path, card: ModelCard) -> None:
    """The files with which MLflow takes a folder that holds `models/` for a model of its own."""
    import mlflow.models
    from mlflow.types import ParamSchema, ParamSpec, Schema, TensorSpec

    def volume(name: str | None = None) -> Any:
        return TensorSpec(np.dtype("float32"), _VOLUME, name)

    given, result, options = volume(), [volume()], []
    if card.bits:
        given = TensorSpec(
            np.dtype("uint16"), (-1, -1, card.scanner.samples if card.scanner else -1)
        )
        options = [ParamSpec("scanner", "string", ""), ParamSpec("bit_depth", "long", 0)]
    elif card.contrasts:
        spreads = [] if card.picture_size else [f"{name}_uncertainty" for name in card.contrasts]
        result = [volume(name) for name in ("mask", *card.contrasts, *spreads)]
    elif card.classes:
        given = TensorSpec(np.dtype("float32"), (-1, *_VOLUME))
        result = [TensorSpec(np.dtype("float32"), (-1,), name) for name in card.classes]
    elif card.network == "segmenter":
        options = [ParamSpec(f"{axis}_um", "double", 0.0) for axis in ("bscan", "depth", "aline")]
    parameters: Any = ParamSchema(options) if options else None
    signature = mlflow.models.ModelSignature(Schema([given]), Schema(result), parameters)
    described = mlflow.models.Model(signature=signature)
    described.add_flavor(
        "python_function", loader_module=__name__, data="models", python_version=python_version()
    )
    described.save(str(folder / "MLmodel"))
    (folder / "requirements.txt").write_text(f"octmonai>={octmonai.__version__}\n", "utf-8")


@dataclass(frozen=True)
class _Predictor:
    model: Model

    def predict(self, data: np.ndarray, params: dict[str, Any] | None = None) -> Any:
        model, card, params = self.model, self.model.card, params or {}
        if card.bits:
            return restore(data, self._scanner(params), model=model)
        if card.classes:
            return classify(data, model)
        if card.images:
            return np.array([restore_picture(picture, model) for picture in data])
        if card.intensity:
            shown = takes_pictures(model)
            levels = Levels(scale="display", range=(0, 1)) if shown else Levels(scale="dbfs")
            found = [contrasts_of(intensity_picture(image, levels), [model]) for image in data]
            return {key: np.array([one[key] for one in found], np.float32) for key in found[0]}
        bscan, depth, aline = (
            params.get(f"{axis}_um") or None for axis in ("bscan", "depth", "aline")
        )
        return find_boundaries(data, (bscan, depth, aline), model).astype(np.float32)

    def _scanner(self, params: dict[str, Any]) -> Scanner:
        """The profile is text, not a path, so that a served model reads no file for its caller."""
        scanner = self.model.card.scanner
        if text := params.get("scanner"):
            keys = parse_mapping(text, "scanner")
            scanner = Scanner(**{k: v for k, v in keys.items() if k != "resample_origin"})
        elif not (scanner and params.get("bit_depth")):
            needed = "bit_depth or scanner" if scanner else "scanner"
            raise InputError(f"the codes are not described. Give {needed} in params.")
        return scanner.at_bits(params["bit_depth"]) if params.get("bit_depth") else scanner


def _load_pyfunc(path: str) -> _Predictor:
    return _Predictor(load_model(Path(path).parent))
