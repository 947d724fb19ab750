"""The score that picks the best weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from ignite.metrics import Metric
from monai.inferers import SimpleInferer
from monai.utils import convert_to_numpy
from torch import Tensor

from octmonai.errors import InputError
from octmonai.models.hardware import mixed_precision
from octmonai.models.torch_networks import run_network


class MeanScore(Metric):
    """The mean of `score(pred, label)` over the items for which it is not None."""

    def __init__(self, score: Callable[[np.ndarray, np.ndarray], float | None]) -> None:
        super().__init__()
        self.score = score

    def reset(self) -> None:
        self.scores: list[float] = []

    def update(self, output: Any) -> None:
        for item in output:
            score = self.score(convert_to_numpy(item["pred"]), convert_to_numpy(item["label"]))
            self.scores += [] if score is None else [score]

    def compute(self) -> float:
        if not self.scores:
            raise InputError("the validation images show no tissue. Check their scale and range.")
        return float(np.mean(self.scores))


class MixedPrecisionInferer(SimpleInferer):
    """Predicts in bfloat16 where the hardware has it, at any size."""

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        with mixed_precision(inputs.device):
            output = run_network(network, inputs)
        return output.float() if torch.is_tensor(output) else output
