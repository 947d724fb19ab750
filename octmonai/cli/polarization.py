"""`polarimetry`, `synthesize` and `classify`, and the training and scoring of their models."""

from pathlib import Path
from typing import Any

from octmonai.cli.options import (
    Parser,
    add_command,
    add_inputs,
    add_minutes,
    add_models,
    add_out,
    add_overlays,
    add_part,
    add_pixel_um,
    add_recording,
    add_seed,
    add_series,
    run_config,
)
from octmonai.locations import CLASSIFICATION, SYNTHESIS, overlays

# The options that `add_values` adds.
VALUES = (
    "dopu_range",
    "retardation_range",
    "intensity_scale",
    "intensity_range",
    "pixel_um",
    "wavelength_nm",
)


def register(commands: Any) -> None:
    parser = add_command(commands, "polarimetry", polarimetry)
    add_recording(parser)
    parser.add_argument(
        "--window", nargs=2, type=int, metavar=("DEPTHS", "ALINES"), help="of DOPU; default: 5 7"
    )
    add_overlays(parser)
    add_out(parser)

    parser = add_command(commands, "synthesize", synthesize, shared=True)
    add_inputs(parser)
    add_models(parser, "one, or one for each contrast", required=True)
    add_series(parser)
    add_intensity(parser)
    add_overlays(parser)
    add_out(parser)

    parser = add_command(commands, "classify", classify, shared=True)
    add_inputs(parser)
    parser.add_argument("--model", type=Path, required=True, metavar="DIR")
    add_out(parser, "CSV", "the table to write")


def register_training(group: Any) -> None:
    parser = add_command(group, "synthesis", train_synthesis, shared=True)
    _add_training(parser, "a CSV manifest, or a folder of paired images")
    parser.add_argument("--method", choices=["synthesizer", *overlays(SYNTHESIS)])
    parser.add_argument("--contrast", choices=["dopu", "retardation"], help="default: both")
    parser.add_argument(
        "--eight-bits", action="store_true", help="round the images, as the paper does"
    )
    add_values(parser)

    parser = add_command(group, "classification", train_classification, shared=True)
    _add_training(parser, "a folder with one for each class, or a CSV manifest")
    _add_contrast(parser)
    add_weights(parser)
    parser.add_argument("--fine-tune", action="store_true", help="train every layer")


def register_scoring(group: Any) -> None:
    parser = add_command(group, "synthesis", evaluate_synthesis, shared=True)
    _add_data(parser, "a CSV manifest, or a folder of paired images")
    add_models(parser, "the models to score", required=True)
    add_part(parser)
    add_values(parser)

    parser = add_command(group, "classification", evaluate_classification, shared=True)
    _add_data(parser, "a folder with one for each class, or a CSV manifest")
    parser.add_argument("--model", type=Path, required=True, metavar="DIR")
    _add_contrast(parser)
    add_part(parser)
    parser.add_argument(
        "--folds",
        type=int,
        metavar="N",
        help="cross-validate by subject instead, for a small cohort",
    )


def _add_contrast(parser: Parser) -> None:
    parser.add_argument(
        "--contrast",
        choices=["intensity", "dopu", "retardation"],
        help="which of a cohort's images",
    )
    parser.add_argument(
        "--range",
        dest="value_range",
        nargs=2,
        type=float,
        metavar=("LOW", "HIGH"),
        help="the stored values of black and white, if the files do not say",
    )


def _add_data(parser: Parser, summary: str) -> None:
    parser.add_argument("inputs", type=Path, metavar="DATA", help=summary)
    add_out(parser)
    parser.add_argument("--split", choices=["auto", "subject", "image"], default="auto")


def _add_training(parser: Parser, summary: str) -> None:
    _add_data(parser, summary)
    add_minutes(parser)
    add_seed(parser)


def add_weights(parser: Parser) -> None:
    parser.add_argument(
        "--weights", type=Path, metavar="FILE", help="ResNet-18's; default: from Hugging Face"
    )


def add_values(parser: Parser) -> None:
    for name, ends in (("dopu", "0 and 1"), ("retardation", "0 and 90 degrees")):
        _add_range(parser, name, f"the stored values that stand for {ends}")
    add_intensity(parser)


def add_intensity(parser: Parser) -> None:
    parser.add_argument(
        "--intensity-scale", choices=["db", "linear"], help="if the files do not say"
    )
    _add_range(parser, "intensity", "or else the stored values of black and white")
    add_pixel_um(parser)
    parser.add_argument("--wavelength-nm", type=float, metavar="NM", help="default: the files'")


def _add_range(parser: Parser, name: str, summary: str) -> None:
    parser.add_argument(
        f"--{name}-range", nargs=2, type=float, metavar=("LOW", "HIGH"), help=summary
    )


def polarimetry(
    inputs: list[Path],
    scanner: Path | None,
    background: list[Path],
    window: Any,
    overlays: str,
    out: Path,
) -> None:
    """Turn two-channel fringes into Stokes vectors, retardation, DOPU and the optic axis."""
    from octmonai.polarization.channels import open_channels
    from octmonai.polarization.polarimetry_files import save_polarimetry
    from octmonai.signal.polarimetry import DOPU_WINDOW

    save_polarimetry(
        open_channels(inputs, scanner, background), out, window or DOPU_WINDOW, overlays
    )


def synthesize(**options: Any) -> None:
    """Estimate SYNTHETIC DOPU and retardation from intensity images, with a model of your own."""
    from octmonai.polarization.files import save_synthesis

    save_synthesis(**options)


def classify(**options: Any) -> None:
    """Write each image's class and probabilities to a table, with a model of your own."""
    from octmonai.classification.files import save_classes

    save_classes(**options)


def train_synthesis(method: str | None, **options: Any) -> None:
    """Learn polarization contrast from a PS-OCT scanner's images.

    The same command resumes an interrupted run.
    """
    run_config(SYNTHESIS, "train", method, **options)


def train_classification(**options: Any) -> None:
    """Train ResNet-18's last layer on labelled images."""
    run_config(CLASSIFICATION, "train", **options)


def evaluate_synthesis(**options: Any) -> None:
    """Score synthetic contrast against measured contrast."""
    run_config(SYNTHESIS, "evaluate", **options)


def evaluate_classification(**options: Any) -> None:
    """Give a classifier's ROC curves, AUCs with intervals, and t-SNE."""
    run_config(CLASSIFICATION, "evaluate", **options)
