"""Working on a stream of B-scans on every core, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

_MOST_THREADS = 8

# glibc keeps freed memory up to twice the largest block that it has seen freed. Without this
# untouched one, each B-scan's work arrays go back to the system and are paged in again.
np.empty(30 * 2**20, np.uint8)

Item = TypeVar("Item")
Result = TypeVar("Result")


@contextmanager
def overlapped(
    job: Callable[[Item], Result], then: Callable[[Result], object]
) -> Iterator[Callable[[Item], None]]:
    """A function that starts `job(item)` in another thread, and soon returns.

    `then` gets each result in order, in the caller's thread, by the end of the block.

    >>> with overlapped(abs, print) as put:
    ...     put(-1)
    1
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(cores or 1, _MOST_THREADS)
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:

        def put(item: Item) -> None:
            waiting.append(pool.submit(job, item))
            if len(waiting) > threads:
                then(waiting.popleft().result())

        yield put
        while waiting:
            then(waiting.popleft().result())
