"""What the records of a packed file hold: a scanner profile, or one B-scan."""

import json
from collections.abc import Iterable
from itertools import chain

import numpy as np
import zstandard

from octmonai.io.octz import Form
from octmonai.packing.codec.lossless import decode_lossless
from octmonai.packing.codec.lossy import decode_lossy
from octmonai.packing.codec.stream import Stream, compress, decompress
from octmonai.scanner import Scanner
from octmonai.scanner.keys import MAX_PROFILE_BYTES


def encode_profile(scanner: Scanner) -> bytes:
    keys = scanner.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    return zstandard.compress(json.dumps(keys, separators=(",", ":")).encode())


def decode_profile(payload: bytes) -> Scanner:
    return Scanner(**json.loads(decompress(payload, MAX_PROFILE_BYTES)))


def encode_bscan(channels: Iterable[list[np.ndarray]], reference: np.ndarray | None) -> bytes:
    """Each of `channels` is what `encode_lossless` or `encode_lossy` gave."""
    first = [] if reference is None else [reference.astype("<f8")]
    return compress(chain(first, *channels))


def decode_bscan(payload: bytes, form: Form, channels: int) -> list[np.ndarray]:
    """The values (aline, sample) of the first `channels` channels."""
    stream, size = _open(payload, form), (form.alines, form.samples)
    stream.take("<f8", form.samples * form.references)
    if form.lossy:
        return [decode_lossy(stream, *size) for _ in range(channels)]
    return [decode_lossless(stream, *size, stored_type(form)) for _ in range(channels)]


def decode_reference(payload: bytes, form: Form) -> np.ndarray:
    return _open(payload, form).take("<f8", form.samples)


def stored_type(form: Form) -> np.dtype:
    return np.dtype(form.dtype.decode().strip())


def _open(payload: bytes, form: Form) -> Stream:
    values = form.channels * (form.alines + 2) * (form.samples + 64)
    return Stream(payload, 16 * values + 2**14 * form.channels)
