"""What a simulated scanner looks at, and the random shapes that scenes are drawn from."""

from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import gaussian_filter1d


@dataclass(frozen=True)
class Scene:
    """One B-scan's mean returned power, in any one unit.

    `diffuse`, axes (depth, aline), comes back as speckle. Each of `glints` is a smooth interface:
    its depth and its power in each A-line. `boundaries` are true depths, NaN where there is none.
    """

    diffuse: np.ndarray
    glints: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    boundaries: dict[str, np.ndarray] = field(default_factory=dict)


def from_image(
    image_db: np.ndarray, noise_db: float | None = None, brightest: float | None = None
) -> Scene:
    """A real B-scan in dB, axes (depth, aline), as a reflectivity map less its own noise.

    `brightest` rescales it, so that its brightest layers have that power.
    """
    power = 10 ** (np.asarray(image_db, np.float32) / 10)
    noise = (
        np.percentile(np.median(power, axis=1), 10) if noise_db is None else 10 ** (noise_db / 10)
    )
    # The scanner adds its own speckle, so the image's is smoothed away first.
    smooth = gaussian_filter1d(gaussian_filter1d(power, 0.7, axis=0), 1.0, axis=1)
    diffuse = np.maximum(smooth - 1.5 * noise, 0)
    scale = brightest / (np.percentile(diffuse, 99.5) + 1e-30) if brightest else 1
    return Scene((scale * diffuse).astype(np.float32))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def wander(rng: np.random.Generator, length: int, scale: float) -> np.ndarray:
    """A random curve of unit variance that changes over about `scale` samples."""
    return _interpolator(length, scale) @ rng.standard_normal(int(length / scale) + 4, np.float32)


def blotches(
    rng: np.random.Generator, shape: tuple[int, int], scales: tuple[float, float]
) -> np.ndarray:
    """`wander` in two dimensions."""
    rows, columns = _interpolator(shape[0], scales[0]), _interpolator(shape[1], scales[1])
    return rows @ (rng.standard_normal((rows.shape[1], columns.shape[1]), np.float32) @ columns.T)


def below(depths: np.ndarray, boundary: np.ndarray | float) -> np.ndarray:
    """The share of each pixel that lies deeper than `boundary`."""
    return np.clip(depths - np.asarray(boundary, np.float32) + 0.5, 0, 1)


def attenuated(backscatter: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """`backscatter` seen through everything above it; `loss` is per pixel, there and back."""
    return backscatter * np.exp(-np.minimum(np.cumsum(loss, axis=0) - loss, 30))


def _interpolator(length: int, scale: float) -> np.ndarray:
    knots = np.arange(int(length / scale) + 4, dtype=np.float32) - 1.3
    distance = np.arange(length, dtype=np.float32)[:, None] / np.float32(scale) - knots
    weights = np.exp(-np.minimum(distance**2, 20))
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)
