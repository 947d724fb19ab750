"""Bioptigen's container for `.OCU` and `.OCT`: tagged fields, then each frame's fields and data.

OCT-Converter reads it too, but only whole and by way of desktop OpenCV.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from octmonai.errors import reading

MAGIC = b"FRAMEHEADER"
_GROUPS = (b"FRAMEHEADER", b"FRAMEDATA")  # their content is further fields
_COUNTS = (
    b"FRAMECOUNT",
    b"LINECOUNT",
    b"LINELENGTH",
    b"FRAMELINES",
    b"SCANTYPE",
    b"SCANS",
    b"FRAMES",
)
_MILLIMETRES = (b"SCANDEPTH", b"SCANLENGTH", b"ELSCANLENGTH")


def read_frames(path: Path) -> tuple[dict[bytes, Any], list[int]]:
    """The header's numbers by key, and where each frame's values start."""
    stated: dict[bytes, Any] = {}
    offsets = []
    with reading(path, "It is cut off or damaged. Copy it again."), path.open("rb") as file:
        for key, length in _fields(file):
            if key in _COUNTS:
                stated[key] = int.from_bytes(file.read(min(length, 8)), "little")
            elif key in _MILLIMETRES and length == 8:
                (stated[key],) = struct.unpack("<d", file.read(length))
            elif key == b"FRAMESAMPLES":
                alines, samples = stated[b"LINECOUNT"], stated[b"LINELENGTH"]
                offsets.append(file.tell())
                if stated.get(b"FRAMELINES", alines) != alines:
                    raise ValueError(f"frame {len(offsets)} does not have {alines} A-lines")
                if file.seek(2 * alines * samples, 1) > path.stat().st_size:
                    raise ValueError(f"it ends within frame {len(offsets)}")
            elif key not in _GROUPS:
                file.seek(length, 1)
        if not offsets or len(offsets) != stated.get(b"FRAMECOUNT"):
            raise ValueError(f"it has {len(offsets)} of its {stated.get(b'FRAMECOUNT')} frames")
    return stated, offsets


def _fields(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each field's key and length, with the file at its value. The caller moves past the value."""
    file.seek(6)
    while True:
        here = file.tell()
        ahead = file.read(80).ljust(80, b"\0")
        for skipped in (0, 4):  # four spare bytes close each group
            (size,) = struct.unpack_from("<I", ahead, skipped)
            key = ahead[skipped + 4 : skipped + 4 + size]
            if size <= 64 and re.fullmatch(rb"[A-Z][A-Z0-9_]+", key):
                file.seek(here + skipped + size + 8)
                yield key, struct.unpack_from("<I", ahead, skipped + 4 + size)[0]
                break
        else:
            return
