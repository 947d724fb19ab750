"""`reconstruct` and `restore`."""

from pathlib import Path
from typing import Any

from octmonai.cli.options import Parser, add_command, add_out, add_recording, add_seed


def register(commands: Any) -> None:
    _add_shared(add_command(commands, "reconstruct", reconstruct))

    parser = add_command(commands, "restore", restore)
    _add_shared(parser)
    parser.add_argument("--model", type=Path, metavar="DIR", help="default: the shipped model")
    parser.add_argument(
        "--uncertainty", type=Path, metavar="FILE", help="also write each pixel's expected error"
    )
    parser.add_argument("--texture", action="store_true", help="add synthetic speckle")
    add_seed(parser)


def _add_shared(parser: Parser) -> None:
    add_recording(parser)
    parser.add_argument("--bits", type=int, metavar="N", help="first truncate the codes to N bits")
    add_out(parser, "FILE", ".npy, .nii, .nii.gz or .tif for dBFS; .png for pictures")


def reconstruct(
    inputs: list[Path], scanner: Path | None, background: list[Path], bits: int | None, out: Path
) -> None:
    """Turn raw fringes into images."""
    from octmonai.inference.outputs import save_reconstruction
    from octmonai.io.writers import image_format
    from octmonai.recordings import open_recording

    image_format(out)
    save_reconstruction(open_recording(inputs, scanner, background), out, bits)


def restore(
    inputs: list[Path],
    scanner: Path | None,
    background: list[Path],
    bits: int | None,
    out: Path,
    model: Path | None,
    uncertainty: Path | None,
    texture: bool,
    seed: int,
) -> None:
    """Turn low-bit fringes into images near full-depth quality."""
    from octmonai.io.writers import image_format
    from octmonai.recordings import open_recording

    image_format(out)
    recording = open_recording(inputs, scanner, background)
    from octmonai.inference.volumes import Restoration  # loads torch, so after the quick checks

    Restoration(recording, out, model, bits, uncertainty, seed if texture else None).save()
