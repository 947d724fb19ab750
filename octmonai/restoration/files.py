"""Writing restored images."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError
from octmonai.io.each import Writer
from octmonai.io.outputs import image_output, save_images, uncertainty_output
from octmonai.io.writers import files_written, holds_pictures
from octmonai.models.model import Prediction
from octmonai.scanner.profile import NO_SIGNAL_DB
from octmonai.signal.quantisation import truncate


@dataclass
class RestorationWriter(Writer):
    """For a model of fringes. The suffix of `out` picks the format."""

    out: Path
    uncertainty: Path | None = None
    laterality: str | None = None

    def write(self, item: Any, prediction: Prediction) -> list[Path]:
        recording, bscans, restoration = prediction
        if self.uncertainty and self.uncertainty.resolve() == self.out.resolve():
            raise InputError(
                f"{self.out} is named for both the image and its uncertainty. Change one."
            )
        how = f"restored from {restoration.scanner.bits} bits"
        how += ", SYNTHETIC texture" * (restoration.texture_seed is not None)
        known, sample = (self.laterality, restoration.model.files), self._sample(prediction)
        with ExitStack() as files:
            write = files.enter_context(
                image_output(recording, self.out, how, *known, sample, restoration.scanner.bits)
            )
            if self.uncertainty:
                write_error = files.enter_context(
                    uncertainty_output(recording, self.uncertainty, *known)
                )
            for index, bscan in enumerate(bscans):
                if index in recording.lost:  # the model would make plausible empty space
                    blank = np.full_like(bscan["pred"], NO_SIGNAL_DB)
                    bscan = {"pred": blank, "uncertainty": -blank}
                write(bscan["pred"])
                if self.uncertainty:
                    write_error(bscan["uncertainty"])
        count = len(recording) // recording.repeats
        return [
            file
            for out in (self.out, self.uncertainty)
            if out
            for file in files_written(out, count)
        ]

    def _sample(self, prediction: Prediction) -> np.ndarray | None:
        """Restored images to take a picture's levels from: the plain image's floor is too high."""
        recording, _, restoration = prediction
        if recording.scanner.display_db or not holds_pictures(self.out):
            return None
        codes = np.array([recording[index] for index in recording.spread()])
        coarse = truncate(codes, recording.scanner.bits, restoration.scanner.bits)
        return replace(restoration, texture_seed=None).volume(coarse)[0]


@dataclass
class ImageWriter(Writer):
    """For a model of images, whose results keep their input's scale and metadata."""

    out: Path
    how: str = "restored"
    laterality: str | None = None

    def write(self, item: Any, prediction: Prediction) -> list[Path]:
        images, bscans, model = prediction
        results = (bscan["pred"] for bscan in bscans)
        return save_images(images, self.out, self.laterality, self.how, results, model.files)


def bundle_writer(folder: str | PathLike[str], name: str, uncertainty: bool) -> RestorationWriter:
    return RestorationWriter(
        Path(folder, name), Path(folder, f"uncertainty_{name}") if uncertainty else None
    )
