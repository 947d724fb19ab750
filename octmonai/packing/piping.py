"""`pack` and `unpack` where the input or the output is a stream."""

import itertools
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, naming_file, note
from octmonai.io.atomic import staging
from octmonai.io.octz import name_bscans
from octmonai.io.overwriting import check_replaceable
from octmonai.io.pipes import STOPPED, ending_cleanly, is_live, is_pipe, name_of, pipe_writer
from octmonai.io.recordings.finding import Paths
from octmonai.io.recordings.sidecars import profile_beside
from octmonai.packing.codec.payloads import stored_type
from octmonai.packing.feeds import (
    Feed,
    arrivals_of,
    check_stream_output,
    packed,
    passed_on,
    save_stream,
)
from octmonai.packing.pack import check_rate
from octmonai.packing.sources import open_source
from octmonai.packing.streams import Encoder
from octmonai.packing.unpack import UNPACKED_SUFFIXES, unpack_to


def pack_stream(
    inputs: list[Path],
    scanner: Path | None,
    background: Paths,
    rate: float | None,
    out: Path,
    follow: bool,
) -> None:
    check_rate(rate)
    if not is_pipe(out):
        check_stream_output(out, inputs)
    with ending_cleanly():
        if not is_live(inputs, follow):
            source = open_source(inputs, scanner, background, warn=rate is not None)
            arrivals = itertools.takewhile(lambda _: not STOPPED.is_set(), arrivals_of(source))
            stream = packed(arrivals, Encoder(source.profile, rate))
        elif (feed := Feed(inputs[0], scanner, follow)).is_packed and not (rate or background):
            stream = passed_on(feed)
        else:
            stream = packed(feed, Encoder(feed.scanner, rate, background))
        with naming_file(name_of(inputs[0])):
            save_stream(stream, out)


def unpack_stream(
    inputs: list[Path], bscans: tuple[int, int] | None, out: Path, follow: bool
) -> None:
    """A pipe gets the stored values alone, with zeros for a lost B-scan."""
    if len(inputs) > 1 or inputs[0].is_dir():
        raise InputError(f"{inputs[-1]} is not one packed file, as a stream is. Name one.")
    if not is_pipe(out):
        check_replaceable(out.parent, [out.name, profile_beside(out).name], None)
        if out.suffix.lower() not in UNPACKED_SUFFIXES:
            raise InputError(f"{out} names no format of raw fringes. End it in .npy or .bin.")
    with ending_cleanly():
        feed = Feed(inputs[0], None, follow)
        if not (form := feed.decoder.form):
            raise InputError(f"{feed.name} is not packed. Give what `octmonai pack` sends.")
        if not is_pipe(out):  # whose header needs the length
            with staging(out.parent) as stage:
                save_stream(passed_on(feed), saved := stage / "stream.octz")
                try:
                    unpack_to(saved, out, bscans)
                finally:
                    saved.unlink()
            return
        blank = np.zeros((form.alines, form.samples * form.channels), stored_type(form))
        note(
            f"The B-scans are {form.alines} × {blank.shape[1]} {blank.dtype.name}"
            + ", LOSSY" * form.lossy
            + "."
        )
        with pipe_writer(out) as write:
            for values, _ in itertools.islice(feed, *bscans or [None]):
                write(np.asarray(blank if values is None else values, blank.dtype).tobytes())
    if feed.decoder.lost:
        raise InputError(
            f"{feed.name} is damaged: {name_bscans(feed.decoder.lost)} became zeros. Send it again."
        )
