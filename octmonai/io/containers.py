"""The array in a NumPy, MATLAB, HDF5, TIFF or NIfTI file, whatever its values mean."""

import gzip
import logging
import math
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from octmonai.errors import InputError, reading

MAX_UNPACKED_BYTES = 2**36
_BLOCK_BYTES = 2**28
_REMEDY = "It is cut off, damaged, or holds no array of numbers. Copy or save it again."

Index = tuple[slice, ...]


@dataclass(frozen=True)
class Stored:
    """An array on disk. `shape` is in the order of storage: the first axis changes slowest."""

    path: Path
    format: str
    shape: tuple[int, ...]
    fetch: Callable[[Index], np.ndarray]
    transposed: bool = False  # its writer names the axes in the opposite order
    chunked: bool = False  # so that reading one slice costs as much as reading several

    def planes(self, axis: int, thickness: int = 1) -> Callable[[int], np.ndarray]:
        """A reader of slices across `axis`, in bounded memory whichever axis that is."""
        everything = [slice(None)] * len(self.shape)

        def part(**cuts: slice) -> np.ndarray:
            index = list(everything)
            index[0], index[axis] = cuts.get("outer", slice(None)), cuts["across"]
            with reading(self.path, _REMEDY):
                return self.fetch(tuple(index))

        if math.prod(self.shape[:axis]) == 1 and not self.chunked:
            return lambda at: part(across=slice(at * thickness, (at + 1) * thickness))
        # A slice is spread over much of the file, so one pass gathers many of them.
        total = 4 * math.prod(self.shape)
        count = max(_BLOCK_BYTES * self.shape[axis] // (total * thickness), 1)
        step = max(_BLOCK_BYTES * self.shape[0] // (4 * total), 1)

        def gather(block: int) -> np.ndarray:
            across = slice(block * count * thickness, (block + 1) * count * thickness)
            if axis == 0:
                return part(across=across)
            outers = (slice(at, at + step) for at in range(0, self.shape[0], step))
            return np.concatenate([part(across=across, outer=outer) for outer in outers])

        def read(at: int) -> np.ndarray:
            block, first = divmod(at, count)
            return _last(gather, block).take(
                range(first * thickness, (first + 1) * thickness), axis
            )

        return read


def open_stored(path: Path, variable: str | None = None) -> Stored:
    suffix = next(suffix for suffix in _OPENERS if path.name.lower().endswith(suffix))
    with reading(path, _REMEDY):
        stored = _OPENERS[suffix](path, variable)
    if not math.prod(stored.shape):
        raise InputError(f"{path} holds an empty array. Save it again.")
    return stored


@lru_cache(maxsize=2)
def _last(load: Callable[..., Any], *arguments: Any) -> Any:
    """Keeps what is costly to open, but only for the files in use: a folder can hold thousands."""
    return load(*arguments)


def _choose(path: Path, shapes: dict[str, tuple[int, ...]], variable: str | None) -> str:
    """The array that is named, or else the only one that is large enough to be a scan."""
    large = [name for name, shape in shapes.items() if sum(n > 1 for n in shape) > 1] or list(
        shapes
    )
    if variable is None and len(large) == 1:
        return large[0]
    if variable is not None and variable.lstrip("/") in shapes:
        return variable.lstrip("/")
    listed = ", ".join(f"{name} {shapes[name]}" for name in large[:12]) or "no array of numbers"
    raise InputError(f"{path} holds {listed}. Name one with `variable` in the scanner profile.")


def _mapped(path: Path, name: str, array: Callable[[], np.ndarray]) -> Stored:
    # Mapped anew for each read, so that pages already read do not stay in our memory.
    flipped = np.isfortran(array())
    shape = array().shape[::-1] if flipped else array().shape
    return Stored(
        path, name, shape, lambda at: np.array((array().T if flipped else array())[at]), flipped
    )


def _unpacked(source: IO[bytes] | gzip.GzipFile, size: int) -> Callable[[], Path]:
    """A compressed stream as a temporary file, which lasts as long as the function returned."""
    if size > min(MAX_UNPACKED_BYTES, shutil.disk_usage(tempfile.gettempdir()).free):
        raise ValueError(f"it unpacks to {size:,} bytes, over 64 GiB or the free temporary space")
    folder = tempfile.TemporaryDirectory(prefix="octmonai-")
    with Path(folder.name, "array").open("wb") as target:
        while size > 0 and (data := source.read(min(size, 2**22))):
            size -= target.write(data)
    return lambda: Path(folder.name, "array")


def _npy(path: Path, _: str | None) -> Stored:
    return _mapped(path, "NumPy", lambda: np.lib.format.open_memmap(path, "r"))


def _npz(path: Path, variable: str | None) -> Stored:
    with zipfile.ZipFile(path) as archive:
        shapes = {}
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as member:
                first = np.lib.format.read_magic(member) == (1, 0)
                read = (
                    np.lib.format.read_array_header_1_0
                    if first
                    else np.lib.format.read_array_header_2_0
                )
                shapes[name.removesuffix(".npy")] = read(member)[0]
        entry = archive.getinfo(_choose(path, shapes, variable) + ".npy")
        with archive.open(entry) as member:
            copy = _unpacked(member, entry.file_size)
    return _mapped(path, "NumPy archive", lambda: np.lib.format.open_memmap(copy(), "r"))


def _hdf5(path: Path, variable: str | None) -> Stored:
    import h5py

    shapes = {}

    def visit(name: str, item: Any) -> None:
        # External and virtual data sets would read other files than the one that was named.
        own = isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual)
        if own and item.dtype.kind in "uif" and item.shape and not name.startswith("#"):
            shapes[name] = item.shape

    with h5py.File(path, "r") as file:
        file.visititems(visit)
        name = _choose(path, shapes, variable)
        chunked = (file[name].chunks or (1,))[0] > 1

    def fetch(at: Index) -> np.ndarray:
        with h5py.File(path, "r") as file:  # not kept open, which would lock the user's file
            return file[name][at]

    matlab = path.suffix.lower() == ".mat"
    return Stored(path, "MATLAB 7.3" if matlab else "HDF5", shapes[name], fetch, matlab, chunked)


def _matlab(path: Path, variable: str | None) -> Stored:
    import scipy.io

    if scipy.io.matlab.matfile_version(path)[0] == 2:
        return _hdf5(path, variable)
    found = scipy.io.whosmat(path)
    shapes = {
        name: shape for name, shape, kind in found if "int" in kind or kind in ("single", "double")
    }
    name = _choose(path, shapes, variable)

    def array() -> np.ndarray:  # the old format holds at most 2 GiB, and can only be read whole
        return scipy.io.loadmat(path, variable_names=[name])[name].T

    return Stored(path, "MATLAB", shapes[name][::-1], lambda at: _last(array)[at], True)


def _tiff(path: Path, _variable: str | None) -> Stored:
    import tifffile

    def opened() -> Any:
        return tifffile.TiffFile(path)

    def refuse_damage(record: logging.LogRecord) -> bool:
        # On a cut-off stack tifffile only logs, and goes on with the pages that it could reach.
        if re.search("corrupt|invalid (page )?offset", record.getMessage()):
            raise ValueError("some of its pages are missing")
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(refuse_damage)
    try:
        file = _last(opened)
        series, page, _ = file.series[0], file.pages.first, len(file.pages)
    finally:
        logger.removeFilter(refuse_damage)
    if len(file.series) == 1 and series.dataoffset is not None:
        shape = (series.size // page.size, *page.shape)
        dtype, offset = series.dtype.newbyteorder(file.byteorder), series.dataoffset
        return _mapped(path, "TIFF", lambda: np.memmap(path, dtype, "r", offset, shape))
    if any(other.shape != page.shape for other in file.pages):
        raise InputError(f"{path} has pages of different sizes. Save one stack in each file.")

    def fetch(at: Index) -> np.ndarray:
        return np.stack([page.asarray() for page in _last(opened).pages[at[0]]])[:, *at[1:]]

    return Stored(path, "TIFF", (len(file.pages), *page.shape), fetch)


def _nifti(path: Path, _: str | None) -> Stored:
    import nibabel

    proxy: Any = nibabel.load(path).dataobj  # type: ignore[attr-defined]
    source: Callable[[], Path] = lambda: path  # noqa: E731
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as stream:
            source = _unpacked(stream, proxy.offset + math.prod(proxy.shape) * proxy.dtype.itemsize)

    def fetch(at: Index) -> np.ndarray:
        values = np.array(
            np.memmap(source(), proxy.dtype, "r", proxy.offset, proxy.shape[::-1])[at]
        )
        scaled = (proxy.slope, proxy.inter) != (1, 0)
        return values * np.float32(proxy.slope) + np.float32(proxy.inter) if scaled else values

    fetch((slice(0),))  # a cut-off file fails here, not halfway through
    return Stored(path, "NIfTI", proxy.shape[::-1], fetch, True)


_OPENERS = {
    ".npy": _npy,
    ".npz": _npz,
    ".mat": _matlab,
    ".h5": _hdf5,
    ".hdf5": _hdf5,
    ".hdf": _hdf5,
    ".tif": _tiff,
    ".tiff": _tiff,
    ".nii": _nifti,
    ".nii.gz": _nifti,
}
SUFFIXES = tuple(_OPENERS)
