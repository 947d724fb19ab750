"""Reading an `.octz` file, or what is left of it."""

import re
from functools import cached_property
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, naming_file, note, reading
from octmonai.io.fringes.file import MAX_BSCAN_SAMPLES, MAX_BSCANS, FringeFile
from octmonai.io.octz import (
    END,
    HEAD_BYTES,
    PROFILE,
    Form,
    Record,
    find_records,
    name_bscans,
    quick_records,
    read_payload,
)
from octmonai.packing.codec.payloads import decode_bscan, decode_profile, decode_reference
from octmonai.scanner import Scanner
from octmonai.scanner.profile import HISTORY_KEYS, MAX_SAMPLES, NO_SIGNAL_DB

MAX_BLANK_SAMPLES = 2**28  # beyond as many as arrived, so that a small file cannot fill a disk
TYPES = re.compile(rb"(\|[ui]1|[<>]([ui][248]|f[248])) ")
_REMEDY = "Pack and send it again."


def check_form(form: Form, path: object) -> None:
    if not (
        TYPES.fullmatch(form.dtype)
        and 0 < form.bscans <= MAX_BSCANS
        and 16 <= form.samples <= MAX_SAMPLES
        and 0 < form.channels <= 64
        and 0 < form.channels * form.alines * form.samples <= MAX_BSCAN_SAMPLES
    ):
        raise InputError(f"{path} declares a size or type beyond the format's. {_REMEDY}")


class PackedFile:
    """Opening checks every checksum, and decodes no B-scan. Each can then be read by itself."""

    def __init__(self, path: Path, quick: bool = False) -> None:
        """`quick` leaves each checksum until its B-scan is read."""
        self.path, records = path, (quick_records if quick else find_records)(path)
        if not records:
            raise InputError(f"{path} is no .octz file, or nothing of it is intact. {_REMEDY}")
        self.form, self.is_stream = records[0].form, not records[0].form.bscans
        self._records = {record.number: record for record in records}
        if self.is_stream:
            count = max((number + 1 for number in self._records if number < END), default=0)
            if END in self._records:
                count = max(count, int.from_bytes(self._payload(self._records[END])[:4], "little"))
            else:
                note(f"{path} is a stream that was cut off after {count} B-scans.")
            self.form = self.form._replace(bscans=count)
        check_form(form := self.form, path)
        self.lost = frozenset(range(form.bscans)).difference(self._records)
        if len(self.lost) == form.bscans:
            raise InputError(f"{path} is damaged: {self._losses}. {_REMEDY}")
        # Anything else than a profile, the B-scans in order and the profile again is damage.
        numbers, size = [r.number for r in records], sum(HEAD_BYTES + r.length for r in records)
        whole = [PROFILE, *range(form.bscans), PROFILE, *[END] * self.is_stream]
        self._perfect = numbers == whole and size == path.stat().st_size
        if self.is_stream and END not in self._records:  # it may end anywhere
            self._perfect = numbers == whole[: len(numbers)]

    @property
    def _losses(self) -> str:
        verb = "are" if len(self.lost) > 1 else "is"
        return f"{name_bscans(self.lost)} of {self.form.bscans} (counted from 0) {verb} lost"

    @property
    def damage(self) -> str:
        if self._perfect:
            return ""
        words = self._losses if self.lost else "some bytes are wrong, but no B-scan is lost"
        return words + ("" if PROFILE in self._records else ", and the scanner profile is lost")

    @cached_property
    def profile(self) -> Scanner | None:
        if PROFILE not in self._records:
            return None
        with reading(self.path, _REMEDY), naming_file(self.path):
            profile = decode_profile(self._payload(self._records[PROFILE]))
        if (profile.samples, profile.channels) != (self.form.samples, self.form.channels):
            raise InputError(f"{self.path} has a profile that does not fit it. {_REMEDY}")
        return profile

    @property
    def packing_noise_db(self) -> float | None:
        if self.profile and self.profile.lossy:
            return self.profile.packing_noise_db
        return NO_SIGNAL_DB if self.form.lossy else None

    @cached_property
    def bscans(self) -> int:
        """How many a result has: all, but for a lost end that is too long to fill with blanks."""
        form, repeats = self.form, self.profile.repeats if self.profile else 1
        spare = MAX_BLANK_SAMPLES // (form.channels * form.alines * form.samples)
        most = 2 * (form.bscans - len(self.lost)) + spare
        if form.bscans <= most:
            return form.bscans
        end = max(number for number in self._records if number < form.bscans) + 1
        if end > most:
            raise InputError(
                f"{self.path} is too damaged to fill its gaps: {self._losses}. {_REMEDY}"
            )
        return min(-(-end // repeats) * repeats, form.bscans)

    def read(self, index: int, channels: int | None = None) -> list[np.ndarray]:
        """The stored values (aline, sample) of a B-scan's first `channels` channels, or of all."""
        if index in self.lost:
            raise InputError(f"B-scan {index} of {self.path} is lost. {_REMEDY}")
        with reading(self.path, _REMEDY):
            payload = self._payload(self._records[index])
            return decode_bscan(payload, self.form, channels or self.form.channels)

    def reference(self, index: int) -> np.ndarray:
        """The spectrum that was recorded with a B-scan. The profile's stands in for a lost one."""
        if index in self.lost and self.profile and self.profile.reference:
            return np.array(self.profile.reference)
        with reading(self.path, _REMEDY):
            record = self._records[min(self._records) if index in self.lost else index]
            return decode_reference(self._payload(record), self.form)

    def as_fringes(self, given: Scanner | None) -> FringeFile:
        """The channel that `given` names, or else the file's own profile."""
        form, profile = self.form, self.profile
        if not (profile or given):
            raise InputError(
                f"{self.path} is damaged: {self.damage}. Send it again, give the profile with "
                "--scanner, or save the values with `octmonai unpack`."
            )
        keys = (profile.without(*HISTORY_KEYS).given() if profile else {}) | {
            "channels": form.channels
        }
        channel = (keys | (given.given() if given else {})).get("channel", 0)
        if channel >= form.channels:
            raise InputError(f"{self.path} has no channel {channel}. Correct it in the profile.")
        repeats = min(keys.get("repeats", 1), self.bscans)  # a stream may end within a run
        rate = 8 * self.path.stat().st_size / form.bscans / form.alines / form.samples
        size = "" if self.damage else f" at {rate / form.channels:.2f} bits per sample"
        return FringeFile(
            self.path,
            f"packed {'LOSSY' if form.lossy else 'losslessly'}{size}",
            (self.bscans - self.is_stream * (self.bscans % repeats), form.alines, form.samples),
            lambda index: self.read(index, channel + 1)[-1],
            keys,
            self.reference if form.references else None,
            profile,
            self.packing_noise_db,
            frozenset(index for index in self.lost if index < self.bscans),
            self.damage,
        )

    def _payload(self, record: Record) -> bytes:
        with self.path.open("rb") as file:
            if (payload := read_payload(file, record)) is None:
                raise ValueError("a B-scan is damaged, or the file has changed")
        return payload
