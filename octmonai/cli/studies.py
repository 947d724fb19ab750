"""`study`: whole experiments, each with one report."""

from pathlib import Path
from typing import Any

from octmonai.cli.options import (
    Parser,
    add_bit_depths,
    add_command,
    add_group,
    add_mirrors,
    add_model,
    add_out,
    add_recording,
    add_seed,
)
from octmonai.cli.polarization import add_values, add_weights
from octmonai.locations import overlays
from octmonai.studies.sizes import SIZES, SMALL


def register(commands: Any) -> None:
    group = add_group(commands, "study", "Run a whole experiment, and write a report.")
    parser = add_command(group, "bits", bits)
    add_recording(parser)
    add_out(parser)
    for flag, name, summary in (
        ("psnr", "psnr", "the lowest PSNR that will do, in dB; 30 if no limit is given"),
        ("ssim", "ssim", "the lowest SSIM"),
        ("loss", "sensitivity_lost_db", "the most sensitivity that may be lost, in dB"),
        ("contrast", "contrast", "the least share of a small feature's contrast, up to 1"),
    ):
        parser.add_argument(f"--{flag}", dest=name, type=float, metavar="X", help=summary)
    add_bit_depths(parser, "2 to 10")
    summary = "the scanner's pace, for the data rates; default: 70"
    parser.add_argument("--aline-khz", type=float, default=70, metavar="RATE", help=summary)
    add_model(parser)
    add_seed(parser)

    parser = add_command(group, "scanner", data_sheet)
    add_mirrors(parser)
    add_out(parser)
    summary = "of the mirror's light, there and back; gives the sensitivity"
    parser.add_argument("--attenuation-db", type=float, metavar="DB", help=summary)

    parser = add_command(group, "generalisation", generalisation)
    for region in ("macula", "nerve_head"):
        summary = "full-depth fringes; default: simulated"
        parser.add_argument(region, nargs="?", type=Path, metavar=region.upper(), help=summary)
    add_out(parser)
    add_size(parser)
    summary = "default: scanner.yaml beside the fringes"
    parser.add_argument("--scanner", type=Path, metavar="YAML", help=summary)
    parser.add_argument(
        "--method",
        dest="methods",
        nargs="+",
        choices=["restorer", *overlays()],
        default=["pix2pix", "restorer"],
        help="default: pix2pix restorer",
    )
    parser.add_argument(
        "--bits", nargs="+", type=int, default=[4, 5, 6], metavar="N", help="default: 4 5 6"
    )
    add_seed(parser)

    parser = add_command(group, "polarization", polarization)
    parser.add_argument(
        "data", nargs="?", type=Path, metavar="DATA", help="default: simulated breast tissue"
    )
    add_out(parser)
    add_size(parser)
    summary = "another tissue, also seen by an ordinary scanner"
    parser.add_argument("--second", type=Path, metavar="CSV", help=summary)
    add_weights(parser)
    add_values(parser)
    add_seed(parser)


def add_size(parser: Parser, minutes: str = "for each network") -> None:
    parser.add_argument(
        "--size",
        choices=SIZES,
        default=SMALL.name,
        help="trial only shows that it runs, and paper needs a GPU; default: small",
    )
    summary = f"of training, {minutes}; default: the size's own"
    parser.add_argument("--minutes", type=float, metavar="T", help=summary)


def bits(inputs: list[Path], scanner: Path | None, background: list[Path], **options: Any) -> None:
    """Find the fewest bits that a scanner needs, from one of its full-depth recordings."""
    from octmonai.io.recordings import open_recording
    from octmonai.studies.bits import study_bits

    study_bits(open_recording(inputs, scanner, background), **options)


def data_sheet(**options: Any) -> None:
    """Measure resolution, roll-off, SNR and more, from a mirror at several depths."""
    from octmonai.studies.scanner import study_scanner

    study_scanner(**options)


def generalisation(size: str, minutes: float | None, **options: Any) -> None:
    """Train on maculas and test on optic nerve heads, then train on both.

    The same command resumes it.
    """
    from octmonai.studies.generalisation import study_generalisation

    study_generalisation(size=SIZES[size].with_minutes(minutes), **options)


def polarization(size: str, minutes: float | None, **options: Any) -> None:
    """Find out what synthetic polarization contrast is worth: the second paper's study.

    The same command resumes it.
    """
    from octmonai.studies.polarization import study_polarization

    study_polarization(size=SIZES[size].with_minutes(minutes), **options)
