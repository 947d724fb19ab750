"""A new restoration method: this file and the overlay beside it are all that it takes."""

from pathlib import Path

import monai.bundle
import numpy as np
from torch import Tensor, nn

import octmonai


@octmonai.register_network
class DnCNN(nn.Module):
    """Predicts the noise of a picture, and takes it off."""

    def __init__(self, width: int) -> None:
        super().__init__()
        inner = [nn.Conv2d(width, width, 3, padding=1), nn.ReLU()]
        self.noise = nn.Sequential(
            nn.Conv2d(1, width, 3, padding=1), nn.ReLU(), *inner, nn.Conv2d(width, 1, 3, padding=1)
        )

    def forward(self, picture: Tensor) -> Tensor:
        return picture - self.noise(picture)


configs = [octmonai.bundle_path() / "configs/train.yaml", Path(__file__).with_suffix(".yaml")]
monai.bundle.run(
    config_file=list(map(str, configs)),
    dataset_dir="demo/data",
    output_dir="dncnn",
    bits=4,
    epochs=2,
)
codes = np.load("demo/data/fringes.npy")
image = octmonai.restore(codes[-1], "demo/data/scanner.yaml", bits=4, model="dncnn")
print("restored by DnCNN:", image.shape)
