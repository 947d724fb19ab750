"""The array in a NumPy, MATLAB, HDF5, TIFF or NIfTI file, whatever its values mean."""

import gzip
import logging
import math
import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.stored import REMEDY, Index, StoredArray, kept, plain_values

MAX_UNPACKED_BYTES = 2**36


class SeveralArraysError(InputError):
    """A file holds the arrays `names`, and none was chosen."""

    def __init__(self, message: str, names: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.names = names


def open_stored(path: Path, variable: str | None = None) -> StoredArray:
    suffix = next(suffix for suffix in _OPENERS if path.name.lower().endswith(suffix))
    with reading(path, REMEDY):
        stored = _OPENERS[suffix](path, variable)
    if not math.prod(stored.shape):
        raise InputError(f"{path} holds an empty array. Save it again.")
    return stored


def _choose(path: Path, shapes: dict[str, tuple[int, ...]], variable: str | None) -> str:
    """The array that is named, or else the only one that is large enough to be a scan."""
    large = [name for name, shape in shapes.items() if sum(n > 1 for n in shape) > 1]
    large = large or list(shapes)
    if variable is None and len(large) == 1:
        return large[0]
    if variable is not None and variable.lstrip("/") in shapes:
        return variable.lstrip("/")
    listed = ", ".join(f"{name} {shapes[name]}" for name in large[:12]) or "no array of numbers"
    remedy = "Name one with `variable` in the scanner profile."
    raise SeveralArraysError(f"{path} holds {listed}. {remedy}", large)


def _unpacked(source: IO[bytes] | gzip.GzipFile, size: int) -> Callable[[], Path]:
    """A compressed stream as a temporary file, which lasts as long as the function returned."""
    if size > min(MAX_UNPACKED_BYTES, shutil.disk_usage(tempfile.gettempdir()).free):
        raise ValueError(f"it unpacks to {size:,} bytes, over 64 GiB or the free temporary space")
    folder = tempfile.TemporaryDirectory(prefix="octmonai-")
    with Path(folder.name, "array").open("wb") as target:
        while size > 0 and (data := source.read(min(size, 2**22))):
            size -= target.write(data)
    return lambda: Path(folder.name, "array")


def _numpy(path: Path, name: str, source: Callable[[], Path]) -> StoredArray:
    array = np.lib.format.open_memmap(source(), "r")
    flipped = np.isfortran(array)
    shape = array.shape[::-1] if flipped else array.shape
    return StoredArray(
        path, name, shape, plain_values(source, array.offset, array.dtype, shape), flipped
    )


def _npy(path: Path, _: str | None) -> StoredArray:
    return _numpy(path, "NumPy", lambda: path)


def _npz(path: Path, variable: str | None) -> StoredArray:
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
    return _numpy(path, "NumPy archive", copy)


def _hdf5(path: Path, variable: str | None) -> StoredArray:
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
    return StoredArray(
        path, "MATLAB 7.3" if matlab else "HDF5", shapes[name], fetch, matlab, chunked
    )


def _matlab(path: Path, variable: str | None) -> StoredArray:
    import scipy.io

    if scipy.io.matlab.matfile_version(path)[0] == 2:
        return _hdf5(path, variable)
    found = scipy.io.whosmat(path)
    shapes = {
        name: shape for name, shape, kind in found if "int" in kind or kind in ("single", "double")
    }
    name = _choose(path, shapes, variable)
    status = path.stat()
    version = status.st_ino, status.st_mtime_ns, status.st_size

    def fetch(at: Index) -> np.ndarray:
        return kept(_load_matlab, path, name, version)[at].copy()

    return StoredArray(path, "MATLAB", shapes[name][::-1], fetch, True)


def _load_matlab(path: Path, name: str, _version: object) -> np.ndarray:
    """The old format holds at most 2 GiB, and can only be read whole."""
    import scipy.io

    return scipy.io.loadmat(path, variable_names=[name])[name].T


def _tiff(path: Path, _variable: str | None) -> StoredArray:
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
        file = kept(opened)
        series, page, _ = file.series[0], file.pages.first, len(file.pages)
    finally:
        logger.removeFilter(refuse_damage)
    if "C" in series.axes:
        raise InputError(f"{path} has several channels. Save one channel in each file.")
    if len(file.series) == 1 and series.dataoffset is not None:
        shape = (series.size // page.size, *page.shape)
        dtype, offset = series.dtype.newbyteorder(file.byteorder), series.dataoffset
        return StoredArray(path, "TIFF", shape, plain_values(lambda: path, offset, dtype, shape))
    if any(other.shape != page.shape for other in file.pages):
        raise InputError(f"{path} has pages of different sizes. Save one stack in each file.")

    def fetch(at: Index) -> np.ndarray:
        return np.stack([page.asarray() for page in kept(opened).pages[at[0]]])[:, *at[1:]]

    return StoredArray(path, "TIFF", (len(file.pages), *page.shape), fetch)


def _nifti(path: Path, _: str | None) -> StoredArray:
    import nibabel

    proxy: Any = nibabel.load(path).dataobj  # type: ignore[attr-defined]
    source: Callable[[], Path] = lambda: path  # noqa: E731
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as stream:
            source = _unpacked(stream, proxy.offset + math.prod(proxy.shape) * proxy.dtype.itemsize)

    read = plain_values(source, proxy.offset, proxy.dtype, proxy.shape[::-1])

    def scaled(at: Index) -> np.ndarray:
        return read(at) * np.float32(proxy.slope) + np.float32(proxy.inter)

    fetch = read if (proxy.slope, proxy.inter) == (1, 0) else scaled
    return StoredArray(path, "NIfTI", proxy.shape[::-1], fetch, True)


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
