"""What a file in a batch must know about the other files of its folder."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

from octmonai.errors import InputError, without_notes
from octmonai.io.recordings.finding import in_natural_order
from octmonai.io.recordings.opening import (
    load_profile,
    open_file,
    open_recording,
    profile_files_of,
)
from octmonai.io.recordings.recording import Recording


def check_one_bit_depth(paths: list[Path], scanner: Path | None) -> None:
    """Files that share a profile must share a bit depth, or their images differ by 6 dB a bit."""
    guesses: dict[object, dict[int, Path]] = defaultdict(dict)
    with without_notes():
        for path in paths if len(paths) > 1 else ():
            with suppress(InputError, OSError):  # it is reported when its turn comes
                given = load_profile(scanner, path)[0]
                file = open_file(path, given)
                stated = file.keys.keys() | (given.given().keys() if given else set())
                if "bit_depth" not in stated:
                    recording = open_recording(path, scanner, warn=False, strict=False)
                    profile = tuple(profile_files_of(scanner, path)) or (path.parent, file.shape[2])
                    guesses[profile].setdefault(recording.scanner.bits, path)
    for found in guesses.values():
        if len(found) > 1:
            (bits, first), (other_bits, other), *_ = found.items()
            raise InputError(
                f"{first} looks like {bits} bits and {other} like {other_bits}, so their images "
                "would not compare. Set bit_depth in the scanner profile."
            )


def with_place_in_folder(recording: Recording) -> Recording:
    """A bidirectional scan with a file for each B-scan goes backward in every second file.

    Its files are those of the folder whose names differ only in their numbers.
    """
    if recording.layout.bidirectional and len(recording) == 1:
        path = recording.files[0].path
        recording.first_index = _places(path.parent, path.parent.stat().st_mtime_ns)[path.name]
    return recording


@lru_cache(1)
def _places(folder: Path, _changed: int) -> dict[str, int]:
    counters: dict[str, Iterator[int]] = defaultdict(count)
    names = (path.name for path in in_natural_order(folder.iterdir()))
    return {name: next(counters[re.sub(r"\d+", "0", name)]) for name in names}
