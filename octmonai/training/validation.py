"""The score that picks the best weights."""

from typing import Any

import numpy as np
from ignite.metrics import Metric
from monai.utils import convert_to_numpy

from octmonai.metrics import psnr


class MeanPSNR(Metric):
    """The mean PSNR of the pictures `"pred"` against `"label"`. It keeps the first pair to show."""

    def reset(self) -> None:
        self.scores: list[float] = []
        self.example: list[np.ndarray] = []

    def update(self, output: Any) -> None:
        for item in output:
            pictures = [convert_to_numpy(item[key])[0] for key in ("image", "pred", "label")]
            self.scores.append(psnr(pictures[1], pictures[2]))
            self.example = self.example or pictures

    def compute(self) -> float:
        return float(np.mean(self.scores))
