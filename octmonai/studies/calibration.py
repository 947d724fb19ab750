"""A calibration from files to a profile and a plot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from octmonai.errors import InputError, naming_file, note
from octmonai.io.atomic import protect, staging
from octmonai.io.fringes import FRINGE_SUFFIXES
from octmonai.io.overwriting import Kind
from octmonai.io.profiles import profile_files, save_scanner
from octmonai.io.recordings import Recording, open_recording
from octmonai.io.recordings.blanks import partners
from octmonai.io.recordings.finding import find_files
from octmonai.io.recordings.opening import mean_spectrum, open_blank
from octmonai.scanner import Scanner
from octmonai.signal.background import background, mean_aline
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.calibrate.mirrors import (
    CLEAR,
    are_at_several_depths,
    calibrate_from_mirrors,
    isolate,
    without_source,
)
from octmonai.signal.calibrate.point_spread import Peaks, axial_um_from, fields_at, peaks
from octmonai.signal.calibrate.sharpness import calibrate_from_sharpness
from octmonai.signal.noise import is_visible, with_measured_floor
from octmonai.signal.picking import evenly
from octmonai.signal.reconstruction import FEW_ALINES

_ALINES, _BSCANS = 192, 64
_OPTICS = ("resample", "wavelengths", "phase", "dispersion", "axial_um")


def calibrate(
    inputs: Sequence[Path],
    scanner: Path | None,
    blanks: Sequence[Path],
    out: Path,
    source: str | None = None,
    positions_mm: Sequence[float] | None = None,
) -> Scanner:
    """Write the profile `out`, its tables, and a plot with the same name.

    `source` is `"mirror"` or `"sample"`; without it, the recordings decide. The
    mirror's `positions_mm` give the depth scale.
    """
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{out} is to be a scanner profile. End it in .yaml.")
    recording, blanks = open_mirrors(inputs, scanner, blanks)
    plot = out.with_suffix(".png")
    protect([*recording.inputs, *blanks], plot, *profile_files(out))
    before = recording.scanner

    fringes = mirror_fringes(recording, blanks, keep_mean=True)
    if not fringes.any():
        raise InputError(f"{recording} is blank or wholly saturated. Record it again.")
    mirrors = isolate(clean := without_source(fringes))
    if source is None and not are_at_several_depths(mirrors):
        note("This is no mirror at several depths, so only the dispersion is calibrated.")
        source = "sample"
    clear = None
    with naming_file(recording):
        if source == "sample":
            if positions_mm:
                raise InputError("it is no mirror at several depths. Leave out --positions-mm.")
            # Unless it is one still mirror, its mean A-line is background.
            if np.median(mirrors.shares) <= 0.8 or np.ptp(mirrors.depths) >= before.samples / 100:
                fringes = mirror_fringes(recording, blanks, keep_mean=False)
            after, curve = calibrate_from_sharpness(fringes, before)
            figure = _draw_sharpness(recording, after, curve)
            print(f"dispersion: {list(after.dispersion)}")
        else:
            after = calibrate_from_mirrors(mirrors, before)
            clear = clean[mirrors.shares > CLEAR]
            measured = [peaks(clear, profile) for profile in (before, after)]
            figure = _draw_peaks(*measured)
            spans = ["{:.2f} to {:.2f}".format(*np.percentile(m.width, [5, 95])) for m in measured]
            print(f"peak width: {spans[1]} bins, from {spans[0]}")
            if positions_mm:
                size = axial_um_from(measured[1].depth, after.samples, positions_mm)
                after = after.replace(axial_um=size)

    optics = {key: getattr(after, key) for key in _OPTICS}
    optics["noise_db"] = _noise_db(after, recording, blanks, clear)
    if recording.layout.reference and recording.files[0].reference:
        optics["reference"] = None  # each recording brings its own
    profile = recording.layout.replace(**optics)
    with staging(out.parent, Kind("scanner profile", rank=1)) as stage:
        figure.savefig(stage / plot.name, dpi=110)
        save_scanner(profile, stage / out.name)
    print(f"The profile is {out}, and the plot {plot}")
    return profile


def open_mirrors(
    inputs: Sequence[Path], scanner: Path | None, blanks: Sequence[Path]
) -> tuple[Recording, list[Path]]:
    """The recordings, less any blanks that lie among them; and the blanks' files."""
    blanks = find_files(blanks, FRINGE_SUFFIXES)
    left_out = {blank.resolve() for blank in blanks}
    found = [path for path in find_files(inputs, FRINGE_SUFFIXES) if path.resolve() not in left_out]
    return open_recording(found, scanner, warn=False, any_alines=True), blanks


def floor_beside(fringes: np.ndarray, scanner: Scanner) -> float:
    """The median level of mirrors' images in dBFS, which their few bright depths hardly move."""
    depths = np.linspace(scanner.samples // 16, scanner.depths - 8, 256).round()
    return round(
        float(20 * np.log10(np.median(np.abs(fields_at(fringes, scanner, depths))) + 1e-9)), 1
    )


def _noise_db(
    scanner: Scanner, recording: Recording, blanks: Sequence[Path], mirrors: np.ndarray | None
) -> float | None:
    """Blanks come first, because a bright mirror raises the floor of its own recording. With too
    few A-lines for an image, the floor is read beside the peaks of the `mirrors`' fringes."""
    first_bscans = (open_blank(path, recording.layout)[0] for path in blanks)
    scanner = with_measured_floor(scanner, (), first_bscans)
    wide = (codes for codes in recording.examples() if len(codes) >= FEW_ALINES)
    floor = with_measured_floor(scanner, wide).noise_db
    narrow = recording.image_shape[2] < FEW_ALINES
    # Subtracting a blank adds its noise to the fringes.
    if floor is not None or mirrors is None or blanks or not narrow:
        return floor
    floor = floor_beside(mirrors, scanner)
    return floor if is_visible(floor, scanner) else None


def mirror_fringes(
    recording: Recording, blanks: Sequence[Path], keep_mean: bool, runs: bool = False
) -> np.ndarray:
    """A spread of valid A-lines less their background. A mirror's fringe is in its mean A-line,
    so with `keep_mean` only a recorded background is taken off. `runs` takes each B-scan's
    first A-lines, which follow one another."""
    scanner, picked = recording.scanner, recording.spread(count=_BSCANS)
    spectra = {path: mean_spectrum(open_blank(path, recording.layout)) for path in blanks}
    lines = []
    for index in picked:
        codes = recording[index]
        valid = np.flatnonzero(~mean_aline(codes, scanner)[1])
        count = max(_ALINES // len(picked), 1)
        chosen = codes[valid[: 4 * count] if runs else valid[evenly(len(valid), count)]].astype(
            float
        )
        if blanks:
            own = _partners(recording.locate(index)[0].path, blanks)
            chosen -= sum(spectra[path] for path in own)
        elif scanner.reference or not (keep_mean or len(codes) < FEW_ALINES):
            chosen -= background(codes, scanner)
        lines.append(chosen - chosen.mean(axis=1, keepdims=True))
    return np.concatenate(lines)


def _partners(path: Path, blanks: Sequence[Path]) -> list[Path]:
    kinds = partners(path, blanks)
    if unpaired := [kind for kind in kinds if len(kind) > 1]:
        raise InputError(
            f"{path} has no one background with its number among those like "
            f"{unpaired[0][0].name}. Give one of each kind for all, or one for each number."
        )
    return [kind[0] for kind in kinds]


def _draw_peaks(before: Peaks, after: Peaks) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    titles = ("peak width at half amplitude (bins)", "peak height, or roll-off (dBFS)")
    for column, (axes, title) in enumerate(zip(figure.subplots(1, 2), titles, strict=True), 1):
        axes.plot(after.depth, before[column], "x", color="grey", label="before")
        axes.plot(after.depth, after[column], "o", color="C3", markersize=4, label="calibrated")
        axes.set(xlabel="depth (bins)", title=title)
        axes.grid(alpha=0.25)
    figure.axes[0].set_ylim(bottom=0)
    figure.axes[0].legend()
    return figure


def _draw_sharpness(recording: Recording, after: Scanner, curve: np.ndarray) -> Figure:
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    search, *panels = figure.subplots(1, 3)
    search.plot(*curve.T, color="grey")
    search.axvline(after.dispersion[0], color="C3", linewidth=0.8)
    search.set(xlabel="quadratic term (radians)", title="sharpness")
    codes = recording[len(recording) // 2]
    images = [
        reconstruct_bscan(codes, profile)[after.shown] for profile in (recording.scanner, after)
    ]
    black, white = after.display_db or np.percentile(images[1], [30, 99.9])
    for axes, image, title in zip(panels, images, ("before", "calibrated"), strict=True):
        axes.imshow(image, cmap="gray", vmin=black, vmax=white, aspect="auto")
        axes.set_title(title)
    return figure
