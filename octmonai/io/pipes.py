"""Bytes from a pipe or a growing file, and to a pipe. Nothing is buffered, so a slow reader slows
the sender."""

import os
import select
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from octmonai.errors import InputError

STANDARD = Path("-")
STOPPED = threading.Event()  # by Ctrl-C: every input then ends as if it were closed
POLL_SECONDS = 0.02
_CHUNK_BYTES = 2**20


class ReaderGone(Exception):
    """The other end of the output pipe was closed."""


def is_pipe(path: Path) -> bool:
    return path == STANDARD or path.is_fifo()


def name_of(path: Path) -> Path:
    return Path("standard input") if path == STANDARD else path


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Within, a first Ctrl-C or SIGTERM ends the inputs, so that outputs are finished and kept."""

    def stop(*_: object) -> None:
        if STOPPED.is_set():
            raise KeyboardInterrupt
        STOPPED.set()

    with ExitStack() as cleanup, suppress(ReaderGone):
        cleanup.callback(STOPPED.clear)
        for number in (signal.SIGINT, signal.SIGTERM):
            cleanup.callback(signal.signal, number, signal.signal(number, stop))
        yield


def chunks(path: Path, follow: bool = False) -> Iterator[bytes]:
    """Whatever has arrived, as soon as it has. With `follow`, a file's end is only waited at."""
    while follow and not (is_pipe(path) or path.exists() or STOPPED.wait(POLL_SECONDS)):
        pass
    # A FIFO would block in `open`, where Ctrl-C could not end it.
    descriptor = os.dup(0) if path == STANDARD else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        while not STOPPED.is_set():
            if not select.select([descriptor], [], [], 5 * POLL_SECONDS)[0]:
                continue
            if data := os.read(descriptor, _CHUNK_BYTES):
                yield data
            elif is_pipe(path) or not follow:
                return
            else:
                STOPPED.wait(POLL_SECONDS)
    finally:
        os.close(descriptor)


@contextmanager
def pipe_writer(path: Path) -> Iterator[Callable[[Any], None]]:
    if path == STANDARD and os.isatty(1):
        raise InputError(
            "the output is binary, and would go to the terminal. Pipe it, or name a file."
        )
    descriptor = os.dup(1) if path == STANDARD else os.open(path, os.O_WRONLY)

    def write(data: Any) -> None:
        left = memoryview(data).cast("B")
        try:
            while left:
                left = left[os.write(descriptor, left) :]
        except BrokenPipeError:
            raise ReaderGone from None

    try:
        yield write
    finally:
        os.close(descriptor)


def is_live(inputs: Sequence[Path], follow: bool) -> bool:
    if (live := follow or any(map(is_pipe, inputs))) and len(inputs) > 1:
        raise InputError(f"{inputs[1]} is a second input, but a stream is one. Give one.")
    return live
