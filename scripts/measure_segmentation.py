"""Measures the segmenter on simulated eyes, and on any Heidelberg .vol line scans that are given.

    python scripts/measure_segmentation.py [SCAN.vol ...]

The scans are compared with their stored lines, and then used as reflectivity maps for fringes.
"""

import argparse
import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

import octmonai
from octmonai.metrics import psnr
from octmonai.signal.display import resize, to_picture, with_levels
from octmonai.simulate.clinic import clinical_picture, clinical_scene
from octmonai.simulate.eye import random_eye
from octmonai.simulate.instrument import Instrument, record
from octmonai.simulate.scene import Scene, from_image
from octmonai.simulate.volumes import RETINA_LEVEL_DB, retinal_scanner, scan
from octmonai.studies.choroid import score_choroid

SEED = 9_000  # apart from the segmenter's training scenes
BITS = range(3, 9)
# Set on two people's scans, so that the unrestored pictures score about as the paper's do.
PAPER_LIKE_LEVEL_DB, PAPER_LIKE_NOISE = -21.5, 0.3


def compare_with_stored_lines(paths: list[Path]) -> None:
    for path in paths:
        images = octmonai.open_images(path)
        found = octmonai.find_boundaries(images[0], images.metadata.spacing_um)
        stored = images.files[0].lines(0)
        ilm, bm = np.nanmean(np.abs(found[:2] - stored), axis=1)
        missed = np.isnan(found[:2][np.isfinite(stored)]).mean()
        seen = np.isfinite(found[2][np.isfinite(stored[1])]).mean()
        print(
            f"{path.name}: ILM {ilm:.2f}, BM {bm:.2f} pixels; "
            f"{missed:.1%} missed; CSI in {seen:.0%}"
        )


def measure_pictures(count: int = 200) -> None:
    """Every kind of eye and instrument that the simulator has, with choroids of 100 to 450 µm."""
    found, truth, rng = [], [], np.random.default_rng(SEED)
    while len(truth) < count:
        scene = clinical_scene(rng, (496, 512), 3.87, 12)
        rows = np.array(list(scene.boundaries.values()))
        rows[:, ~((rows >= 0) & (rows < 496)).all(axis=0)] = np.nan
        if np.isfinite(rows).mean() > 0.5 and 100 <= 3.87 * np.nanmedian(rows[2] - rows[1]) <= 450:
            found.append(octmonai.find_boundaries(clinical_picture(rng, scene), (None, 3.87, 12)))
            truth.append(rows)
    _show("simulated pictures", score_choroid(np.array(found), np.array(truth), 3.87))


def measure_bit_depths(
    title: str, scenes: Iterable[Scene], instrument: Instrument, level_db: float
) -> None:
    """Against a scene's true boundaries, or else the segmentation of its 12-bit image."""
    found, truth, scores = defaultdict(list), [], defaultdict(list)
    scanner, rng = instrument.scanner, np.random.default_rng(SEED)
    spacing_um = (None, *scanner.spacing_um[1:])
    for scene in scenes:
        codes = record(scene, instrument, level_db, rng)
        full = octmonai.reconstruct(codes, scanner)
        shown = with_levels(scanner.replace(display_db=None), full[None])
        found["full depth"].append(octmonai.find_boundaries(full, spacing_um))
        truth.append(list(scene.boundaries.values()) or found["full depth"][-1])
        for bits in BITS:
            plain = octmonai.reconstruct(codes, scanner, bits)
            scores[bits].append(psnr(*resize(to_picture(np.array([plain, full]), shown))))
            for name, image in (
                ("unrestored", plain),
                ("restored", octmonai.restore(codes, scanner, bits)),
            ):
                found[f"{name}, {bits} bits"].append(octmonai.find_boundaries(image, spacing_um))
    print(f"{title}: unrestored PSNR", *(f"{np.mean(scores[bits]):.1f}" for bits in BITS))
    print(f"  A-lines with a reference CSI: {np.isfinite(np.array(truth)[:, 2]).mean():.0%}")
    for name, rows in found.items():
        _show(f"  {name}", score_choroid(np.array(rows), np.array(truth), spacing_um[1]))


def scenes_of(paths: list[Path], draws: int = 3) -> Iterable[Scene]:
    for path in paths:
        images = octmonai.open_images(path)
        yield from [from_image(images.levels.to_db(images[0]), brightest=1)] * draws


def paper_like_scanner() -> Instrument:
    usual = retinal_scanner()
    changed = replace(usual, noise=PAPER_LIKE_NOISE * usual.noise, beam_alines=0.5)
    sizes = {"axial_um": 3.87, "lateral_um": 12, "refractive_index": 1}
    return replace(changed, scanner=usual.scanner.replace(noise_db=changed.noise_db(), **sizes))


def _show(title: str, scores: dict[str, float]) -> None:
    texts = (f"{key} {value:.{1 if 'error' in key else 3}f}" for key, value in scores.items())
    print(f"{title}:", ", ".join(texts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="*", type=Path)
    scans = parser.parse_args().scans
    logging.disable(logging.WARNING)
    compare_with_stored_lines(scans)
    measure_pictures()
    usual = retinal_scanner()
    eyes = (random_eye(np.random.default_rng(SEED + n)) for n in range(40))
    scenes = (scan(eye, usual.scanner, 200, 0) for eye in eyes)
    measure_bit_depths("simulated eyes", scenes, usual, RETINA_LEVEL_DB)
    if scans:
        scenes, instrument = scenes_of(scans), paper_like_scanner()
        measure_bit_depths("fringes from the scans", scenes, instrument, PAPER_LIKE_LEVEL_DB)
