"""Sharing B-scans out among the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor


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
