"""A three-dimensional eye, and the B-scans through it. Lengths are in micrometres of tissue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from octmonai.simulate.scene import Scene, attenuated, below

# Name, thickness away from the fovea, the share of that left at the fovea's centre, backscatter.
_INNER = (
    ("nerve fibres", 28, 0.05, 0.55),
    ("ganglion cells", 42, 0.05, 0.045),
    ("inner plexiform", 38, 0.05, 0.13),
    ("inner nuclear", 34, 0.05, 0.028),
    ("outer plexiform", 28, 0.25, 0.11),
    ("outer nuclear", 66, 1.6, 0.014),
    ("limiting membrane", 6, 1.0, 0.13),
    ("inner segments", 16, 1.2, 0.035),
    ("ellipsoid zone", 12, 1.0, 0.9),
    ("outer segments", 20, 1.5, 0.12),
)
_EPITHELIUM_UM = 26
_VITREOUS = 2e-4


class Dome(NamedTuple):
    """A druse or a pocket of fluid, at a place measured from the fovea."""

    x: float
    y: float
    radius: float
    height: float


class Vessel(NamedTuple):
    """A retinal vessel that crosses the fovea's row at `x`, and moves `slope` in x for 1 in y."""

    x: float
    slope: float
    radius: float


@dataclass(frozen=True)
class Eye:
    seed: int  # of the layers' proportions and the choroid's vessels
    scale: float = 1.0  # of the retina's thickness
    choroid: float = 280
    pit_radius: float = 450
    bm_depth: float = 700  # of Bruch's membrane under the fovea, from zero delay
    tilt: float = 0.02
    curvature: float = 1.2e-5
    disc_x: float = 4500
    disc_radius: float = 750
    cup_depth: float = 520
    nerve_fibres: float = 230  # their thickness at the disc
    vessels: tuple[Vessel, ...] = ()
    drusen: tuple[Dome, ...] = ()
    fluid: tuple[Dome, ...] = ()  # under the retina
    cysts: tuple[Dome, ...] = ()  # in the inner nuclear layer


def random_eye(rng: np.random.Generator, drusen: bool = False, fluid: bool = False) -> Eye:
    def domes(count: int, radii: Sequence[float], aspect: float, reach: float) -> tuple[Dome, ...]:
        sizes = np.exp(rng.uniform(np.log(radii[0]), np.log(radii[1]), count))
        places = rng.uniform(-reach, reach, (count, 2))
        return tuple(
            Dome(x, y, r, r * aspect * rng.uniform(0.5, 1.3))
            for (x, y), r in zip(places, sizes, strict=True)
        )

    crossings = rng.choice([-1, 1], 18) * rng.uniform(450, 5500, 18)
    eye = Eye(
        seed=int(rng.integers(2**31)),
        scale=rng.uniform(0.85, 1.15),
        choroid=rng.uniform(100, 450),
        pit_radius=rng.uniform(350, 600),
        bm_depth=rng.uniform(600, 850),
        tilt=rng.normal(0, 0.04),
        curvature=rng.uniform(0.3e-5, 2e-5),
        disc_x=rng.choice([-1, 1]) * rng.uniform(4200, 4800),
        vessels=tuple(
            Vessel(x, rng.normal(0, 0.25), rng.uniform(10, 25 + abs(x) / 100)) for x in crossings
        ),
    )
    if drusen:
        eye = replace(eye, drusen=domes(60, (30, 250), 0.5, 1500))
    if fluid:
        eye = replace(eye, fluid=domes(3, (150, 900), 0.2, 700))
        eye = replace(eye, cysts=domes(30, (30, 150), 0.9, 800))
    return eye


class Tissue(NamedTuple):
    """A slice of an eye before any light is lost in it. Depths are in micrometres."""

    backscatter: np.ndarray  # (depth, aline)
    loss: np.ndarray  # per micrometre, there and back
    ilm: np.ndarray
    epithelium: np.ndarray  # its underside, which a druse lifts off Bruch's membrane
    bm: np.ndarray
    csi: np.ndarray
    outside: np.ndarray  # 1, falling to 0 in the optic nerve's canal


def section(eye: Eye, x: np.ndarray, y: float, depths: int, axial_um: float) -> Scene:
    """The B-scan along `x` at `y`, with the true `ilm`, `bm` and `csi` in pixel rows."""
    return illuminate(slice_eye(eye, x, y, depths, axial_um), x, axial_um)


def illuminate(tissue: Tissue, x: np.ndarray, axial_um: float) -> Scene:
    backscatter, loss, ilm, _, bm, csi, outside = tissue
    truth = {"ilm": ilm, "bm": np.where(outside > 0.5, bm, np.nan)}
    truth["csi"] = np.where(outside > 0.5, csi, np.nan)
    shine = 0.5 * np.exp(-np.minimum((np.gradient(ilm, x) / 0.06) ** 2, 20))  # where it faces us
    return Scene(
        attenuated(backscatter, loss * np.float32(axial_um)).astype(np.float32),
        [(ilm / axial_um, shine)],
        {name: depth / axial_um for name, depth in truth.items()},
    )


def slice_eye(eye: Eye, x: np.ndarray, y: float, depths: int, axial_um: float) -> Tissue:
    rng = np.random.default_rng(eye.seed)
    rows = np.arange(depths, dtype=np.float32)[:, None]
    from_disc = np.hypot(x - eye.disc_x, y) + 750 - eye.disc_radius
    outside = np.clip((from_disc - 750) / 60, 0, 1)  # 0 in the canal, where the layers end
    pit = np.exp(-(x**2 + y**2) / (2 * eye.pit_radius**2))
    ripple = _ripple(rng, x, y, 0.0, 1500)

    bm = eye.bm_depth + eye.tilt * x - eye.curvature * (x**2 + y**2)
    csi = bm + eye.choroid * (0.9 + 0.1 * pit + 0.05 * ripple) * np.clip(from_disc / 2000, 0, 1)
    druse_top = bm - _heights(eye.drusen, x, y)
    tops = [druse_top, druse_top - _EPITHELIUM_UM]
    tops.append(tops[-1] - _heights(eye.fluid, x, y))
    levels = [0.09, 1.0, 0.002]
    cysts = _heights(eye.cysts, x, y, power=0.5)
    for name, thickness, at_centre, level in reversed(_INNER):
        um = eye.scale * rng.uniform(0.85, 1.15) * thickness * (1 + (at_centre - 1) * pit)
        um = um * (1 + 0.04 * _ripple(rng, x, y, 0.0, 700)) * np.clip((from_disc - 700) / 300, 0, 1)
        level *= rng.uniform(0.7, 1.4)
        if name == "nerve fibres":  # they gather toward the disc, and line its cup
            um = um + eye.nerve_fibres * np.exp(-((from_disc / 1500) ** 2))
            um = um - eye.cup_depth * np.exp(-((from_disc.clip(0) / 480) ** 4))
        if name == "inner nuclear":
            tops += [tops[-1] - um / 2, tops[-1] - um / 2 - cysts]
            levels += [level, 0.002]
            um = um / 2
        tops.append(tops[-1] - um)
        levels.append(level)
    ilm = tops[-1]

    backscatter = np.zeros((depths, len(x)), np.float32)
    deeper = in_bm = below(rows, bm / axial_um)
    for top, level in zip(tops, levels, strict=True):
        inside = below(rows, top / axial_um)
        backscatter += np.float32(level) * np.maximum(inside - deeper, 0)
        deeper = inside
    in_eye, in_sclera = deeper, below(rows, csi / axial_um)
    loss = 0.006 * backscatter + 0.0006 * in_eye

    height = np.clip((rows * axial_um - bm) / (csi - bm + 1), 0, 1).astype(np.float32)
    fine, coarse = (_ripple(rng, x, y, rows * axial_um, size) for size in (70, 260))
    lumen = np.clip(3 * ((1 - height) * fine + height * coarse) + 0.8, 0, 1)
    lumen *= np.clip(8 * height, 0, 1) * np.clip(12 * (1 - height) + 0.5, 0, 1)
    backscatter += (in_bm - in_sclera) * (0.42 - 0.37 * lumen) + 0.55 * in_sclera
    loss += 0.0045 * (in_bm - in_sclera) + 0.012 * in_sclera

    canal = (1 - outside).astype(np.float32)
    backscatter = in_eye * (backscatter * (1 - canal) + 0.3 * canal) + _VITREOUS * (1 - in_eye)
    loss = in_eye * (loss * (1 - canal) + 0.008 * canal)
    for vessel in eye.vessels:
        offset = x - vessel.x - vessel.slope * y
        columns = np.flatnonzero((np.abs(offset) < vessel.radius) & (pit < 0.75))
        half = np.sqrt(vessel.radius**2 - offset[columns] ** 2)
        centre = ilm[columns] + 10 + vessel.radius
        blood = below(rows, (centre - half) / axial_um) - below(rows, (centre + half) / axial_um)
        backscatter[:, columns] += blood * (0.4 - backscatter[:, columns])
        loss[:, columns] += 0.03 * blood

    return Tissue(backscatter, loss, ilm, druse_top, bm, csi, outside)


def _heights(domes: tuple[Dome, ...], x: np.ndarray, y: float, power: float = 1.0) -> np.ndarray:
    total = np.zeros(len(x))
    for dome in domes:
        if abs(y - dome.y) < dome.radius:
            inside = np.maximum(1 - ((x - dome.x) ** 2 + (y - dome.y) ** 2) / dome.radius**2, 0)
            total = np.maximum(total, dome.height * inside**power)
    return total


def _ripple(
    rng: np.random.Generator, x: np.ndarray, y: float, z: np.ndarray | float, wavelength: float
) -> np.ndarray:
    """A random field of unit variance that is continuous from one B-scan to the next."""
    waves = 24
    kx, ky, kz = rng.normal(0, np.pi / wavelength, (3, waves)) * [[1], [0.6], [1.6]]
    across = np.exp(1j * (kx[:, None] * x + (ky * y + rng.uniform(0, 2 * np.pi, waves))[:, None]))
    down = np.exp(1j * kz * z).astype(np.complex64)
    return (down @ across.astype(np.complex64)).real * (2 / waves) ** 0.5
