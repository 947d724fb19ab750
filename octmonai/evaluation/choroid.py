"""What restoration does for the choroid-sclera interface: the first paper's Figures 12 and 13."""

from collections.abc import Callable, Iterator
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from octmonai import workers
from octmonai.errors import InputError
from octmonai.evaluation.evaluator import UNRESTORED
from octmonai.evaluation.plan import Plan
from octmonai.evaluation.rendering import encode, render
from octmonai.evaluation.reporting import reporting
from octmonai.evaluation.summary import write_csv
from octmonai.inference.restoration import restore_bscan
from octmonai.inference.segmentation import Segmenter, networks
from octmonai.io.boundaries import read_boundaries
from octmonai.segment.scans import segment_scans
from octmonai.segment.thickness import choroid_thickness
from octmonai.signal.display import to_picture
from octmonai.signal.quantisation import truncate
from octmonai.signal.reconstruction import reconstruct_bscan

EMPTY_UM, EMPTY_PIXELS = 100, 25  # the error that an A-line without a CSI counts as
TITLES = {
    "csi_error": "CSI error",
    "csi_error_where_found": "CSI error where found",
    "thickness_error": "Thickness error where found",
    "dice": "Dice",
    "empty": "Share left empty",
}
_FULL = "full_depth"


def score_choroid(
    found: np.ndarray, reference: np.ndarray, axial_um: float | None
) -> dict[str, float]:
    """Boundaries (bscan, boundary, aline) against a reference, where that has a CSI."""
    known = np.isfinite(reference[:, 2])
    (_, bm, csi), (_, true_bm, true_csi) = (
        np.moveaxis(rows, 1, 0)[:, known] for rows in (found, reference)
    )
    errors, empty = np.abs(csi - true_csi) * (axial_um or 1), np.isnan(csi)
    thickness = np.abs(choroid_thickness(found) - choroid_thickness(reference))[known] * (
        axial_um or 1
    )
    shared = np.nansum(np.maximum(np.minimum(csi, true_csi) - np.maximum(bm, true_bm), 0))
    areas = np.nansum((csi - bm)[np.isfinite(true_bm)]) + np.nansum(true_csi - true_bm)
    return {
        "csi_error": _mean(np.where(empty, EMPTY_UM if axial_um else EMPTY_PIXELS, errors)),
        "csi_error_where_found": _mean(errors),
        "thickness_error": _mean(thickness),
        "dice": float(2 * shared / areas) if areas else float("nan"),
        "empty": _mean(empty),
    }


def evaluate_choroid(
    plan: Plan,
    output_dir: str | PathLike[str],
    segmenter: Segmenter,
    reference: str | PathLike[str] | None,
    experiment: str,
    settings: dict[str, Any],
) -> list[dict[str, Any]]:
    """Write `metrics.csv` and `report.html`. `reference` is a `boundaries.csv`; without it, the
    segmentation of the full-depth images is."""
    folder, scanner, model = Path(output_dir), plan.scanner, networks(segmenter)
    plan.recording.check_one_size()
    inputs = [*plan.recording.inputs, *([Path(reference)] if reference else [])]
    truth = _read_reference(Path(reference), plan) if reference else None
    # B-scans are neighbours only if they were scored in one unbroken run, each at a new place.
    step, axial_um, lateral_um = scanner.spacing_um
    unbroken = (
        np.ptp(plan.scored) == len(plan.scored) - 1 and len(set(plan.recording.subjects)) == 1
    )
    spacing_um = (step if unbroken and scanner.repeats == 1 else None, axial_um, lateral_um)
    middle = len(plan.scored) // 2

    def segmented(method: tuple[str, int, Any]) -> tuple[str, int, np.ndarray, np.ndarray]:
        name, bits, image_of = method
        images = (image_of(index)[scanner.shown] for index in plan.scored)
        found = np.array(list(segment_scans(images, model, spacing_um)))
        return name, bits, found, to_picture(image_of(plan.scored[middle]), scanner)

    with reporting(folder, inputs, experiment, "evaluate segmentation", settings) as (stage, run):
        rows: list[dict[str, Any]] = []
        examples = {}
        for name, bits, found, picture in workers.shared_out(segmented, list(_methods(plan))):
            examples[name, bits] = picture, found[middle]
            found = found + scanner.shown.start
            truth = found if truth is None else truth
            if not np.isfinite(truth[:, 2]).any():
                raise InputError(
                    f"{reference or plan.recording} has no CSI in the scored B-scans. "
                    f"Give scans of a choroid."
                )
            if reference or name != _FULL:
                rows.append({"method": name, "bits": bits} | score_choroid(found, truth, axial_um))
                run.log_metrics(
                    {
                        f"{name}/{key}": rows[-1][key]
                        for key in TITLES
                        if np.isfinite(rows[-1][key])
                    },
                    bits,
                )
        assert truth is not None
        unit = "µm" if axial_um else "pixels"
        write_csv(stage / "metrics.csv", [row | {"unit": unit.replace("µ", "u")} for row in rows])
        figures = {
            "errors": _draw_errors(rows, unit),
            "overlays": _draw_overlays(examples, truth[middle, 2] - scanner.shown.start),
        }
        page = render(
            "choroid.html",
            plan=plan,
            rows=rows,
            titles=TITLES,
            unit=unit,
            given=bool(reference),
            empty=EMPTY_UM if axial_um else EMPTY_PIXELS,
            **figures,
        )
        (stage / "report.html").write_text(page, "utf-8")
        run.log_files({f"{name}.png": figure for name, figure in figures.items()})
    for row in rows:
        workers.say(
            f"{row['method']}, {row['bits']} bits: CSI error {row['csi_error']:.1f} {unit}, "
            f"{row['empty']:.0%} empty"
        )
    workers.say(f"The report is {folder / 'report.html'}")
    return rows


def _methods(plan: Plan) -> Iterator[tuple[str, int, Callable[[int], np.ndarray]]]:
    """Each row's name, bit depth and dBFS image of a B-scan. The full depth comes first."""
    recording, scanner = plan.recording, plan.scanner
    yield _FULL, scanner.bits, lambda index: reconstruct_bscan(recording.reference(index), scanner)

    def image(index: int, bits: int, entry: Any = None) -> np.ndarray:
        codes = truncate(recording[index], scanner.bits, bits)
        if entry is None:
            return reconstruct_bscan(codes, scanner.at_bits(bits))
        return restore_bscan(codes, entry.scanner, entry.model, entry.texture_seed).image

    for bits, entries in plan.entries.items():
        yield UNRESTORED, bits, partial(image, bits=bits)
        for entry in entries:
            yield entry.name, bits, partial(image, bits=bits, entry=entry)


def _read_reference(path: Path, plan: Plan) -> np.ndarray:
    """B-scans are matched by their file's name less its suffix. A table of one file is taken to
    be the whole recording's, as that of its reconstruction is."""
    files, alines = read_boundaries(path), plan.recording.image_shape[2]
    by_stem = {name.partition(".")[0]: rows for name, rows in files.items()}
    if any(aline not in range(alines) for rows in files.values() for _, aline in rows):
        raise InputError(f"{path} has A-lines beyond the recording's {alines}. Give its own table.")
    truth = np.full((len(plan.scored), alines, 3), np.nan)
    for scan, index in zip(truth, plan.scored, strict=True):
        file, place = plan.recording.locate(index)
        stem = file.path.name.partition(".")[0]
        rows = by_stem.get(f"{file.path.parent.name}/{stem}") or by_stem.get(stem)
        if len(files) == 1 and not any(
            f.path.name.partition(".")[0] in by_stem for f in plan.recording.files
        ):
            rows, place = next(iter(files.values())), index
        scan[:] = [(rows or {}).get((place, aline), [np.nan] * 3) for aline in range(alines)]
    return truth.transpose(0, 2, 1)


def _mean(values: np.ndarray) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else float("nan")


def _draw_errors(rows: list[dict[str, Any]], unit: str) -> bytes:
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    for axes, key in zip(
        figure.subplots(1, 4), ("csi_error", "thickness_error", "dice", "empty"), strict=True
    ):
        for name in dict.fromkeys(row["method"] for row in rows):
            bits, values = zip(
                *((r["bits"], r[key]) for r in rows if r["method"] == name), strict=True
            )
            if name == _FULL:
                axes.axhline(values[0], color="grey", linestyle=":", label=name)
            else:
                axes.plot(bits, values, "k^--" if name == UNRESTORED else "o-", label=name)
        axes.set(title=TITLES[key] + f" ({unit})" * ("error" in key), xlabel="bits", ylim=(0, None))
        axes.grid(alpha=0.25)
    figure.axes[0].legend()
    return encode(figure, "png")


def _draw_overlays(
    examples: dict[tuple[str, int], tuple[np.ndarray, np.ndarray]], truth: np.ndarray
) -> bytes:
    names = list(dict.fromkeys(name for name, _ in examples if name != _FULL))
    depths = sorted({bits for name, bits in examples if name != _FULL})
    figure = Figure(figsize=(2.1 * (len(depths) + 1), 2.6 * len(names)), layout="constrained")
    grid = figure.subplots(len(names), len(depths) + 1, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for (name, bits), (picture, rows) in examples.items():
        axes = grid[0, -1] if name == _FULL else grid[names.index(name), depths.index(bits)]
        axes.imshow(picture, cmap="gray", vmin=0, vmax=1, aspect="auto")
        axes.plot(truth, color="#29b6f6", linewidth=0.8, linestyle="--")
        axes.plot(rows[2], color="red", linewidth=1)
        axes.set_title(f"{name}, {bits} bits".replace("_", " "), fontsize=9)
    return encode(figure, "png")
