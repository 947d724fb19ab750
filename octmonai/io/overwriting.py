"""The rule for replacing a file: only an unchanged result of the same kind may be replaced.

Most formats have no place to say who wrote them, so a hidden mark beside each result does.
"""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from octmonai.errors import InputError

_VERSION = 1
_MOST_CHECKSUMMED = 2**22  # bytes; a larger file is known by its size and time
_overwrite = ContextVar("overwrite", default=False)
_origin = ContextVar("origin", default="")


@dataclass
class Kind:
    """What a result is. It may replace one of the same name and source, and of no higher rank."""

    name: str
    source: str = ""  # for a result that may be the only copy of its data
    rank: int = 0  # how much of that data it holds


IMAGE = Kind("image")


@contextmanager
def overwriting(allowed: bool = True) -> Iterator[None]:
    """Within, a result may replace any file but an input."""
    token = _overwrite.set(allowed or may_overwrite())
    try:
        yield
    finally:
        _overwrite.reset(token)


def may_overwrite() -> bool:
    return _overwrite.get()


@contextmanager
def made_from(origin: str) -> Iterator[None]:
    """Within, a result replaces only one of the same origin: for names that no user chose."""
    token = _origin.set(origin)
    try:
        yield
    finally:
        _origin.reset(token)


def check_replaceable(folder: Path, names: Iterable[str], kind: Kind | None) -> None:
    """Refuse to put files of this kind in `folder` if something would be lost."""
    taken = [name for name in names if (folder / name).exists()]
    for mark, own in _by_mark(folder, taken).items():
        entries = _read(mark)
        for name in own:
            if not (path := folder / name).is_file():
                what = "a folder" if path.is_dir() else "a pipe or a device"
                raise InputError(f"{path} is {what}, but a file is needed. Choose another output.")
            if not may_overwrite() and (reason := _objection(path, entries.get(name), kind)):
                raise InputError(f"{path} {reason}. Choose another output, or give --overwrite.")


def write_marks(folder: Path, names: Iterable[str], kind: Kind, scratch: Path) -> None:
    """Record that these files in `folder` are ours. `scratch` is a free path on the same disk."""
    for mark, own in _by_mark(folder, names).items():
        metadata = vars(kind) | {"origin": _origin.get()}
        entries = _read(mark) | {name: metadata | {"stamp": _stamp(folder / name)} for name in own}
        scratch.write_text(json.dumps({"version": _VERSION, "files": entries}), "utf-8")
        scratch.replace(mark)


def is_image_result(path: Path) -> bool:
    entry = _read(_mark_of(path.parent, path.name)).get(path.name, {})
    return entry.get("name") == IMAGE.name and entry.get("stamp") == _stamp(path)


def _objection(path: Path, entry: dict[str, Any] | None, kind: Kind | None) -> str | None:
    if not (entry and kind):
        return "exists, and is not marked as an earlier result of this command"
    if entry.get("stamp") != _stamp(path):
        return "has been changed since it was written"
    if entry.get("name") != kind.name:
        return f"is another kind of result ({entry.get('name')})"
    if entry.get("source") != kind.source or _origin.get() not in ("", entry.get("origin")):
        return "was made from another input"
    if entry.get("rank", 0) > kind.rank:
        return "holds more than the file that would replace it"
    return None


def _mark_of(folder: Path, name: str) -> Path:
    """Numbered pictures share one, and so do all the files of a subfolder."""
    top = re.sub(r"_\d{4,}(?=\.png$)", "", name.partition("/")[0])
    return folder / f".{top.encode(errors='replace')[:240].decode(errors='ignore')}.octmonai"


def _by_mark(folder: Path, names: Iterable[str]) -> dict[Path, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[_mark_of(folder, name)].append(name)
    return groups


def _read(mark: Path) -> dict[str, dict[str, Any]]:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        return {name: dict(entry) for name, entry in json.loads(mark.read_bytes())["files"].items()}
    return {}


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    small = status.st_size <= _MOST_CHECKSUMMED
    return [status.st_size, zlib.crc32(path.read_bytes()) if small else status.st_mtime_ns]
