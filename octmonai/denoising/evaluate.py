"""`evaluate denoising`: scores against averages of many frames, and their report."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from monai.utils import ensure_tuple
from scipy.ndimage import gaussian_filter

from octmonai import workers
from octmonai.denoising.model import DenoiserModel, denoise
from octmonai.denoising.neighbours import REACH
from octmonai.errors import InputError
from octmonai.evaluation.held_out import model_names
from octmonai.evaluation.rendering import REPORT, encode, plain, write_report
from octmonai.evaluation.reporting import metric_name, reporting, scores_of
from octmonai.evaluation.summary import Row
from octmonai.io.atomic import protect
from octmonai.io.batches import one_volume
from octmonai.io.images import IMAGE_SUFFIXES
from octmonai.io.recordings.either import holds_fringes
from octmonai.io.recordings.finding import Paths, all_files
from octmonai.io.recordings.images import open_images
from octmonai.io.recordings.opening import Profile, open_recording
from octmonai.io.recordings.recording import Recording
from octmonai.io.tables import as_text, write_csv
from octmonai.locations import DENOISING
from octmonai.metrics import psnr, ssim
from octmonai.models.model import Source
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import to_picture
from octmonai.signal.registration import registered

NOISY, BLURRED = "noisy", "gaussian_blur"


class AveragedCase(NamedTuple):
    """Pictures from 0 to 1. The middle frame is the one that `average` shows."""

    name: str
    frames: list[np.ndarray]
    average: np.ndarray
    inputs: list[Path]


def averaged_cases(
    paths: Paths | None, scanner: Profile, background: Paths
) -> Iterator[AveragedCase]:
    """From folders that each hold an `average` image and noisy ones; or from fringes with
    repeats."""
    source = one_volume(paths)[0]["image"]
    if holds_fringes(source, scanner):
        yield from _of_repeats(open_recording(source, scanner, background))
        return
    files = all_files(source, IMAGE_SUFFIXES)
    averages = [path for path in files if path.name.lower().startswith("average")]
    if not averages:
        raise InputError(
            f"{source[0]} holds no file named average. Put one beside each case's frames."
        )
    for path in averages:
        noisy = [file for file in files if path.parent in file.parents and file not in averages]
        frames, average = open_images(noisy or path.parent), open_images(path)
        if not noisy or frames.shape[1:] != average.shape[1:]:
            raise InputError(f"{path} has no noisy frames of its size beside it. Add them.")
        near = range(
            max(len(frames) // 2 - REACH, 0), min(len(frames) // 2 + REACH + 1, len(frames))
        )
        pictures = [frames.picture(at, average.levels) for at in near]
        yield AveragedCase(path.parent.name, pictures, average.picture(0), [path, *noisy])


def _of_repeats(recording: Recording) -> Iterator[AveragedCase]:
    """One repeat of each place, against the mean of the others in decibels."""
    if (repeats := recording.repeats) < 4:
        raise InputError(f"{recording} has no average to score against. Set repeats, of 4 or more.")
    scanner = recording.scanner_with_levels()
    for first in recording.spread(range(0, len(recording), repeats), 24):
        run = np.array([reconstruct_bscan(recording[first + n], scanner) for n in range(repeats)])
        own, *others = to_picture(registered(run), scanner)
        yield AveragedCase(f"B-scan {first}", [own], np.mean(others, axis=0), recording.inputs)


def evaluate_denoising(
    cases: Iterable[AveragedCase],
    models: Source | Sequence[Source],
    output_dir: str | PathLike[str],
    settings: dict[str, Any],
    device: Any = None,
) -> list[Row]:
    """Write `metrics.csv` (means), `scores.csv` (each case) and `report.html`."""
    folder, rows, gallery = Path(output_dir), list[Row](), b""
    loaded = [DenoiserModel.load(model, device) for model in ensure_tuple(models)]
    with reporting(folder, [], DENOISING, "evaluate denoising", settings) as (stage, run):
        for case in cases:
            protect(case.inputs, folder / "metrics.csv", folder / "scores.csv", folder / REPORT)
            middle = len(case.frames) // 2
            found = {
                NOISY: case.frames[middle],
                BLURRED: gaussian_filter(case.frames[middle], (2, 4)),
            }
            for name, model in zip(model_names(loaded, [NOISY, BLURRED]), loaded, strict=True):
                found[name] = denoise(case.frames[middle], model=model)
                if len(case.frames) > 1:
                    found[f"{name}_with_neighbours"] = denoise(np.array(case.frames), model=model)[
                        middle
                    ]
            rows += (
                {"case": as_text(case.name), "method": name}
                | {"psnr": psnr(picture, case.average), "ssim": ssim(picture, case.average)}
                for name, picture in found.items()
            )
            gallery = gallery or _draw(found | {"average": case.average})
        means: list[Row] = [
            {"method": name}
            | {key: fmean(r[key] for r in rows if r["method"] == name) for key in ("psnr", "ssim")}
            for name in dict.fromkeys(row["method"] for row in rows)
        ]
        write_csv(stage / "metrics.csv", means)
        write_csv(stage / "scores.csv", rows)
        write_report(stage, "denoising.html", results=means, gallery=gallery)
        run.log_metrics(
            {f"{metric_name(r['method'])}/{k}": x for r in means for k, x in scores_of(r).items()}
        )
    workers.say(*(f"{r['method']}: PSNR {r['psnr']:.2f} dB, SSIM {r['ssim']:.3f}" for r in means))
    workers.say(f"The report is {folder / REPORT}")
    return means


def _draw(pictures: dict[str, np.ndarray]) -> bytes:
    rows = -(-len(pictures) // 2)
    figure = Figure(figsize=(13, 3.6 * rows), layout="constrained")
    for number, (name, picture) in enumerate(pictures.items(), 1):
        axes = figure.add_subplot(rows, 2, number, title=plain(name), xticks=[], yticks=[])
        axes.imshow(picture, cmap="gray", vmin=0, vmax=1, aspect="auto")
    return encode(figure, "jpeg")
