"""Reading an `.octz` file, or what is left of it."""

import re
from functools import cached_property
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, naming_file, reading
from octmonai.io.fringes.file import MAX_BSCAN_SAMPLES, MAX_BSCANS, FringeFile
from octmonai.io.octz import HEAD_BYTES, PROFILE, Record, find_records, name_bscans, read_payload
from octmonai.packing.codec.payloads import decode_bscan, decode_profile, decode_reference
from octmonai.scanner import Scanner
from octmonai.scanner.profile import HISTORY_KEYS, MAX_SAMPLES, NO_SIGNAL_DB

MAX_BLANK_SAMPLES = 2**28  # beyond as many as arrived, so that a small file cannot fill a disk
TYPES = re.compile(rb"(\|[ui]1|[<>]([ui][248]|f[248])) ")
_REMEDY = "Pack and send it again."


class PackedFile:
    """Opening checks every checksum, and decodes no B-scan. Each can then be read by itself."""

    def __init__(self, path: Path) -> None:
        self.path, records = path, find_records(path)
        if not records:
            raise InputError(f"{path} is no .octz file, or nothing of it is intact. {_REMEDY}")
        self.form = form = records[0].form
        if not (
            TYPES.fullmatch(form.dtype)
            and 0 < form.bscans <= MAX_BSCANS
            and 16 <= form.samples <= MAX_SAMPLES
            and 0 < form.channels <= 64
            and 0 < form.channels * form.alines * form.samples <= MAX_BSCAN_SAMPLES
        ):
            raise InputError(f"{path} declares a size or type beyond the format's. {_REMEDY}")
        self._records = {record.number: record for record in records}
        self.lost = frozenset(range(form.bscans)).difference(self._records)
        if len(self.lost) == form.bscans:
            raise InputError(f"{path} is damaged: {self._losses}. {_REMEDY}")
        # Anything else than a profile, the B-scans in order and the profile again is damage.
        self._perfect = [record.number for record in records] == [
            *(PROFILE, *range(form.bscans), PROFILE)
        ] and sum(HEAD_BYTES + record.length for record in records) == path.stat().st_size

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
        rate = 8 * self.path.stat().st_size / form.bscans / form.alines / form.samples
        size = "" if self.damage else f" at {rate / form.channels:.2f} bits per sample"
        return FringeFile(
            self.path,
            f"packed {'LOSSY' if form.lossy else 'losslessly'}{size}",
            (self.bscans, form.alines, form.samples),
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
                raise ValueError("it changed while it was being read")
        return payload
