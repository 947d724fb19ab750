"""Graph search for the inner limiting membrane, Bruch's membrane and choroid-sclera interface."""

from typing import Any

from octmonai.locations import submodule


def __getattr__(name: str) -> Any:
    return submodule(__name__, name)
