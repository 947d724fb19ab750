"""What the models of all tasks share: their folder, their networks and their export."""

from typing import Any

from octmonai.locations import submodule


def __getattr__(name: str) -> Any:
    return submodule(__name__, name)
