"""Recordings without the sample. Names that differ only in a trailing number are one kind."""

import re
from collections.abc import Sequence
from pathlib import Path


def partners(path: Path | None, blanks: Sequence[Path]) -> list[list[Path]]:
    """Of each kind, the blank with `path`'s trailing number, or else all of that kind."""
    kinds: dict[tuple[Path, str], list[Path]] = {}
    for blank in blanks:
        kinds.setdefault((blank.parent, _numbered(blank)[0]), []).append(blank)
    number = path and _numbered(path)[1]
    return [
        [b for b in kind if path and _numbered(b)[1] == number] or kind for kind in kinds.values()
    ]


def _numbered(path: Path) -> tuple[str, int | None]:
    stem = Path(path.name.removesuffix(".gz")).stem
    kind = re.sub(r"\d+$", "", stem)
    return kind, int(stem[len(kind) :]) if kind != stem else None
