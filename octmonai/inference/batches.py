"""One output for each input file: a bad file stops nothing, and a rerun skips what is done."""

import hashlib
import json
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from octmonai.errors import InputError, explain
from octmonai.io.atomic import atomic, identity
from octmonai.recordings.finding import find_files

_RECEIPTS = ".octmonai-done"


def run_batch(
    inputs: Sequence[Path],
    suffixes: tuple[str, ...],
    folder: Path,
    suffix: str,
    job: Callable[[Path, Path], list[Path]],
    settings: object,
    depends_on: Sequence[Path] = (),
) -> None:
    """Call `job(input, output)`, which returns the files that it wrote, for each input file.

    An input is done if its files are there and neither it, `settings` nor `depends_on` changed.
    """
    outputs = _name_outputs(inputs, suffixes, folder, suffix)
    taken = {identity(source) for source in outputs if source.exists()}
    common = [repr(settings), *map(_stamp, depends_on)]
    failed, skipped = [], 0
    for source, out in outputs.items():
        receipt = out.parent / _RECEIPTS / out.name
        try:
            if out.exists() and identity(out) in taken:
                raise InputError(f"{out} is also an input. Choose another output folder.")
            beside = [path for path in [source.parent / "scanner.yaml"] if path.exists()]
            asked = hashlib.sha256(
                repr([common, *map(_stamp, [source, *beside])]).encode()
            ).hexdigest()
            if _is_done(receipt, asked):
                skipped += 1
                continue
            written = {path.name: path.stat().st_size for path in job(source, out)}
            with atomic(receipt) as target:
                target.write_text(json.dumps({"asked": asked, "files": written}))
        except Exception as error:
            if (message := explain(error)) is None:
                raise
            print(
                f"error: {message if str(source) in message else f'{source}: {message}'}",
                file=sys.stderr,
            )
            failed.append(source)
    print(
        f"{len(outputs) - len(failed) - skipped} done, {skipped} already done, {len(failed)} failed"
    )
    if failed:
        raise InputError(
            f"{len(failed)} of {len(outputs)} files failed. Mend them, and run this again."
        )


def _name_outputs(
    inputs: Sequence[Path], suffixes: tuple[str, ...], folder: Path, suffix: str
) -> dict[Path, Path]:
    names: dict[Path, Path] = {}
    for root in inputs:
        for path in find_files(root, suffixes) if root.is_dir() else [root]:
            names[path] = path.relative_to(root) if root.is_dir() else Path(path.name)
    stems = {
        path: Path(str(name).removesuffix(".gz")).with_suffix("") for path, name in names.items()
    }
    # Names that would clash keep their old suffix, and failing that their folder's name too.
    for with_folder in (False, True):
        counts = Counter(str(stem).lower() for stem in stems.values())
        for path, stem in stems.items():
            if counts[str(stem).lower()] > 1:
                longer = path.resolve().parent.name / stem
                stems[path] = longer if with_folder else Path(f"{stem}_{path.suffix[1:]}")
    if len(set(stems.values())) < len(stems):
        raise InputError(f"two inputs would have one name in {folder}. Give them in separate runs.")
    return {path: folder / f"{stem}{suffix}" for path, stem in stems.items()}


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _is_done(receipt: Path, asked: str) -> bool:
    try:
        done = json.loads(receipt.read_bytes())
        sizes = {name: (receipt.parents[1] / name).stat().st_size for name in done["files"]}
        return bool(done["asked"] == asked and sizes == done["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return False
