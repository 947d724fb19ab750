"""Reducing noise and speckle in any OCT image."""

from typing import Any

from octmonai.locations import submodule


def __getattr__(name: str) -> Any:
    return submodule(__name__, name)
