"""`info` and `calibrate`: getting to know a file and its scanner."""

from pathlib import Path
from typing import Any

from octmonai.cli.options import (
    add_command,
    add_inputs,
    add_mirrors,
    add_out,
    add_overwrite,
)
from octmonai.errors import InputError


def register(commands: Any) -> None:
    parser = add_command(commands, "info", info)
    add_inputs(parser)
    parser.add_argument("--scanner", type=Path, metavar="YAML", help="if you have a profile")
    parser.add_argument("--out", type=Path, metavar="YAML", help="save the proposed profile")
    add_overwrite(parser)

    parser = add_command(commands, "calibrate", calibrate)
    add_mirrors(parser)
    parser.add_argument(
        "--from", dest="source", choices=["mirror", "sample"], help="default: whichever it is"
    )
    add_out(parser, "YAML", "the profile to write; its tables and a plot go beside it")


def info(inputs: list[Path], scanner: Path | None, out: Path | None) -> None:
    """Say what a file holds, and propose a scanner profile for one that needs it."""
    from octmonai.io.each import for_each, raise_if_failed
    from octmonai.io.fringes import FRINGE_SUFFIXES
    from octmonai.io.images import IMAGE_SUFFIXES
    from octmonai.io.overwriting import may_overwrite
    from octmonai.io.profiles import save_scanner
    from octmonai.io.recordings.finding import all_files
    from octmonai.io.recordings.proposals import merged
    from octmonai.io.recordings.summary import summarise

    if out and out.exists() and not may_overwrite():
        raise InputError(
            f"{out} exists, and a guess should not replace it. "
            "Choose another --out, or give --overwrite."
        )
    paths = {path: path for path in all_files(inputs, FRINGE_SUFFIXES + IMAGE_SUFFIXES)}
    known, guesses = [], {}

    def describe(path: Path) -> None:
        series, profile, guessed = summarise(path, scanner)
        for lines in series:
            print(path, *(f"  {name + ':':<13} {text}" for name, text in lines.items()), sep="\n")
        if damage := series[0].get("damage"):
            raise InputError(f"{path} is damaged: {damage}. Send it again.")
        if profile and guessed:
            guesses[path] = profile
        elif profile:
            known.append(([path], profile))

    done, proposals = for_each(describe, paths), merged(guesses)
    for files, profile in proposals:
        others = f" and {len(files) - 1} more" * (len(files) > 1)
        unsure = [key for key in ("alines", "bit_depth", "full_scale") if getattr(profile, key)]
        print(f"\nProposed profile for {files[0]}{others}. Check {' and '.join(unsure)}.")
        print(profile.to_yaml(), end="")
    if out and done:
        if not (profiles := proposals or known):
            raise InputError(
                f"{inputs[0]} holds no fringes, so it has no profile. Leave out --out."
            )
        save_scanner(profiles[0][1], out)
        print(f"\nThe profile of {profiles[0][0][0]} is saved as {out}")
    raise_if_failed(len(paths) - len(done), len(paths))


def calibrate(
    inputs: list[Path], scanner: Path | None, background: list[Path], out: Path, **options: Any
) -> None:
    """Find k-linearisation and dispersion from mirrors, or dispersion from any sample."""
    from octmonai.studies import calibration

    calibration.calibrate(inputs, scanner, background, out, **options)
