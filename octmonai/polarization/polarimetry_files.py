"""From a two-channel recording to a folder of polarization images."""

from pathlib import Path

import numpy as np

from octmonai.errors import naming_file
from octmonai.io.atomic import check_empty, staging
from octmonai.io.metadata import ImageMetadata, IntensityScale
from octmonai.io.recordings import Recording
from octmonai.io.writers import Volume, image_writer
from octmonai.io.writers.contrasts import contrast_arrays, save_overlays
from octmonai.io.writers.pictures import chosen_overlays
from octmonai.signal.contrasts import SHOWN, intensity_picture
from octmonai.signal.polarimetry import DOPU_WINDOW, check_polarimetry, measure_place
from octmonai.threads import overlapped


def save_polarimetry(
    channels: tuple[Recording, Recording],
    out: Path,
    window: tuple[int, int] = DOPU_WINDOW,
    overlays: str = "some",
) -> None:
    """An array for each of `Polarization`'s images, and `overlays/`, in a new folder."""
    first = channels[0]
    with naming_file(first):
        check_polarimetry(first.layout.without(*["reference"] * first.own_references), window)
    check_empty(out)
    (total, depths, alines), repeats = first.image_shape, first.repeats
    count = total // repeats
    scanners = first.scanner_with_levels(noise=True), channels[1].scanner
    metadata = ImageMetadata.of_scanner(
        scanners[0], "measured", IntensityScale(scale="dbfs", range=scanners[0].display_db)
    )
    metadata = metadata.changed(description=metadata.description + first.caveats)
    stamp, chosen = "simulated" * scanners[0].simulated, chosen_overlays(count, overlays)

    def measured(place: tuple[int, np.ndarray]) -> dict[str, np.ndarray]:
        at, codes = place
        images = measure_place(codes, scanners, window)._asdict()
        if at in chosen:
            picture = intensity_picture(images["intensity"], IntensityScale(scale="dbfs"))
            shown = {name: stage / f"overlays/{name}.png" for name in SHOWN}
            save_overlays(shown, (at, count), picture, images, metadata.description, stamp)
        return images

    def store(images: dict[str, np.ndarray]) -> None:
        write(images)
        write_stokes(images["stokes"])

    with staging(out) as stage:
        paths = {name: stage / f"{name}.npy" for name in ("intensity", *SHOWN)}
        stokes = Volume((count, 4, depths, alines), metadata)  # type: ignore[arg-type]
        with (
            contrast_arrays(paths, (count, depths, alines), metadata) as write,
            image_writer(stage / "stokes.npy", stokes) as write_stokes,
            overlapped(measured, store) as put,
        ):
            for at in range(count):
                indices = range(at * repeats, (at + 1) * repeats)
                put((at, np.array([[channel[n] for n in indices] for channel in channels])))
    print(f"The polarization images are in {out}")
