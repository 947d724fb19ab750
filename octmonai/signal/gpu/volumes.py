"""Whole volumes through a device, chunk by chunk."""

import math
import warnings
from functools import cache
from itertools import cycle
from typing import Any

import torch
from torch import Tensor

from octmonai.scanner import Scanner
from octmonai.signal import reconstruction
from octmonai.signal.decoding import decode
from octmonai.signal.gpu.transform import Transform
from octmonai.signal.noise import EXAMPLES, at_bits
from octmonai.signal.picking import evenly
from octmonai.signal.quantisation import scanner_of

CHUNK = 2**24  # samples at a time, which need about 30 bytes each on the device
_MAX_PINNED = 2**31  # bytes of result that may be locked in memory, so that no copy waits
_KINDS = ("uint8", "int8", "uint16", "int16", "int32", "int64", "float32")
_UNUSUAL = ("full_scale", "crop", "keep_alines", "bidirectional", "lost_bscans")


def reconstruct_on(device: torch.device, codes: Any, scanner: Scanner, bits: int | None) -> Any:
    """`reconstruct`, for an array, or for a tensor that is on `device` and stays there."""
    resident, scanner = torch.is_tensor(codes), scanner_of(codes, scanner)
    if _suits(codes, scanner):
        with warnings.catch_warnings(action="ignore"):  # that a mapped file is read-only
            volume = torch.as_tensor(codes).detach().as_subclass(Tensor)
        volume = volume.reshape(-1, *codes.shape[-2:])
        middle = volume[len(volume) // 2].cpu().numpy()
        examples = (volume[at].cpu().numpy() for at in evenly(len(volume), EXAMPLES))
        coarse = at_bits(
            scanner.decoded(),
            scanner.bits if bits is None else bits,
            (decode(values[None], scanner)[0] for values in examples),
        )
        transform = Transform(scanner, coarse, device, fused=resident and volume.numel() >= CHUNK)
        images = (_in_place if resident else _there_and_back)(volume, transform, device)
        if transform.saw_only_codes():
            reconstruction.validate_codes(middle, scanner, None)  # for its notes on the background
            images = images if codes.ndim == 3 else images[0]
            return images if resident else images.numpy()
    # The CPU knows every layout, and what to say of values that are no codes.
    if not resident:
        return reconstruction.reconstruct(codes, scanner, bits)
    found = reconstruction.reconstruct(codes.detach().cpu().numpy(), scanner, bits)
    return torch.from_numpy(found).to(device)


def _suits(codes: Any, scanner: Scanner) -> bool:
    return (
        str(codes.dtype).removeprefix("torch.") in _KINDS
        and codes.ndim in (2, 3)
        and min(codes.shape) > 0
        and (torch.is_tensor(codes) or codes.flags.c_contiguous)
        and codes.shape[-1] == scanner.samples
        and scanner.bit_depth is not None
        and scanner.repeats == 1
        and not any(getattr(scanner, key) for key in _UNUSUAL)
    )


def _in_place(volume: Tensor, transform: Transform, device: torch.device) -> Tensor:
    shape = len(volume), transform.scanner.depths, volume.shape[1]
    images = torch.empty(shape, dtype=torch.float32, device=device)
    step = max(2 * CHUNK // volume[0].numel(), 1)
    for first in range(0, len(volume), step):
        transform(volume[first : first + step], images[first : first + step])
    return images


def _there_and_back(volume: Tensor, transform: Transform, device: torch.device) -> Tensor:
    """Chunks take turns on three streams, so that copying in, work and copying out overlap."""
    shape = len(volume), transform.scanner.depths, volume.shape[1]
    gpu, backend = device.type != "cpu", torch.get_device_module(device)
    pinned = gpu and 4 * math.prod(shape) <= _MAX_PINNED
    images = torch.empty(shape, dtype=torch.float32, pin_memory=pinned)
    step = max(CHUNK // volume[0].numel(), 1)
    backend.synchronize(device)
    for values, out, stream in zip(volume.split(step), images.split(step), cycle(_streams(device))):
        if gpu:
            stream.synchronize()  # else the whole volume could pile up in locked memory
            values = values.pin_memory()
        with backend.stream(stream):
            result = torch.empty_like(out, device=device)
            transform(values.to(device, non_blocking=True), result)
            out.copy_(result, non_blocking=True)
    backend.synchronize(device)
    return images


@cache
def _streams(device: torch.device) -> list[Any]:
    """Always the same ones, because torch keeps freed memory for each stream."""
    return [torch.get_device_module(device).Stream() for _ in range(3)]
