"""What travels with an image from file to file, beside its pixels."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from octmonai.scanner import Scanner

Vector = tuple[float, float, float]
Size = PositiveFloat | None
Pattern = Literal[
    "line",
    "raster",
    "radial",
    "cross",
    "grid",
    "circle",
    "concentric circle",
    "circle-raster",
    "circle-radial",
]


DOWNWARD = ((0, 0, -1), (0, 1, 0), (1, 0, 0))  # the `directions` of a raster that starts at the top
STANDARD_EYE_MM = 24.0


def um_per_degree(eye_length_mm: float) -> float:
    """On the retina, by Bennett, Rudnicka and Edgar (Graefe's Archive 232:361, 1994)."""
    return 13.06 * (eye_length_mm - 1.82)


class IntensityScale(BaseModel):
    """What the values mean. `display` is ready to look at; `linear` is shown as its fourth root."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    scale: Literal["dbfs", "linear", "display"]
    range: tuple[float, float] | None = None  # black and white

    def to_picture(self, image: np.ndarray) -> np.ndarray:
        assert self.range
        share = np.subtract(image, self.range[0], dtype=np.float32)
        share /= self.range[1] - self.range[0]
        share = share.clip(0, 1, out=share)
        return share**0.25 if self.scale == "linear" else share

    def to_db(self, image: np.ndarray) -> np.ndarray:
        """Decibels from any origin. A picture is taken to span 40 dB."""
        if self.scale == "display":
            return 40 * self.to_picture(image)
        return image if self.scale == "dbfs" else 10 * np.log10(np.maximum(image, 1e-6))

    def from_picture(self, picture: np.ndarray) -> np.ndarray:
        assert self.range
        share = picture.clip(0, 1) ** (4 if self.scale == "linear" else 1)
        return self.range[0] + (self.range[1] - self.range[0]) * share


class ImageMetadata(BaseModel):
    """Kept as JSON in the formats that have no fields for all of it. It holds no patient detail."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    octmonai: Literal[1] = 1  # the version of this format
    description: str = ""
    levels: IntensityScale | None = None
    spacing_um: tuple[Size, Size, Size] = (None, None, None)  # bscan, depth, aline; in tissue
    # Of the same axes, toward the patient's left, back and head. The default is a usual eye scan.
    directions: tuple[Vector, Vector, Vector] = ((0, 0, 1), (0, 1, 0), (1, 0, 0))
    origin_mm: Vector = (0, 0, 0)  # of the first pixel, along those three ways
    laterality: Literal["L", "R"] | None = None
    pattern: Pattern | None = None
    wavelength_nm: Size = None
    eye_length_mm: Size = None  # set if the lateral sizes are estimates, from degrees and this
    quantiser_db: float | None = None  # the level of a coarse converter's noise, in dBFS
    trained_its_synthesizer: bool | None = None  # synthetic, of an image that the model has seen
    label_of: str | None = None  # for a label map: the format of its image
    # Of B-scans that are not parallel, as `from_fundus_lines` takes them. Too long for a comment.
    fundus_lines: tuple[tuple[float, float, float, float], ...] = Field(default=(), exclude=True)

    @classmethod
    def of_scanner(cls, scanner: Scanner, description: str, levels: IntensityScale | None) -> Self:
        """For an image that was made from this scanner's fringes."""
        return cls(
            description=description + ", of simulated fringes" * scanner.simulated,
            levels=levels,
            spacing_um=scanner.spacing_um,
            wavelength_nm=scanner.centre_nm,
        )

    @classmethod
    def parse(cls, text: str | bytes | None) -> Self | None:
        """The metadata in a comment field, if it is one of ours."""
        try:
            metadata = cls.model_validate_json(text or "")
        except ValidationError:
            return None
        return metadata if "octmonai" in metadata.model_fields_set else None

    def changed(self, **metadata: object) -> Self:
        return self.model_validate(dict(self) | metadata)

    def affine(self) -> np.ndarray:
        """From (bscan, depth, aline) to RAS, as NIfTI and MONAI have it: in millimetres if both
        sizes within a B-scan are known, and else in pixels. An unknown B-scan step counts as 1."""
        bscan, depth, aline = self.spacing_um
        sizes = (
            [(bscan or 1000) / 1000, depth / 1000, aline / 1000] if depth and aline else [1, 1, 1]
        )
        affine = np.eye(4)
        affine[:3, :3] = np.transpose(self.directions) * sizes * [[-1], [-1], [1]]
        affine[:3, 3] = np.multiply(self.origin_mm, [-1, -1, 1])
        return affine


class SourceFrame(NamedTuple):
    """A B-scan's place in a DICOM file and in the eye. What the file does not state is empty."""

    path: Path
    number: int  # in the file, from 1
    uid: str
    stack: str
    in_stack: int
    instance: int
    spacing: tuple[float, ...]  # in mm: depth, aline
    position: tuple[float, ...]
    cosines: tuple[float, ...]
    line: tuple[float, ...]  # on the fundus photograph: start x, start y, end x, end y
    curved: bool


@dataclass(frozen=True)
class Identity:
    """Patient, study and source frames. They go only into DICOM output, and never print."""

    attributes: dict[str, str] = field(default_factory=dict, repr=False)  # by DICOM keyword
    sources: tuple[SourceFrame, ...] = field(default=(), repr=False)  # one for each B-scan
    acquisition: str = field(default="", repr=False)  # tells one series' scans apart

    def is_of(self, other: "Identity") -> bool:
        """Whether both are of one patient and study."""
        keys = ("PatientID", "PatientName", "PatientBirthDate", "StudyInstanceUID", "StudyDate")
        return all(self.attributes.get(key) == other.attributes.get(key) for key in keys)


def are_parallel(ways: np.ndarray) -> bool:
    """Whether all the rows point the first one's way, within 3°."""
    lengths = np.linalg.norm(ways, axis=1)
    return bool((ways @ ways[0] >= np.cos(np.radians(3)) * lengths * lengths[0]).all())


def from_fundus_lines(lines: np.ndarray) -> dict[str, object]:
    """`directions` from each B-scan's (start x, start y, end x, end y) on a fundus picture.

    On such a picture the patient's left is to the right, and y runs toward the feet.
    """
    x, y = lines[0, 2:] - lines[0, :2]
    if not (length := float(np.hypot(x, y))) > 0:
        return {}
    along = np.array([x, 0, -y]) / length
    across = np.cross(along, (0, 1, 0))
    moved_x, moved_y = lines[-1, :2] - lines[0, :2]
    across *= -1 if across @ (moved_x, 0, -moved_y) < 0 else 1
    ways = lines[:, 2:] - lines[:, :2]
    return {
        "directions": ((across + 0).tolist(), (0, 1, 0), (along + 0).tolist()),
        "fundus_lines": () if are_parallel(ways) or not ways.any(axis=1).all() else lines.tolist(),
    }
