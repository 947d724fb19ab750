"""`train` and `evaluate`, which run a bundle."""

from pathlib import Path
from typing import Any

from octmonai.cli.options import Parser, add_command, add_group, add_out, add_recording, add_seed
from octmonai.locations import SEGMENTATION, bundle_path, overlays


def register(commands: Any) -> None:
    parser = add_command(add_group(commands, "train", "Train a model."), "restoration", train)
    _add_shared(parser, "default: every depth that has something to gain")
    parser.add_argument("--method", choices=["restorer", *overlays()], default="restorer")
    parser.add_argument("--model", type=Path, metavar="DIR", help="a restorer to start from")
    parser.add_argument(
        "--minutes", dest="max_minutes", type=float, metavar="T", help="time budget"
    )
    parser.add_argument(
        "--reference",
        type=Path,
        metavar="DIR",
        help="full-depth images; INPUT holds their low-bit partners",
    )
    parser.add_argument("--epochs", type=int, metavar="N", help="default: the method's own")

    group = add_group(commands, "evaluate", "Score models, and write a report.")
    _add_scoring(add_command(group, "restoration", evaluate))
    parser = add_command(group, "segmentation", evaluate_segmentation)
    _add_scoring(parser)
    parser.add_argument(
        "--truth", type=Path, metavar="CSV", help="default: the full-depth segmentation"
    )

    parser = add_command(group, "faithfulness", faithfulness)
    add_out(parser)
    parser.add_argument("--model", type=Path, metavar="DIR", help="default: the shipped one")
    parser.add_argument("--bits", nargs="+", type=int, metavar="N", help="default: 3 to 8")
    parser.add_argument("--eyes", type=int, default=15, metavar="N", help="default: 15")


def _add_scoring(parser: Parser) -> None:
    _add_shared(parser, "default: 3 to 8")
    parser.add_argument(
        "--model",
        nargs="+",
        action="extend",
        type=Path,
        metavar="DIR",
        help="default: the shipped one",
    )
    parser.add_argument("--part", choices=["test", "validation", "all"], default="test")
    parser.add_argument("--texture", action="store_true", help="also score with synthetic speckle")


def _add_shared(parser: Parser, default_bits: str) -> None:
    add_recording(parser)
    add_out(parser)
    parser.add_argument(
        "--bits", nargs="+", action="extend", type=int, metavar="N", help=default_bits
    )
    parser.add_argument(
        "--split", choices=["auto", "subject", "position", "random"], default="auto"
    )
    add_seed(parser)


def train(method: str, **options: Any) -> None:
    """Train on full-depth recordings, or on paired images.

    The same command resumes an interrupted run.
    """
    overlay = [overlays()[method]] if method in overlays() else []
    overlay += [bundle_path() / "configs/pairs.yaml"] if options["reference"] else []
    _run([bundle_path() / "configs/train.yaml", *overlay], **options)


def evaluate(**options: Any) -> None:
    """Score models against full-depth recordings, and write metrics.csv and report.html."""
    _run([bundle_path() / "configs/evaluate.yaml"], **options)


def evaluate_segmentation(**options: Any) -> None:
    """Measure how well the choroid is found in unrestored and restored images."""
    _run([bundle_path(SEGMENTATION) / "configs/evaluate.yaml"], **options)


def faithfulness(**options: Any) -> None:
    """Measure on simulated eyes which small features a model keeps, and which it invents."""
    from octmonai.evaluation.faithfulness_report import report_faithfulness

    report_faithfulness(**options)


def _run(configs: list[Path], inputs: list[Path], out: Path, **options: Any) -> None:
    from octmonai.bundle import run_bundle

    run_bundle(configs, dataset_dir=inputs, output_dir=out, **options)
