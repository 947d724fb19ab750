"""Does a method keep small features that are there, and refrain from those that are not?

Simulated eyes are recorded with and without a feature, with the same speckle and noise. A
method is any function from one B-scan's codes and their scanner to a dBFS image.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from octmonai.evaluation.summary import UNRESTORED
from octmonai.scanner import Scanner
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import BLACK_BELOW_NOISE_DB
from octmonai.signal.quantisation import truncate
from octmonai.simulate.eye import Dome, Eye, Vessel, random_eye
from octmonai.simulate.instrument import Instrument, record
from octmonai.simulate.scene import Scene
from octmonai.simulate.volumes import FIELD_UM, RETINA_LEVEL_DB, retinal_scanner, scan

Method = Callable[[np.ndarray, Scanner], np.ndarray]

WIDTHS_UM = (45, 90, 180)
FEATURES: dict[str, Callable[[Eye, np.ndarray, float], Eye]] = {
    "druse": lambda eye, xs, r: replace(eye, drusen=tuple(Dome(x, 0, r, 0.6 * r) for x in xs)),
    "fluid pocket": lambda eye, xs, r: replace(eye, cysts=tuple(Dome(x, 0, r, r) for x in xs)),
    "vessel shadow": lambda eye, xs, r: replace(eye, vessels=tuple(Vessel(x, 0, r) for x in xs)),
}
_PLACES_UM = np.array([-1080, -600, 600, 1080])
_ALINES = 200
_SEED = 7_000  # apart from the seeds that the shipped model and the demo use


def study_features(
    methods: Mapping[str, Method], bits: Sequence[int], eyes: int = 15, samples: int = 1024
) -> list[dict[str, Any]]:
    """A row for each method, bit depth, feature and width, from four features in each eye.

    `contrast` is the share of the full-depth image's contrast that survives. `found` is how often
    at least half of the true contrast shows, and `invented` how often that much shows in the scan
    without the feature.
    """
    instrument = retinal_scanner(samples, _ALINES)
    scanner = instrument.scanner
    scores: dict[tuple, list[list[float]]] = defaultdict(list)
    for number in range(_SEED, _SEED + eyes):
        rng = np.random.default_rng(number)
        eye, places = replace(random_eye(rng), vessels=()), _PLACES_UM + rng.uniform(-40, 40, 4)
        scene = scan(eye, scanner, _ALINES, 0)
        expected = _expected_db(scene, instrument)
        without = dict(_images(scene, instrument, RETINA_LEVEL_DB, number, methods, bits))
        for feature, add in FEATURES.items():
            for width in WIDTHS_UM:
                changed = scan(add(eye, places, width / 2), scanner, _ALINES, 0)
                change = _expected_db(changed, instrument) - expected
                if feature == "vessel shadow":  # the shadow alone, not the vessel that casts it
                    change[np.arange(len(change))[:, None] < scene.boundaries["bm"] - 25] = 0
                images = _images(changed, instrument, RETINA_LEVEL_DB, number, methods, bits)
                for key, image in images:
                    both = image - expected, without[key] - expected
                    pairs = [[_contrast(one, change, x, width) for one in both] for x in places]
                    scores[*key, feature, width] += pairs
    rows = []
    for (method, depth, feature, width), pairs in scores.items():
        present, absent = np.transpose(pairs)
        full = -np.diff(scores["reference", scanner.bits, feature, width]).mean()
        rows.append(
            {"method": method, "bits": depth, "feature": feature, "width_um": width}
            | {"contrast": float(np.mean(present - absent) / full)}
            | {"found": float(np.mean(present > 0.5)), "invented": float(np.mean(absent > 0.5))}
        )
    return rows


def study_ghosts(
    methods: Mapping[str, Method], bits: Sequence[int], surfaces: int = 12, samples: int = 1024
) -> list[dict[str, Any]]:
    """How far the copies of a bright surface at twice and three times its depth stand out, in dB.

    The worst case is used: a flat background, as balanced detection gives, and no dispersion.
    """
    retinal = retinal_scanner(samples, _ALINES)
    scanner, columns = retinal.scanner.replace(phase=None), np.arange(_ALINES)
    heights = defaultdict(list)
    for number in range(_SEED, _SEED + surfaces):
        rng = np.random.default_rng(number)
        background = np.full(samples, rng.uniform(0.4, 0.6))
        instrument = replace(retinal, scanner=scanner, background=background, self_interference=0)
        depth = rng.uniform(60, 130) + rng.uniform(0.03, 0.1) * columns
        scene = Scene(np.zeros((scanner.depths, _ALINES), np.float32), [(depth, np.ones(_ALINES))])
        for key, image in _images(scene, instrument, rng.uniform(-26, -14), number, methods, bits):
            for order in (2, 3):
                rows = np.round(order * depth).astype(int)
                around = np.mean([image[rows + offset, columns] for offset in (-25, -20, 20, 25)])
                heights[*key, order].append(image[rows, columns].mean() - around)
    return [
        {"method": method, "bits": depth, "order": order}
        | {"mean_db": float(np.mean(found)), "worst_db": float(max(found))}
        for (method, depth, order), found in heights.items()
    ]


def _images(
    scene: Scene,
    instrument: Instrument,
    level_db: float,
    seed: int,
    methods: Mapping[str, Method],
    bits: Sequence[int],
) -> Iterator[tuple[tuple[str, int], np.ndarray]]:
    scanner = instrument.scanner
    black = instrument.noise_db() - BLACK_BELOW_NOISE_DB
    codes = record(scene, instrument, level_db, np.random.default_rng(seed))
    yield ("reference", scanner.bits), np.maximum(reconstruct_bscan(codes, scanner), black)
    for depth in bits:
        coarse = truncate(codes, scanner.bits, depth), scanner.at_bits(depth)
        for name, method in {UNRESTORED: reconstruct_bscan, **methods}.items():
            yield (name, depth), np.maximum(method(*coarse), black)


def _expected_db(scene: Scene, instrument: Instrument) -> np.ndarray:
    """The image without speckle, but for a constant."""
    power = gaussian_filter(scene.diffuse, (1, instrument.beam_alines))
    power = power * instrument.roll_off()[:, None] ** 2 * 10 ** (RETINA_LEVEL_DB / 10)
    return 10 * np.log10(power + 10 ** (instrument.noise_db() / 10) / np.log(2))


def _contrast(residual: np.ndarray, change: np.ndarray, x: float, width: float) -> float:
    """How much of the feature's own pattern is at `x`, beyond what the tissue beside it has."""
    pitch = FIELD_UM / _ALINES
    middle, half = round(x / pitch + (_ALINES - 1) / 2), round(width / 2 / pitch) + 1
    columns = np.arange(middle - half, middle + half + 1)
    pattern = change[:, columns]
    left, here, right = (
        np.sum(pattern * residual[:, columns + n * len(columns)]) for n in (-1, 0, 1)
    )
    return float((here - (left + right) / 2) / np.sum(pattern**2))
