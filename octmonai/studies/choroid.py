"""What restoration does for the choroid-sclera interface: the first paper's Figures 12 and 13."""

from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from octmonai import workers
from octmonai.errors import InputError
from octmonai.evaluation.figures import draw_scores
from octmonai.evaluation.rendering import REPORT, encode, origin, write_report
from octmonai.evaluation.reporting import log_by_depth, reporting
from octmonai.evaluation.summary import FULL_DEPTH, UNRESTORED, Row
from octmonai.io.batches import one_volume
from octmonai.io.recordings.either import holds_fringes
from octmonai.io.recordings.finding import Paths, as_paths
from octmonai.io.recordings.opening import Profile, open_recording
from octmonai.io.tables import write_csv
from octmonai.locations import SEGMENTATION
from octmonai.models.model import Source, load_model
from octmonai.restoration.plan import Entry, Plan, plan_evaluation
from octmonai.segment.evaluate import evaluate_images, finite_mean
from octmonai.segment.model import SegmenterModel
from octmonai.segment.scans import Spacing
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import to_picture
from octmonai.signal.quantisation import truncate
from octmonai.studies.truth import check_same_eye, read_truth

Imager = Callable[[int], np.ndarray]  # from a B-scan's number to its image in dBFS
EMPTY_UM, EMPTY_PIXELS = 100, 25  # the error that an A-line without a CSI counts as


def score_choroid(
    found: np.ndarray, reference: np.ndarray, axial_um: float | None
) -> dict[str, float]:
    """Boundaries (bscan, boundary, aline) against a reference, where that has a CSI."""
    known, unit = np.isfinite(reference[:, 2]), axial_um or 1
    _, bm, csi = np.moveaxis(found, 1, 0)[:, known]
    _, true_bm, true_csi = np.moveaxis(reference, 1, 0)[:, known]
    errors, empty = np.abs(csi - true_csi) * unit, np.isnan(csi)
    shared = np.nansum(np.maximum(np.minimum(csi, true_csi) - np.maximum(bm, true_bm), 0))
    areas = np.nansum((csi - bm)[np.isfinite(true_bm)]) + np.nansum(true_csi - true_bm)
    return {
        "csi_error": finite_mean(np.where(empty, EMPTY_UM if axial_um else EMPTY_PIXELS, errors)),
        "csi_error_where_found": finite_mean(errors),
        "thickness_error": finite_mean(np.abs((csi - bm) - (true_csi - true_bm)) * unit),
        "dice": float(2 * shared / areas) if areas else float("nan"),
        "empty": finite_mean(empty),
    }


def evaluate_segmentation(
    paths: Paths | None,
    scanner: Profile,
    background: Paths,
    models: Paths | None,
    segmenter: Source,
    truth: str | PathLike[str] | None,
    pixel_um: Sequence[float] | None,
    output_dir: str | PathLike[str],
    settings: dict[str, Any],
    **planning: Any,
) -> list[Row]:
    """Images are scored against `truth`. Fringes are, too, at each bit depth, restored and not.

    `models` may hold restorers and segmenters; without one of the latter, `segmenter` is used.
    """
    device = planning["device"]
    loaded = [load_model(folder, device) for folder in as_paths(models or [])]
    segmenters: list[Any] = [model for model in loaded if isinstance(model, SegmenterModel)]
    others: list[Any] = [model for model in loaded if model not in segmenters]
    if not holds_fringes(one_volume(paths)[0]["image"], scanner):
        if others or planning["bits"] or planning["texture"] or background:
            raise InputError(
                f"{as_paths(paths or [])[0]} holds images, so options for fringes do not apply. "
                "Drop them."
            )
        scored = segmenters or [segmenter]
        return evaluate_images(
            paths, truth, scored, pixel_um, planning["part"], output_dir, settings, device
        )
    if len(segmenters) > 1 or pixel_um:
        raise InputError(
            "fringes take one segmenter, and their profile's pixel sizes. Drop the rest."
        )
    plan = plan_evaluation(open_recording(paths, scanner, background), others, **planning)
    chosen = SegmenterModel.load(next(iter(segmenters), segmenter), device)
    return evaluate_choroid(plan, output_dir, chosen, truth, SEGMENTATION, settings)


def evaluate_choroid(
    plan: Plan,
    output_dir: str | PathLike[str],
    segmenter: Source,
    reference: str | PathLike[str] | None,
    experiment: str,
    settings: dict[str, Any],
) -> list[Row]:
    """Write `metrics.csv` and `report.html`. `reference` is a `boundaries.csv`; without it, the
    segmentation of the full-depth images is."""
    folder, scanner = Path(output_dir), plan.scanner
    plan.recording.check_one_size()
    inputs = [*plan.recording.inputs, *([Path(reference)] if reference else [])]
    model, spacing_um, middle = (
        SegmenterModel.load(segmenter),
        _spacing(plan),
        len(plan.scored) // 2,
    )
    axial_um = spacing_um[1]
    unit, empty = ("µm", EMPTY_UM) if axial_um else ("pixels", EMPTY_PIXELS)

    def segmented(image_of: Imager) -> tuple[np.ndarray, np.ndarray]:
        """The boundaries in rows of the depths that are shown, and the middle picture."""
        images = (image_of(index)[scanner.shown] for index in plan.scored)
        found = model.lines(images, spacing_um, False)[:, :3]
        return found, to_picture(image_of(plan.scored[middle]), scanner)

    methods = _methods(plan)
    full = FULL_DEPTH, scanner.bits
    given, named = read_truth(Path(reference), plan) if reference else (None, True)
    results = {full: segmented(methods.pop(full))}
    truth = results[full][0] if given is None else given
    if not np.isfinite(truth[:, 2]).any():
        source = reference or plan.recording
        raise InputError(f"{source} has no CSI in the scored B-scans. Give scans of a choroid.")
    if reference:
        check_same_eye(Path(reference), plan, truth, results[full][0], named)

    with reporting(folder, inputs, experiment, "evaluate segmentation", settings) as (stage, run):
        results |= zip(
            methods, workers.map_over_workers(segmented, [*methods.values()]), strict=True
        )
        rows = [
            {"method": name, "bits": bits} | score_choroid(found, truth, axial_um)
            for (name, bits), (found, _) in results.items()
            if reference or name != FULL_DEPTH
        ]
        write_csv(stage / "metrics.csv", [row | {"unit": unit.replace("µ", "u")} for row in rows])
        titles = {
            "csi_error": f"CSI error ({unit})",
            "csi_error_where_found": f"CSI error where found ({unit})",
            "thickness_error": f"Thickness error ({unit})",
            "dice": "Dice",
            "empty": "Share left empty",
        }
        drawn = {key: title for key, title in titles.items() if key != "csi_error_where_found"}
        examples = {key: (picture, found[middle, 2]) for key, (found, picture) in results.items()}
        curves, overlays = draw_scores(rows, drawn), _draw_overlays(examples, truth[middle, 2])
        write_report(
            stage,
            "choroid.html",
            origin=origin(scanner.simulated),
            plan=plan,
            rows=rows,
            titles=titles,
            given=bool(reference),
            empty=f"{empty} {unit}",
            curves=curves,
            overlays=overlays,
        )
        log_by_depth(run, rows)
        run.log_files({"errors.png": curves, "overlays.jpg": overlays})
    for row in rows:
        workers.say(
            f"{row['method']}, {row['bits']} bits: CSI error {row['csi_error']:.1f} {unit}, "
            f"{row['empty']:.0%} empty"
        )
    workers.say(f"The report is {folder / REPORT}")
    return rows


def _spacing(plan: Plan) -> Spacing:
    """B-scans are neighbours only if they were scored in one unbroken run, each at a new place."""
    step, axial_um, lateral_um = plan.scanner.spacing_um
    unbroken = np.ptp(plan.scored) == len(plan.scored) - 1
    raster = unbroken and len(set(plan.recording.subjects)) == 1 and plan.scanner.repeats == 1
    return step if raster else None, axial_um, lateral_um


def _methods(plan: Plan) -> dict[tuple[str, int], Imager]:
    """By each row's name and bit depth."""
    recording, scanner = plan.recording, plan.scanner

    def full(index: int) -> np.ndarray:
        return reconstruct_bscan(recording.reference(index), scanner)

    def coarse(bits: int, entry: Entry | None, index: int) -> np.ndarray:
        codes = truncate(recording[index], scanner.bits, bits)
        if entry:
            return entry.restore(codes, index).image
        return reconstruct_bscan(codes, scanner.at_bits(bits))

    methods: dict[tuple[str, int], Imager] = {(FULL_DEPTH, scanner.bits): full}
    for bits, entries in plan.entries.items():
        methods[UNRESTORED, bits] = partial(coarse, bits, None)
        methods |= {(entry.name, bits): partial(coarse, bits, entry) for entry in entries}
    return methods


def _draw_overlays(
    examples: dict[tuple[str, int], tuple[np.ndarray, np.ndarray]], truth: np.ndarray
) -> bytes:
    names = list(dict.fromkeys(name for name, _ in examples if name != FULL_DEPTH))
    depths = sorted({bits for name, bits in examples if name != FULL_DEPTH})
    figure = Figure(figsize=(2.1 * (len(depths) + 1), 2.6 * len(names)), layout="constrained")
    grid = figure.subplots(len(names), len(depths) + 1, squeeze=False)
    for axes in grid.flat:
        axes.set_axis_off()
    for (name, bits), (picture, csi) in examples.items():
        axes = grid[0, -1] if name == FULL_DEPTH else grid[names.index(name), depths.index(bits)]
        axes.imshow(picture, cmap="gray", vmin=0, vmax=1, aspect="auto")
        axes.plot(truth, color="#29b6f6", linewidth=2.2, dashes=(2, 2))
        axes.plot(csi, color="red", linewidth=1)
        axes.set_title(f"{name}, {bits} bits".replace("_", " "), fontsize=9)
    return encode(figure, "jpeg")
