"""Times every feature through Python, the command line and `monai.bundle run`, on simulated data.

    python scripts/benchmark.py [FEATURE...] [--sizes SIZE...] [--csv FILE]

A ratio is the other's time over ours, so more is better. A call from Python is measured against
the usual way to do the job, or the time to record its data. A new process is measured against its
limit: a process that only imports its libraries, that call, and writing as many bytes. All of it
takes about 36 minutes, 12 GB of memory and 15 GB in the temporary folder, on a Unix system.
"""

import argparse
import csv
import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import median

from benchmarks.features import BUNDLE_LIBRARIES, FEATURES, FIXED, SIZES
from benchmarks.timing import Row, alone, cold, writing
from octmonai.locations import config_files

WHOLE = {
    "pix2pix step": "training.step",
    "classifier training": "training.classifier",
    "gpu": "gpu.reconstruction",
}


@cache
def starting(libraries: str) -> float:
    return median(cold(["-c", f"import {libraries}"], Path())[0] for _ in range(3))


def measure(name: str, size: str, folder: Path) -> Iterator[Row]:
    feature, out = FEATURES[name], folder / "out"
    yield (call := alone("calls.measure", name, size, folder))
    processes = {"command": (["-m", "octmonai", *feature.command.split()], feature.libraries)}
    if feature.bundle:
        bundle, config, *overrides = feature.bundle.split()
        run = ["-m", "monai.bundle", "run", "--config_file", str(*config_files(bundle, config))]
        libraries = f"{feature.libraries}, {BUNDLE_LIBRARIES}"
        processes["bundle"] = [*run, *overrides, "--output_dir", "out"], libraries
    for interface, (arguments, libraries) in processes.items():
        runs: list[tuple[float, float]] = []
        while len(runs) < 3 and sum(seconds for seconds, _ in runs) < 2.5:
            shutil.rmtree(out, ignore_errors=True)
            runs.append(cold(arguments, folder))
        seconds, peak = map(median, zip(*runs, strict=True))
        written = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
        shutil.rmtree(out, ignore_errors=True)
        limit = starting(libraries) + call.seconds + writing(written, folder)
        yield Row(name, size, interface, seconds, peak, "its limit", limit / seconds)


def rows(names: list[str], sizes: list[str], root: Path) -> Iterator[Row]:
    os.environ["OCTMONAI_HOME"] = str(root / "home")
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    commands = " ".join(FEATURES[name].command for name in names if name in FEATURES)
    if "../" in commands or "classifier training" in names:
        alone("inputs.write_models", root)
    for size in (*sizes, FIXED):
        folder = root / size
        if chosen := [name for name in names if name in FEATURES and size in FEATURES[name].sizes]:
            if size == FIXED:
                alone("inputs.write_data_sets", folder)
            else:
                alone("inputs.write_recording", folder, SIZES[size])
            for name in chosen:
                yield from measure(name, size, folder)
            shutil.rmtree(folder)
    for name in filter(WHOLE.__contains__, names):
        yield from alone(WHOLE[name], root)


def print_growth(found: list[Row]) -> None:
    commands = {(row.feature, row.size): row for row in found if row.interface == "command"}
    for (name, size), large in commands.items():
        if size == "tenfold" and (small := commands.get((name, "paper"))):
            print(
                f"{name}: ten times the data takes {large.seconds / small.seconds:.1f} times as "
                f"long, in {large.peak_gib / small.peak_gib:.2f} times the memory"
            )


def main() -> None:
    known = [*FEATURES, *WHOLE]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=known, metavar="FEATURE", help=", ".join(known))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--csv", type=Path, help="also write the rows there")
    options, found = parser.parse_args(), []
    if unknown := set(options.names) - set(known):
        parser.error(f"no feature is called {unknown.pop()!r}; see --help")
    with tempfile.TemporaryDirectory() as root:
        for row in rows(options.names, options.sizes, Path(root)):
            found.append(row)
            print(
                f"{row.feature:24}{row.size:13}{row.interface:9}{row.seconds:9.4f} s"
                f"{row.peak_gib:6.2f} GiB{row.ratio:8.2f} × {row.against}",
                flush=True,
            )
    print_growth(found)
    if options.csv:
        with options.csv.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([Row._fields, *found])


if __name__ == "__main__":
    main()
