"""Classifying tissue from images."""

from typing import Any

from octmonai.locations import submodule


def __getattr__(name: str) -> Any:
    return submodule(__name__, name)
