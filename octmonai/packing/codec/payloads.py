"""What the records of a packed file hold: a scanner profile, or one B-scan."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import zstandard

from octmonai.io.octz import Form
from octmonai.packing.codec.lossless import decode_lossless
from octmonai.packing.codec.lossy import decode_lossy
from octmonai.packing.codec.stream import Stream, compress, decompress
from octmonai.scanner import Scanner
from octmonai.scanner.checks import TABLES
from octmonai.scanner.keys import MAX_PROFILE_BYTES

# Of a lossy file's tables: their rounding lies 80 dB under the signal.
_LOSSY_DECIMALS = {"resample": 4, "phase": 4, "wavelengths": 6}


def encode_profile(scanner: Scanner, lossy: bool = False) -> bytes:
    keys = scanner.model_dump(mode="json", exclude_unset=True, exclude_none=True)
    for key in keys.keys() & TABLES:
        keys[key] = _as_differences(np.array(keys[key], float), lossy and _LOSSY_DECIMALS.get(key))
    return zstandard.compress(_as_json(keys), 9)


def decode_profile(payload: bytes) -> Scanner:
    keys = json.loads(decompress(payload, MAX_PROFILE_BYTES))
    for key in keys.keys() & TABLES:
        if isinstance(table := keys[key], dict):
            values = np.array(table["differences"], np.int64)
            for _ in range(min(table["order"], 8)):
                values = values.cumsum()
            keys[key] = (values / 10.0 ** table["decimals"]).tolist()
    return Scanner(**keys)


def _as_differences(table: np.ndarray, decimals: int | None) -> Any:
    """A smooth table as small whole numbers: rounded to `decimals`, or else exactly."""
    exact = (n for n in range(16) if np.array_equal((table * 10.0**n).round() / 10.0**n, table))
    digits = min(next(exact, 99), decimals or 99)
    if digits == 99 or np.abs(table).max() * 10.0**digits > 2**57:
        return table.tolist()
    orders = [(table * 10.0**digits).round().astype(np.int64)]
    while len(orders) < 6:
        orders.append(np.diff(orders[-1], prepend=0))
    order = int(np.argmin([np.log2(np.abs(own) + 1.0).sum() for own in orders]))
    return {"decimals": digits, "order": order, "differences": orders[order].tolist()}


def _as_json(keys: dict[str, Any]) -> bytes:
    return json.dumps(keys, separators=(",", ":")).encode()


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


def interleaved(channels: list[np.ndarray]) -> np.ndarray:
    """Channels (aline, sample) as they are stored: sample by sample, in their own byte order."""
    first = channels[0]
    if len(channels) == 1:
        return first
    return np.stack(channels, axis=-1, dtype=first.dtype).reshape(len(first), -1)


def decode_reference(payload: bytes, form: Form) -> np.ndarray:
    return _open(payload, form).take("<f8", form.samples)


def stored_type(form: Form) -> np.dtype:
    return np.dtype(form.dtype.decode().strip())


def _open(payload: bytes, form: Form) -> Stream:
    values = form.channels * (form.alines + 2) * (form.samples + 64)
    return Stream(payload, 16 * values + 2**14 * form.channels)
