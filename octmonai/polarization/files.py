"""Writing synthetic contrast, into a folder for each volume."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.io.atomic import check_empty, staging
from octmonai.io.batches import image_volumes
from octmonai.io.each import Writer, process
from octmonai.io.metadata import IntensityScale
from octmonai.io.recordings.finding import Paths
from octmonai.io.recordings.images import open_images
from octmonai.io.writers.contrasts import contrast_arrays, save_overlays
from octmonai.models.model import Prediction, Source
from octmonai.polarization.model import MARK, Synthesizers, provenance
from octmonai.signal.contrasts import CONTRASTS
from octmonai.threads import in_order


class SynthesisWriter(Writer):
    """`folder/NAME/` gets `synthetic_*.npy`, `mask.npy` and `overlays/`."""

    remedy = "run this on them alone"

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)

    def write(self, item: dict[str, Any], prediction: Prediction) -> None:
        (images, bscans, models), folder = prediction, self.folder / item["name"]
        check_empty(folder)
        description, unit = (
            f"{MARK}, {provenance(models)}",
            IntensityScale(scale="display", range=(0, 1)),
        )
        metadata = images.metadata.changed(description=description, levels=unit)

        def drawn(numbered: tuple[int, dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
            index, found = numbered
            shown = {
                key: stage / f"overlays/synthetic_{key}.png" for key in CONTRASTS.keys() & found
            }
            save_overlays(shown, (index, len(images)), found["picture"], found, description, MARK)
            return found

        with staging(folder) as stage:
            paths = {key: stage / f"synthetic_{key}.npy" for m in models for key in m.outputs}
            paths["mask"] = stage / "mask.npy"
            with contrast_arrays(paths, images.shape, metadata) as write:
                for found in in_order(drawn, enumerate(bscans)):
                    write(found)

    def finish(self, done: list[Any]) -> None:
        print(
            f"The synthetic contrast is in {self.folder}. It is an estimate from structure, not a "
            f"measurement."
        )


def save_synthesis(
    inputs: Paths, out: Path, model: Sequence[Source], series: int | None = None, **options: Any
) -> None:
    loaded = Synthesizers.load(model)
    process(
        image_volumes(inputs, out),
        lambda item: loaded.infer(open_images(item["image"], series), **options),
        SynthesisWriter(out),
    )
