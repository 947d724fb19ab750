"""What the viewer can show of a recording or of images, computed when it is asked for."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from octmonai.errors import without_notes
from octmonai.io.images.file import ImageFile
from octmonai.io.metadata import ImageMetadata, IntensityScale
from octmonai.io.recordings.finding import in_natural_order
from octmonai.io.recordings.images import Images
from octmonai.io.recordings.recording import Recording
from octmonai.scanner.profile import NO_SIGNAL_DB, Scanner
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.contrasts import SHOWN, intensity_picture, overlay, tissue_mask
from octmonai.signal.display import with_levels
from octmonai.signal.noise import at_bits, with_measured_floor
from octmonai.signal.polarimetry import measure_place
from octmonai.signal.quantisation import FULL_BITS, quantisation_db, truncate
from octmonai.signal.repeats import average_power


@dataclass(frozen=True)
class Request:
    index: int
    bits: int = 0  # to truncate to
    a2: float = 0.0  # added to the profile's dispersion
    a3: float = 0.0


class Picture(NamedTuple):
    values: np.ndarray  # (depth, aline)
    unit: str
    marks: list[str]  # whatever about it is estimated, synthetic or lossy
    colours: np.ndarray | None = None


class ImageLayers:
    names: Sequence[str] = ("plain", "denoised")

    def __init__(self, scans: Any) -> None:
        self.scans, self.metadata = scans, scans.files[0].metadata

    @property
    def count(self) -> int:
        return len(self.scans)

    def describe(self) -> dict[str, Any]:
        """Nothing here tells of the patient."""
        scale = self.scans.files[0].levels
        return {
            "levels": (0, 1) if scale.scale == "linear" else scale.range,
            "spacing_um": self.metadata.spacing_um,
        }

    def picture(self, layer: str, request: Request) -> Picture:
        image, scale = self.scans[request.index], self.scans.files[0].levels
        words = ("SYNTHETIC", "LOSSY", "restored", "denoised", "simulated")
        marks = [word.upper() for word in words if word in self.metadata.description]
        if scale.scale == "linear":
            image = scale.to_picture(image)
        if layer == "denoised":
            image, marks = self._denoised(image), [*marks, "DENOISED"]
        return Picture(
            image, {"dbfs": "dBFS", "linear": "(fourth root)"}.get(scale.scale, ""), marks
        )

    def image(self, request: Request) -> Images:
        """One B-scan, to segment."""
        file, place = self.scans.locate(request.index)
        return Images([replace(file, shape=(1, *file.shape[1:]), read=lambda _: file.read(place))])

    def place(self, index: int) -> tuple[Path, int]:
        """The file and B-scan in a table of boundaries, where a series goes by its first file."""
        file, place = self.scans.locate(index)
        if file.format == "DICOM":
            return in_natural_order(self.scans.inputs)[0], index
        return file.path, place

    @staticmethod
    def _denoised(image: np.ndarray) -> np.ndarray:
        from octmonai.denoising.model import denoise

        return denoise(image)


class FringeLayers(ImageLayers):
    """`second` is the other polarization channel, and `arrived` counts a stream's B-scans."""

    def __init__(
        self,
        recording: Recording,
        second: Recording | None = None,
        arrived: Callable[[], int] | None = None,
    ) -> None:
        self.scans, self.second, self.arrived = recording, second, arrived or recording.__len__
        self.names = ["plain", "restored", "denoised", "uncertainty", *(SHOWN if second else ())]
        self._examples = [recording[at] for at in recording.spread([0] if arrived else None)]
        with without_notes():
            self.scanner = with_measured_floor(recording.scanner, self._examples, recording.blanks)
        self.metadata = ImageMetadata.of_scanner(self.scanner, "", IntensityScale(scale="dbfs"))
        self._restoration = lru_cache(16)(self._prepared)

    @property
    def count(self) -> int:
        return self.arrived() // self.scans.repeats

    def describe(self) -> dict[str, Any]:
        images = np.hstack([reconstruct_bscan(codes, self.scanner) for codes in self._examples])
        with without_notes():
            levels = with_levels(self.scanner, images[None]).display
        return {"levels": levels, "spacing_um": self.metadata.spacing_um, "bits": self.scanner.bits}

    def picture(self, layer: str, request: Request) -> Picture:
        recording, scanner, bits = (
            self.scans,
            self.tuned(self.scanner, request),
            request.bits or self.scanner.bits,
        )
        run = range(request.index * recording.repeats, (request.index + 1) * recording.repeats)
        marks = (
            ["LOSSY"] * scanner.lossy
            + ["SIMULATED"] * scanner.simulated
            + [f"{bits} OF {scanner.bits} BITS"] * (bits < scanner.bits)
        )
        if not (intact := [at for at in run if at not in recording.lost]):
            return Picture(
                np.full(recording.image_shape[1:], NO_SIGNAL_DB, np.float32), "dBFS", ["LOST"]
            )
        codes = np.array([truncate(recording[at], scanner.bits, bits) for at in intact])
        if layer in SHOWN:
            return self._polarization(layer, codes, intact, request, marks)
        if layer == "plain":
            coarse = at_bits(scanner, bits, self._examples)
            return Picture(
                average_power(
                    np.array([reconstruct_bscan(own, coarse) for own in codes]), len(codes)
                )[0],
                "dBFS",
                marks,
            )
        restoration = self._restoration(bits)
        restoration = replace(restoration, scanner=self.tuned(restoration.scanner, request))
        images, deviations = restoration.volume(codes, layer == "uncertainty")
        if layer == "uncertainty":
            return Picture(deviations.mean(axis=0), "dB", [*marks, "ESTIMATED ERROR"])
        marks += ["RESTORED"] * restoration.changes_the_image
        if layer == "denoised":
            images, marks = self._denoised(images), [*marks, "DENOISED"]
        return Picture(average_power(images, len(images))[0], "dBFS", marks)

    def image(self, request: Request) -> Images:
        values, bits = self.picture("restored", request).values, request.bits or self.scanner.bits
        coarse = (
            quantisation_db(self.scanner.replace(bit_depth=bits, reference=None))
            if bits < FULL_BITS
            else None
        )
        metadata = self.metadata.changed(quantiser_db=coarse)
        shape = (1, len(values), values.shape[1])
        return Images(
            [ImageFile(Path("this B-scan"), "fringes", shape, lambda _: values, metadata)]
        )

    def place(self, index: int) -> tuple[Path, int]:
        return self.scans.files[0].path, index

    def profile(self, request: Request) -> str:
        layout = self.scans.layout
        return self.tuned(
            layout.without(*["reference"] * self.scans.own_references), request
        ).to_yaml()

    @staticmethod
    def tuned(scanner: Scanner, request: Request) -> Scanner:
        if not (request.a2 or request.a3):
            return scanner
        terms = itertools.zip_longest(scanner.dispersion, (request.a2, request.a3), fillvalue=0)
        return scanner.replace(dispersion=[round(own + added, 3) for own, added in terms])

    def _prepared(self, bits: int) -> Any:
        from octmonai.restoration.model import FringeModel

        with without_notes():
            return FringeModel.load(None).prepare(self.scanner, bits, self._examples)

    def _polarization(
        self, layer: str, codes: np.ndarray, run: list[int], request: Request, marks: list[str]
    ) -> Picture:
        assert self.second
        bits = request.bits or self.scanner.bits
        other = [truncate(self.second[at], self.scanner.bits, bits) for at in run]
        first = self.tuned(self._restoration(bits).scanner, request)
        found = measure_place(
            [codes, other], (first, self.tuned(self.second.scanner, request).at_bits(bits))
        )
        picture, values = (
            intensity_picture(found.intensity, IntensityScale(scale="dbfs")),
            getattr(found, layer),
        )
        colours = overlay(picture, tissue_mask(picture), values, SHOWN[layer])
        return Picture(values, "" if layer == "dopu" else "°", marks, colours)
