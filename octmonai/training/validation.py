"""The score that picks the best weights."""

from typing import Any

import numpy as np
from ignite.metrics import Metric
from monai.inferers import SimpleInferer
from monai.utils import convert_to_numpy
from torch import Tensor

from octmonai.metrics import psnr
from octmonai.networks.hardware import mixed_precision


class MeanPSNR(Metric):
    """The mean PSNR of the pictures `"pred"` against `"label"`."""

    def reset(self) -> None:
        self.scores: list[float] = []

    def update(self, output: Any) -> None:
        for item in output:
            self.scores.append(
                psnr(convert_to_numpy(item["pred"]), convert_to_numpy(item["label"]))
            )

    def compute(self) -> float:
        return float(np.mean(self.scores))


class MixedPrecisionInferer(SimpleInferer):
    """Predicts in bfloat16 where the hardware has it, as the training step does."""

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        with mixed_precision(inputs.device):
            return super().__call__(inputs, network, *args, **kwargs)
