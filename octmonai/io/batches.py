"""One output for each input file: a bad file stops nothing, and a rerun skips what is done."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import octmonai
from octmonai import workers
from octmonai.errors import InputError
from octmonai.io.atomic import atomic
from octmonai.io.each import for_each, raise_if_failed
from octmonai.io.fringes import FRINGE_SUFFIXES
from octmonai.io.images import IMAGE_SUFFIXES
from octmonai.io.images.dicom import open_dicom
from octmonai.io.images.dicom_header import is_dicom
from octmonai.io.overwriting import is_image_result, made_from, overwriting
from octmonai.io.recordings.finding import Paths, all_files, as_paths, bare_name

_RECEIPTS = ".octmonai-done"


def run_batch(
    inputs: Sequence[Path],
    suffixes: tuple[str, ...],
    folder: Path,
    suffix: str,
    job: Callable[[Path, Path], list[Path]],
    settings: object,
    depends_on: Callable[[Path], Sequence[Path]],
    check: Callable[[list[Path]], None] | None = None,
) -> None:
    """Call `job(input, output)`, which returns the files that it wrote, for each input file.

    An input is done if its files are there, and neither it, `settings` nor the files in
    `depends_on(input)` have changed. A result is only ever replaced by one of the same input.
    `check` may refuse the inputs as a whole, before any is begun.
    """
    names = output_names(inputs, suffixes, folder)
    outputs = {path: folder / f"{name}{suffix}" for path, name in names.items()}
    if check:
        check(list(outputs))
    if shared := {path.resolve().parent for path in outputs} & {
        out.resolve().parent for out in outputs.values()
    }:
        raise InputError(
            f"{shared.pop()} holds inputs, so results cannot go there. Choose another folder."
        )

    def one(source: Path) -> str:
        asked = _digest(
            octmonai.__version__,
            source.resolve(),
            settings,
            *map(_stamp, [source, *depends_on(source)]),
        )
        return _run_one(job, source, outputs[source], asked)

    states = for_each(one, {source: source for source in outputs})
    done, failed = states.count("done"), len(outputs) - len(states)
    workers.say(f"{done} done, {len(states) - done} already done, {failed} failed")
    raise_if_failed(failed, len(outputs))


def output_names(inputs: Sequence[Path], suffixes: tuple[str, ...], out: Path) -> dict[Path, Path]:
    """For each input file, a relative path without a suffix that no other has.

    Where `out` lies within an input folder, what it holds is no input.
    """
    stems: dict[Path, Path] = {}
    for root in inputs:
        found = all_files(root, suffixes) if root.is_dir() else [root]
        if root.resolve() in out.resolve().parents:
            found = [path for path in found if out.resolve() not in path.resolve().parents] or found
        if root.is_dir() and suffixes == FRINGE_SUFFIXES:
            found = [path for path in found if not is_image_result(path)] or found
        stems |= {path: bare_name(path, root) for path in found}
    # Names that would clash keep their old suffix, and failing that their folder's name too.
    for with_folder in (False, True):
        counts = Counter(str(stem).lower() for stem in stems.values())
        for path, stem in stems.items():
            as_frame = re.fullmatch(r"(.*)_\d{4,}", str(stem).lower())  # of another's pictures
            if counts[str(stem).lower()] > 1 or (as_frame and as_frame[1] in counts):
                longer = path.resolve().parent.name / stem
                stems[path] = longer if with_folder else Path(f"{stem}_{path.suffix[1:]}")
    if len(set(stems.values())) < len(stems):
        raise InputError("two inputs have the same name and folder name. Give their parent folder.")
    return stems


def _run_one(job: Callable[[Path, Path], list[Path]], source: Path, out: Path, asked: str) -> str:
    path = out.parent / _RECEIPTS / out.name
    with suppress(OSError, ValueError, KeyError, TypeError):
        receipt = dict(json.loads(path.read_bytes()))
        sizes = {name: (out.parent / name).stat().st_size for name in receipt["files"]}
        if (receipt["asked"], receipt["files"]) == (asked, sizes):
            return "already done"
    with made_from(_digest(source.resolve())):
        sizes = {file.name: file.stat().st_size for file in job(source, out)}
    with overwriting(), atomic(path) as target:
        target.write_text(json.dumps({"asked": asked, "files": sizes}), "utf-8")
    return "done"


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _digest(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()


def image_volumes(inputs: Paths | None, out: str | PathLike[str]) -> list[dict[str, Any]]:
    """An item for each volume: its files as `"image"`, and a `"name"` for its results.

    Each file is a volume, but the files of one DICOM series are one together.
    """
    return group_series(output_names(as_paths(inputs or []), IMAGE_SUFFIXES, Path(out)))


def group_series(names: dict[Path, Path]) -> list[dict[str, Any]]:
    groups: dict[object, dict[str, Any]] = {}
    for path, name in names.items():
        key: object = path
        with suppress(InputError, OSError):  # it is reported when its turn comes
            key = (is_dicom(path) and (open_dicom(path)[0].series or [None])[0]) or path
        groups.setdefault(key, {"image": [], "name": name})["image"].append(path)
    if not groups:
        raise InputError("no input is given. Name the images: --dataset_dir PATH in a bundle.")
    return list(groups.values())


def one_volume(inputs: Paths | None) -> list[dict[str, Any]]:
    """All the inputs as one such item."""
    if not inputs:
        raise InputError("no input is given. Name it: --dataset_dir PATH in a bundle.")
    return [{"image": as_paths(inputs)}]
