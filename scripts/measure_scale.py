"""Time and peak memory of the command line on a 4 GiB recording, and on one a tenth its size.

    python scripts/measure_scale.py FOLDER

It needs 9 GiB free in FOLDER, and a Unix system.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from octmonai.io.profiles import save_scanner
from octmonai.simulate.eye import random_eye
from octmonai.simulate.instrument import record
from octmonai.simulate.volumes import RETINA_LEVEL_DB, retinal_scanner, scan

ALINES, SAMPLES = 512, 2048

with tempfile.TemporaryDirectory(dir=sys.argv[1]) as name:
    folder, rng, instrument = Path(name), np.random.default_rng(0), retinal_scanner(SAMPLES, ALINES)
    bscan = record(
        scan(random_eye(rng), instrument.scanner, ALINES, 0), instrument, RETINA_LEVEL_DB, rng
    )
    save_scanner(instrument.scanner.replace(dtype="uint16", alines=ALINES), folder / "scanner.yaml")
    for bscans in (205, 2048):
        with (folder / "scan.raw").open("wb") as file:
            file.writelines(bscan.data for _ in range(bscans))
            os.fsync(file.fileno())
        for command in ("reconstruct", "restore"):
            started = time.perf_counter()
            options = ["scan.raw", "--scanner", "scanner.yaml", "--bits", "5", "--out", "out.npy"]
            process = subprocess.Popen(
                [sys.executable, "-m", "octmonai", command, *options], cwd=folder
            )
            usage = os.wait4(process.pid, 0)[2]
            seconds = time.perf_counter() - started
            (folder / "out.npy").unlink()
            size, peak = bscans * bscan.nbytes / 2**30, usage.ru_maxrss / 2**20
            print(
                f"{command} {size:.1f} GiB: {seconds:.1f} s, peak memory {peak:.2f} GiB", flush=True
            )
