"""Measures a restorer on full-depth recordings: with and without the noise floor, and on faint
reflectors that are added to empty depths.

    python scripts/measure_restoration.py FOLDER... [--model RUN] [--part validation]

Each folder holds fringes.npy, and a scanner.yaml with noise_db and display_db.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import octmonai
from octmonai.metrics import psnr
from octmonai.scanner import Scanner
from octmonai.signal.display import resize, to_picture
from octmonai.signal.gridding import dispersion_phase
from octmonai.signal.quantisation import truncate

PARTS = {"validation": (0.72, 0.8), "test": (0.8, 1)}
DEPTHS, ABOVE_FLOOR_DB = 512, 7


def scores(codes: np.ndarray, scanner: Scanner, bits: int, model: Path | None) -> dict[str, float]:
    """The restorer gets only the low-bit codes."""
    low, coarse = truncate(codes, scanner.bits, bits), scanner.at_bits(bits)
    full, plain = octmonai.reconstruct(codes, scanner), octmonai.reconstruct(low, coarse)
    restored, deviation = octmonai.restore_with_uncertainty(low, coarse, model=model)
    unknown = octmonai.restore(low, coarse.without("noise_db", "display_db"), model=model)
    truth, *others = (
        resize(to_picture(images, scanner)[:, :DEPTHS])
        for images in (full, plain, restored, unknown)
    )
    names = ("unrestored", "with the floor", "without the floor")
    found = {
        name: np.mean(list(map(psnr, own, truth))) for name, own in zip(names, others, strict=True)
    }
    black, white = scanner.display
    errors = np.abs(restored.clip(black, white) - full.clip(black, white))
    found["coverage"] = np.mean((errors <= 1.645 * deviation)[:, :DEPTHS])
    return found | reflectors(codes[:6], full, plain, scanner, bits, model)


def reflectors(
    codes: np.ndarray,
    full: np.ndarray,
    plain: np.ndarray,
    scanner: Scanner,
    bits: int,
    model: Path | None,
) -> dict[str, float]:
    """Cosines three A-lines wide, a little above the unrestored image's floor."""
    rng, profile = np.random.default_rng(0), np.median(full, axis=(0, 2))[:DEPTHS]
    empty = np.flatnonzero(profile <= np.percentile(profile, 25))
    empty = empty[empty > 20]
    amplitude = 2**scanner.bits / 2 * 10 ** ((np.median(plain[:, empty]) + ABOVE_FLOOR_DB) / 20)
    marked, places = codes.astype(float), []
    for bscan, aline in np.ndindex(len(codes), codes.shape[1] // 12):
        depth, first = rng.choice(empty), 12 * aline + 2
        angle = 2 * np.pi * depth * scanner.places() / scanner.samples + dispersion_phase(scanner)
        marked[bscan, first : first + 3] += amplitude * np.cos(angle + rng.uniform(0, 7, (3, 1)))
        places.append((bscan, depth, first))
    marked = marked.round().clip(0, 2**scanner.bits - 1).astype(np.uint16)
    restored, deviation = octmonai.restore_with_uncertainty(marked, scanner, bits, model)
    bscans, depths, firsts = np.transpose(places)[..., None]

    def at(images: np.ndarray, aside: int = 0) -> np.ndarray:
        return images[bscans, depths, firsts + aside + np.arange(3)]

    def area(images: np.ndarray) -> float:
        values = np.r_[at(images).mean(axis=1), at(images, 6).mean(axis=1)]
        return roc_auc_score(np.repeat([1, 0], len(places)), values)

    errors = np.abs(at(restored) - at(octmonai.reconstruct(marked, scanner)))
    return {
        "reflectors beyond 3 deviations": np.mean(errors > 3 * at(deviation)),
        "their AUC lost": area(octmonai.reconstruct(marked, scanner, bits)) - area(restored),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--part", choices=PARTS, default="test")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for folder in options.folders:
        scanner = Scanner.load(folder / "scanner.yaml").replace(background="mean")
        codes = np.load(folder / "fringes.npy")
        first, end = (int(share * len(codes)) for share in PARTS[options.part])
        depths = range(3, 9) if scanner.bits > 8 else range(2, 7)
        rows = [
            scores(codes[first : max(end, first + 1)], scanner, b, options.model) for b in depths
        ]
        print(f"{folder.name}, at {depths[0]} to {depths[-1]} bits, and the mean")
        for name in rows[0]:
            values = [row[name] for row in rows]
            print(f"  {name:32}", *(f"{value:6.3f}" for value in (*values, np.mean(values))))
