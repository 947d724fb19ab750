"""`info` and `calibrate`: getting to know a file and its scanner."""

from pathlib import Path
from typing import Any

from octmonai.cli.options import add_command, add_inputs, add_out, add_recording
from octmonai.errors import InputError


def register(commands: Any) -> None:
    parser = add_command(commands, "info", info)
    add_inputs(parser)
    parser.add_argument("--scanner", type=Path, metavar="YAML", help="if you have a profile")
    parser.add_argument("--out", type=Path, metavar="YAML", help="save the proposed profile")

    parser = add_command(commands, "calibrate", calibrate)
    add_recording(parser, "single-arm recordings: one of each kind, or numbered like the mirrors")
    parser.add_argument(
        "--from", dest="source", choices=["mirror", "sample"], help="default: whichever it is"
    )
    add_out(parser, "YAML", "the profile to write; its tables and a plot go beside it")


def info(inputs: list[Path], scanner: Path | None, out: Path | None) -> None:
    """Say what a file holds, and propose a scanner profile for one that needs it."""
    from octmonai.inference.batches import raise_if_failed, report_failure
    from octmonai.io.fringes import FRINGE_SUFFIXES
    from octmonai.io.images import IMAGE_SUFFIXES
    from octmonai.io.profiles import save_scanner
    from octmonai.recordings.finding import find_files
    from octmonai.recordings.summary import summarise

    if out and out.exists():
        raise InputError(f"{out} exists, and a guess should not replace it. Choose another --out.")
    paths, failed, first = find_files(inputs, FRINGE_SUFFIXES + IMAGE_SUFFIXES), 0, None
    for path in paths:
        try:
            descriptions, profile, guessed = summarise(path, scanner)
        except (InputError, OSError) as error:
            if len(paths) == 1:
                raise
            report_failure(path, error)
            failed += 1
            continue
        for lines in descriptions:
            print(path, *(f"  {name + ':':<14}{text}" for name, text in lines.items()), sep="\n")
        if "damage" in descriptions[0]:
            damage = InputError(f"{path} is damaged: {descriptions[0]['damage']}. Send it again.")
            if len(paths) == 1:
                raise damage
            report_failure(path, damage)
            failed += 1
        first = first or profile
        if profile and guessed:
            print("Proposed scanner.yaml. It is a guess: check alines and bit_depth.")
            print(profile.to_yaml())
    if out and not first:
        raise InputError(f"{inputs[0]} holds no fringes, so there is no profile. Leave out --out.")
    if out and first:
        save_scanner(first, out)
    raise_if_failed(failed, len(paths))


def calibrate(
    inputs: list[Path], scanner: Path | None, background: list[Path], source: str | None, out: Path
) -> None:
    """Find k-linearisation and dispersion from mirrors, or dispersion from any sample."""
    from octmonai.evaluation import calibration

    calibration.calibrate(inputs, scanner, background, out, source)
