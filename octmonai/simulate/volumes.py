"""A simulated recording on disk: fringes, true boundaries and the scanner's profile."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from octmonai._kernels.fft import fast_size
from octmonai.errors import InputError, suggestion
from octmonai.io.atomic import staging
from octmonai.io.boundaries import COLUMNS, boundary_rows
from octmonai.io.overwriting import Kind
from octmonai.io.profiles import save_scanner
from octmonai.io.writers.arrays import start_npy
from octmonai.scanner import Scanner
from octmonai.simulate.eye import Eye, random_eye, section
from octmonai.simulate.instrument import Instrument, record
from octmonai.simulate.scene import Scene, from_image
from octmonai.threads import overlapped

FIELD_UM = 3000
RETINA_LEVEL_DB = -35.0  # of the pigment epithelium, before any light is lost above it
MAX_SAMPLES = 2**32
_KINDS = ("retina", "nerve-head", "drusen", "fluid")
_FILES = ("fringes.npy", "scanner.yaml", "boundaries.csv")


def retinal_scanner(samples: int = 1024, alines: int = 200, bscans: int = 200) -> Instrument:
    """An 840 nm spectral-domain scanner like the first paper's: 12 bits, over 3 x 3 mm."""
    u = np.linspace(-1, 1, samples)
    scanner = Scanner(
        samples=samples,
        bit_depth=12,
        resample=((u + 0.045 * (u**2 - 1) + 1) / 2 * (samples - 1)).round(5),
        phase=(18 * u**2 + 2.5 * u**3).round(5),
        axial_um=4.4,
        lateral_um=FIELD_UM / alines,
        bscan_um=FIELD_UM / bscans,
        refractive_index=1.38,
        simulated=True,
    )
    source = np.exp(-(((u + 0.3) / 0.42) ** 2)) + 0.85 * np.exp(-(((u - 0.33) / 0.4) ** 2))
    source /= source.max()
    patterns = (
        1 + 0.004 * np.random.default_rng(0).standard_normal(samples) + 0.003 * np.cos(170 * u)
    )
    return Instrument(
        scanner,
        background=0.02 + 0.8 * source * patterns,
        envelope=source,
        noise=1.8e-3 * np.sqrt(source + 0.15),
        beam_alines=6 * alines / FIELD_UM,
        intensity_noise=5e-4,
    ).with_levels(RETINA_LEVEL_DB)


def scan(eye: Eye, scanner: Scanner, alines: int, y: float, centre: float = 0) -> Scene:
    """The B-scan at `y` micrometres from the fovea, with the scanner's pixel sizes."""
    _, axial_um, lateral_um = scanner.spacing_um
    assert axial_um and lateral_um
    x = centre + (np.arange(alines) - (alines - 1) / 2) * lateral_um
    return section(eye, x, y, scanner.depths, axial_um)


def simulate_eye(
    out: Path,
    kind: str = "retina",
    bscans: int = 200,
    alines: int = 200,
    samples: int = 1024,
    seed: int = 0,
) -> None:
    """Write `fringes.npy`, `scanner.yaml` and `boundaries.csv` (true depths, in pixel rows)."""
    if kind not in _KINDS:
        raise InputError(
            f"there is no kind of eye called {kind!r}. {suggestion(str(kind), _KINDS)}"
        )
    if samples < 768 or alines < 2 or bscans < 1 or bscans * alines * samples > MAX_SAMPLES:
        raise InputError(
            "an eye needs at least 768 samples, 2 A-lines and 1 B-scan, and at most "
            f"{MAX_SAMPLES:,} samples in all. Choose another size."
        )
    instrument = retinal_scanner(samples, alines, bscans)
    eye = random_eye(np.random.default_rng(seed), drusen=kind == "drusen", fluid=kind == "fluid")
    centre = eye.disc_x if kind == "nerve-head" else 0.0
    eye = replace(eye, bm_depth=eye.bm_depth - eye.tilt * centre + eye.curvature * centre**2)
    rows = ((index - (bscans - 1) / 2) * FIELD_UM / bscans for index in range(bscans))
    scenes = (scan(eye, instrument.scanner, alines, y, centre) for y in rows)
    save_simulation(out, scenes, (bscans, alines), instrument, seed)


def simulate_images(
    out: Path,
    images: Iterable[np.ndarray],
    shape: tuple[int, int, int],
    spacing_um: Sequence[float | None],
    seed: int = 0,
) -> None:
    """Fringes of real B-scans in dB, each used as a reflectivity map pixel for pixel."""
    bscans, depths, alines = shape
    instrument = retinal_scanner(max(1024, 2 * fast_size(depths)), alines)
    sizes = dict(zip(("bscan_um", "axial_um", "lateral_um"), spacing_um, strict=True))
    scanner = instrument.scanner.replace(refractive_index=1, **sizes)
    scenes = (from_image(image, brightest=1) for image in images)
    instrument = replace(instrument, scanner=scanner, beam_alines=0.5)
    save_simulation(out, scenes, (bscans, alines), instrument, seed)


def save_simulation(
    out: Path, scenes: Iterable[Scene], shape: tuple[int, int], instrument: Instrument, seed: int
) -> None:
    scanner = instrument.scanner

    def recorded(numbered: tuple[int, Scene]) -> np.ndarray:
        index, scene = numbered
        codes = record(scene, instrument, RETINA_LEVEL_DB, np.random.default_rng([seed, index]))
        return codes.astype("<u2", copy=False)

    with (
        staging(out, Kind("simulation"), _FILES) as stage,
        (stage / "fringes.npy").open("wb") as fringes,
        (stage / "boundaries.csv").open("w", newline="", encoding="utf-8") as table,
        overlapped(recorded, lambda codes: fringes.write(codes.data)) as put,
    ):
        save_scanner(scanner, stage / "scanner.yaml")
        start_npy(fringes, (*shape, scanner.samples), "<u2")
        rows = csv.writer(table)
        rows.writerow(COLUMNS)
        for index, scene in enumerate(scenes):
            put((index, scene))
            true = np.array(list(scene.boundaries.values()))
            seen = np.where((true >= 0) & (true < scanner.depths), true, np.nan)
            rows.writerows(boundary_rows("fringes.npy", index, seen))
