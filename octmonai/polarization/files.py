"""Writing synthetic contrast, into a folder for each volume."""

import os
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.io.atomic import atomic, check_empty, staging
from octmonai.io.batches import image_volumes
from octmonai.io.each import Writer, process
from octmonai.io.manifest import MANIFEST, Case, write_manifest
from octmonai.io.metadata import IntensityScale
from octmonai.io.recordings.cases import contrasts_in, data_source, paired_cases
from octmonai.io.recordings.finding import Paths, as_paths, bare_name
from octmonai.io.recordings.images import Images, open_images
from octmonai.io.writers.contrasts import contrast_arrays, save_overlays
from octmonai.io.writers.pictures import chosen_overlays
from octmonai.models.model import Prediction, Source
from octmonai.polarization.model import MARK, SynthesisModel, Synthesizers, provenance
from octmonai.signal.contrasts import CONTRASTS
from octmonai.threads import in_order


class SynthesisWriter(Writer):
    """`folder/NAME/` gets `synthetic_*.npy`, `mask.npy` and `overlays/`.

    For a cohort, `folder` also gets a manifest.
    """

    remedy = "run this on them alone"

    def __init__(self, folder: str | PathLike[str], overlays: str = "some") -> None:
        self.folder, self.overlays = Path(folder), overlays

    def write(self, item: dict[str, Any], prediction: Prediction) -> Case | None:
        (images, bscans, models), folder = prediction, self.folder / item["name"]
        check_empty(folder)
        description, chosen = (
            f"{MARK}, {provenance(models)}",
            chosen_overlays(len(images), self.overlays),
        )
        metadata = images.metadata.changed(
            description=description,
            levels=IntensityScale(scale="display", range=(0, 1)),
            trained_its_synthesizer=_were_seen(images, models),
        )

        def drawn(numbered: tuple[int, dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
            index, found = numbered
            if index in chosen:
                shown = {
                    key: stage / f"overlays/synthetic_{key}.png" for key in CONTRASTS.keys() & found
                }
                save_overlays(
                    shown, (index, len(images)), found["picture"], found, description, MARK
                )
            return found

        with staging(folder) as stage:
            paths = {key: stage / f"synthetic_{key}.npy" for m in models for key in m.outputs}
            paths["mask"] = stage / "mask.npy"
            with contrast_arrays(paths, images.shape, metadata) as write:
                for found in in_order(drawn, enumerate(bscans)):
                    write(found)
        if case := item.get("case"):
            made = {key: folder / paths[key].name for key in CONTRASTS if key in paths}
            return case._replace(paths={"intensity": case.paths["intensity"]} | made)
        return None

    def finish(self, done: list[Any]) -> None:
        if cases := [case for case in done if case]:
            with atomic(self.folder / MANIFEST) as target:
                write_manifest(target, cases)
        print(
            f"The synthetic contrast is in {self.folder}. It is an estimate from structure, not a "
            "measurement."
        )


def _were_seen(images: Images, models: Sequence[SynthesisModel]) -> bool:
    """Whether any of the B-scans trained a model, or chose its checkpoint."""
    listed = (m.card.data.get(key, "") for m in models for key in ("trained_on", "validated_on"))
    return not set(" ".join(listed).split()).isdisjoint(map(images.mark, range(len(images))))


def intensity_volumes(inputs: Paths | None, out: str | PathLike[str]) -> list[dict[str, Any]]:
    """An item for each volume. Of a cohort, that is each `"case"`'s intensity alone."""
    paths = as_paths(inputs or [])
    if len(paths) == 1 and (paths[0].is_dir() or paths[0].suffix.lower() in (".csv", ".tsv")):
        source = data_source(paths)
        found = contrasts_in(source)
        if "intensity" in found and (source.is_file() or len(found) > 1):
            cases = paired_cases(source)
            files = [case.paths["intensity"].resolve() for case in cases]
            root = (source.parent if source.is_file() else source).resolve()
            root = Path(os.path.commonpath([root, *files]))
            return [
                {"image": [file], "name": bare_name(file, root), "case": case}
                for file, case in zip(files, cases, strict=True)
            ]
    return image_volumes(paths, out)


def save_synthesis(
    inputs: Paths,
    out: Path,
    model: Sequence[Source],
    series: int | None = None,
    overlays: str = "some",
    **options: Any,
) -> None:
    loaded = Synthesizers.load(model)
    process(
        intensity_volumes(inputs, out),
        lambda item: loaded.infer(open_images(item["image"], series), **options),
        SynthesisWriter(out, overlays),
    )
