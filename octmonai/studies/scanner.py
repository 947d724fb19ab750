"""A scanner's data sheet, from a mirror at several depths."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from octmonai.errors import InputError, naming_file
from octmonai.evaluation.rendering import REPORT, encode, origin, write_report
from octmonai.evaluation.summary import Row
from octmonai.io.atomic import protect, staging
from octmonai.io.overwriting import Kind
from octmonai.io.recordings import Recording
from octmonai.io.recordings.blanks import partners
from octmonai.io.recordings.opening import open_blank
from octmonai.io.tables import write_csv
from octmonai.scanner import Scanner
from octmonai.signal.calibrate.mirrors import CLEAR, isolate, without_source
from octmonai.signal.calibrate.point_spread import axial_um_from, by_position, fields_at, peaks
from octmonai.signal.quantisation import quantisation_db
from octmonai.studies.calibration import floor_beside, mirror_fringes, open_mirrors

_TABLES = ("rolloff.csv", "summary.csv")
_FEWEST_FOR_PHASE = 8


def study_scanner(
    inputs: Sequence[Path],
    scanner: Path | None,
    background: Sequence[Path],
    out: Path,
    positions_mm: Sequence[float] | None = None,
    attenuation_db: float | None = None,
) -> tuple[list[Row], Row]:
    """Write and return a row for each depth, and the scanner's own figures."""
    if attenuation_db is not None and not 0 <= attenuation_db <= 150:
        raise InputError(
            f"the attenuation is {attenuation_db:g} dB. Give 0 to 150, there and back."
        )
    recording, blanks = open_mirrors(inputs, scanner, background)
    protect([*recording.inputs, *blanks], *(out / name for name in (*_TABLES, REPORT)))
    profile, fringes = recording.scanner, mirror_fringes(recording, blanks, True, runs=True)
    subtracted = mirror_fringes(recording, (), True, runs=True) - fringes
    if fringes.any():
        fringes = without_source(fringes)
        clear = isolate(fringes).shares > CLEAR
        fringes, subtracted = fringes[clear], subtracted[clear]
    if not fringes.any():
        raise InputError(
            f"{recording} shows no lone mirror. Record one, and give single-arm recordings as "
            "--background if it is faint."
        )
    depths, axial_um = peaks(fringes, profile).depth, profile.spacing_um[1]
    axial_um = axial_um and axial_um * profile.refractive_index
    if positions_mm:
        with naming_file(recording):
            axial_um = axial_um_from(depths, profile.samples, positions_mm)
    groups = sorted(by_position(depths, profile.samples), key=lambda group: depths[group[0]])
    most_added = _most_added(recording, blanks)
    floors = (_own_floor(fringes[at], subtracted[at], most_added, profile) for at in groups)
    rows, curves = zip(
        *(
            _measure(fringes[at], floor, profile, axial_um)
            for at, floor in zip(groups, floors, strict=True)
        ),
        strict=True,
    )
    totals = _totals(rows, profile, axial_um, attenuation_db)
    with staging(out, Kind("study of a scanner"), [REPORT]) as stage:
        write_csv(stage / _TABLES[0], rows)
        write_csv(stage / _TABLES[1], [totals])
        figure = _draw(curves, axial_um, origin(profile.simulated))
        context = {"rows": rows, "totals": totals, "figure": figure, "window": profile.window}
        write_report(stage, "scanner.html", origin=origin(profile.simulated), **context)
    print(*(f"{name}: {value:.4g}" for name, value in totals.items()), sep="\n")
    print(f"The report is {out / REPORT}")
    return list(rows), totals


def _most_added(recording: Recording, blanks: Sequence[Path]) -> float:
    """The blanks' noise power as a share of a mirror's, if their A-lines are as noisy as its."""
    alines = {path: sum(map(len, open_blank(path, recording.layout))) for path in blanks}
    return sum(1 / min(alines[path] for path in kind) for kind in partners(None, blanks))


def _own_floor(
    fringes: np.ndarray, subtracted: np.ndarray, most_added: float, scanner: Scanner
) -> float:
    """The floor in dBFS, less the noise that came with the `subtracted` blanks.

    The camera's pattern is in a mirror and in its blank, and both noises are in their difference,
    so the three powers give the mirror's noise. A strong pattern makes that rough, hence the clip.
    """
    both, mirror, blank = (
        10 ** (floor_beside(lines, scanner) / 10)
        for lines in (fringes, fringes + subtracted, subtracted)
    )
    own = np.clip((both + mirror - blank) / 2, both / (1 + most_added), both)
    return round(float(10 * np.log10(own)), 1)


def _measure(
    fringes: np.ndarray, floor: float, scanner: Scanner, axial_um: float | None
) -> tuple[Row, np.ndarray]:
    """One position's row, and its point spread function as depths and dBFS."""
    found = peaks(fringes, scanner)
    depth, width, height = (float(np.median(own)) for own in found[:3])
    around = depth + found.offsets[(depth + found.offsets > scanner.samples // 64 + 2)]
    fields = fields_at(fringes, scanner, around)
    curve = 10 * np.log10((np.abs(fields) ** 2).mean(axis=0) + 1e-20)
    row: Row = {"depth_bins": depth, "resolution_bins": width}
    if axial_um:
        row |= {"depth_mm": depth * axial_um / 1000, "resolution_um": width * axial_um}
    row |= {"peak_db": height, "noise_db": floor, "snr_db": height - floor}
    summits = np.flatnonzero((curve[1:-1] > curve[:-2]) & (curve[1:-1] >= curve[2:])) + 1
    if len(summits) > 1:
        row["sidelobe_db"] = float(np.sort(curve[summits])[-2] - curve.max())
    if len(fringes) >= _FEWEST_FOR_PHASE:
        peak = fields[:, curve.argmax()]
        turns = peak[1:] * peak[:-1].conj()
        # A median, so that the jump from one B-scan to the next does not count.
        spread = np.median(np.abs(np.angle(turns * turns.mean().conj()))) / 0.6745
        row["phase_mrad"] = float(1000 * spread)
    return row, np.array([around, curve])


def _totals(
    rows: Sequence[Row], scanner: Scanner, axial_um: float | None, attenuation_db: float | None
) -> Row:
    unit = "mm" if axial_um else "bins"
    depths, heights = (np.array([row[key] for row in rows]) for key in (f"depth_{unit}", "peak_db"))
    floor = float(np.median([row["noise_db"] for row in rows]))
    useful = scanner.bits - max(floor - quantisation_db(scanner), 0) / (20 * np.log10(2))
    totals: Row = {"noise_db": floor, "useful_bits": float(useful)}
    if len(rows) > 1:
        totals["rolloff_db"] = float(heights[0] - heights[-1])
        totals[f"rolloff_db_per_{unit.rstrip('s')}"] = float(-np.polyfit(depths, heights, 1)[0])
    if (below := np.flatnonzero(heights <= heights[0] - 6)).size:
        pair = [below[0], below[0] - 1]
        totals[f"depth_6db_{unit}"] = float(np.interp(heights[0] - 6, heights[pair], depths[pair]))
    if "phase_mrad" in rows[0]:
        totals["phase_mrad"] = rows[0]["phase_mrad"]
    if attenuation_db is not None:
        totals["sensitivity_db"] = max(row["snr_db"] for row in rows) + attenuation_db
    return totals | ({"axial_um": axial_um} if axial_um else {})


def _draw(curves: Sequence[np.ndarray], axial_um: float | None, source: str) -> bytes:
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    figure.suptitle(f"Point spread functions: {source.lower()} fringes")
    whole, close = figure.subplots(1, 2, width_ratios=[2, 1])
    for depths, levels in curves:
        whole.plot(depths * (axial_um or 1000) / 1000, levels, linewidth=1)
        offsets = depths - depths[levels.argmax()]
        near = np.abs(offsets) <= 15
        close.plot(offsets[near] * (axial_um or 1), levels[near] - levels.max(), linewidth=1)
    whole.set(xlabel=f"depth ({'mm in air' if axial_um else 'bins'})", ylabel="dBFS")
    close.set(xlabel=f"from the peak ({'µm' if axial_um else 'bins'})", ylabel="dB")
    for axes in (whole, close):
        axes.grid(alpha=0.25)
    return encode(figure, "png")
