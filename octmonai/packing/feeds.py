"""B-scans as they arrive: from a pipe, a growing file or a filling folder, packed or not."""

import itertools
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from octmonai.errors import InputError, naming_file, note, without_notes
from octmonai.io.atomic import atomic, protect
from octmonai.io.fringes import FRINGE_SUFFIXES
from octmonai.io.fringes.headerless import PACKINGS, frame_layout
from octmonai.io.fringes.headerless import unpack as unpack_bytes
from octmonai.io.fringes.thorlabs import RAW_MAGIC
from octmonai.io.octz import MAGIC, PROFILE, check_suffix, make_record
from octmonai.io.overwriting import Kind, check_replaceable
from octmonai.io.pipes import POLL_SECONDS, STOPPED, chunks, is_pipe, name_of, pipe_writer
from octmonai.io.recordings.finding import files_under
from octmonai.io.recordings.opening import Profile, load_profile
from octmonai.packing.codec.payloads import decode_reference, encode_profile, interleaved
from octmonai.packing.sources import Source, open_source
from octmonai.packing.streams import Decoder, Encoder, end_record
from octmonai.scanner.layout import FILE_KEYS
from octmonai.scanner.profile import Scanner, as_scanner

_PATIENCE_SECONDS = 10  # for a file that has stopped growing to open


class Arrival(NamedTuple):
    values: np.ndarray | None  # (aline, sample), with any channels interleaved; None if it was lost
    reference: np.ndarray | None = None


class Feed:
    """Opening waits for the first B-scan, and `scanner` then describes the arrivals' values.

    A packed stream has a `decoder`, and its `payloads` may be taken in place of the arrivals.
    """

    scanner: Scanner

    def __init__(self, path: Path, scanner: Profile = None, follow: bool = False) -> None:
        self.path, self.name, self.decoder = path, name_of(path), Decoder()
        self.inputs = [] if is_pipe(path) else [path]
        if path.is_dir():
            self._arrivals = self._started(self._of_files(scanner))
            return
        data, start = chunks(path, follow), b""
        while len(start) < len(MAGIC) and (more := next(data, b"")):
            start += more
        data = itertools.chain([start], data)
        if start.startswith(MAGIC):
            self.payloads = self._started(self._payloads(data))
            assert self.decoder.scanner and self.decoder.form
            own, form = self.decoder.scanner, self.decoder.form
            given = scanner and (
                scanner
                if isinstance(scanner, Scanner)
                else Scanner.load(scanner, samples=form.samples)
            )
            self.scanner = (
                own.replace(**given.without("channels", *FILE_KEYS).given()) if given else own
            )
            self._arrivals = self._of_payloads()
        elif start.startswith(
            (b"\x93NUMPY", b"\x89HDF", b"MATLAB", b"II*\0", b"PK\3\4", RAW_MAGIC)
        ):
            raise InputError(
                f"{self.name} has a header, so it is read only whole. Stream raw values, or pack "
                f"it."
            )
        else:
            self._arrivals = self._started(self._of_frames(data, scanner) if start else iter(()))

    def __iter__(self) -> Iterator[Arrival]:
        return self._arrivals

    @property
    def is_packed(self) -> bool:
        return self.decoder.form is not None

    def _started(self, items: Iterator[Any]) -> Iterator[Any]:
        if (first := next(items, None)) is None:
            raise InputError(
                f"{self.name} ended before its first B-scan. Check the sender and the profile."
            )
        return itertools.chain([first], items)

    def _payloads(self, data: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
        for chunk in data:
            with naming_file(self.name):
                yield from self.decoder.payloads(chunk)
            if self.decoder.finished:
                return
        if self.decoder.count and not STOPPED.is_set():
            note(f"{self.name} was cut off after {self.decoder.count} B-scans.")

    def _of_payloads(self) -> Iterator[Arrival]:
        expected = 0
        for number, payload in self.payloads:
            yield from [Arrival(None)] * (number - expected)
            yield decode_arrival(self.decoder, payload)
            expected = number + 1

    def _of_frames(self, data: Iterable[bytes], scanner: Profile) -> Iterator[Arrival]:
        profile, files = (
            load_profile(scanner, self.path) if self.inputs else (as_scanner(scanner), [])
        )
        kind, alines, line = frame_layout(self.name, profile)
        assert profile
        self.scanner = (
            profile.replace(bit_depth=12) if kind in PACKINGS and not profile.bit_depth else profile
        )
        self.inputs += files
        before, size = profile.frame_header_bytes, alines * line
        buffer, skipped = bytearray(), profile.header_bytes
        for chunk in data:
            buffer += chunk
            while len(buffer) >= (end := skipped + before + size + profile.frame_footer_bytes):
                stored = np.frombuffer(buffer[skipped + before : skipped + before + size], np.uint8)
                del buffer[:end]
                skipped = 0
                yield Arrival(unpack_bytes(stored, kind, profile.byte_order).reshape(alines, -1))
        if buffer:
            note(f"{self.name} ended {len(buffer):,} bytes into a B-scan, which is left out.")

    def _of_files(self, scanner: Profile) -> Iterator[Arrival]:
        """New files in natural order. One that does not open yet is waited for, and may grow."""
        taken: dict[Path, int] = {}
        waiting: list[Path] = []
        stamps: list[Any] = [None, None]
        while not STOPPED.is_set():
            if len(waiting) < 2:
                waiting += (
                    path
                    for path in files_under(self.path, FRINGE_SUFFIXES)
                    if taken.setdefault(path, -1) < 0 and path not in waiting
                )
            stamps = [stamps[1], waiting and (waiting[0], waiting[0].stat().st_size)]
            if len(waiting) < 2 and (not waiting or stamps[0] != stamps[1]):
                STOPPED.wait(POLL_SECONDS)
                continue
            path = waiting[0]
            try:
                with without_notes():
                    source = open_source([path], scanner, (), False)
            except InputError as error:
                if len(waiting) > 1 and time.time() - path.stat().st_mtime > _PATIENCE_SECONDS:
                    raise
                if time.time() - path.stat().st_mtime > _PATIENCE_SECONDS:
                    note(f"Waiting for the rest of a file: {error}")
                STOPPED.wait(5 * POLL_SECONDS)
                continue
            if not hasattr(self, "scanner"):
                self.scanner = source.profile
            yield from arrivals_of(source, max(taken[path], 0))
            taken[path] = len(source.recording)
            if len(waiting) > 1:
                waiting.pop(0)
            else:
                while not STOPPED.wait(POLL_SECONDS) and self._is_still(
                    path, stamps[1][1], len(taken)
                ):
                    pass

    def _is_still(self, path: Path, size: int, known: int) -> bool:
        return path.stat().st_size == size and len(files_under(self.path, FRINGE_SUFFIXES)) == known


def decode_arrival(decoder: Decoder, payload: bytes) -> Arrival:
    assert decoder.form
    values, form = decoder.values(payload), decoder.form
    return Arrival(values, decode_reference(payload, form) if form.references else None)


def arrivals_of(source: Source, first: int = 0) -> Iterator[Arrival]:
    for index in range(first, len(source.recording)):
        channels, reference = source.read(index)
        yield Arrival(interleaved(channels), reference)


def packed(arrivals: Iterable[Arrival], encoder: Encoder) -> Iterator[bytes]:
    """Their stream. It is closed properly even if a B-scan is refused."""
    try:
        for values, reference in arrivals:
            if values is None:
                encoder.count += bool(encoder.count)
            else:
                yield encoder.encode(values, reference)
    except InputError:
        yield encoder.finish()
        raise
    yield encoder.finish()


def passed_on(feed: Feed) -> Iterator[bytes]:
    """A packed feed as a stream, with no B-scan decoded."""
    assert feed.decoder.form
    form, count = feed.decoder.form._replace(bscans=0), 0
    yield (head := make_record(form, PROFILE, encode_profile(feed.scanner)))
    for number, payload in feed.payloads:
        count = number + 1
        yield make_record(form, number, payload)
    yield head + end_record(form, max(count, feed.decoder.count))


def save_stream(stream: Iterable[bytes], out: Path, inputs: Sequence[Path] = ()) -> None:
    """To a pipe, or to an `.octz` file that keeps all that came before any error."""
    if is_pipe(out):
        with pipe_writer(out) as write:
            for data in stream:
                write(data)
        return
    check_stream_output(out, inputs)
    failure: BaseException | None = None
    with (
        atomic(out, Kind("packed recording", uuid.uuid4().hex, 1)) as target,
        target.open("wb") as file,
    ):
        try:
            file.writelines(stream)
        except (InputError, KeyboardInterrupt, OSError) as error:
            if not file.tell():
                raise
            failure = error
    if failure:
        raise failure


def check_stream_output(out: Path, inputs: Sequence[Path]) -> None:
    """A stream cannot be made again, so it replaces nothing. This is known before it starts."""
    check_suffix(out)
    protect(filter(Path.exists, inputs), out)
    check_replaceable(out.parent, [out.name], None)
