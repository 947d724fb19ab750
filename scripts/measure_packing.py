"""Measures `pack` on any recordings: sizes, quality against size, and speed beside xz.

python scripts/measure_packing.py FRINGES... [--only sizes quality speed] [--plot FILE]

Each recording needs a `scanner.yaml` beside it, or must describe itself. Without any, an eye is
simulated. Quality is that of the test part, the last 20% of the B-scans, of a whole packed file.
"""

import argparse
import logging
import lzma
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from matplotlib.figure import Figure

import octmonai
from octmonai.io.recordings import Recording
from octmonai.metrics import psnr
from octmonai.signal.display import resize, to_picture
from octmonai.simulate.volumes import simulate_eye

RATES = (0.5, 1, 1.5, 2, 3)
TRUNCATIONS = (4, 6, 8, 9, 10)
SCANNER_SAMPLES_PER_S = 70_000 * 1024
XZ_SAMPLES = 2**22  # enough to fill the dictionary of xz -6, which then keeps its pace

Curve = list[tuple[float, float]]  # (bits per sample, PSNR)


def xz_rate(values: np.ndarray) -> float:
    return 8 * len(lzma.compress(values.tobytes(), preset=6)) / values.size


def stored(recording: Recording, count: int | None = None) -> np.ndarray:
    places = map(recording.locate, range(len(recording))[:count])
    return np.array([file.read(place) for file, place in places])


def sizes(path: Path, folder: Path) -> None:
    values = stored(octmonai.open_recording(path, warn=False))
    packed = octmonai.pack(path, None, folder / "a.octz")
    same = octmonai.unpack(packed.path).values.tobytes() == values.tobytes()
    print(f"  lossless {packed.rate:.2f} bits, xz {xz_rate(values):.2f}; bit for bit: {same}")


def quality(path: Path, folder: Path) -> dict[str, Curve]:
    recording = octmonai.open_recording(path)
    scanner, test = (
        recording.scanner_with_levels(),
        range(int(0.8 * len(recording)), len(recording)),
    )
    scanner = scanner.replace(repeats=1)
    codes = np.array([recording[index] for index in test])
    reference = resize(to_picture(octmonai.reconstruct(codes, scanner), scanner))

    def score(images: np.ndarray) -> float:
        return float(np.mean(list(map(psnr, resize(to_picture(images, scanner)), reference))))

    curves: dict[str, Curve] = {"pack": [], "pack, restored": [], "truncation and xz": []}
    for rate in RATES:
        packed = octmonai.pack(path, None, folder / "a.octz", rate)
        received = octmonai.open_recording(packed.path)
        lossy, profile = np.array([received[i] for i in test]), received.scanner.replace(repeats=1)
        images = octmonai.reconstruct(lossy, profile), octmonai.restore(lossy, profile)
        for name, each in zip(curves, images, strict=False):
            curves[name].append((packed.rate, score(each)))
        if rate == 2:
            print_errors(lossy, codes, scanner)
    for bits in (bits for bits in TRUNCATIONS if bits < scanner.bits):
        short = octmonai.truncate(codes, scanner.bits, bits).astype("u1" if bits <= 8 else "u2")
        images = octmonai.reconstruct(codes, scanner, bits)
        curves["truncation and xz"].append((xz_rate(short), score(images)))
    for name, centred in (("JPEG 2000", False), ("JPEG 2000, mean A-line apart", True)):
        tries = (
            jpeg_2000(codes, scanner.bits, level, centred) for level in (44, 50, 56, 62, 68, 74)
        )
        curves[name] = [(rate, score(octmonai.reconstruct(c, scanner))) for rate, c in tries]
    for name, curve in curves.items():
        print(f"  {name}:", ", ".join(f"{rate:.3f} bits {db:.2f} dB" for rate, db in curve))
    return curves


def print_errors(lossy: np.ndarray, codes: np.ndarray, scanner: octmonai.Scanner) -> None:
    after, before = (octmonai.reconstruct_complex(each, scanner) for each in (lossy, codes))
    power, half = np.abs(after - before) ** 2, scanner.depths // 2
    near, far = (10 * np.log10(part.mean()) for part in (power[:, :half], power[:, half:]))
    bright = np.abs(before) > 10 * np.median(np.abs(before[:, half:]))
    turn = np.sqrt(np.mean(np.angle(after * before.conj())[bright] ** 2))
    print(f"  at 2 bits: error {near:.1f} dBFS before depth {half}, and {far:.1f} from there on;")
    print(f"    phase error {turn:.3f} rad at 20 dB or more above the deep half's median")


def jpeg_2000(codes: np.ndarray, bits: int, level: int, centred: bool) -> tuple[float, np.ndarray]:
    """Each B-scan of fringes as one picture. A mean A-line that is kept apart costs nothing."""
    size, decoded = 0, []
    for bscan in codes:
        offset = bscan.mean(axis=0).round() - 2 ** (bits - 1) if centred else np.zeros(1)
        picture = (bscan - offset).clip(0, 2**bits - 1).astype(np.uint16)
        data = imagecodecs.jpeg2k_encode(
            picture, level, codecformat="j2k", bitspersample=bits, reversible=False
        )
        size += len(data)
        decoded.append((imagecodecs.jpeg2k_decode(data) + offset).clip(0, 2**bits - 1))
    return 8 * size / codes.size, np.array(decoded, np.uint16)


def timed(job: Callable[[], object], rounds: int) -> np.ndarray:
    """The median seconds on the clock, and of all processors together."""
    times = []
    for _ in range(rounds):
        started = np.array([time.perf_counter(), time.process_time()])
        job()
        times.append(np.array([time.perf_counter(), time.process_time()]) - started)
    return np.median(times, axis=0)


def speed(path: Path, folder: Path) -> None:
    """From file to file, with every check, in a process that has its kernels loaded."""
    recording = octmonai.open_recording(path, warn=False)
    each = recording.files[0].read(0).size
    start = stored(recording, -(-XZ_SAMPLES // each))
    xz = timed(partial(xz_rate, start), 1) / start.size
    print(f"  xz -6: {1e-6 / xz[0]:.2f} M samples/s; by processor time {1e-6 / xz[1]:.2f} M")
    jobs: dict[str, Callable[[], object]] = {}
    for name, rate in (("lossless", None), ("--rate 2", 2)):
        packed = folder / f"{rate}.octz"
        jobs[f"pack, {name}"] = partial(octmonai.pack, path, None, packed, rate)
        jobs[f"unpack, {name}"] = partial(octmonai.unpack_to, packed, folder / "a.npy")
    for name, job in jobs.items():
        job()
        clock, processor = timed(job, 3) / (each * len(recording))
        print(
            f"  {name}: {1e-6 / clock:.0f} M samples/s, {xz[0] / clock:.0f} times xz "
            f"and {1 / clock / SCANNER_SAMPLES_PER_S:.2f} times a 70 kHz scanner; "
            f"by processor time {1e-6 / processor:.0f} M, {xz[1] / processor:.0f} times xz"
        )


def plot(results: Iterable[tuple[str, dict[str, Curve]]], credit: str, out: Path) -> None:
    results = list(results)
    figure = Figure(figsize=(5 * len(results), 4.2), layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    styles = ("C3o-", "C3.--", "C7s-", "C0^-", "C0v:")
    for axes, (title, curves) in zip(panels, results, strict=True):
        for (name, curve), style in zip(curves.items(), styles, strict=True):
            axes.plot(*np.transpose(curve), style, label=name, markersize=5)
        axes.set(title=title, xlabel="bits per sample", xlim=(0, 4.2), ylim=(5, 50))
        axes.grid(alpha=0.25)
    panels[0].set_ylabel("PSNR at 256 × 256 (dB)")
    panels[0].legend(loc="lower right", fontsize=8)
    figure.supxlabel(credit, fontsize=8)
    figure.savefig(out, dpi=100)


def main() -> None:
    parts = ["sizes", "quality", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fringes", nargs="*", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--plot", type=Path, help="where to draw quality against size")
    parser.add_argument("--credit", default="", help="a line under the plot")
    options, results = parser.parse_args(), []
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not options.fringes:
            simulate_eye(folder / "simulated eye", bscans=40)
        for path in options.fringes or [folder / "simulated eye/fringes.npy"]:
            title = path.resolve().parent.name if path.stem == "fringes" else path.name
            print(title)
            if "sizes" in options.only:
                sizes(path, folder)
            if "quality" in options.only:
                results.append((title, quality(path, folder)))
            if "speed" in options.only:
                speed(path, folder)
    if options.plot and results:
        plot(results, options.credit, options.plot)


if __name__ == "__main__":
    main()
