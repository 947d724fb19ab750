"""The files in `version1/` hold a simulated eye. Every later release must open them unchanged."""

import hashlib
import json
import struct
import zlib
from pathlib import Path

import numpy as np
import zstandard

import octmonai

LOSSLESS, LOSSY = (Path(__file__).parent / f"version1/{n}.octz" for n in ("lossless", "lossy"))


def digest(values):
    return hashlib.sha256(values.tobytes()).hexdigest()


def test_the_lossless_sample_gives_the_codes_that_were_packed():
    values, scanner = octmonai.unpack(LOSSLESS)
    assert values.shape == (2, 24, 768) and values.dtype == "<u2"
    assert digest(values) == "9a65573d380e77a5d0c8ab5397cb629964e79bde83614a1bb0f8ec75b186f22d"
    assert scanner.simulated and scanner.bits == 12 and not scanner.lossy


def test_the_lossy_sample_gives_the_same_bits_on_every_machine():
    values, scanner = octmonai.unpack(LOSSY)
    assert digest(values) == "fd0d42f385cbfb2effcff2f1d92ea80e45e849a84699135b1884058394861401"
    assert scanner.packing_noise_db == -70.9


# What follows is a second decoder, written from the specification in docs/packing.md.


def payloads(path):
    data = path.read_bytes()
    while data:
        length, checksum, own = struct.unpack_from("<3I", data, 32)
        payload = data[44 : 44 + length]
        assert data[:5] == b"OCTZ\1" and (zlib.crc32(data[:40]), zlib.crc32(payload)) == (
            own,
            checksum,
        )
        yield bytearray(zstandard.decompress(payload))
        data = data[44 + length :]


def take(stream, dtype, count):
    values = np.frombuffer(bytes(stream), dtype, count)
    del stream[: values.nbytes]
    return values


def numbers(stream, count):
    if not count:
        return np.zeros(0, int)
    if (mode := stream.pop(0)) == 0:
        return take(stream, "u1", count) + 256 * numbers(stream, count)
    bits = np.unpackbits(take(stream, "u1", -(-count * mode // 8)), bitorder="little")
    digits = bits[: count * mode].reshape(count, mode) @ 2 ** np.arange(mode)
    full = digits == 2**mode - 1
    digits[full] += numbers(stream, int(full.sum()))
    return digits


def table(stream, rows, columns):
    memory, blend, *counts = take(stream, "<u4", 40).tolist()
    groups = [iter(numbers(stream, count).tolist()) for count in counts]
    sizes, found = np.zeros(columns, int), []
    for row in range(rows):
        expected = 32 + np.convolve(sizes, [1, 2, 1] if blend else [4], "same")
        leading = ((e.bit_length() - 1, e) for e in expected.tolist())
        line = np.array([next(groups[2 * (n - 5) + (e >> n - 1 & 1)]) for n, e in leading])
        sizes += 256 * np.minimum(line, 16368) - sizes >> min(memory, (row + 1).bit_length() - 1)
        found.append(np.where(line % 2, -(line + 1) // 2, line // 2))
    return np.array(found)


def test_the_specification_is_enough_to_read_a_lossless_file():
    profile, stream, _, again = payloads(LOSSLESS)
    assert json.loads(profile)["samples"] == 768 and profile == again
    weights, halves = take(stream, "<i4", 16), np.cumsum(table(stream, 1, 768))
    fringes = np.pad(table(stream, 24, 768) * np.where(halves % 2, 1, -1), ((0, 0), (16, 0)))
    for at in range(16, 16 + 768):
        fringes[:, at] += fringes[:, at - 16 : at] @ weights[::-1] + 2048 >> 12
    listed, low, step = take(stream, "<i8", 3)
    assert not listed and not stream
    values = low + step * (fringes[:, 16:] + (halves + 1) // 2)
    assert np.array_equal(values, octmonai.unpack(LOSSLESS).values[0])


def test_the_specification_is_enough_to_read_a_lossy_file():
    _, stream, *_ = payloads(LOSSY)
    ends, steps = take(stream, "<f4", 2), take(stream, "<f4", 12)
    steps = np.outer(steps, 1 - np.arange(64) / 384).ravel()
    assert not take(stream, "u1", 3).any()
    mean = table(stream, 1, 768) * steps / 2
    centres = np.arange(64) + 0.5
    basis = np.cos(np.pi / 64 * np.outer(centres, centres)) / np.sqrt(32)
    lines = ((table(stream, 24, 768) * steps + mean).reshape(-1, 64) @ basis).reshape(24, 768)
    edges, away = np.arange(64, 768, 64)[:, None], np.arange(32)
    near, far = np.sin(np.pi * (32.5 + away) / 128), np.sin(np.pi * (31.5 - away) / 128)
    left, right = lines[:, edges - 1 - away], lines[:, edges + away]
    lines[:, edges - 1 - away] = near * left + far * right
    lines[:, edges + away] = near * right - far * left
    assert np.allclose(lines.clip(*ends), octmonai.unpack(LOSSY).values[0], atol=0.05)
