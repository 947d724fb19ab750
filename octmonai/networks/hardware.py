"""Where networks run, and in which precision."""

import ctypes
import os
import platform
from functools import cache

import torch


def default_device() -> torch.device:
    """Under `torchrun`, each worker on a machine takes its own GPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    number = int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()
    torch.cuda.set_device(number)
    return torch.device("cuda", number)


@cache
def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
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
