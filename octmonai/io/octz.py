"""The container of a packed file: records that each say what they are, and can be found again
after any damage. `docs/packing.md` is the specification."""

import struct
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

from octmonai.errors import InputError

SUFFIX, MAGIC, VERSION = ".octz", b"OCTZ", 2
PROFILE = 2**32 - 1  # the index of the records that hold the scanner profile
END = PROFILE - 1  # that of a stream's last record, which holds its count of B-scans
_FIELDS = struct.Struct("<4sB??B4s4I3I")
HEAD_BYTES = _FIELDS.size + 4
_READ_BYTES = 2**22


class Form(NamedTuple):
    """What all the records of a file share, so that each can be decoded alone."""

    lossy: bool
    references: bool  # whether each B-scan has its own reference spectrum
    channels: int
    dtype: bytes  # NumPy's name for the type of the decoded values, padded with a space
    identity: int  # tells this file's records from those of another of the same shape
    bscans: int  # 0 in a stream, which does not know its length
    alines: int
    samples: int


class Record(NamedTuple):
    form: Form
    number: int  # of the B-scan, or `PROFILE`
    length: int  # of the payload
    checksum: int
    start: int  # of the head, in the file


def is_packed(path: Path) -> bool:
    """By its name too, since the first bytes may be the damaged ones."""
    with path.open("rb") as file:
        return path.suffix.lower() == SUFFIX or file.read(len(MAGIC)) == MAGIC


def check_suffix(out: Path) -> None:
    if out.suffix.lower() != SUFFIX:
        raise InputError(f"{out} is to be a packed file. End it in {SUFFIX}.")


def make_record(form: Form, number: int, payload: bytes) -> bytes:
    head = _FIELDS.pack(MAGIC, VERSION, *form, number, len(payload), zlib.crc32(payload))
    return head + struct.pack("<I", zlib.crc32(head)) + payload


def read_payload(file: BinaryIO, record: Record) -> bytes | None:
    file.seek(record.start + HEAD_BYTES)
    payload = file.read(record.length)
    return payload if zlib.crc32(payload) == record.checksum else None


def find_records(path: Path) -> list[Record]:
    """The records that are whole, in time and memory that grow only with the file's size."""
    with path.open("rb") as file:
        first = file.read(len(MAGIC) + 1)
        heads = list(_heads(file))
        if not heads and first[:-1] == MAGIC and first[-1] > VERSION:
            raise InputError(
                f"{path} has format version {first[-1]}, and this release reads {VERSION}. "
                "Upgrade octmonai."
            )
        edges = pairwise([*(head.start for head in heads), path.stat().st_size])
        whole = [
            head
            for head, (start, end) in zip(heads, edges, strict=True)
            if HEAD_BYTES + head.length <= end - start and read_payload(file, head) is not None
        ]
    # A stray record of another file is mere damage, but its profile starts a second recording.
    usual = Counter(record.form for record in whole).most_common(1)
    checksums: dict[tuple[Form, int], int] = {}
    for record in whole:
        repeated = checksums.setdefault((record.form, record.number), record.checksum)
        if repeated != record.checksum or (record.number == PROFILE and record.form != usual[0][0]):
            profiles = (each for each in whole if each.number == PROFILE)
            joint = next(islice(profiles, 2, None), record).start
            raise InputError(
                f"{path} holds two packed recordings, joined at byte {joint:,}. "
                "Split it there, or send each as a file of its own."
            )
    return [record for record in whole if record.form == usual[0][0]]


def quick_records(path: Path) -> list[Record]:
    """Those of an undamaged file from their heads alone, with no payload read; else all whole
    ones."""
    records, size = [], path.stat().st_size
    with path.open("rb", buffering=0) as file:
        while record := parse_head(file.read(HEAD_BYTES), file.tell() - HEAD_BYTES):
            records.append(record)
            end = file.seek(record.length, 1)
    numbers = [record.number for record in records if record.number < END]
    intact = records and end == size and numbers == list(range(len(numbers)))
    return records if intact else find_records(path)


def parse_head(head: bytes, start: int) -> Record | None:
    if len(head) < HEAD_BYTES or struct.pack("<I", zlib.crc32(head[:-4])) != head[-4:]:
        return None
    magic, version, *form, number, length, checksum = _FIELDS.unpack(head[:-4])
    known = magic == MAGIC and 1 <= version <= VERSION
    return Record(Form(*form), number, length, checksum, start) if known else None


def _heads(file: BinaryIO) -> Iterator[Record]:
    offset = 0
    while file.seek(offset) == offset and (data := file.read(_READ_BYTES + HEAD_BYTES - 1)):
        at = -1
        while 0 <= (at := data.find(MAGIC, at + 1)) <= len(data) - HEAD_BYTES:
            if record := parse_head(data[at : at + HEAD_BYTES], offset + at):
                yield record
        offset += _READ_BYTES


def name_bscans(indices: Collection[int]) -> str:
    """
    >>> name_bscans({9, 3, 4, 5}), name_bscans({0})
    ('B-scans 3-5, 9', 'B-scan 0')
    """
    steps = groupby(enumerate(sorted(indices)), lambda pair: pair[1] - pair[0])
    runs = ([index for _, index in run] for _, run in steps)
    names = (f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"B-scan{'s' * (len(indices) > 1)} {', '.join(names)}"
