"""Birefringent tissue, on pixels of 5 µm in depth and 8 µm across.

A subject's traits are drawn once, and each of its B-scans is another site. docs/simulation.md
gives the sources of the values.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from octmonai.simulate.polarized import Specimen
from octmonai.simulate.scene import attenuated, below, blotches, log_uniform, wander

NAMES = ("none", "adipose", "stroma", "tumour", "gland", "skin", "muscle")
# Tumour to stroma, as Villiger et al. (Sci Rep 6:28771, 2016) map them in excised breast tissue.
LEAST_BIREFRINGENT, MOST_BIREFRINGENT = 0.18e-3, 2.2e-3
FORETOLD = 0.5
Shape = tuple[int, int]
Site = Callable[[np.random.Generator, Shape], Specimen]


class Material(NamedTuple):
    backscatter: np.ndarray | float
    loss: np.ndarray | float  # per pixel, there and back
    birefringence: np.ndarray | float
    scrambling: np.ndarray | float  # per pixel


def breast(rng: np.random.Generator, label: str, foretold: float = FORETOLD) -> Site:
    """Fat, and fibrous stroma whose collagen a tumour replaces. Normal tissue has small glands.

    Polarization follows the collagen. Brightness, attenuation and texture follow a blend: the share
    `foretold` of that collagen, and the rest of an unrelated subject's. Fat always looks like fat,
    and is as common with cancer as without.
    """
    own, unrelated = _collagen(rng, label == "cancer"), _collagen(rng, rng.random() < 0.5)
    fat_share, cell_pixels = rng.uniform(0.02, 0.35), rng.uniform(12, 22)
    power, fat_power = 10 ** rng.normal([-0.15, -0.05], [0.05, 0.15])

    def site(rng: np.random.Generator, shape: Shape) -> Specimen:
        fat, fibres = _region(rng, shape, fat_share, (60, 50)), _fibres(rng, shape)
        collagen, dense = own(rng, shape)
        look = foretold * collagen + (1 - foretold) * unrelated(rng, shape)[0]
        grain = foretold * fibres + (1 - foretold) * _fibres(rng, shape)
        solid = Material(
            backscatter=power * np.exp(0.5 * look + (0.2 + look) * fibres),
            loss=0.028 + 0.012 * look,
            birefringence=MOST_BIREFRINGENT * collagen * np.exp(0.3 * grain),
            scrambling=7e-4 + 0.007 * collagen,
        )
        material = _mixed(solid, _fat(rng, shape, cell_pixels, fat_power), fat)
        kinds = [NAMES.index("adipose"), NAMES.index("tumour" if label == "cancer" else "gland")]
        tissue = np.select([fat > 0.5, dense > 0.5], kinds, NAMES.index("stroma"))
        turning = 0.6 * blotches(rng, shape, (40, 45)) + 0.45 * blotches(rng, shape, (9, 6))
        axis = (1 - foretold) * turning + rng.uniform(0, np.pi)  # which no intensity shows
        return _under(_surface(rng, shape), material, axis, tissue)

    return site


def _collagen(
    rng: np.random.Generator, cancer: bool
) -> Callable[[np.random.Generator, Shape], tuple[np.ndarray, np.ndarray]]:
    """Draws a subject's sites: birefringence as a share of the most, and where cells are dense."""
    stroma = rng.uniform(0.35, 0.75)
    cells = LEAST_BIREFRINGENT / MOST_BIREFRINGENT * rng.uniform(0.5, 1.5)
    share = rng.uniform(0.7, 0.97) if cancer else rng.uniform(0.02, 0.15)

    def draw(rng: np.random.Generator, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
        dense = _region(rng, shape, share, (35, 40))
        fibrous = stroma * np.exp(0.2 * blotches(rng, shape, (30, 40)))
        return fibrous + dense * (cells - fibrous), dense

    return draw


def chicken(rng: np.random.Generator, label: str) -> Site:
    """Muscle, which is strongly and evenly birefringent, bare or under skin and its fat."""
    muscle_index, skin_index = rng.uniform(1.4e-3, 2.2e-3), log_uniform(rng, 3e-4, 8e-4)
    muscle_power, skin_power = 10 ** rng.normal([-0.25, 0.1], 0.1)
    dermis, fat_pixels = rng.uniform(40, 85), rng.uniform(15, 60)

    def site(rng: np.random.Generator, shape: Shape) -> Specimen:
        top, depths = _surface(rng, shape), np.arange(shape[0], dtype=np.float32)[:, None]
        sheaths = _walls(rng, shape, (45, 55))
        power = muscle_power * (np.exp(0.25 * _fibres(rng, shape)) + 1.5 * sheaths)
        index = muscle_index * np.exp(0.1 * blotches(rng, shape, (40, 80)))
        material = Material(power, 0.022, index, 0.001 + 0.01 * sheaths)
        tissue, axis = np.full(shape, NAMES.index("muscle")), 0.1 * blotches(rng, shape, (60, 120))
        if label == "skin":
            base = top + dermis * (1 + 0.2 * wander(rng, shape[1], 60))
            fat = 1 - below(depths, base + fat_pixels * (1 + 0.3 * wander(rng, shape[1], 80)))
            skin, fibres = 1 - below(depths, base), _fibres(rng, shape)
            dermal = Material(
                skin_power * np.exp(0.6 * fibres),
                0.034,
                skin_index * below(depths, top + 7) * np.exp(0.3 * fibres),
                0.005,
            )
            material = _mixed(_mixed(material, _fat(rng, shape, 12, 1), fat), dermal, skin)
            kinds = [NAMES.index("skin"), NAMES.index("adipose")]
            tissue = np.select([skin > 0.5, fat > 0.5], kinds, tissue)
            axis = axis + 0.7 * skin * blotches(rng, shape, (12, 10))
        return _under(top, material, axis + rng.uniform(0, np.pi), tissue)

    return site


def twins(rng: np.random.Generator, label: str) -> Site:
    """Two kinds of stroma that scatter exactly alike, and differ in birefringence alone."""
    power, streaks = 10 ** rng.normal(0, 0.15), rng.uniform(0.35, 0.9)
    collagen = log_uniform(rng, 4e-4, 1.5e-3) * (label == "birefringent")

    def site(rng: np.random.Generator, shape: Shape) -> Specimen:
        material = Material(power * np.exp(streaks * _fibres(rng, shape)), 0.036, collagen, 0.002)
        axis = 0.3 * blotches(rng, shape, (40, 45)) + rng.uniform(0, np.pi)
        return _under(_surface(rng, shape), material, axis, np.full(shape, NAMES.index("stroma")))

    return site


KINDS: dict[str, tuple[Callable[..., Site], tuple[str, str]]] = {
    "breast": (breast, ("cancer", "normal")),
    "chicken": (chicken, ("muscle", "skin")),
    "twins": (twins, ("birefringent", "isotropic")),
}


def _under(top: np.ndarray, material: Material, axis: np.ndarray, tissue: np.ndarray) -> Specimen:
    inside = below(np.arange(len(axis), dtype=np.float32)[:, None], top)
    power, loss, birefringence, scrambling = (
        (inside * value).astype(np.float32) for value in material
    )
    return Specimen(
        diffuse=attenuated(power, loss),
        birefringence=birefringence,
        axis=axis.astype(np.float32),
        scrambled=1 - np.exp(-np.cumsum(scrambling, axis=0)),
        tissue=np.where(inside > 0.5, tissue, 0).astype(np.uint8),
    )


def _mixed(first: Material, second: Material, share: np.ndarray) -> Material:
    return Material(*(a + share * (b - a) for a, b in zip(first, second, strict=True)))


def _surface(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    rough = 5 * wander(rng, shape[1], 110) + 1.2 * wander(rng, shape[1], 12)
    return np.maximum(rng.uniform(32, 48) + rough, 14)


def _region(rng: np.random.Generator, shape: Shape, share: float, scales: Shape) -> np.ndarray:
    field = blotches(rng, shape, scales) + 0.2 * blotches(rng, shape, (14, 12))
    return np.clip(8 * (field - np.quantile(field[::4, ::4], 1 - share)) + 0.5, 0, 1)


def _fibres(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Wavy streaks of unit variance."""
    streaks = blotches(rng, shape, (3, 22))
    rows = np.arange(shape[0])[:, None] + (7 * blotches(rng, shape, (60, 45))).astype(int)
    return streaks[rows % shape[0], np.arange(shape[1])]


def _fat(rng: np.random.Generator, shape: Shape, cell_pixels: float, power: float) -> Material:
    walls = _walls(rng, shape, (cell_pixels, cell_pixels / 1.6))
    return Material(power * (0.006 + 0.9 * walls), 0.012 + 0.02 * walls, 1e-4 * walls, 0.003)


def _walls(rng: np.random.Generator, shape: Shape, cell: tuple[float, float]) -> np.ndarray:
    """A honeycomb: 1 midway between the two nearest points of a jittered grid, and 0 elsewhere."""
    y, x = (
        np.arange(n, dtype=np.float32) / np.float32(c) for n, c in zip(shape, cell, strict=True)
    )
    rows, columns = y.astype(int), x.astype(int)
    points = 0.15 + 0.7 * rng.random((2, rows[-1] + 3, columns[-1] + 3), np.float32)
    nearest, second = np.full((2, *shape), 9, np.float32)
    for down, across in np.ndindex(3, 3):
        own = points[:, rows + down][:, :, columns + across]
        distance = (own[0] + (down - 1 - y % 1)[:, None]) ** 2 + (own[1] + across - 1 - x % 1) ** 2
        second = np.minimum(second, np.maximum(nearest, distance))
        nearest = np.minimum(nearest, distance)
    return np.exp(-np.minimum(((np.sqrt(second) - np.sqrt(nearest)) * cell[0] / 1.5) ** 2, 20))
