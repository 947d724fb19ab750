"""Sharing B-scans out among the cores: a volume in memory, or a stream in order."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np

MOST_THREADS = 8  # for a stream, which one thread has to feed
_MOST_HELPERS = 3
_thread = threading.local()

# glibc keeps freed memory up to twice the largest block that it has seen freed. Without this
# untouched one, each B-scan's work arrays go back to the system and are paged in again.
np.empty(30 * 2**20, np.uint8)


def cores() -> int:
    """Those that this process may use."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return count or 1


def spare_cores() -> int:
    """Those that may help with one B-scan: none while B-scans are being shared out."""
    # Once the main thread has ended, a pool takes no more jobs.
    alone = getattr(_thread, "shares", False) or not threading.main_thread().is_alive()
    return 0 if alone else min(cores(), _MOST_HELPERS + 1) - 1


@contextmanager
def _sharing(workers: int) -> Iterator[None]:
    before = getattr(_thread, "shares", False)
    _thread.shares = before or workers > 1
    try:
        yield
    finally:
        _thread.shares = before


@cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked one inherits no threads."""
    return ThreadPoolExecutor(_MOST_HELPERS)


def with_help[Result](job: Callable[[int], Result], count: int) -> list[Result]:
    """`job(0)` to `job(count - 1)`, for jobs too brief to start threads for. The caller does any
    that no helper has begun, so it never waits for a busy core."""
    others = [_helpers(os.getpid()).submit(job, number) for number in range(1, count)]
    return [job(0), *(job(n) if one.cancel() else one.result() for n, one in enumerate(others, 1))]


def in_parallel(job: Callable[[int], object], count: int) -> None:
    """Run `job(0)` to `job(count - 1)` on this process's cores. The kernels release the GIL."""
    workers = min(cores(), count)

    def share(worker: int) -> None:
        # Neighbouring B-scans share memory pages, so each thread takes an unbroken run.
        with _sharing(workers):
            for index in range(worker * count // workers, (worker + 1) * count // workers):
                job(index)

    with ThreadPoolExecutor(workers) as pool:
        others = pool.map(share, range(1, workers))
        share(0)
        list(others)


def stacked(job: Callable[[int], dict[str, np.ndarray]], count: int) -> dict[str, np.ndarray]:
    """The named arrays of `job(0)` to `job(count - 1)`, each on a new first axis.

    >>> stacked(lambda n: {"twice": np.array([n, n])}, 2)["twice"].tolist()
    [[0, 0], [1, 1]]
    """
    first = job(0)
    stacks = {name: np.empty((count, *one.shape), one.dtype) for name, one in first.items()}

    def fill(index: int) -> None:
        for name, one in (job(index) if index else first).items():
            stacks[name][index] = one

    in_parallel(fill, count)
    return stacks


@contextmanager
def overlapped[Item, Result](
    job: Callable[[Item], Result], then: Callable[[Result], object]
) -> Iterator[Callable[[Item], None]]:
    """A function that starts `job(item)` in another thread, and soon returns.

    `then` gets each result in order, in the caller's thread, by the end of the block.

    >>> with overlapped(abs, print) as put:
    ...     put(-1)
    1
    """
    threads = min(cores(), MOST_THREADS)
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:

        def put(item: Item) -> None:
            waiting.append(pool.submit(_sharing(threads)(job), item))
            if len(waiting) > threads:
                then(waiting.popleft().result())

        yield put
        while waiting:
            then(waiting.popleft().result())


def in_order[Item, Result](
    job: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Like `map`, with a few jobs under way at a time. The caller's thread draws `items`."""
    done: deque[Result] = deque()
    with overlapped(job, done.append) as put:
        for item in items:
            put(item)
            if done:
                yield done.popleft()
    yield from done


def in_processes[Result](job: Callable[[int], Result], numbers: Sequence[int]) -> list[Result]:
    """`job` of each number, for jobs that hold the GIL. The first runs here, and compiles for
    all."""
    first = job(numbers[0])
    with multiprocessing.get_context("fork").Pool(
        cores(), setattr, (_thread, "shares", True)
    ) as pool:
        return [first, *pool.map(job, numbers[1:], 20)]
