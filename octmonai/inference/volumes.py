"""Restoring a whole recording into files, from the command line or from a bundle."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError, concerning
from octmonai.inference.model import Model
from octmonai.inference.outputs import image_output, uncertainty_output
from octmonai.inference.restoration import (
    ModelSource,
    as_model,
    match,
    restore_bscan,
    restore_volume,
)
from octmonai.io.writers import Write, files_written, holds_pictures
from octmonai.recordings import Recording
from octmonai.scanner import Scanner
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
        scanner, model = recording.scanner_at(bits), as_model(model)
        with concerning(recording):
            matched = match(model, scanner, bool(uncertainty) or texture_seed is not None)
        self.model: Model = matched[0]
        self.scanner: Scanner = matched[1]

    def save(self) -> list[Path]:
        with ExitStack() as files:
            write_image, write_deviation = self._open(files)
            indices = iter(range(len(self.recording)))
            for chunk in self.recording.chunks(self.bits):
                images, deviations = restore_volume(
                    chunk, self.scanner, self.model, self.texture_seed, bool(self.uncertainty)
                )
                # The model would make plausible empty space of a lost B-scan.
                lost = [next(indices) in self.recording.lost for _ in chunk]
                images[lost] = NO_SIGNAL_DB
                if self.uncertainty:
                    deviations[lost] = -NO_SIGNAL_DB
                for image in images:
                    write_image(image)
                for deviation in deviations:
                    write_deviation(deviation)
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
        with ExitStack() as files:
            write_image, write_deviation = self._open(files)

            def write(engine: Any) -> None:
                for output in engine.state.output:
                    write_image(convert_to_numpy(output["pred"])[0])
                    if self.uncertainty:
                        write_deviation(convert_to_numpy(output["uncertainty"])[0])

            with evaluator.add_event_handler(Events.ITERATION_COMPLETED, write):
                evaluator.run()

    def _open(self, files: ExitStack) -> tuple[Write, Write]:
        recording, how = self.recording, f"restored from {self.scanner.bits} bits"
        how += ", SYNTHETIC texture" * (self.texture_seed is not None)
        levels = None
        if holds_pictures(self.out) and not recording.scanner.display_db:
            # The plain image's floor is the quantiser's, which would hide what was restored.
            sample = [recording[index] for index in recording.spread()]
            sample = [
                truncate(codes, recording.scanner.bits, self.scanner.bits) for codes in sample
            ]
            levels = np.array(
                [restore_bscan(codes, self.scanner, self.model).image for codes in sample]
            )
        images = files.enter_context(
            image_output(recording, self.out, how, self.laterality, self.model.files, levels)
        )
        if not self.uncertainty:
            return images, lambda _: None
        return images, files.enter_context(
            uncertainty_output(recording, self.uncertainty, self.laterality, self.model.files)
        )
