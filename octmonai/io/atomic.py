"""Results appear whole or not at all, and never in place of an input."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from octmonai.errors import InputError

_STAGE = ".octmonai-"


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A hidden folder whose files move into `folder` if the block ends without an error."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but a folder is needed. Choose another output.")
    folder.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=_STAGE, dir=folder))
    try:
        yield stage
        for file in sorted(path for path in stage.rglob("*") if path.is_file()):
            target = folder / file.relative_to(stage)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A path to write to, which replaces `path` if the block ends without an error."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is needed. Choose another output.")
    with staging(path.parent) as stage:
        yield stage / path.name


def check_empty(folder: Path) -> None:
    """Refuse a folder that holds anything but what a killed run left in staging."""
    if folder.is_dir() and any(not path.name.startswith(_STAGE) for path in folder.iterdir()):
        raise InputError(f"{folder} already holds files. Move it, or choose another output.")


def protect(inputs: Iterable[Path], *outputs: Path) -> None:
    """Refuse outputs that are inputs, under any name or link."""
    existing = {identity(output): output for output in outputs if output.exists()}
    for source in inputs if existing else ():
        if output := existing.get(identity(source)):
            raise InputError(f"{output} is also an input. Choose another output.")


def identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
