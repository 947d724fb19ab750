"""The `octmonai` command. Each command imports what it needs when it runs, so help is instant."""

import io
import logging
import signal
import sys
from collections.abc import Sequence

import octmonai
from octmonai import workers
from octmonai.cli import imaging, learning, packing, polarization, setup, studies, tools
from octmonai.cli.options import Parser
from octmonai.errors import explain, print_notes
from octmonai.garbage import exit_quickly
from octmonai.io.overwriting import overwriting


def build_parser() -> Parser:
    parser = Parser(prog="octmonai", description=octmonai.__doc__)
    parser.add_argument("--version", action="version", version=octmonai.__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for group in (setup, imaging, packing, polarization, learning, studies, tools):
        group.register(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # a program of its own, which need not search for garbage as it ends
        exit_quickly()
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")  # for letters that the locale lacks
    parser = build_parser()
    options = vars(parser.parse_args(arguments))
    if "command" not in options:
        parser.print_help()
        return 2
    if not (options.pop("shared", False) or workers.rank_zero_only()):
        return 0

    notes = print_notes()
    # Being told to stop unwinds like Ctrl-C, so that no half-written file is left.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with overwriting(options.pop("overwrite", False)):
            options.pop("command")(**options)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"error: {message}", file=sys.stderr)
        return 1
    finally:
        signal.signal(signal.SIGTERM, before)
        logging.getLogger("octmonai").removeHandler(notes)
    return 0
