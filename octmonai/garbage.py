"""Sparing the garbage collector the million objects of MONAI and torch, which last anyway."""

import atexit
import gc
import sys
from functools import cache


@cache
def exit_quickly() -> None:
    atexit.register(_before_exit)


def _before_exit() -> None:
    if "triton" in sys.modules:  # which reports every object of its own that is not collected
        gc.unfreeze()
    else:
        gc.freeze()


def keep_what_is_loaded() -> None:
    gc.freeze()
    exit_quickly()
