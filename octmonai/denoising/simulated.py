"""The simulated examples that the shipped denoiser learns from: frames with new speckle and
noise."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from monai.transforms import Randomizable, Transform
from scipy.ndimage import gaussian_filter

from octmonai.data.transforms import Item
from octmonai.denoising.standard import standard_scale, standardised
from octmonai.simulate.clinic import clinical_scene
from octmonai.simulate.eye import Dome, random_eye, section
from octmonai.simulate.scene import Scene, log_uniform
from octmonai.simulate.variety import random_scene

_SHAPE = (448, 256)
_REPEATS = 3


def simulated_scene(number: int) -> dict[str, np.ndarray]:
    """The mean `"diffuse"` and `"specular"` power of a sample, where the noise has 1."""
    rng = np.random.default_rng([5, number])
    if (kind := rng.random()) < 0.3:
        scene = _with_small_lesions(rng)
    elif kind < 0.7:
        scene = clinical_scene(rng, _SHAPE, log_uniform(rng, 2.5, 5.5), log_uniform(rng, 4, 20))
    else:
        scene = random_scene(rng, _SHAPE)
    specular, rows = np.zeros(_SHAPE, np.float32), np.arange(_SHAPE[0])[:, None]
    width = rng.uniform(0.55, 1.6)
    for depth, power in scene.glints:
        specular += np.exp(-np.minimum(((rows - depth) / width) ** 2 / 2, 60)) * power
    diffuse = gaussian_filter(scene.diffuse, (width, rng.uniform(0.3, 1.5)))
    gain = 10 ** (rng.triangular(6, 18, 45) / 10) / (np.percentile(diffuse + specular, 99.5) + 1e-9)
    powers = {"diffuse": diffuse, "specular": specular}
    return {name: (own * gain).clip(0, 1e7).astype(np.float32) for name, own in powers.items()}


def _with_small_lesions(rng: np.random.Generator) -> Scene:
    """Too few slices of a random eye pass through one for the denoiser to learn to keep them."""
    x = (np.arange(_SHAPE[1]) - _SHAPE[1] / 2) * log_uniform(rng, 6, 20)

    def domes(aspect: float) -> tuple[Dome, ...]:
        places = rng.choice(x, rng.integers(12))
        radii = np.exp(rng.uniform(np.log(20), np.log(130), len(places)))
        heights = radii * aspect * rng.uniform(0.6, 1.4, len(places))
        return tuple(map(Dome, places, 0 * places, radii, heights))

    eye = replace(random_eye(rng), drusen=domes(0.6), cysts=domes(0.9))
    return section(eye, x, 0, _SHAPE[0], log_uniform(rng, 2.8, 5.5))


class RandFramesd(Randomizable, Transform):
    """From such a scene, a crop of one frame as `"image"`, and the mean of others as `"label"`."""

    def __init__(self, size: Sequence[int] = (160, 128)) -> None:
        self.size = tuple(size)

    def __call__(self, data: Item) -> Item:
        rng = np.random.default_rng(self.R.randint(2**31))
        weights = np.log1p(data["diffuse"][:, ::16]).mean(axis=1).astype(float) + 0.1
        middle = rng.choice(len(weights), p=weights / weights.sum())
        top = np.clip(middle - rng.integers(self.size[0]), 0, _SHAPE[0] - self.size[0])
        left = rng.integers(_SHAPE[1] - self.size[1] + 1)
        crop = np.s_[top : top + self.size[0], left : left + self.size[1]]
        looks = 1 if rng.random() < 0.75 else log_uniform(rng, 2, 40)
        axial, lateral = (
            rng.choice([0, 1, 1]) * rng.uniform(0.1, 0.6),
            rng.choice([0, 0, 1]) * rng.uniform(0, 0.6),
        )
        frozen = rng.uniform(0, 0.6) * (rng.random() < 0.4)  # how alike neighbours' speckle is

        def frames(count: int, where: Any) -> np.ndarray:
            diffuse, specular = data["diffuse"][where], data["specular"][where]
            noise, speckle = rng.standard_normal((2, 2, count, *diffuse.shape), np.float32)
            field = _blurred(speckle, frozen, -1) * np.sqrt(diffuse) + noise
            field = _blurred(_blurred(field, axial, -2), lateral, -1) / np.float32(np.sqrt(2))
            if looks > 1:  # already averaged, which leaves nearly Gaussian noise in the logarithm
                return 10 * np.log10(diffuse + specular + 1) + field[0] * np.float32(7 / looks**0.5)
            return 10 * np.log10((field[0] + np.sqrt(specular)) ** 2 + field[1] ** 2 + 1e-6)

        whole, found = frames(1, np.s_[::4, ::4])[0], frames(1 + _REPEATS, crop)
        if rng.random() < 0.65:  # a picture, with black and white
            ends = np.percentile(whole, [rng.uniform(1, 45), rng.uniform(99, 100)])
            gamma = np.float32(log_uniform(rng, 0.8, 1.6) if rng.random() < 0.3 else 1)
            whole, found = (
                ((each - ends[0]) / np.ptp(ends)).clip(0, 1) ** gamma for each in (whole, found)
            )
        centre, spread = standard_scale(whole)
        found = standardised(found, (centre, spread * np.float32(np.exp(rng.normal(0, 0.12)))))
        return {"image": found[:1], "label": found[1:].mean(axis=0, keepdims=True)}


def _blurred(field: np.ndarray, share: float, axis: int) -> np.ndarray:
    """Mixed with both neighbours, at the same power."""
    if not share:
        return field
    mixed = field + np.float32(share) * (np.roll(field, 1, axis) + np.roll(field, -1, axis))
    return mixed / np.float32(np.sqrt(1 + 2 * share**2))
