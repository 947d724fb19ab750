"""A model folder as an MLflow model. Loading one runs this module, and unpickles nothing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.models.model import Model, load_model


@dataclass(frozen=True)
class _Predictor:
    model: Model

    def predict(self, data: np.ndarray, params: dict[str, Any] | None = None) -> Any:
        return self.model.serve(data, **params or {})


def _load_pyfunc(path: str) -> _Predictor:
    return _Predictor(load_model(Path(path).parent))
