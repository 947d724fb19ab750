"""Each feature as a call from Python, in a warm process, and what it is measured against."""

import contextlib
import io
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import octmonai
from benchmarks import rivals
from benchmarks.features import FEATURES, FIXED, SIZES
from benchmarks.timing import Row, peak_gib, race
from octmonai.cli import main

ALINES_PER_SECOND = 70_000  # of the first paper's scanner


class Call(NamedTuple):
    job: Callable[[], object]
    rival: Callable[[], rivals.Rival] | None = None  # by default, the scanner's pace


def _reconstruct(scanner: octmonai.Scanner) -> Call:
    codes = np.load("fringes.npy")
    return Call(
        lambda: octmonai.reconstruct(codes, scanner), lambda: rivals.scipy_chain(codes, scanner)
    )


def _restore(scanner: octmonai.Scanner) -> Call:
    codes, cheap = np.load("fringes.npy") >> 7, scanner.at_bits(5)
    return Call(lambda: octmonai.restore(codes, cheap), lambda: rivals.generators(len(codes)))


def _denoise(scanner: octmonai.Scanner) -> Call:
    images = np.load("images.npy")
    return Call(lambda: octmonai.denoise(images), lambda: rivals.non_local_means(images))


def _pack(scanner: octmonai.Scanner, rate: float | None = None) -> Call:
    codes = np.load("fringes.npy")
    return Call(
        lambda: octmonai.pack(codes, scanner, "out/packed.octz", rate), lambda: rivals.xz(codes)
    )


def _segment(scanner: octmonai.Scanner) -> Call:
    images, spacing_um = np.load("images.npy"), scanner.spacing_um
    return Call(
        lambda: octmonai.find_boundaries(images, spacing_um),
        lambda: rivals.dijkstra_searches(images, spacing_um),
    )


def _polarimetry(scanner: octmonai.Scanner) -> Call:
    codes = np.load("channels.npy")
    return Call(lambda: octmonai.polarimetry(codes, scanner))


def _synthesize(scanner: octmonai.Scanner) -> Call:
    images, model = np.load("images.npy"), octmonai.load_model("../synthesizer")
    # The paper has a network for each contrast, and each sees one square at a time.
    squares = 2 * len(images) * max(images[0].size / 256**2, 1)
    return Call(lambda: octmonai.synthesize(images, model), lambda: rivals.generators(squares))


def _classify(scanner: octmonai.Scanner) -> Call:
    pictures, model = (
        np.clip(np.load("images.npy") / 40 + 2, 0, 1),
        octmonai.load_model("../classifier"),
    )
    return Call(lambda: octmonai.classify(pictures, model), lambda: rivals.resnet(pictures))


_CALLS: dict[str, Callable[[octmonai.Scanner], Call]] = {
    "reconstruct": _reconstruct,
    "restore": _restore,
    "denoise": _denoise,
    "pack": _pack,
    "pack --rate": lambda scanner: _pack(scanner, 2),
    "unpack": lambda _: Call(lambda: octmonai.unpack("packed.octz")),
    "segment": _segment,
    "polarimetry": _polarimetry,
    "synthesize": _synthesize,
    "classify": _classify,
}


def _command(name: str) -> Call:
    """For a feature that has no function on arrays: its command, with everything imported."""

    def job() -> None:
        shutil.rmtree("out", ignore_errors=True)
        with (
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
            contextlib.suppress(SystemExit),
        ):
            main(FEATURES[name].command.split())

    return Call(job)


def measure(name: str, size: str, folder: Path) -> Row:
    os.chdir(folder)
    logging.disable(logging.WARNING)
    job, make_rival = (
        _CALLS[name](octmonai.Scanner.load("scanner.yaml")) if name in _CALLS else _command(name)
    )
    job()
    peak = peak_gib()
    if make_rival:
        rival = make_rival()
        rival.job()
        ours, theirs = race(job, rival.job)
        return Row(name, size, "Python", ours, peak, rival.name, rival.times * theirs / ours)
    (ours,) = race(job)
    if size == FIXED:
        return Row(name, size, "Python", ours, peak, "itself", 1)
    recording = SIZES[size][0] * SIZES[size][1] / ALINES_PER_SECOND
    return Row(name, size, "Python", ours, peak, "recording at 70 kHz", recording / ours)
