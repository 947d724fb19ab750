"""`reconstruct`, `restore`, `denoise`, `convert` and `segment`."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from octmonai import workers
from octmonai.cli.options import (
    Folder,
    Parser,
    add_command,
    add_eye_length,
    add_follow,
    add_inputs,
    add_model,
    add_out,
    add_overlays,
    add_recording,
    add_seed,
    add_series,
)
from octmonai.errors import InputError
from octmonai.io.pipes import ReaderGone, ending_cleanly, is_live, is_pipe, name_of

_FORMATS = ("npy", "nii", "nii.gz", "tif", "png", "dcm")


def register(commands: Any) -> None:
    parser = add_command(commands, "reconstruct", reconstruct, shared=True)
    _add_fringes(parser)
    parser.add_argument(
        "--complex", dest="as_complex", action="store_true", help="write the complex signal"
    )
    _add_output(parser)

    parser = add_command(commands, "restore", restore, shared=True)
    _add_fringes(parser)
    add_model(parser)
    parser.add_argument(
        "--uncertainty", type=Path, metavar="FILE", help="also write each pixel's expected error"
    )
    parser.add_argument("--texture", action="store_true", help="add synthetic speckle")
    add_seed(parser)
    add_series(parser)
    _add_output(parser)

    parser = add_command(commands, "denoise", denoise, shared=True)
    _add_fringes(parser)
    add_model(parser)
    add_series(parser)
    _add_output(parser)

    parser = add_command(commands, "convert", convert, shared=True)
    add_eye_length(parser)
    add_inputs(parser)
    add_series(parser)
    _add_output(parser)

    parser = add_command(commands, "segment", segment, shared=True)
    add_eye_length(parser)
    add_inputs(parser)
    add_series(parser)
    parser.add_argument(
        "--pixel-um",
        nargs="+",
        type=float,
        metavar="UM",
        help="in depth, then between A-lines and B-scans; default: the file's",
    )
    add_model(parser)
    parser.add_argument(
        "--boundaries", type=Path, metavar="CSV", help="measure from this corrected table"
    )
    parser.add_argument(
        "--fovea",
        nargs="+",
        type=int,
        metavar="N",
        help="ALINE, or BSCAN ALINE, from 0; default: found",
    )
    parser.add_argument(
        "--window-um",
        type=float,
        default=3000,
        metavar="UM",
        help="the width about the fovea for area and CVI; default: 3000",
    )
    parser.add_argument(
        "--perpendicular", action="store_true", help="measure at right angles to BM"
    )
    parser.add_argument("--laterality", choices=["L", "R"], help="which eye; default: the file's")
    add_overlays(parser)
    add_out(parser)


def _add_fringes(parser: Parser) -> None:
    add_recording(parser)
    add_follow(parser)
    parser.add_argument("--bits", type=int, metavar="N", help="first truncate the codes to N bits")


def _add_output(parser: Parser) -> None:
    add_out(
        parser, "PATH", "a file, whose suffix picks the format; or a folder, for a result per input"
    )
    parser.add_argument("--format", dest="kind", choices=_FORMATS, help="in a folder; default: nii")
    parser.add_argument(
        "--laterality", choices=["L", "R"], help="which eye, for the output to record"
    )


def reconstruct(
    scanner: Path | None,
    background: list[Path],
    bits: int | None,
    as_complex: bool,
    laterality: str | None,
    **where: Any,
) -> None:
    """Turn raw fringes into images."""
    from octmonai.io.fringes import FRINGE_SUFFIXES
    from octmonai.io.outputs import save_complex, save_reconstruction

    def job(inputs: Any, out: Path) -> list[Path]:
        save = save_complex if as_complex else save_reconstruction
        recording = _open(inputs, scanner, background)
        written = save(recording, out, bits, laterality)
        recording.raise_if_damaged(out)
        return written

    _run(
        job,
        FRINGE_SUFFIXES,
        ("reconstruct", bits, as_complex, laterality),
        scanner,
        background,
        **where,
    )


def restore(
    scanner: Path | None,
    background: list[Path],
    bits: int | None,
    model: Path | None,
    uncertainty: Path | None,
    texture: bool,
    seed: int,
    series: int | None,
    laterality: str | None,
    **where: Any,
) -> None:
    """Turn low-bit fringes, or with a model of your own low-bit images, into better images."""
    from octmonai.io.fringes import FRINGE_SUFFIXES
    from octmonai.io.images import IMAGE_SUFFIXES
    from octmonai.io.recordings import open_images
    from octmonai.models.model import load_model
    from octmonai.restoration.files import ImageWriter, RestorationWriter
    from octmonai.restoration.images import ImageModel
    from octmonai.restoration.model import FringeModel

    loaded: Any = load_model(model) if model else None
    if of_images := isinstance(loaded, ImageModel):
        if scanner or background or bits or uncertainty or texture:
            raise InputError(
                f"{model} restores images, so the options for fringes do not apply. Drop them."
            )
    else:
        loaded = FringeModel.load(loaded)

    def job(inputs: Any, out: Path) -> list[Path]:
        if of_images:
            prediction = loaded.infer(open_images(inputs, series))
            return ImageWriter(out, laterality=laterality).write(inputs, prediction)
        # In a batch, the uncertainty's name is put before each result's.
        errors = (
            out.with_name(f"{uncertainty.name.partition('.')[0]}_{out.name}")
            if uncertainty and out != where["out"]
            else uncertainty
        )
        recording = _open(inputs, scanner, background)
        options = {"bits": bits, "uncertainty": bool(errors), "texture": texture, "seed": seed}
        writer = RestorationWriter(out, errors, laterality)
        written = writer.write(inputs, loaded.infer(recording, **options))
        recording.raise_if_damaged(out)
        return written

    settings = ("restore", bits, uncertainty, texture, seed, series, laterality)
    suffixes = IMAGE_SUFFIXES if of_images else FRINGE_SUFFIXES
    _run(job, suffixes, settings, scanner, [*background, *loaded.files], **where)


def denoise(
    scanner: Path | None,
    background: list[Path],
    bits: int | None,
    model: Path | None,
    series: int | None,
    laterality: str | None,
    **where: Any,
) -> None:
    """Reduce the noise and speckle of fringes of any bit depth, or of images."""
    from octmonai.denoising.files import DenoisingWriter
    from octmonai.denoising.model import DenoiserModel
    from octmonai.io.fringes import FRINGE_SUFFIXES
    from octmonai.io.images import IMAGE_SUFFIXES
    from octmonai.io.recordings.either import holds_fringes, open_scans

    loaded = DenoiserModel.load(model)
    fringes = is_live(where["inputs"], where["follow"]) or holds_fringes(where["inputs"], scanner)

    def job(inputs: Any, out: Path) -> list[Path]:
        scans = (
            _open(inputs, scanner, background)
            if fringes
            else open_scans(inputs, None, background, series)
        )
        written = DenoisingWriter(out, laterality).write(inputs, loaded.infer(scans, bits))
        if fringes:
            scans.raise_if_damaged(out)  # type: ignore[union-attr]
        return written

    suffixes, settings = (
        FRINGE_SUFFIXES if fringes else IMAGE_SUFFIXES,
        ("denoise", bits, series, laterality),
    )
    _run(job, suffixes, settings, scanner, [*background, *loaded.files], **where)


def convert(
    series: int | None, laterality: str | None, eye_length_mm: float | None, **where: Any
) -> None:
    """Write images in another format, with their pixel sizes, orientation and eye."""
    from octmonai.io.images import IMAGE_SUFFIXES
    from octmonai.io.outputs import save_images
    from octmonai.io.recordings import open_images

    def job(inputs: Any, out: Path) -> list[Path]:
        return save_images(open_images(inputs, series, eye_length_mm), out, laterality)

    _run(job, IMAGE_SUFFIXES, ("convert", series, laterality, eye_length_mm), None, [], **where)


def segment(**options: Any) -> None:
    """Find the ILM, Bruch's membrane and the choroid-sclera interface, and measure the choroid."""
    from octmonai.segment.files import save_segmentation

    save_segmentation(**options)


class _Live(NamedTuple):
    path: Path
    follow: bool


def _open(inputs: Path | list[Path] | _Live, scanner: Path | None, background: list[Path]) -> Any:
    """A batch gives one path at a time, and a single volume a list."""
    from octmonai.io.recordings import open_recording
    from octmonai.io.recordings.siblings import with_place_in_folder

    if isinstance(inputs, _Live):
        from octmonai.packing.feeds import Feed
        from octmonai.packing.live import LiveRecording

        return LiveRecording(Feed(inputs.path, scanner, inputs.follow), background)
    recording = open_recording(inputs, scanner, background, salvage=True)
    return with_place_in_folder(recording) if isinstance(inputs, Path) else recording


def _run(
    job: Callable[[Any, Path], list[Path]],
    suffixes: tuple[str, ...],
    settings: tuple[Any, ...],
    scanner: Path | None,
    depends_on: list[Path],
    inputs: list[Path],
    out: Path,
    kind: str | None,
    follow: bool = False,
) -> None:
    """All inputs as one volume into a file, or each by itself into a folder."""
    from octmonai.io.batches import run_batch
    from octmonai.io.fringes import FRINGE_SUFFIXES
    from octmonai.io.recordings.opening import profile_files_of
    from octmonai.io.recordings.siblings import check_one_bit_depth
    from octmonai.io.writers import FORMATS, image_format

    if (live := is_live(inputs, follow)) or is_pipe(out):
        if live and suffixes != FRINGE_SUFFIXES:
            raise InputError(
                f"{name_of(inputs[0])} is a stream, and only fringes are read so. Give files."
            )
        if not is_pipe(out):
            image_format(out)
        with ending_cleanly() if live else suppress(ReaderGone):
            job(_Live(inputs[0], follow) if live else inputs, out)
        return
    if not (out.is_dir() or isinstance(out, Folder)) and (
        out.suffix and (not kind or out.name.lower().endswith(tuple(FORMATS)))
    ):
        if image_format(out) != f".{kind or image_format(out)[1:]}":
            raise InputError(f"{out} names another format than --format {kind}. Drop one of them.")
        if workers.is_rank_zero():
            job(inputs, out)
        return

    def sources(path: Path) -> list[Path]:
        return [*depends_on, *profile_files_of(scanner, path)]

    check = partial(check_one_bit_depth, scanner=scanner) if suffixes == FRINGE_SUFFIXES else None
    run_batch(inputs, suffixes, Path(out), f".{kind or 'nii'}", job, settings, sources, check)
