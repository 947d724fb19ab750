"""From a two-channel recording to a folder of polarization images."""

from functools import partial
from pathlib import Path

import numpy as np

from octmonai.errors import concerning
from octmonai.io.atomic import check_empty, staging
from octmonai.io.facts import Facts, Levels
from octmonai.io.writers import Volume, image_writer
from octmonai.io.writers.contrasts import contrast_arrays, save_overlays
from octmonai.recordings import Recording
from octmonai.signal.contrasts import SHOWN, intensity_picture
from octmonai.signal.polarimetry import DOPU_WINDOW, check_polarimetry, measure_place
from octmonai.signal.threads import in_parallel

_CHUNK_PIXELS = 2**20


def save_polarimetry(
    channels: tuple[Recording, Recording], out: Path, window: tuple[int, int] = DOPU_WINDOW
) -> None:
    """An array for each of `Polarization`'s images, and `overlays/`, in a new folder."""
    first = channels[0]
    with concerning(first):
        check_polarimetry(first.layout, window)
    check_empty(out)
    (total, depths, alines), repeats = first.image_shape, first.repeats
    count = total // repeats
    scanners = first.scanner_with_levels(noise=True), channels[1].scanner
    facts = Facts.of_scanner(
        scanners[0], "measured", Levels(scale="dbfs", range=scanners[0].display_db)
    )
    facts = facts.changed(description=facts.description + first.caveats)
    step, size = max(_CHUNK_PIXELS // (depths * alines * repeats), 2), (count, depths, alines)
    with (
        staging(out) as stage,
        contrast_arrays(
            {n: stage / f"{n}.npy" for n in ("intensity", *SHOWN)}, size, facts
        ) as write,
        image_writer(stage / "stokes.npy", Volume((count, 4, depths, alines), facts)) as stokes,  # type: ignore[arg-type]
    ):
        overlays = {name: stage / f"overlays/{name}.png" for name in SHOWN}
        results: dict[int, dict[str, np.ndarray]] = {}

        def one(codes: dict[int, np.ndarray], number: int) -> None:
            at = min(codes) + number
            images = results[at] = measure_place(codes[at], scanners, window)._asdict()
            picture = intensity_picture(images["intensity"], Levels(scale="dbfs"))
            stamp = "simulated" * scanners[0].simulated
            save_overlays(overlays, (at, count), picture, images, facts.description, stamp)

        for start in range(0, count, step):
            codes = {
                at: np.array([[c[at * repeats + n] for n in range(repeats)] for c in channels])
                for at in range(start, min(start + step, count))
            }
            in_parallel(partial(one, codes), len(codes))
            for images in map(results.pop, codes):
                write(images)
                stokes(images["stokes"])
