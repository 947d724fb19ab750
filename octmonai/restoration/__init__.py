"""Restoring low-bit fringes and images toward full-depth quality."""

from typing import Any

from octmonai.locations import submodule


def __getattr__(name: str) -> Any:
    return submodule(__name__, name)
