"""Safetensors files that carry their own checksum, which the format itself lacks."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from octmonai.errors import InputError, reading
from octmonai.io.atomic import atomic
from octmonai.io.overwriting import overwriting

_CHECKSUM = "crc32"


def save_tensors(path: Path, tensors: Mapping[str, np.ndarray], **metadata: str) -> None:
    """The caller answers for `path`: a run writes its files again and again."""
    arrays = {name: np.asarray(value, order="C") for name, value in tensors.items()}
    with overwriting(), atomic(path) as target:
        target.touch()
        usual = target.stat().st_mode  # `save_file` lets only its owner read
        try:
            save_file(arrays, target, metadata | {_CHECKSUM: _checksum(arrays, metadata)})
        except SafetensorError as error:
            cause = str(error).rpartition(": ")[2]
            raise InputError(f"{path} cannot be written: {cause}. Check the free space.") from None
        target.chmod(usual)


def load_tensors(path: Path, remedy: str) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The tensors and the metadata. A file without a checksum is taken as it is."""
    if not path.is_file():
        raise InputError(f"{path} is missing. {remedy}")
    path.open("rb").close()  # safetensors would call a file that may not be read missing
    with reading(path, remedy), safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (no dict)
    stated = metadata.pop(_CHECKSUM, None)
    if stated is not None and stated != _checksum(tensors, metadata):
        raise InputError(f"{path} is damaged: its checksum does not match. {remedy}")
    return tensors, metadata


def _checksum(tensors: Mapping[str, np.ndarray], metadata: Mapping[str, str]) -> str:
    """Of each metadata key and value, then each tensor's name and bytes, in order of name."""
    crc = 0
    for key, text in sorted(metadata.items()):
        crc = zlib.crc32((key + text).encode(), crc)
    for name in sorted(tensors):
        crc = zlib.crc32(tensors[name].data, zlib.crc32(name.encode(), crc))
    return f"{crc:08x}"
