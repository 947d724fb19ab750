"""Files of keys and values, and plain words for what is wrong with them."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from octmonai.errors import InputError, naming_file, reading, suggestion
from octmonai.scanner.checks import TABLES

MAX_PROFILE_BYTES = 16 * 2**20
_TAG = "tag:yaml.org,2002:"
_WHOLE = re.compile(r"[-+]?([0-9]+|[0-9]{1,3}(_[0-9]{3})+)")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?")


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
    return parse_mapping(path.read_bytes(), path)


def parse_mapping(text: str | bytes, source: object) -> dict[str, Any]:
    """YAML's keys and values, with those of a scanner profile read as a person means them.

    YAML 1.1 alone would take 0512 for octal, 1:30 for 90, and a variable called `on` for true.

    >>> parse_mapping("{header_bytes: 0512, variable: on}", "the profile")
    {'header_bytes': 512, 'variable': 'on'}
    """
    with reading(source, "A scanner profile is YAML, with lines such as 'samples: 2048'."):
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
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
            raise InputError(f"{source} sets {twice} twice. Keep one of them.")
        loader.flatten_mapping(root)
        for key, node in root.value:
            with naming_file(f"{source}, line {key.start_mark.line + 1}"):
                _retype(key.value, node)
        return {str(key): value for key, value in loader.construct_document(root).items()}


def _retype(key: str, node: yaml.Node) -> None:
    """Replace the types that YAML guessed from a value's spelling with the type of its key."""
    from octmonai.scanner.profile import Scanner  # which imports this module

    if key == "resample_origin":
        types: set[object] = {int}
    elif key in Scanner.model_fields:
        types = _types_in(Scanner.model_fields[key].annotation)
    else:
        return
    if isinstance(node, yaml.SequenceNode):
        items = [item for item in node.value if isinstance(item, yaml.ScalarNode)]
        _check_commas(key, items, types)
    else:
        items = [node] if isinstance(node, yaml.ScalarNode) else []
        types = {str} if key in TABLES else types  # the name of a file
    for item in items:
        if item.tag != f"{_TAG}null" and bool not in types:
            item.tag, item.value = _typed(key, item.value, types)


def _types_in(annotation: object) -> set[object]:
    """Such as `{float, ...}` for `tuple[float, ...]`, and `{str}` for `Literal["a", "b"]`."""
    if parts := get_args(annotation):
        return set().union(*map(_types_in, parts))
    return {annotation if isinstance(annotation, type) or annotation is ... else type(annotation)}


def _typed(key: str, text: str, types: set[object]) -> tuple[str, str]:
    """A YAML tag, and the value spelled so that YAML reads it rightly."""
    if types.isdisjoint({int, float}):
        return f"{_TAG}str", text
    number = text.strip().replace("\N{MINUS SIGN}", "-")
    if _WHOLE.fullmatch(number):
        return f"{_TAG}int", str(int(number))
    if re.fullmatch("0x[0-9a-fA-F]+|0b[01]+", number):
        return f"{_TAG}int", number
    if int in types and _THOUSANDS.fullmatch(number):
        raise InputError(
            f"{key} is a whole number, and the point in {text} could mark thousands or decimals. "
            "Write it with digits alone."
        )
    if _DECIMAL.fullmatch(number):
        return f"{_TAG}float", number
    raise InputError(
        f"{key} has {text[:40]!r}, which is no plain number. Write it as in 2048, 3.87 or "
        "[85.4, 1.0], with no unit, decimal comma or thousands separator."
    )


def _check_commas(key: str, items: list[yaml.ScalarNode], types: set[object]) -> None:
    """Refuse a list in which a comma could lie within a number, as in `[85,4, 1,0]`."""
    joined, spaced = [], False
    for left, right in pairwise(items):
        if left.end_mark.line == right.start_mark.line:
            if right.start_mark.column > left.end_mark.column + 1:
                spaced = True
            elif _DECIMAL_COMMA.fullmatch(text := f"{left.value},{right.value}"):
                joined.append(text)
    # Where any length is valid, nothing else would show that [85,4] was meant as one number.
    in_pairs = (
        ... in types
        and key not in TABLES
        and len(items) % 2 == 0
        and not any("." in item.value for item in items)
        and any(item.value != "0" for item in items[1:])
    )
    for text in joined:
        if re.search(",0[0-9]", text) or (float in types and (spaced or in_pairs)):
            raise InputError(
                f"{text} in {key} could be one number or two. Write decimals with a point, "
                "thousands with no separator, and a space after each comma between numbers."
            )
