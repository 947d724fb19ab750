"""Synthesising contrast from files, into a folder for each."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from octmonai import workers
from octmonai.errors import InputError
from octmonai.inference.batches import output_names
from octmonai.inference.each import for_each, raise_if_failed
from octmonai.inference.model import Model
from octmonai.inference.synthesis import (
    MARK,
    Sources,
    as_synthesizers,
    contrasts_of,
    outputs_of,
    pictures_for,
    provenance,
)
from octmonai.io.atomic import check_empty, staging
from octmonai.io.facts import Levels
from octmonai.io.images import IMAGE_SUFFIXES
from octmonai.io.writers.contrasts import contrast_arrays, save_overlays
from octmonai.recordings import Images, open_images
from octmonai.recordings.finding import Paths, as_paths
from octmonai.recordings.polarization import Range, stated_levels
from octmonai.signal.contrasts import CONTRASTS
from octmonai.threads import overlapped


def save_synthesis(
    inputs: Paths | None,
    out: str | PathLike[str],
    model: Sources,
    series: int | None = None,
    intensity_scale: str | None = None,
    intensity_range: Range = None,
    pixel_um: Range = None,
    wavelength_nm: float | None = None,
) -> None:
    """`out/NAME/` gets `synthetic_*.npy`, `mask.npy` and `overlays/` for each input file."""
    models, stated = as_synthesizers(model), stated_levels(intensity_scale, intensity_range)
    names = output_names(as_paths(inputs or []), IMAGE_SUFFIXES, Path(out))
    if not names:
        raise InputError("no input is given. Name the images: --dataset_dir PATH in a bundle.")

    def one(path: Path) -> None:
        images = open_images(path, series)
        pictures = pictures_for(images, models, stated, pixel_um, wavelength_nm)
        _save(images, pictures, models, Path(out, names[path]))

    done = for_each(one, {path: path for path in names})
    raise_if_failed(len(names) - len(done), len(names), "run this on them alone")
    workers.say(
        f"The synthetic contrast is in {out}. It is an estimate from structure, not a measurement."
    )


def _save(
    images: Images, pictures: Iterable[np.ndarray], models: list[Model], folder: Path
) -> None:
    check_empty(folder)
    description = f"{MARK}, {provenance(models)}"
    facts = images.facts.changed(
        description=description, levels=Levels(scale="display", range=(0, 1))
    )

    def estimated(numbered: tuple[int, np.ndarray]) -> dict[str, np.ndarray]:
        index, picture = numbered
        found = contrasts_of(picture, models)
        shown = {key: stage / f"overlays/synthetic_{key}.png" for key in CONTRASTS.keys() & found}
        save_overlays(shown, (index, len(images)), picture, found, description, MARK)
        return found

    with staging(folder) as stage:
        paths = {key: stage / f"synthetic_{key}.npy" for key in outputs_of(models)}
        paths["mask"] = stage / "mask.npy"
        with (
            contrast_arrays(paths, images.shape, facts) as write,
            overlapped(estimated, write) as put,
        ):
            for numbered in enumerate(pictures):
                put(numbered)
