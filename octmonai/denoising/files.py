"""Writing denoised images."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from octmonai.io.each import Writer
from octmonai.io.outputs import image_output
from octmonai.io.recordings.recording import Recording
from octmonai.io.writers import files_written
from octmonai.models.model import Prediction
from octmonai.restoration.files import ImageWriter


@dataclass
class DenoisingWriter(Writer):
    """The suffix of `out` picks the format."""

    out: Path
    laterality: str | None = None

    def write(self, item: Any, prediction: Prediction) -> list[Path]:
        scans, bscans, details = prediction
        if not isinstance(scans, Recording):
            return ImageWriter(self.out, "denoised", self.laterality).write(item, prediction)
        model, bits = details
        how = f"denoised from {bits or scans.scanner.bits} bits"
        with image_output(scans, self.out, how, self.laterality, model.files, bits=bits) as write:
            for bscan in bscans:
                write(bscan["pred"])
        return files_written(self.out, len(scans) // scans.repeats)
