"""Reconstruction on a GPU, against the copy limit and a plain torch chain."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import octmonai
from benchmarks.features import SIZES
from benchmarks.inputs import fringes
from benchmarks.timing import Row, peak_gib, race
from octmonai.models.hardware import default_device
from octmonai.signal.gpu.volumes import reconstruct_on


def reconstruction(folder: Path) -> list[Row]:
    if (device := default_device()).type == "cpu":
        return []
    return [row for size in ("tenfold", "large", "1664") for row in measure(size, device)]


def measure(size: str, device: torch.device) -> list[Row]:
    codes, scanner = fringes(*SIZES[size])
    host = torch.from_numpy(codes.view(np.int16))
    pinned, there = host if device.type == "cpu" else host.pin_memory(), host.to(device, copy=True)
    resample = torch.tensor(scanner.resample, device=device)
    below = resample.long().clamp(max=scanner.samples - 2)
    window = torch.hann_window(scanner.samples) * torch.exp(-1j * torch.tensor(scanner.phase))
    window = window.to(device)

    def plain() -> None:
        for part in there.split(max(2**25 // there[0].numel(), 1)):
            lines = part.float()
            lines -= lines.mean(dim=1, keepdim=True)
            even = torch.lerp(lines[..., below], lines[..., below + 1], resample - below)
            torch.fft.fft(even * window)[..., : scanner.depths].abs().log10_().mul_(20)

    def finished(job: Callable[[], object]) -> Callable[[], object]:
        job()
        return lambda: (job(), torch.get_device_module(device).synchronize())

    jobs = (
        lambda: reconstruct_on(device, codes, scanner, None),
        lambda: there.copy_(pinned, non_blocking=True),
        lambda: reconstruct_on(device, there, scanner, None),
        plain,
    )
    copied, limit, kept, theirs = race(*map(finished, jobs))
    found = reconstruct_on(device, there, scanner, None)[0].cpu().numpy()
    error = abs(found - octmonai.reconstruct(codes[0], scanner))[found > scanner.display[0]].max()
    chain = f"interpolation and torch.fft; {error:.1g} dB from the CPU"
    return [
        Row(
            "reconstruct",
            size,
            "GPU, from the host",
            copied,
            peak_gib(),
            "copying in",
            limit / copied,
        ),
        Row("reconstruct", size, "GPU, resident", kept, peak_gib(), chain, theirs / kept),
    ]
