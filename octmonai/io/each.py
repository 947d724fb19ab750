"""A job for each of many files, shared among the workers. A bad file stops no other."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from octmonai import workers
from octmonai.errors import InputError, explain


def for_each[Source, Result](
    job: Callable[[Source], Result],
    sources: Mapping[Any, Source],
    map_: Callable[..., Iterable[Any]] = map,
) -> list[Result]:
    """The results of the sources that gave one, in order. Failures are reported by their key."""

    def attempt(name: object) -> list[Result]:
        try:
            return [job(sources[name])]
        except Exception as error:
            if len(sources) == 1:
                raise
            report_failure(name, error)
            return []

    return [
        result
        for found in workers.map_over_workers(attempt, list(sources), map_)
        for result in found
    ]


def report_failure(source: object, error: Exception) -> None:
    message = explain(error) or repr(error)
    named = message if str(source) in message else f"{source}: {message}"
    print(f"error: {named}", file=sys.stderr)


def raise_if_failed(failed: int, total: int, then: str = "run this again") -> None:
    if failed:
        raise InputError(f"{failed} of {total} files failed. Mend them, and {then}.")


class Writer(ABC):
    """Where a task's results for a set of volumes go."""

    remedy = "run this again"

    def session(self) -> AbstractContextManager[Any]:
        return nullcontext()

    @abstractmethod
    def write(self, item: dict[str, Any], prediction: Any) -> Any:
        """Save one volume's results, and return what `finish` needs of them."""

    def finish(self, done: list[Any]) -> None:
        """Save what all the volumes make together."""
        return


def process(
    items: Sequence[dict[str, Any]],
    predict: Callable[[dict[str, Any]], Any],
    writer: Writer,
    map_: Callable[..., Iterable[Any]] = map,
) -> None:
    """Predict and write each item, whose `"image"` is the paths of one volume."""
    sources = {item["image"][0]: item for item in items}
    with writer.session():
        done = for_each(lambda item: writer.write(item, predict(item)), sources, map_)
        if done and workers.is_rank_zero():
            writer.finish(done)
    raise_if_failed(len(items) - len(done), len(items), writer.remedy)
