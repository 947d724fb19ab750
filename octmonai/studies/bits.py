"""How many bits does a scanner need? Each converter design, tried on its own recording."""

import itertools
import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from octmonai.data.splits import split_recording
from octmonai.errors import InputError, naming_file
from octmonai.evaluation.faithfulness import Method
from octmonai.evaluation.held_out import choose_scored
from octmonai.evaluation.rendering import REPORT, encode, origin, write_report
from octmonai.evaluation.summary import Row
from octmonai.io.atomic import protect, staging
from octmonai.io.overwriting import Kind
from octmonai.io.recordings import Recording
from octmonai.io.tables import write_csv
from octmonai.metrics import psnr, ssim
from octmonai.models.model import Source
from octmonai.restoration.model import RestorerModel, restoring_with
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.converters import DESIGNS, Converter, fit_converter
from octmonai.signal.display import resize, to_picture
from octmonai.studies.probes import FEWEST_ALINES, Imager, Probes, standard_error
from octmonai.tracking import tracked

DEFAULT_PSNR = 30.0
# Each measure's title, and whether more of it is better.
MEASURES = {
    "psnr": ("PSNR (dB)", True),
    "ssim": ("SSIM", True),
    "sensitivity_lost_db": ("sensitivity lost (dB)", False),
    "contrast": ("small-feature contrast", True),
}
_FITTED, _SCORED, _PROBED, _MOST_ALINES = 5, 24, 6, 512


def study_bits(
    recording: Recording,
    out: Path,
    bits: Sequence[int] | None = None,
    model: Source = None,
    aline_khz: float = 70,
    seed: int = 0,
    **limits: float | None,
) -> list[Row]:
    """`limits` are the quality that is wanted, by the names in `MEASURES`."""
    wanted = {key: value for key, value in limits.items() if value is not None}
    wanted = wanted or {"psnr": DEFAULT_PSNR}
    if not all(map(math.isfinite, [aline_khz, *wanted.values()])) or aline_khz <= 0:
        raise InputError("the A-line rate must be above 0, and each limit a number. Correct them.")
    depths, loaded = _depths(recording, bits), RestorerModel.load(model)
    protect(recording.inputs, out / "designs.csv", out / REPORT)
    part = "test" if len(recording) >= 3 * recording.repeats else "all"
    split = partial(split_recording, recording)
    fitted_on, scored, description = choose_scored(recording, [loaded], part, "auto", split)
    scanner = recording.scanner_with_levels(fitted_on, noise=True)
    with naming_file(recording):
        loaded.prepare(scanner, depths[0])
    examples, probed = (
        [recording[at][:_MOST_ALINES] for at in recording.spread(indices, count)]
        for indices, count in ((fitted_on, _FITTED), (scored, _PROBED))
    )
    bscans = [recording[at] for at in recording.spread(scored, _SCORED)]
    truths = [resize(to_picture(reconstruct_bscan(codes, scanner), scanner)) for codes in bscans]
    probes = Probes(probed, scanner, seed)
    threshold, darkening, *_ = probes.measure(lambda codes: reconstruct_bscan(codes, scanner))

    methods: dict[str, Method] = {"plain": reconstruct_bscan, "restored": restoring_with(loaded)}
    trials, rows, pictures = list(itertools.product(DESIGNS, depths, methods)), list[Row](), {}
    settings = {"bits": depths, "scanner_profile": repr(scanner), **wanted}
    with (
        staging(out, Kind("study of bits"), [REPORT]) as stage,
        tracked("studies", "study bits", settings) as run,
    ):
        for number, (name, depth, how) in enumerate(trials):
            if (depth, how) == (depths[0], "plain"):
                print(f"{number / len(trials):4.0%}  trying the design {name}", flush=True)
            converter = fit_converter(examples, scanner, depth, DESIGNS[name], methods[how])
            imager = _through(converter, methods[how])
            seen = [resize(to_picture(imager(codes), scanner)) for codes in bscans]
            own, psnrs, ssims = (
                probes.measure(imager),
                *(list(map(f, seen, truths)) for f in (psnr, ssim)),
            )
            row = {
                "design": name,
                "bits": depth,
                "image": how,
                "gain_db": 20 * math.log10(converter.gain),
                "psnr": float(np.mean(psnrs)),
                "ssim": float(np.mean(ssims)),
                "sensitivity_lost_db": own.threshold - threshold,
                "contrast": own.darkening / darkening if darkening else math.nan,
                "mbit_per_s": depth * scanner.samples * aline_khz / 1000,
                "psnr_error": standard_error(psnrs),
                "ssim_error": standard_error(ssims),
                "sensitivity_lost_db_error": own.threshold_error,
                "contrast_error": own.darkening_error / abs(darkening or math.nan),
            }
            rows.append(row)
            pictures[name, depth, how] = seen[len(seen) // 2]
            run.log_metrics({f"{name.replace('+', '_')}/{how}/psnr": rows[-1]["psnr"]}, depth)
        answers = fewest_bits(rows, wanted)
        verdict = _verdict(answers, fewest_bits(rows, wanted, margin=-1), wanted)
        shown = min(depths, key=lambda depth: abs(depth - 4))
        write_csv(stage / "designs.csv", rows)
        write_report(
            stage,
            "bits.html",
            origin=origin(scanner.simulated),
            description=description + f", of which {_SCORED} are scored" * (len(scored) > _SCORED),
            scanner=scanner,
            aline_khz=aline_khz,
            rows=rows,
            answers=answers,
            verdict=verdict,
            curves=_draw_curves(rows, wanted),
            gallery=_draw_gallery(pictures, shown, truths[len(truths) // 2]),
        )
        run.log_folder(stage)
    print(f"The report is {out / REPORT}", *verdict, sep="\n")
    return rows


def fewest_bits(rows: Sequence[Row], wanted: dict[str, float], margin: float = 1) -> list[Row]:
    """For each design, plain and restored: the depth from which every one tried is good enough,
    by `margin` standard errors."""
    answers: dict[str, Row] = {row["design"]: {"design": row["design"]} for row in rows}
    failed = set()
    for row in sorted(rows, key=lambda row: -row["bits"]):
        spare = {k: (row[k] - x) * (1 if MEASURES[k][1] else -1) for k, x in wanted.items()}
        if not all(own >= margin * row.get(f"{k}_error", 0) for k, own in spare.items()):
            failed.add((row["design"], row["image"]))
        if (row["design"], row["image"]) not in failed:
            answers[row["design"]][row["image"]] = row["bits"]
    return list(answers.values())


def _depths(recording: Recording, bits: Sequence[int] | None) -> list[int]:
    source_bits, alines = recording.scanner.bits, recording.image_shape[2]
    depths = sorted(set(bits or range(2, min(source_bits, 11))))
    if not depths or depths[0] < 2 or depths[-1] >= source_bits or alines < FEWEST_ALINES:
        raise InputError(
            f"{recording} has {source_bits} bits and {alines} A-lines. The study needs "
            f"{FEWEST_ALINES} A-lines or more, and --bits from 2 up to below the recording's."
        )
    return depths


def _through(converter: Converter, method: Method) -> Imager:
    scanner, shift = converter.scanner, np.float32(converter.gain_db)
    return lambda codes: method(converter(codes), scanner) - shift


def _verdict(answers: Sequence[Row], perhaps: Sequence[Row], wanted: dict[str, float]) -> list[str]:
    limits = (
        f"{MEASURES[k][0]} {'at least' if MEASURES[k][1] else 'at most'} {x:g}"
        for k, x in wanted.items()
    )
    lines = [f"Wanted: {', '.join(limits)}."]
    for title, count in (("With a plain converter", 1), ("With any design", None)):
        best, hoped = _best_way(answers[:count]), _best_way(perhaps[:count])
        found = (
            f"{best[0]} bits ({best[2]}, {best[1]} image)" if best else "none of the depths tried"
        )
        if hoped and (not best or hoped[0] < best[0]):
            found += f"; {hoped[0]} bits may do, but lie within the study's own error of the limit"
        lines.append(f"{title}: {found}.")
    return lines


def _best_way(answers: Sequence[Row]) -> tuple[int, str, str] | None:
    """Of equal depths, an unrestored image and the simplest design come first."""
    ways = [
        (a[how], how, a["design"]) for how in ("plain", "restored") for a in answers if how in a
    ]
    return min(ways, key=lambda way: way[0], default=None)


def _draw_curves(rows: Sequence[Row], wanted: dict[str, float]) -> bytes:
    figure = Figure(figsize=(12, 8), layout="constrained")
    figure.suptitle(
        "Restored (solid) and plain (dotted); a black line is a limit that was asked for"
    )
    for axes, (key, (title, _)) in zip(figure.subplots(2, 2).flat, MEASURES.items(), strict=True):
        for colour, design in enumerate(DESIGNS):
            for how, style in (("restored", "o-"), ("plain", ".:")):
                own = [row for row in rows if (row["design"], row["image"]) == (design, how)]
                bits, values = ([row[k] for row in own] for k in ("bits", key))
                label = design if how == "restored" else None
                axes.plot(bits, values, f"C{colour}{style}", label=label, markersize=4)
        if key in wanted:
            axes.axhline(wanted[key], color="black", linewidth=0.8)
        axes.set(title=title, xlabel="bits", xticks=sorted({row["bits"] for row in rows}))
        axes.grid(alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return encode(figure, "png")


def _draw_gallery(
    pictures: dict[tuple[str, int, str], np.ndarray], bits: int, truth: np.ndarray
) -> bytes:
    figure = Figure(figsize=(15, 4.9), layout="constrained")
    for line, how in zip(figure.subplots(2, len(DESIGNS) + 1), ("plain", "restored"), strict=True):
        panels = {f"{name}\n{bits} bits, {how}": pictures[name, bits, how] for name in DESIGNS}
        panels["full depth"] = truth
        for axes, (title, picture) in zip(line, panels.items(), strict=True):
            axes.imshow(picture, cmap="gray", vmin=0, vmax=1)
            axes.set_title(title, fontsize=9)
            axes.set_axis_off()
    return encode(figure, "jpeg")
