"""Keeps compiled kernels on disk for as long as all that they were compiled from is unchanged.

Numba's own cache watches only the file that defines a kernel. But the machine code also holds
helpers and constants from other files, and would go on using their old forms after an upgrade.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.runtime import rtsys

from octmonai.errors import note


class KernelCache(NullCache):
    """The cache of one kernel. `implicit` is what it can use without naming it, such as a module
    of operators. Nothing is read until the kernel is first called."""

    def __init__(self, function: Callable[..., Any], implicit: object) -> None:
        self._function, self._implicit = function, implicit

    @cached_property
    def _on_disk(self) -> Any:
        try:
            on_disk = FunctionCache(self._function)
        except RuntimeError:  # none of Numba's folders is writable
            _note_no_folder()
            return NullCache()
        digest = hashlib.sha256()
        for part in _ingredients([self._function, self._implicit], {}):
            digest.update(part + b"\0")
        # In the name, so that an outdated index, which may name classes that are gone, is not read.
        name = f"{on_disk._impl.filename_base}-{digest.hexdigest()[:16]}"
        on_disk._cache_file = IndexDataCacheFile(on_disk.cache_path, name, digest.digest())
        return on_disk

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if isinstance(self._on_disk, NullCache):
            return None
        # Numba's own method first imports all that compiling needs, for a third of a second.
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._on_disk._load_overload(sig, target_context)

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(OSError):  # a full disk costs only the time to compile again
            self._on_disk.save_overload(sig, cres)


def _ingredients(value: Any, seen: dict[int, object]) -> Iterator[bytes]:
    """The constants in `value`, and the source files of the package's code that it reaches."""
    # Compiled functions and intrinsics wrap the Python functions that they are made from.
    value = getattr(value, "py_func", None) or getattr(value, "_defn", value)
    if isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, tuple | list | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _ingredients(item, seen)
    elif not isinstance(value, FunctionType | ModuleType | type):
        yield from _ingredients(type(value), seen)
        if _is_ours(type(value)):
            yield from _ingredients(getattr(value, "__dict__", {}), seen)
    elif not _is_ours(value):
        yield value.__name__.encode()
    elif id(value) not in seen:
        seen[id(value)] = value
        yield _file_digest(inspect.getfile(value))
        if isinstance(value, FunctionType):
            yield from _ingredients(_used_by(value), seen)


def _is_ours(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return str(module).partition(".")[0] == __name__.partition(".")[0]


def _used_by(function: FunctionType) -> list[Any]:
    names = sorted(set(_names(function.__code__)))
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    for module in [each for each in used if isinstance(each, ModuleType) and _is_ours(each)]:
        used += [vars(module)[name] for name in names if name in vars(module)]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    # The annotations name the tuple classes whose order of fields is compiled in.
    return [*used, function.__defaults__, function.__annotations__]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


@cache
def _file_digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@cache
def _note_no_folder() -> None:
    note(
        "There is no writable folder to keep compiled code in, so each run compiles it again. "
        "Set NUMBA_CACHE_DIR to one for a quicker start."
    )
