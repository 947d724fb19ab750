"""The processes that `torchrun` starts. Without it there is one, and torch is not imported."""

import atexit
import os
from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from functools import cache
from typing import Any

PATIENCE = timedelta(days=7)  # for another worker's share; one that dies is noticed at once


def count() -> int:
    # Other launchers set WORLD_SIZE too, for jobs that know nothing of each other.
    return int(os.environ.get("WORLD_SIZE", 1)) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def rank() -> int:
    return int(os.environ["RANK"]) if count() > 1 else 0


def is_rank_zero() -> bool:
    """The first worker writes what all have made together."""
    return rank() == 0


def rank_zero_only() -> bool:
    """For a job that cannot be shared: whether this worker is to do it, as if alone."""
    first = is_rank_zero()
    if count() > 1:
        os.environ["WORLD_SIZE"] = "1"
    return first


def say(*lines: str, **options: Any) -> None:
    """Print once, however many workers there are."""
    if is_rank_zero():
        print(*lines, sep="\n", **options)


def gathered[Item](value: Item) -> list[Item]:
    """Every worker's value. Each must call this, and waits for the others."""
    values = [value] * count()
    if count() > 1:
        group().all_gather_object(values, value)
    return values


def map_over_workers[Item, Result](
    job: Callable[[Item], Result], items: Sequence[Item], map_: Callable[..., Iterable[Any]] = map
) -> list[Result]:
    """`job` of each item, in order, with each done by one worker alone."""
    shares = gathered(list(map_(job, items[rank() :: count()])))
    return [shares[at % len(shares)][at // len(shares)] for at in range(len(items))]


@cache
def group() -> Any:
    """`torch.distributed`, connected to the other workers."""
    from torch import distributed

    if not distributed.is_initialized():
        distributed.init_process_group("gloo", timeout=PATIENCE)
        atexit.register(distributed.destroy_process_group)
    return distributed
