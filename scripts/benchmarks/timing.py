"""Clocks. A child's peak memory starts from its parent's, so this module imports nothing large."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

_GIB = 2**30 if sys.platform == "darwin" else 2**20  # in the unit of ru_maxrss


class Row(NamedTuple):
    feature: str
    size: str
    interface: str
    seconds: float
    peak_gib: float
    against: str
    ratio: float  # the other's time over ours


def race(*jobs: Callable[[], object], patience: float = 4, most: int = 15) -> list[float]:
    """Each job's median seconds. They take turns, so that a busy moment hits all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    while not times[0] or (len(times[0]) < most and sum(map(sum, times)) < patience):
        for job, own in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job()
            own.append(time.perf_counter() - started)
    return [median(own) for own in times]


def peak_gib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _GIB


def alone(function: str, *arguments: object) -> Any:
    """Call `module.function` of this package in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call, function, *arguments).result()


def _call(function: str, *arguments: object) -> Any:
    module, name = function.split(".")
    return getattr(import_module(f"benchmarks.{module}"), name)(*arguments)


def cold(arguments: Sequence[str], folder: Path) -> tuple[float, float]:
    """The seconds and peak GiB of a new Python process."""
    with tempfile.TemporaryFile("w+") as said:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, stdout=said, stderr=said
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, status
        if status:
            said.seek(0)
            raise SystemExit(f"{' '.join(arguments)} failed:\n{said.read()}")
    return seconds, usage.ru_maxrss / _GIB


def writing(size: int, folder: Path) -> float:
    """The seconds that this disk needs for so many bytes."""
    block = os.urandom(2**22)
    with tempfile.TemporaryFile(dir=folder) as file:
        started = time.perf_counter()
        file.writelines(block[: size - done] for done in range(0, size, len(block)))
        file.flush()
        os.fsync(file.fileno())
        return time.perf_counter() - started
