"""Options that several commands share."""

import argparse
import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from octmonai.garbage import keep_what_is_loaded
from octmonai.io.overwriting import may_overwrite
from octmonai.locations import config_files

_BACKGROUND = "recordings without the sample, subtracted instead of the mean A-line"


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}. See {self.prog} --help.\n")


def add_command(
    commands: Any, name: str, function: Callable[..., None], shared: bool = False
) -> Parser:
    """A command that calls `function` with its options, and has its docstring as help.

    Under `torchrun`, every worker runs a `shared` command, and only the first any other.
    """
    summary = (function.__doc__ or "").partition("\n")[0]
    parser = commands.add_parser(name, help=summary, description=function.__doc__)
    parser.set_defaults(command=function, shared=shared)
    return parser


def add_group(commands: Any, name: str, summary: str) -> Any:
    parser = commands.add_parser(name, help=summary, description=summary)
    return parser.add_subparsers(metavar="TASK", required=True)


def add_inputs(parser: Parser) -> None:
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="files or a folder; - for a stream"
    )


def add_recording(parser: Parser, background: str = _BACKGROUND) -> None:
    add_inputs(parser)
    parser.add_argument(
        "--scanner",
        type=Path,
        metavar="YAML",
        help="its profile; default: scanner.yaml beside the input",
    )
    parser.add_argument(
        "--background",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        metavar="FILE",
        help=background,
    )


def add_out(parser: Parser, metavar: str = "DIR", summary: str = "the folder to write") -> None:
    parser.add_argument("--out", type=_output, required=True, metavar=metavar, help=summary)
    add_overwrite(parser)


def add_overwrite(parser: Parser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="also replace what is not its own earlier result"
    )


class Folder(type(Path())):  # type: ignore[misc]
    """A path that was typed with a slash at its end, so that a dot in it starts no suffix."""


def _output(text: str) -> Path:
    return Folder(text) if text.endswith(("/", os.sep)) else Path(text)


def add_series(parser: Parser) -> None:
    parser.add_argument(
        "--series", type=int, metavar="N", help="which of a file's image series, counted from 1"
    )


def add_seed(parser: Parser) -> None:
    parser.add_argument(
        "--seed",
        type=whole_number,
        default=0,
        metavar="N",
        help="of the random numbers; default: 0",
    )


def add_minutes(parser: Parser) -> None:
    parser.add_argument(
        "--minutes",
        dest="max_minutes",
        type=float,
        metavar="T",
        help="train for this long; with --epochs, pause then",
    )
    parser.add_argument(
        "--epochs", type=int, metavar="N", help="train for this many; default: the method's own"
    )
    parser.add_argument("--compile", action="store_true", default=None, help="use torch.compile")


def add_bit_depths(parser: Parser, default: str) -> None:
    parser.add_argument(
        "--bits",
        nargs="+",
        action="extend",
        type=int,
        metavar="N",
        help=f"the bit depths to truncate to; default: {default}",
    )


def add_model(
    parser: Parser, summary: str = "a trained folder; default: the shipped model"
) -> None:
    parser.add_argument("--model", type=Path, metavar="DIR", help=summary)


def add_models(parser: Parser, summary: str, required: bool = False) -> None:
    parser.add_argument(
        "--model",
        nargs="+",
        action="extend",
        type=Path,
        required=required,
        metavar="DIR",
        help=summary,
    )


def add_pixel_um(parser: Parser) -> None:
    parser.add_argument(
        "--pixel-um",
        nargs=2,
        type=float,
        metavar=("DEPTH", "ALINE"),
        help="a pixel's size in micrometres; default: the files'",
    )


def add_overlays(parser: Parser) -> None:
    parser.add_argument(
        "--overlays",
        choices=["some", "all"],
        default="some",
        help="default: some, up to 16 of a volume",
    )


def add_follow(parser: Parser) -> None:
    parser.add_argument(
        "--follow",
        action="store_true",
        help="keep reading a file or folder that grows, until Ctrl-C",
    )


def add_part(parser: Parser) -> None:
    parser.add_argument(
        "--part",
        choices=["test", "validation", "all"],
        default="test",
        help="what to score; all is for data that no model was trained on; default: test",
    )


def run_config(*which: Any, inputs: Any, out: Path, **options: Any) -> None:
    """Run the shipped configs that `config_files(*which)` names."""
    if "monai" not in sys.modules:
        _import_monai()
    from octmonai.bundle import run_bundle

    run_bundle(
        config_files(*which),
        dataset_dir=inputs,
        output_dir=out,
        overwrite=may_overwrite(),
        **options,
    )


def _import_monai() -> None:
    """It makes a million lasting objects. Searching them for garbage is a fifth of a short run."""
    gc.disable()
    import monai  # noqa: F401

    keep_what_is_loaded()
    gc.enable()


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to 2^32")
    return int(text)


def add_mirrors(parser: Parser) -> None:
    add_recording(parser, "single-arm recordings: one of each kind, or numbered like the mirrors")
    parser.add_argument(
        "--positions-mm",
        nargs="+",
        type=float,
        metavar="MM",
        help="the stage's reading at each depth, in the recordings' order; gives the depth scale",
    )


def add_eye_length(parser: Parser) -> None:
    parser.add_argument(
        "--eye-length-mm",
        type=float,
        metavar="MM",
        help="the axial length, for .e2e scans' lateral sizes; default: 24",
    )
