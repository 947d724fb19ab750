"""The score that picks the best weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
from ignite.metrics import Metric
from monai.inferers import SimpleInferer
from monai.utils import convert_to_numpy
from torch import Tensor

from octmonai.errors import InputError
from octmonai.metrics import masked_ssim
from octmonai.networks.hardware import mixed_precision

_WORDS = {"psnr": "PSNR {:.2f} dB", "ssim": "SSIM {:.3f}", "likelihood": "log-likelihood {:.3f}"}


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


def contrast_ssim(prediction: np.ndarray, label: np.ndarray) -> float | None:
    """The contrasts' mean SSIM inside the mask, which is the label's last channel."""
    mask, pairs = label[-1] > 0, zip(prediction.clip(0, 1), label[:-1], strict=False)
    return float(np.mean([masked_ssim(a, b, mask) for a, b in pairs])) if mask.any() else None


def describe_score(scores: dict[str, float]) -> str:
    """
    >>> describe_score({"psnr": 25.123, "step": 400})
    'validation PSNR 25.12 dB'
    """
    name, value = next(iter(scores.items()))
    return "validation " + _WORDS[name].format(value)


class MixedPrecisionInferer(SimpleInferer):
    """Predicts in bfloat16 where the hardware has it, as the training step does."""

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        with mixed_precision(inputs.device):
            return super().__call__(inputs, network, *args, **kwargs)
