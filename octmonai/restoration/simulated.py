"""The simulated examples that the shipped restorer learns from."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from monai.transforms import Randomizable, Transform
from scipy.ndimage import uniform_filter1d
from torch import Tensor

from octmonai.data.transforms import CHECKED, Item
from octmonai.restoration.augmentation import RandBlockCropd
from octmonai.restoration.losses import gaussian_nll, log_squared_error
from octmonai.scanner.profile import Scanner
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import BLACK_BELOW_NOISE_DB
from octmonai.signal.evidence import gather_evidence
from octmonai.signal.gridding import dispersion_phase, window_weights
from octmonai.simulate.variety import random_bscan, random_scanner

BITS = [2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 6, 6, 7, 7, 8, 8, 9, 10, 11]
PROBES = 6  # lone reflectors in an example that has any, and as many empty places
_SCANNERS = 200


@cache
def _scanner(number: int) -> Scanner:
    return random_scanner(np.random.default_rng([1, number]))


def simulated_scene(number: int) -> dict[str, Any]:
    """A quarter have a wrong floor, so that a guessed one cannot change what tissue looks like."""
    rng = np.random.default_rng([6, number])
    alines = int(rng.choice([20, 48, 96, 96, 96, 96, 128, 128, 128, 192]))
    error_db = float(np.clip(rng.normal(-1, 6), -14, 10)) * (rng.random() < 0.25)
    codes, scanner, reference = random_bscan(rng, _scanner(number % _SCANNERS), alines, error_db)
    return {"image": codes[None], "label": reference[None], "scanner": scanner, CHECKED: number}


class RandSimulatedExampled(Randomizable, Transform):
    """From such a scene to a crop of the restorer's input and target, at a random bit depth.

    The label's second channel is 1 at lone faint reflectors, and -1 at empty places like theirs.
    """

    def __init__(self, size: Sequence[int] = (320, 96)) -> None:
        self.crop = RandBlockCropd(size)

    def __call__(self, data: Item) -> Item:
        rng, scanner = np.random.default_rng(self.R.randint(2**31)), data["scanner"]
        self.crop.set_random_state(int(rng.integers(2**31)))
        codes, reference = (data[key][0].astype(np.float32) for key in ("image", "label"))
        bits = int(rng.choice(BITS))
        step, coarse = 2 ** (scanner.bits - bits), scanner.at_bits(bits)
        if not scanner.reference:  # a recorded background would not move
            mean = codes.mean(axis=0)
            codes = mean + rng.choice([-1, 1]) * (codes - mean) + rng.uniform(-0.5, 0.5) * step
            codes = codes.astype(np.float32)
        dither: Any = 0
        if rng.random() < 0.08 and not scanner.reference:
            dither = rng.random(codes.shape, np.float32) - np.float32(0.5)
            coarse = coarse.model_copy(update={"dithered": True})

        def digitised() -> np.ndarray:
            return np.floor((codes + 0.5) / step + dither).clip(0, 2**bits - 1) - dither

        marks = np.zeros((scanner.depths, len(codes)), np.float32)
        if rng.random() < 0.6:
            plain = reconstruct_bscan(digitised(), coarse)
            waves = _lone_reflectors(rng, codes, plain, scanner, marks)
            codes, reference = codes + waves * np.float32(rng.choice([-1, 1])), reference + waves
        features, noise_db, _ = gather_evidence(digitised(), coarse)
        target = np.maximum(reconstruct_bscan(reference, scanner) - noise_db, -BLACK_BELOW_NOISE_DB)
        return self.crop(
            {"image": features, "label": np.array([target, marks]), "scanner": scanner}
        )


def _lone_reflectors(
    rng: np.random.Generator,
    codes: np.ndarray,
    plain: np.ndarray,
    scanner: Scanner,
    marks: np.ndarray,
) -> np.ndarray:
    """Fringes of reflectors near the low-bit image's own floor, which are entered in `marks`."""
    levels = uniform_filter1d(plain[:512].mean(axis=1), 9)
    empty = np.flatnonzero(levels <= np.quantile(levels, 0.4))
    envelope = np.sqrt(uniform_filter1d(codes[::4].var(axis=0), scanner.samples // 16).clip(1e-9))
    envelope *= 2 ** (scanner.bits + 1) / (window_weights(scanner) @ envelope)
    waves, turns = np.zeros_like(codes), 2 * np.pi * scanner.places() / scanner.samples
    for number in range(2 * PROBES):
        row, width = rng.choice(empty), rng.choice([1, 2, 3, 3, 4, 6])
        first = rng.integers(len(codes) - width)
        marks[row, first + width // 2] = 1 if number < PROBES else -1
        if number < PROBES:
            phase = row * turns + dispersion_phase(scanner) + rng.uniform(0, 7, (width, 1))
            level = levels[row] + 1 + rng.triangular(-6, 0, 16)
            waves[first : first + width] += 10 ** (level / 20) * envelope * np.cos(phase)
    return waves


def simulated_losses() -> list[dict[str, Any]]:
    def on_image(loss: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
        return lambda prediction, label: loss(prediction, label[:, :1])

    return [
        {"name": "log_squared_error", "loss": on_image(log_squared_error), "weight": 1.0},
        {"name": "uncertainty", "loss": on_image(gaussian_nll), "weight": 0.15},
        {"name": "reflector_uncertainty", "loss": _reflector_nll, "weight": 0.004},
        {"name": "reflector_order", "loss": _reflector_order, "weight": 0.25},
    ]


def _reflector_nll(prediction: Tensor, label: Tensor) -> Tensor:
    """Lone reflectors are too few pixels to count, yet the uncertainty must allow for them."""
    error, deviation = prediction[:, 0].detach() - label[:, 0], prediction[:, 1] + 0.02
    beyond = (error.abs() / deviation).clamp(max=8).square() / 2 + deviation.log()
    return (beyond * (label[:, 1] > 0)).sum() / (label[:, 1] > 0).sum().clamp(min=1)


def _reflector_order(prediction: Tensor, label: Tensor) -> Tensor:
    """A reflector should come out brighter than an empty place, however slightly."""
    level, marks = prediction[:, 0].flatten(1), label[:, 1].flatten(1)
    (there, places), (absent, others) = (own.topk(PROBES, dim=1) for own in (marks, -marks))
    lead = level.gather(1, places)[:, :, None] - level.gather(1, others)[:, None]
    pairs = there.clamp(min=0)[:, :, None] * absent.clamp(min=0)[:, None]
    return ((-lead / 0.25).sigmoid() * pairs).sum() / pairs.sum().clamp(min=1)
