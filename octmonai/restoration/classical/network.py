"""A classical denoiser in the form of a network, so that it is stored, run and scored like one."""

import numpy as np
import torch
from torch import Tensor, nn

from octmonai.restoration.classical.sparse import ATOMS, PATCH, learn_dictionary, sbd

_KNOTS = np.linspace(0, 1, 17)


class ClassicalNetwork(nn.Module):
    """`algorithm` and then a tone curve, for pictures (batch, 1, row, column) in 0..1.

    A denoiser leaves the quantiser's noise as a grey floor, which the curve takes back to black.
    """

    def __init__(
        self, algorithm: str, noise: float = 0.05, levels: int = 1, outlier: float = 2.5
    ) -> None:
        super().__init__()
        if algorithm not in ("sbd", "ksvd", "lmc") or levels not in (1, 2, 3) or not noise > 0:
            raise TypeError("it takes sbd, ksvd or lmc, a noise above 0, and 1 to 3 levels")
        self.algorithm, self.noise, self.levels, self.outlier = algorithm, noise, levels, outlier
        self.curve = nn.Parameter(torch.linspace(0, 1, len(_KNOTS)), requires_grad=False)
        if algorithm == "sbd":
            self.dictionary = nn.Parameter(torch.zeros(ATOMS, PATCH**2), requires_grad=False)

    def denoise(self, picture: np.ndarray) -> np.ndarray:
        from octmonai.restoration.classical.ksvd import wavelet_ksvd
        from octmonai.restoration.classical.lowrank import lmc

        if self.algorithm == "ksvd":
            return wavelet_ksvd(picture, self.noise, self.levels)
        if self.algorithm == "lmc":
            return lmc(picture, self.noise, self.outlier)
        return sbd(picture, self.dictionary.cpu().numpy(), self.noise)

    def forward(self, pictures: Tensor) -> Tensor:
        denoised = [self.denoise(picture) for picture in pictures[:, 0].cpu().numpy()]
        return pictures.new_tensor(np.interp(denoised, _KNOTS, self.curve.cpu().numpy()))[:, None]

    def learn_atoms(self, clean: np.ndarray, seed: int) -> None:
        if self.algorithm == "sbd":
            self.dictionary.copy_(torch.from_numpy(learn_dictionary(clean, seed)))

    def fit_curve(self, noisy: np.ndarray, clean: np.ndarray) -> None:
        """By least squares, and straight where there are no pixels to say otherwise."""
        values = np.ravel([self.denoise(picture) for picture in noisy])[::3]
        hats = np.transpose([np.interp(values, _KNOTS, one) for one in np.eye(len(_KNOTS))])
        bends = np.diff(np.eye(len(_KNOTS)), 2, axis=0)
        curve = np.linalg.lstsq(hats.T @ hats + bends.T @ bends, hats.T @ np.ravel(clean)[::3])[0]
        self.curve.copy_(torch.from_numpy(curve.clip(0, 1)))
