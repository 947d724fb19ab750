"""Measuring polarization contrast, and estimating it from intensity."""

from typing import Any

from octmonai.locations import submodule


def __getattr__(name: str) -> Any:
    return submodule(__name__, name)
