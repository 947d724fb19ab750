"""Scores of one picture (0 to 1) against its reference."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

C1, C2 = 0.01**2, 0.03**2
_MS_WEIGHTS = np.array([0.0448, 0.2856, 0.3001, 0.2363, 0.1333])


def psnr(picture: np.ndarray, reference: np.ndarray) -> float:
    """Peak signal-to-noise ratio in dB, at most 120.

    >>> round(psnr(np.full((8, 8), 0.1), np.zeros((8, 8))), 3)
    20.0
    """
    return float(-10 * np.log10(np.mean((picture - reference) ** 2, dtype=float) + 1e-12))


def corr2(picture: np.ndarray, reference: np.ndarray) -> float:
    """Pearson's correlation over all pixels; 0 if either picture is blank."""
    spread, reference_spread, covariance = _moments(picture, reference)
    return covariance / (spread * reference_spread) if spread * reference_spread > 0 else 0.0


def paper_msssim(picture: np.ndarray, reference: np.ndarray) -> float:
    """The first paper's "MSSSIM": one scale, whole-picture statistics, exponents of 0.0448.

    It is little more than a comparison of brightness.
    """
    a, b, c = float(picture.mean()), float(reference.mean()), 1e-4
    spread, reference_spread, covariance = _moments(picture, reference)
    luminance = (2 * a * b + c) / (a**2 + b**2 + c)
    contrast = (2 * spread * reference_spread + c) / (spread**2 + reference_spread**2 + c)
    structure = (covariance + c / 2) / (spread * reference_spread + c / 2)
    return float(luminance * (contrast * max(structure, 0)) ** 0.0448)


def ssim(picture: np.ndarray, reference: np.ndarray) -> float:
    """Structural similarity in 7 x 7 windows with sample statistics, as scikit-image has it."""
    return float(ssim_map(picture, reference)[3:-3, 3:-3].mean())


def ssim_map(picture: np.ndarray, reference: np.ndarray) -> np.ndarray:
    luminance, rest = _similarity(picture, reference, lambda x: uniform_filter(x, 7), 49 / 48)
    return luminance * rest


def masked_ssim(picture: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> float:
    """The mean of the SSIM map inside the mask, or NaN if that is empty.

    Blanking both pictures outside the mask would count that blank as a perfect match.
    """
    return float(ssim_map(picture, reference)[mask].mean()) if mask.any() else float("nan")


def blanked_ssim(picture: np.ndarray, reference: np.ndarray, mask: np.ndarray) -> float:
    """The second paper's SSIM as we read it: whole 8-bit pictures, both black outside the mask."""
    return ssim(*((255 * own * mask).round() / 255 for own in (picture, reference)))


def ms_ssim(picture: np.ndarray, reference: np.ndarray) -> float:
    """Multi-scale SSIM (Wang, Simoncelli and Bovik, 2003), on up to five scales, as many as fit."""
    factors: list[float] = []
    while len(factors) < len(_MS_WEIGHTS) and min(picture.shape) >= 11:
        luminance, rest = _similarity(
            picture, reference, lambda x: gaussian_filter(x, 1.5, radius=5)[5:-5, 5:-5]
        )
        factors.append(rest.mean())
        picture, reference = _halve(picture), _halve(reference)
    if not factors:
        return float("nan")
    factors[-1] = np.mean(luminance * rest)
    weights = _MS_WEIGHTS[: len(factors)]
    return float(np.prod(np.maximum(factors, 0) ** (weights / weights.sum())))


def texture(picture: np.ndarray, reference: np.ndarray) -> float:
    """The strength of fine detail as a share of the reference's: 1 is the same, 0 is smooth."""
    own, true = (float((x - gaussian_filter(x, 1.5)).std()) for x in (picture, reference))
    return own / true if true > 0 else float("nan")


def coverage(error: np.ndarray, deviation: np.ndarray) -> float:
    """The share of errors within 1.645 stated deviations, ideally 0.9."""
    return float(np.mean(np.abs(error) <= 1.645 * deviation))


def uncertainty_scores(error: np.ndarray, deviation: np.ndarray) -> dict[str, float]:
    """`coverage`, and `error_ratio`: the RMS error of the third of the pixels with the largest
    deviation over that of the third with the smallest."""
    ranked = error.ravel()[np.argsort(deviation, axis=None)]
    sure, _, unsure = (float(np.sqrt(np.mean(third**2))) for third in np.array_split(ranked, 3))
    ratio = unsure / sure if sure else float("nan")
    return {"coverage": coverage(error, deviation), "error_ratio": ratio}


METRICS = {
    "psnr": psnr,
    "paper_msssim": paper_msssim,
    "corr2": corr2,
    "ssim": ssim,
    "ms_ssim": ms_ssim,
    "texture": texture,
}


def _moments(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float]:
    a, b = a - a.mean(dtype=float), b - b.mean(dtype=float)
    return float(a.std()), float(b.std()), float(np.mean(a * b))


def _similarity(
    a: np.ndarray, b: np.ndarray, mean: Callable[[np.ndarray], np.ndarray], unbias: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The maps of SSIM's luminance term, and of its contrast and structure terms together."""
    a, b = a.astype(float), b.astype(float)
    mean_a, mean_b = mean(a), mean(b)
    squares, product = mean_a**2 + mean_b**2, mean_a * mean_b
    variances = unbias * (mean(a * a + b * b) - squares)
    covariance = unbias * (mean(a * b) - product)
    return (2 * product + C1) / (squares + C1), (2 * covariance + C2) / (variances + C2)


def _halve(x: np.ndarray) -> np.ndarray:
    rows, columns = x.shape[0] // 2, x.shape[1] // 2
    return x[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2).mean(axis=(1, 3))
