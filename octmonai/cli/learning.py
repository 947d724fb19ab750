"""`train` and `evaluate`, which run a bundle."""

from pathlib import Path
from typing import Any

from octmonai.cli import polarization
from octmonai.cli.options import (
    Parser,
    add_bit_depths,
    add_command,
    add_group,
    add_inputs,
    add_minutes,
    add_model,
    add_models,
    add_out,
    add_part,
    add_pixel_um,
    add_recording,
    add_seed,
    run_config,
)
from octmonai.locations import DENOISING, RESTORATION, SEGMENTATION, overlays


def register(commands: Any) -> None:
    group = add_group(commands, "train", "Train a model.")
    parser = add_command(group, "restoration", train, shared=True)
    _add_shared(parser, "every depth that has something to gain")
    parser.add_argument(
        "--method",
        choices=["restorer", *overlays()],
        default="restorer",
        help="default: restorer, which adapts the shipped model; the rest are the first paper's",
    )
    add_model(parser, "a restorer to start from; default: the shipped model")
    add_minutes(parser)
    parser.add_argument(
        "--reference",
        type=Path,
        metavar="DIR",
        help="full-depth images; INPUT holds their low-bit partners",
    )
    parser = add_command(group, "denoising", train_denoising, shared=True)
    add_recording(parser)
    add_out(parser)
    add_model(parser, "a denoiser to start from; default: the shipped model")
    add_minutes(parser)
    add_seed(parser)
    parser = add_command(group, "segmentation", train_segmentation, shared=True)
    add_inputs(parser)
    parser.add_argument(
        "--truth",
        type=Path,
        required=True,
        metavar="LABELS",
        help="a boundaries.csv, or a folder of label images",
    )
    add_pixel_um(parser)
    add_out(parser)
    add_model(parser, "a segmenter to start from; default: the shipped model")
    add_minutes(parser)
    add_seed(parser)
    polarization.register_training(group)

    group = add_group(commands, "evaluate", "Score models, and write a report.")
    _add_scoring(parser := add_command(group, "restoration", evaluate, shared=True))
    parser.add_argument(
        "--results",
        nargs="+",
        type=Path,
        metavar="DIR",
        help="other programs' dBFS volumes, one for each bit depth, named like 4.npy",
    )
    parser = add_command(group, "segmentation", evaluate_segmentation, shared=True)
    _add_scoring(parser)
    parser.add_argument(
        "--truth",
        type=Path,
        metavar="LABELS",
        help="a boundaries.csv or label images; for fringes, default: the full-depth segmentation",
    )
    add_pixel_um(parser)

    parser = add_command(group, "denoising", evaluate_denoising)
    add_recording(parser)
    add_out(parser)
    add_models(parser, "trained denoisers to score; default: the shipped model")
    parser = add_command(group, "faithfulness", faithfulness)
    add_out(parser)
    add_model(parser)
    add_bit_depths(parser, "3 to 8")
    parser.add_argument(
        "--eyes", type=int, default=15, metavar="N", help="how many to simulate; default: 15"
    )
    polarization.register_scoring(group)


def _add_scoring(parser: Parser) -> None:
    _add_shared(parser, "3 to 8")
    add_models(parser, "trained models to score; default: the shipped model")
    add_part(parser)
    parser.add_argument("--texture", action="store_true", help="also score with synthetic speckle")


def _add_shared(parser: Parser, default_bits: str) -> None:
    add_recording(parser)
    add_out(parser)
    add_bit_depths(parser, default_bits)
    parser.add_argument(
        "--split",
        choices=["auto", "subject", "position", "each", "image"],
        default="auto",
        help="how validation and test B-scans are kept back: by folder (subject), in order "
        "(position), in order within each folder, or shuffled (image), which leaks; default: auto, "
        "by subject if there are three folders or more and else by position",
    )
    add_seed(parser)


def train(method: str, **options: Any) -> None:
    """Train on full-depth recordings, or on paired images.

    The same command resumes an interrupted run.
    """
    run_config(RESTORATION, "train", method, *["pairs"] * bool(options["reference"]), **options)


def train_denoising(**options: Any) -> None:
    """Adapt the denoiser from noisy volumes or repeats alone, with no clean image."""
    run_config(DENOISING, "train", **options)


def train_segmentation(**options: Any) -> None:
    """Train the segmenter on your own label images or corrected boundaries."""
    run_config(SEGMENTATION, "train", **options)


def evaluate_denoising(**options: Any) -> None:
    """Score denoisers against averages: a file named average beside each case's frames."""
    run_config(DENOISING, "evaluate", **options)


def evaluate(**options: Any) -> None:
    """Score models against full-depth recordings, and write metrics.csv and report.html."""
    run_config(RESTORATION, "evaluate", **options)


def evaluate_segmentation(**options: Any) -> None:
    """Score images against drawn boundaries; or fringes at each bit depth, restored and not."""
    run_config(SEGMENTATION, "evaluate", **options)


def faithfulness(**options: Any) -> None:
    """Measure on simulated eyes which small features a model keeps, and which it invents."""
    from octmonai.studies.faithfulness import report_faithfulness

    report_faithfulness(**options)
