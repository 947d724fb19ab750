"""A job for each of many files, shared among the workers. A bad file stops no other."""

import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from octmonai import workers
from octmonai.errors import InputError, explain

Source = TypeVar("Source")
Result = TypeVar("Result")


def for_each(job: Callable[[Source], Result], sources: Mapping[Any, Source]) -> list[Result]:
    """The results of the sources that gave one, in order. Failures are reported by their key."""

    def attempt(name: object) -> list[Result]:
        try:
            return [job(sources[name])]
        except Exception as error:
            if len(sources) == 1:
                raise
            report_failure(name, error)
            return []

    return [result for found in workers.shared_out(attempt, list(sources)) for result in found]


def report_failure(source: object, error: Exception) -> None:
    message = explain(error) or repr(error)
    named = message if str(source) in message else f"{source}: {message}"
    print(f"error: {named}", file=sys.stderr)


def raise_if_failed(failed: int, total: int, then: str = "run this again") -> None:
    if failed:
        raise InputError(f"{failed} of {total} files failed. Mend them, and {then}.")
