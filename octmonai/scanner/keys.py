"""Files of keys and values, and plain words for what is wrong with them."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from octmonai.errors import InputError, reading, suggestion

MAX_PROFILE_BYTES = 16 * 2**20


def describe(error: ValidationError, model: type[BaseModel]) -> str:
    """The most telling of pydantic's complaints, as one line."""
    first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
    if not first["loc"]:
        return first["msg"].removeprefix("Value error, ")
    key = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        return f"unknown key {key!r}. {suggestion(key, model.model_fields)}"
    if first["type"] == "missing":
        return f"{key} is missing or incomplete. Add it."
    if key == "version":
        return f"version {first['input']!r} is not one that this release reads. Upgrade octmonai."
    cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return (
        f"{key} is {repr(first['input'])[:40]}, but {cause.replace('tuple', 'list')}. Correct it."
    )


def read_mapping(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_PROFILE_BYTES:
        raise InputError(f"{path} is over 16 MiB, too large for a scanner profile. Name the YAML.")
    with reading(path, "A scanner profile is YAML, with lines such as 'samples: 2048'."):
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(path.read_bytes())
        try:
            root = loader.get_single_node()
        except yaml.MarkedYAMLError as error:
            where = (
                f" at or before line {error.problem_mark.line + 1}" if error.problem_mark else ""
            )
            raise ValueError(f"{error.problem}{where}") from None
        if not isinstance(root, yaml.MappingNode):
            raise ValueError("it holds no keys")
        names = [key.value for key, _ in root.value]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"{path} sets {twice} twice. Keep one of them.")
        return {str(key): value for key, value in loader.construct_document(root).items()}
