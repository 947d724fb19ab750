"""Times pipes and the viewer, on simulated B-scans of 200 × 1024.

    python scripts/benchmark_streams.py [--minutes M] [--gib G]

It needs Linux, Chromium and Playwright. --minutes is how long memory is watched for, and --gib the
size of the recording that is viewed.
"""

import argparse
import itertools
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.inputs import fringes
from octmonai.io.profiles import save_scanner

CODES, SCANNER = fringes(8, 200, 1024)
LINK_BITS_PER_SECOND = 10e6


@contextmanager
def running(*arguments: object, stdin: Any = subprocess.PIPE) -> Iterator[Any]:
    command = [sys.executable, "-m", "octmonai", *map(str, arguments)]
    process = subprocess.Popen(
        command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        with suppress(BrokenPipeError, AttributeError):
            process.stdin.close()


def memory_mib(process: Any, which: str = "VmRSS") -> int:
    return (
        int(Path(f"/proc/{process.pid}/status").read_text("utf-8").split(f"{which}:")[1].split()[0])
        // 1024
    )


def keep_sending(process: Any, pace: float = 0, sent: list[float] | None = None) -> None:
    """In the background, `pace` B-scans a second, or as fast as they are taken."""

    def send() -> None:
        began = time.perf_counter()
        with suppress(OSError, ValueError):
            for number, codes in enumerate(itertools.cycle(CODES)):
                due = began + (pace and number / pace)
                time.sleep(max(due - time.perf_counter(), 0))
                if sent is not None:
                    sent.append(due)
                process.stdin.write(codes.data)
                process.stdin.flush()

    threading.Thread(target=send, daemon=True).start()


def delays(profile: Path) -> None:
    times, began = [], time.perf_counter()
    with (
        running("pack", "-", "--scanner", profile, "--out", "-") as sender,
        running("restore", "-", "--bits", 5, "--out", "-", stdin=sender.stdout) as receiver,
    ):
        for codes in np.resize(CODES, (60, *CODES.shape[1:])):
            sender.stdin.write(codes.data)
            sender.stdin.flush()
            assert receiver.stdout.read(4 * 512 * 200)
            times.append(time.perf_counter() - began)
            began = time.perf_counter()
    print(
        f"pack to restore: first {times[0]:.2f} s; then {1000 * median(times):.0f} ms, at most "
        f"{1000 * max(times[1:]):.0f}"
    )


def packing_alone(profile: Path) -> None:
    with running("pack", "-", "--scanner", profile, "--out", "-") as sender:
        keep_sending(sender, sent=(sent := []))
        counts = []
        for _ in range(2):  # the first stretch warms up
            end = time.perf_counter() + 5
            while time.perf_counter() < end:
                sender.stdout.read1(2**20)
            counts.append(len(sent))
    print(f"pack alone: {(counts[1] - counts[0]) / 5:.0f} B-scans/s")


def throughput(profile: Path, minutes: float) -> None:
    with (
        running("pack", "-", "--scanner", profile, "--out", "-") as sender,
        running("unpack", "-", "--out", "-", stdin=sender.stdout) as receiver,
    ):
        keep_sending(sender)
        for seconds in (3, 60 * minutes):  # the first stretch warms up
            count, end = 0, time.perf_counter() + seconds
            while time.perf_counter() < end:
                count += bool(receiver.stdout.read(CODES[0].nbytes))
            print(
                f"pack to unpack, {seconds:.0f} s: {count / seconds:.0f} B-scans/s; "
                f"{memory_mib(sender)} and {memory_mib(receiver)} MiB"
            )


def slow_link(profile: Path, page: Page, pace: int = 22) -> None:
    def relay() -> None:
        free = time.perf_counter()
        with suppress(OSError, ValueError):
            while data := sender.stdout.read1(2**14):
                free = max(free, time.perf_counter() - 0.005) + 8 * len(data) / LINK_BITS_PER_SECOND
                time.sleep(max(free - time.perf_counter(), 0))
                viewer.stdin.write(data)
                viewer.stdin.flush()

    with (
        running("pack", "-", "--scanner", profile, "--rate", 2, "--out", "-") as sender,
        running("view", "-", "--no-browser") as viewer,
    ):
        threading.Thread(target=relay, daemon=True).start()
        sender.stdin.write(CODES[0].data)
        sender.stdin.flush()
        open_page(page, viewer)
        page.evaluate(
            "window.seen = []; const stage = document.getElementById('stage');"
            "new MutationObserver(() => seen.push([+stage.dataset.index, Date.now() / 1000]))"
            ".observe(stage, {attributeFilter: ['data-index']})"
        )
        keep_sending(sender, pace, sent := [0.0])
        time.sleep(10)
        epoch = time.time() - time.perf_counter()
        late = [
            at - epoch - sent[index] for index, at in dict(page.evaluate("seen")).items() if index
        ]
    print(
        f"--rate 2 at 10 Mbit/s, {pace} sent a second: {len(late) / 10:.1f} shown, "
        f"{median(late):.2f} s late"
    )


def open_page(page: Page, viewer: Any) -> None:
    page.goto(viewer.stdout.readline().decode())
    page.wait_for_selector("#stage[data-index]")


def large_recording(profile: Path, page: Page, gib: float) -> None:
    count, path = int(gib * 2**30 / CODES.nbytes) * len(CODES), profile.with_name("large.bin")
    with path.open("wb") as file:
        file.writelines(itertools.repeat(CODES.data, count // len(CODES)))
    began, steps = time.perf_counter(), []
    with running("view", path, "--scanner", profile, "--no-browser") as viewer:
        open_page(page, viewer)
        first = time.perf_counter() - began
        for index in np.random.default_rng(0).permutation(count)[:20]:
            began = time.perf_counter()
            page.locator("#index").fill(str(index))
            page.wait_for_function(
                f"() => document.getElementById('stage').dataset.index == {index}"
            )
            steps.append(time.perf_counter() - began)
        print(
            f"{gib:g} GiB: first picture {first:.1f} s, a step {1000 * median(steps):.0f} ms, "
            f"{memory_mib(viewer, 'VmHWM')} MiB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--gib", type=float, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        save_scanner(SCANNER.replace(dtype="uint16", alines=200), raw := Path(folder, "raw.yaml"))
        delays(raw)
        packing_alone(raw)
        throughput(raw, options.minutes)
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        slow_link(raw, tab)
        large_recording(raw, tab, options.gib)
