"""The device that torch uses, and its precision."""

import ctypes
import os
import platform
from functools import cache

import torch


def default_device() -> torch.device:
    """The program's current GPU. Under `torchrun`, a machine's workers take its GPUs in turn."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if "LOCAL_RANK" in os.environ:
        return torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return torch.device("cuda", torch.cuda.current_device())


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))


def keep_freed_memory() -> None:
    """Stop glibc from giving each step's gradients back to the system and faulting them in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**30)
