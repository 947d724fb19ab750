"""Results appear whole or not at all, and never in place of an input."""

import os
import platform
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from octmonai.errors import InputError
from octmonai.io.overwriting import Kind, check_replaceable, may_overwrite, write_marks

_PARTIAL = ".octmonai-partial"
_ABANDONED_SECONDS = 7 * 86400  # of another machine's stage, whose lock may not show here


@contextmanager
def staging(folder: Path, kind: Kind | None = None, names: Iterable[str] = ()) -> Iterator[Path]:
    """A hidden folder whose files move into `folder` if the block ends without an error.

    They replace only earlier results of their `kind`. `names` that are known in advance are
    checked before any work is done.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but a folder is needed. Choose another output.")
    check_replaceable(folder, names, kind)
    with _workspace(folder) as workspace:
        (stage := workspace / "files").mkdir()
        yield stage
        files = sorted(p.relative_to(stage).as_posix() for p in stage.rglob("*") if p.is_file())
        with _locked(folder):  # another run may be writing the same names
            check_replaceable(folder, files, kind)
            for name in files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (stage / name).replace(folder / name)
            if kind and _PARTIAL not in folder.parts:
                write_marks(folder, files, kind, workspace / "mark")


@contextmanager
def atomic(path: Path, kind: Kind | None = None) -> Iterator[Path]:
    """A path to write to, which becomes `path` if the block ends without an error."""
    with staging(path.parent, kind, [path.name]) as stage:
        yield stage / path.name


def check_empty(folder: Path) -> None:
    """For results that are read back as a whole folder, which other files would join."""
    others = folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir())
    if others and not may_overwrite():
        raise InputError(
            f"{folder} already holds files. Choose another output, or give --overwrite."
        )


def protect(inputs: Iterable[Path], *outputs: Path) -> None:
    """Refuse outputs that are inputs, under any name or link."""
    existing = {identity(output): output for output in outputs if output.exists()}
    for source in inputs if existing else ():
        if output := existing.get(identity(source)):
            raise InputError(f"{output} is also an input. Choose another output.")


def identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def _workspace(folder: Path) -> Iterator[Path]:
    """A folder that is locked while in use, so that a killed run's can be told and removed."""
    partial, host = folder / _PARTIAL, f"{platform.node()}@"
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        with _locked(folder):
            partial.mkdir(exist_ok=True)
            for other in partial.iterdir():
                with suppress(OSError), _locked(other, wait=False) as is_free:
                    old = time.time() - other.stat().st_mtime > _ABANDONED_SECONDS
                    if is_free and (old or other.name.startswith(host)):
                        shutil.rmtree(other)
            workspace = Path(tempfile.mkdtemp(prefix=host, dir=partial))
            held.enter_context(_locked(workspace))
        try:
            yield workspace
        finally:
            shutil.rmtree(workspace, ignore_errors=True)
            with suppress(OSError), _locked(folder):
                partial.rmdir()


@contextmanager
def _locked(folder: Path, wait: bool = True) -> Iterator[bool]:
    """Whether the lock was had. Some file systems have none."""
    with ExitStack() as held:
        locked = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                locked = True
        yield locked
