"""Restoring a whole recording into files, from the command line or from a bundle."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError, concerning
from octmonai.inference.outputs import image_output, uncertainty_output
from octmonai.inference.restoration import (
    ModelSource,
    prepare,
    restore_volume,
)
from octmonai.io.writers import files_written, holds_pictures
from octmonai.recordings import Recording
from octmonai.scanner.profile import NO_SIGNAL_DB
from octmonai.signal.quantisation import truncate


class Restoration:
    """A recording, the model and scanner that restore it at `bits`, and where the results go."""

    def __init__(
        self,
        recording: Recording,
        out: str | PathLike[str],
        model: ModelSource = None,
        bits: int | None = None,
        uncertainty: str | PathLike[str] | None = None,
        texture_seed: int | None = None,
        laterality: str | None = None,
    ) -> None:
        self.laterality = laterality
        self.recording, self.bits, self.texture_seed = recording, bits, texture_seed
        self.out, self.uncertainty = Path(out), Path(uncertainty) if uncertainty else None
        if self.uncertainty and self.uncertainty.resolve() == self.out.resolve():
            raise InputError(f"{out} is named for both the image and its uncertainty. Change one.")
        needs_error = bool(uncertainty) or texture_seed is not None
        with concerning(recording):
            recording.measure_floor()
            self.model, self.scanner = prepare(
                model, recording.scanner, bits, recording.examples(), needs_error
            )

    def save(self) -> list[Path]:
        with self._writer() as write:
            for chunk in self.recording.chunks(self.bits):
                images, deviations = restore_volume(
                    chunk, self.scanner, self.model, self.texture_seed, bool(self.uncertainty)
                )
                for image, deviation in zip_longest(images, deviations):
                    write(image, deviation)
        count = len(self.recording) // self.recording.repeats
        return [
            file
            for out in (self.out, self.uncertainty)
            if out
            for file in files_written(out, count)
        ]

    def save_from(self, evaluator: Any) -> None:
        """Run an evaluator whose items end with `"pred"` in dBFS, and save those."""
        from ignite.engine import Events
        from monai.utils import convert_to_numpy

        evaluator.logger.disabled = True
        with self._writer() as write:

            def write_batch(engine: Any) -> None:
                for output in engine.state.output:
                    image, deviation = convert_to_numpy([output["pred"], output.get("uncertainty")])
                    write(image[0], deviation[0] if self.uncertainty else None)

            with evaluator.add_event_handler(Events.ITERATION_COMPLETED, write_batch):
                evaluator.run()

    @contextmanager
    def _writer(self) -> Iterator[Callable[[np.ndarray, Any], None]]:
        """Takes each B-scan's image and deviation in turn."""
        recording, indices = self.recording, iter(range(len(self.recording)))
        how = f"restored from {self.scanner.bits} bits"
        how += ", SYNTHETIC texture" * (self.texture_seed is not None)
        known = self.laterality, self.model.files
        with (
            image_output(recording, self.out, how, *known, self._levels_from()) as write_image,
            uncertainty_output(recording, self.uncertainty, *known)
            if self.uncertainty
            else nullcontext() as write_deviation,
        ):

            def write(image: np.ndarray, deviation: Any) -> None:
                if next(indices) in recording.lost:  # the model would make plausible empty space
                    image = np.full_like(image, NO_SIGNAL_DB)
                    deviation = -image
                write_image(image)
                if write_deviation:
                    write_deviation(deviation)

            yield write

    def _levels_from(self) -> np.ndarray | None:
        """The plain image's floor is the quantiser's, which would hide what was restored."""
        recording = self.recording
        if recording.scanner.display_db or not holds_pictures(self.out):
            return None
        sample = np.array([recording[index] for index in recording.spread()])
        sample = truncate(sample, recording.scanner.bits, self.scanner.bits)
        return restore_volume(sample, self.scanner, self.model)[0]
