"""`pack` and `unpack`."""

from functools import partial
from pathlib import Path
from typing import Any

from octmonai import workers
from octmonai.cli.options import (
    Folder,
    add_command,
    add_follow,
    add_inputs,
    add_out,
    add_recording,
    whole_number,
)
from octmonai.errors import InputError
from octmonai.io.pipes import is_live, is_pipe


def register(commands: Any) -> None:
    parser = add_command(commands, "pack", pack, shared=True)
    add_recording(parser)
    add_follow(parser)
    parser.add_argument(
        "--rate", type=float, metavar="BITS", help="be lossy, at this many bits per sample"
    )
    add_out(parser, "PATH", "an .octz file; or a folder, for one per input")

    parser = add_command(commands, "unpack", unpack, shared=True)
    add_inputs(parser)
    add_follow(parser)
    parser.add_argument(
        "--bscans",
        nargs=2,
        type=whole_number,
        metavar=("FIRST", "END"),
        help="only these, counted from 0, with the end left out",
    )
    add_out(parser, "PATH", "a .npy or headerless .bin file; or a folder, for a .npy per input")


def pack(
    inputs: list[Path],
    scanner: Path | None,
    background: list[Path],
    rate: float | None,
    out: Path,
    follow: bool,
) -> None:
    """Put fringes and their scanner profile in one small file, bit for bit unless --rate is set."""
    from octmonai.io.batches import run_batch
    from octmonai.io.fringes import FRINGE_SUFFIXES
    from octmonai.io.recordings.opening import profile_files_of
    from octmonai.io.recordings.siblings import check_one_bit_depth
    from octmonai.packing.pack import pack as pack_recording

    if is_live(inputs, follow) or is_pipe(out):
        from octmonai.packing.piping import pack_stream

        return pack_stream(inputs, scanner, background, rate, out, follow)

    def job(paths: Any, target: Path) -> list[Path]:
        print(pack_recording(paths, scanner, target, rate, background))
        return [target]

    def sources(path: Path) -> list[Path]:
        return [*background, *profile_files_of(scanner, path)]

    if _is_folder(out):
        check = partial(check_one_bit_depth, scanner=scanner)
        run_batch(inputs, FRINGE_SUFFIXES, Path(out), ".octz", job, ("pack", rate), sources, check)
    elif workers.is_rank_zero():
        job(inputs, out)


def unpack(inputs: list[Path], bscans: tuple[int, int] | None, out: Path, follow: bool) -> None:
    """Give back a packed file's values and scanner profile, or all that is intact of them."""
    from octmonai.io.batches import run_batch
    from octmonai.io.recordings.finding import find_files
    from octmonai.packing.unpack import unpack_to

    if is_live(inputs, follow) or is_pipe(out):
        from octmonai.packing.piping import unpack_stream

        return unpack_stream(inputs, bscans, out, follow)

    def job(path: Path, target: Path) -> list[Path]:
        written = unpack_to(path, target, bscans)
        print(f"The fringes are {written[0]}, and their profile {written[1]}")
        return written

    if _is_folder(out):
        run_batch(inputs, (".octz",), Path(out), ".npy", job, ("unpack", bscans), lambda _: [])
    elif len(paths := find_files(inputs, (".octz",))) > 1:
        raise InputError(f"{paths[1]} has a profile of its own. Give --out a folder.")
    elif workers.is_rank_zero():
        job(paths[0], out)


def _is_folder(out: Path) -> bool:
    return isinstance(out, Folder) or out.is_dir() or not out.suffix
