"""Simulated files to work on. The models are barely trained, which changes no time."""

import os
from pathlib import Path

import numpy as np
from PIL import Image

import octmonai
from octmonai.cli import main
from octmonai.io.profiles import save_scanner
from octmonai.simulate.cohorts import simulate_cohort
from octmonai.simulate.eye import random_eye
from octmonai.simulate.instrument import record
from octmonai.simulate.volumes import RETINA_LEVEL_DB, retinal_scanner, scan


def fringes(bscans: int, alines: int, samples: int) -> tuple[np.ndarray, octmonai.Scanner]:
    """One place of a retina, with noise of its own in each B-scan."""
    rng, instrument = np.random.default_rng(0), retinal_scanner(samples, alines)
    scene = scan(random_eye(rng), instrument.scanner, alines, 0)
    few = [record(scene, instrument, RETINA_LEVEL_DB, rng) for _ in range(min(bscans, 8))]
    codes = np.resize(few, (bscans, alines, samples))
    for bscan in codes:
        bscan ^= rng.integers(0, 2, samples, np.uint16)
    return codes, instrument.scanner


def write_recording(folder: Path, shape: tuple[int, int, int]) -> None:
    folder.mkdir()
    os.chdir(folder)
    codes, scanner = fringes(*shape)
    save_scanner(scanner, Path("scanner.yaml"))
    np.save("fringes.npy", codes)
    np.save("channels.npy", [codes, codes >> 1])
    for name in ("images.npy", "images.nii"):
        main(["reconstruct", "fringes.npy", "--scanner", "scanner.yaml", "--out", name])
    octmonai.pack(codes, scanner, "packed.octz")
    os.sync()


def write_data_sets(folder: Path, seed: int = 0) -> None:
    """A cohort of PS-OCT images, and two classes of 120 dBFS images each."""
    simulate_cohort(folder / "breast", subjects=10, bscans=4, seed=seed)
    rng = np.random.default_rng(seed)
    for number in range(240):
        path = folder / f"classes/class{number % 2}/subject{number % 20}/{number}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.float32(40 * stripes(rng, number % 2) - 80))
    os.sync()


def write_models(folder: Path) -> None:
    from safetensors.torch import save_file

    from octmonai.classification.networks import Classifier

    os.chdir(folder)
    write_data_sets(Path("other"), seed=1)
    save_file(Classifier().resnet.state_dict(), "resnet.safetensors")
    for command in (
        "train synthesis other/breast --minutes 0.02 --out synthesizer",
        "train classification other/classes --weights resnet.safetensors --out classifier",
    ):
        if main(command.split()):
            raise SystemExit(1)


def stripes(rng: np.random.Generator, axis: int) -> np.ndarray:
    bands = np.sin(np.indices((202, 202))[axis] / rng.uniform(2, 9))
    return (0.5 + rng.uniform(0, 0.05) * bands + rng.normal(0, 0.1, bands.shape)).clip(0, 1)


def write_pictures(folder: Path, count: int) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    pictures = [stripes(rng, number % 2) for number in range(count)]
    for number, picture in enumerate(pictures):
        path = folder / f"class{number % 2}/subject{number % 100}/{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(255 * picture)).save(path)
    return pictures
