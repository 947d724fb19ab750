"""Packing and unpacking one B-scan at a time, on bytes. Saved to disk, a stream is an `.octz`
file."""

import math
import zlib
from collections.abc import Iterator
from os import PathLike

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.fringes.file import MAX_BSCAN_SAMPLES, MAX_BSCANS
from octmonai.io.octz import (
    END,
    HEAD_BYTES,
    MAGIC,
    PROFILE,
    VERSION,
    Form,
    Record,
    make_record,
    parse_head,
)
from octmonai.io.recordings.finding import Paths
from octmonai.io.recordings.packed import check_form
from octmonai.packing.codec.lossless import encode_lossless
from octmonai.packing.codec.lossy import lossy_encoder
from octmonai.packing.codec.payloads import (
    decode_bscan,
    decode_profile,
    encode_bscan,
    encode_profile,
    interleaved,
)
from octmonai.packing.codec.quality import measure_quality, with_packing_noise
from octmonai.packing.codec.rate import OCTAVES, Fit, fit_step
from octmonai.packing.pack import check_rate
from octmonai.packing.sources import open_source
from octmonai.scanner.profile import Scanner, as_scanner
from octmonai.signal.decoding import check_extent, measure
from octmonai.signal.quantisation import FULL_BITS

_CATCH_UP = 20  # B-scans over which a missed rate is made up for
_MOST_PAYLOAD_BYTES = 16 * MAX_BSCAN_SAMPLES


class Encoder:
    """Send what `encode` returns for each B-scan, and then what `finish` does.

    Without `rate`, every value is kept bit for bit. With it, the stream takes that many bits per
    sample, and the noise that this adds is measured on the first B-scan.
    """

    # The first B-scan sets these.
    _form: Form
    _like: tuple[tuple[int, ...], np.dtype]
    _profile: Scanner
    _checked: bool
    _fit: Fit

    def __init__(
        self,
        scanner: Scanner | str | PathLike[str],
        rate: float | None = None,
        background: Paths = (),
    ) -> None:
        check_rate(rate)
        self.scanner, self.rate, self.count = as_scanner(scanner), rate, 0
        self._background, self._debt = background, 0.0

    def encode(self, values: np.ndarray, reference: np.ndarray | None = None) -> bytes:
        """One B-scan's stored values (aline, sample), with any channels interleaved.

        `reference` is the spectrum that was recorded with it, if the scanner records one each time.
        """
        first, values = not self.count, np.asarray(values)
        if first:
            self._start(values, reference)
        form = self._form
        if (values.shape, values.dtype) != self._like or self.count == MAX_BSCANS:
            raise InputError(
                f"B-scan {self.count} is {values.dtype} of shape {values.shape}. A stream holds up "
                f"to {MAX_BSCANS:,} B-scans like its first. Start another."
            )
        if self._checked:
            check_extent(
                measure(values[:, self._profile.channel :: form.channels], self._profile),
                self._profile,
            )
        payload = self._payload(values, reference, self._fit.octave)
        if self.rate:
            self._steer(self._rate_of(payload) - self.rate)
        if first:
            self._form = form = form._replace(identity=zlib.crc32(payload))
            self._head = make_record(form, PROFILE, encode_profile(self._profile, form.lossy))
            self._debt += 2 * self._rate_of(self._head)
        self.count += 1
        return self._head * first + make_record(form, self.count - 1, payload)

    def finish(self) -> bytes:
        return self._head + end_record(self._form, self.count) if self.count else b""

    def _start(self, values: np.ndarray, reference: np.ndarray | None) -> None:
        if values.ndim != 2:
            raise InputError(
                f"the fringes have shape {values.shape}. Give one B-scan (aline, sample)."
            )
        source = open_source(
            values, self.scanner.without("repeats"), self._background, bool(self.rate)
        )
        self._form = source.form._replace(bscans=0, references=reference is not None)
        self._like, self._fit = (
            (values.shape, values.dtype),
            Fit(source.profile.bits - 10.0, 0, 0.8),
        )
        self._profile = source.profile.replace(repeats=self.scanner.repeats)
        self._checked = bool(self.rate or self.scanner.bit_depth)
        if not self._checked:  # later B-scans may reach further, so the reader estimates from all
            guessed = {"bit_depth", "signed", "full_scale"} - self.scanner.given().keys()
            self._profile = self._profile.without(*guessed)
        if not self.rate:
            return
        self._form = self._form._replace(lossy=True, dtype=b"<f4 ")
        self._lossy, recording = lossy_encoder(self._profile), source.recording
        self._fit = fit_step(
            lambda octave: self._rate_of(self._payload(values, reference, octave)),
            self.rate,
            0.01,
            self._fit,
        )
        levels = recording.scanner_with_levels(noise=(deep := self._profile.bits >= FULL_BITS))
        received = decode_bscan(
            self._payload(values, reference, self._fit.octave),
            self._form,
            self._profile.channel + 1,
        )[-1]
        quality = measure_quality(
            lambda _: (recording.decoded(received, 0), recording[0]), [0], levels
        )
        self._profile = with_packing_noise(self._profile, quality)
        if deep:  # coarse steps can erase the floor, so the receiver could not estimate it
            self._profile = self._profile.replace(noise_db=levels.noise_db)

    def _payload(self, values: np.ndarray, reference: np.ndarray | None, octave: float) -> bytes:
        encode, count = self._lossy(octave) if self.rate else encode_lossless, self._form.channels
        return encode_bscan((encode(values[:, first::count]) for first in range(count)), reference)

    def _rate_of(self, payload: bytes) -> float:
        return 8 * (HEAD_BYTES + len(payload)) / math.prod(self._like[0])

    def _steer(self, excess: float) -> None:
        self._debt = float(np.clip(self._debt + excess, -2, 8))
        nudge = np.clip((excess + self._debt / _CATCH_UP) / max(self._fit.slope, 0.3) / 2, -0.5, 1)
        self._fit = self._fit._replace(octave=float(np.clip(self._fit.octave + nudge, *OCTAVES)))


class Decoder:
    """Give `decode` the bytes as they come, in pieces of any size.

    `scanner` is the stream's profile once that has arrived, `lost` the B-scans that were damaged on
    the way, and `finished` says whether the sender has ended the stream.
    """

    def __init__(self) -> None:
        self.scanner: Scanner | None = None
        self.form: Form | None = None
        self.lost: list[int] = []
        self.count, self.finished, self._buffer = 0, False, bytearray()

    def decode(self, data: bytes) -> list[np.ndarray]:
        """The stored values (aline, sample) of each B-scan that these bytes complete."""
        return [self.values(payload) for _, payload in self.payloads(data)]

    def values(self, payload: bytes) -> np.ndarray:
        assert self.form
        with reading("the stream", "Send it again."):
            return interleaved(decode_bscan(payload, self.form, self.form.channels))

    def payloads(self, data: bytes) -> Iterator[tuple[int, bytes]]:
        """Each complete B-scan's number and its payload, which `values` decodes."""
        self._buffer += data
        while found := self._next_record():
            record, payload = found
            if self.form is None:
                self._start(record, payload)
            elif record.form != self.form:
                raise InputError("the stream goes on with another recording. Send each by itself.")
            elif record.number >= END:
                self.finished = record.number == END or bool(record.form.bscans)
                total = (
                    int.from_bytes(payload[:4], "little")
                    if record.number == END
                    else record.form.bscans
                )
                self._skip_to(total)
            elif record.number >= self.count:
                self._skip_to(record.number)
                self.count += 1
                yield record.number, payload

    def _start(self, record: Record, payload: bytes) -> None:
        if record.number != PROFILE:
            raise InputError(
                "the stream's scanner profile is lost. Save it to a file, and open that."
            )
        check_form(record.form._replace(bscans=1), "the stream")
        with reading("the stream", "Send it again."):
            self.form, self.scanner = record.form, decode_profile(payload)
        if (self.scanner.samples, self.scanner.channels) != (
            record.form.samples,
            record.form.channels,
        ):
            raise InputError("the stream has a profile that does not fit it. Send it again.")

    def _skip_to(self, number: int) -> None:
        if number > min(self.count + 2**12, MAX_BSCANS):
            raise InputError("the stream has lost too many B-scans to go on. Send it again.")
        self.lost += range(self.count, number)
        self.count = max(self.count, number)

    def _next_record(self) -> tuple[Record, bytes] | None:
        buffer = self._buffer
        while (at := buffer.find(MAGIC)) >= 0:
            del buffer[:at]
            if len(buffer) < HEAD_BYTES:
                return None
            if self.form is None and buffer[len(MAGIC)] > VERSION:
                raise InputError("the stream is from a later release. Upgrade octmonai.")
            record = parse_head(bytes(buffer[:HEAD_BYTES]), 0)
            if record and record.length <= _MOST_PAYLOAD_BYTES:
                if len(buffer) < HEAD_BYTES + record.length:
                    return None
                payload = bytes(buffer[HEAD_BYTES : HEAD_BYTES + record.length])
                if zlib.crc32(payload) == record.checksum:
                    del buffer[: HEAD_BYTES + record.length]
                    return record, payload
            del buffer[:1]
        del buffer[: -len(MAGIC)]
        return None


def end_record(form: Form, count: int) -> bytes:
    return make_record(form, END, count.to_bytes(4, "little"))
