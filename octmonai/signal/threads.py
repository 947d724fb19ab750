"""Sharing B-scans out among the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def in_parallel(job: Callable[[int], object], count: int) -> None:
    """Run `job(0)` to `job(count - 1)` on this process's cores. The kernels release the GIL."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(cores or 1, count)

    def share(worker: int) -> None:
        # Neighbouring B-scans share memory pages, so each thread takes an unbroken run.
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
