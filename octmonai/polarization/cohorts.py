"""Intensity images, each with the polarization contrast that was measured with it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from octmonai.errors import InputError, note
from octmonai.io.images import ImageFile
from octmonai.io.images.file import coloured_share
from octmonai.io.manifest import Case
from octmonai.io.metadata import IntensityScale
from octmonai.io.recordings.cases import (
    COLUMNS,
    Cases,
    Range,
    data_source,
    open_single,
    paired_cases,
    two_ends,
)
from octmonai.io.recordings.finding import Paths
from octmonai.io.recordings.scans import Scans
from octmonai.models.card import ModelCard
from octmonai.signal.contrasts import CONTRASTS, intensity_picture, tissue_mask

_SCALES = {"db": "dbfs", "linear": "linear"}


class Site(NamedTuple):
    """One B-scan, as images (depth, aline)."""

    picture: np.ndarray  # of intensity, 0 to 1
    mask: np.ndarray
    contrasts: dict[str, np.ndarray]  # 0 to 1
    tissue: np.ndarray  # 0 where there is none, or it is not known


class PolarizationSet(Cases):
    """`ranges` holds the stored values that stand for each contrast's lowest and highest."""

    def __init__(
        self,
        source: Path,
        cases: Sequence[Case],
        ranges: dict[str, Range],
        stated: IntensityScale | None,
        optics: dict[str, Any],
    ) -> None:
        super().__init__(source, cases, "intensity")
        self.stated = stated
        self.partners = {
            name: Scans([open_single(case.paths[name], name) for case in cases])
            for name in COLUMNS[1:]
            if name in cases[0].paths
        }
        self.contrasts = [name for name in CONTRASTS if name in self.partners]
        for partner in self.partners.values():
            for file, own in zip(partner.files, self.files, strict=True):
                if file.shape != own.shape:
                    raise InputError(
                        f"{file.path} has shape {file.shape} and {own.path} {own.shape}. "
                        "Make them alike."
                    )
        self.ranges = {
            name: _checked_range(self.partners[name], name, ranges[name]) for name in self.contrasts
        }
        ordinary = self.partners["ordinary"].files if "ordinary" in self.partners else []
        self._levels = {f.path: intensity_levels(f, stated) for f in (*self.files, *ordinary)}
        self.levels = self._levels[self.files[0].path]
        for path, levels in self._levels.items():
            if (levels.scale == "display") != (self.levels.scale == "display"):
                raise InputError(
                    f"{path} is on another scale than {self.files[0].path}. Export them alike."
                )
        self.optics = optics_of(self.files[0], **optics)

    def site(self, index: int, seen_by: str = "intensity") -> Site:
        """`seen_by="ordinary"` gives the second scanner's picture, with the first's mask."""
        picture = intensity_picture(self[index], self._levels[self.locate(index)[0].path])
        mask = tissue_mask(picture)
        if seen_by != "intensity":
            file, place = self.partners[seen_by].locate(index)
            picture = intensity_picture(file.read(place), self._levels[file.path])
        contrasts = {
            name: np.clip(
                (self.partners[name][index].astype(np.float32) - low) / (high - low), 0, 1
            )
            for name, (low, high) in self.ranges.items()
        }
        known = self.partners.get("tissue")
        return Site(picture, mask, contrasts, known[index] if known else np.zeros_like(mask, "u1"))

    def fingerprint(self) -> str:
        return super().fingerprint() + "".join(
            self.partners[c].fingerprint() for c in self.contrasts
        )


def open_polarization(
    paths: Paths | None,
    dopu_range: Range = None,
    retardation_range: Range = None,
    intensity_scale: str | None = None,
    intensity_range: Range = None,
    pixel_um: Range = None,
    wavelength_nm: float | None = None,
    trained: ModelCard | None = None,
) -> PolarizationSet:
    """Open a manifest or a folder of paired images, and check every value before any work.

    What was stated for the files that a model was `trained` on holds for others of their type.
    """
    source = data_source(paths)
    cases = paired_cases(source)
    if not cases or not set(CONTRASTS) & set(cases[0].paths):
        raise InputError(
            f"{source} has no intensity images with dopu or retardation partners. Use those words "
            "in the names of the files or folders, or as the columns of a manifest."
        )
    ranges = {"dopu": dopu_range, "retardation": retardation_range}
    stated = stated_levels(intensity_scale, intensity_range)
    if trained:
        first = {name: open_single(path, name) for name, path in cases[0].paths.items()}
        stated = stated or remembered_levels(trained, first["intensity"])
        for name, (low, high, dtype) in trained.data.get("ranges", {}).items():
            if name in first and first[name].read(0).dtype.name == dtype:
                ranges[name] = ranges[name] or (low, high)
    optics = {"pixel_um": pixel_um, "wavelength_nm": wavelength_nm}
    return PolarizationSet(source, cases, ranges, stated, optics)


def remembered_levels(card: ModelCard, file: ImageFile) -> IntensityScale | None:
    """The intensity scale that was stated for a model's training, if `file` is of that type."""
    own = file.metadata.levels
    if (own and own.scale != "display") or card.data.get("stated_for") != file.read(0).dtype.name:
        return None
    note("The intensities are read on the scale that was stated for the model's training.")
    return card.intensity


def stated_levels(scale: str | None, black_and_white: Range) -> IntensityScale | None:
    if scale not in (None, *_SCALES) or (scale and black_and_white):
        raise InputError("give the intensity's scale as db or linear, or its range, but not both.")
    if black_and_white:
        return IntensityScale(scale="display", range=two_ends(black_and_white, "intensity"))
    return IntensityScale(scale=_SCALES[scale]) if scale else None  # type: ignore[arg-type]


def intensity_levels(file: ImageFile, stated: IntensityScale | None) -> IntensityScale:
    """What the file says of itself; else what the user says; else what leaves no doubt."""
    own = file.metadata.levels
    if own and (own.scale != "display" or not stated):
        return own
    negative = np.median(file.read(0)) < 0
    if stated and not (negative and stated.scale == "linear"):
        return stated
    if not negative:
        raise InputError(
            f"{file.path} does not say what its values mean. Give --intensity-scale db or linear, "
            "or black and white as --intensity-range."
        )
    return IntensityScale(scale="dbfs")


def optics_of(file: ImageFile, pixel_um: Range, wavelength_nm: float | None) -> dict[str, float]:
    """Those of `depth_um`, `aline_um` and `wavelength_nm` that the user or the file gives."""
    if min([*(pixel_um or ()), 1 if wavelength_nm is None else wavelength_nm]) <= 0:
        raise InputError("a pixel size or wavelength must be above 0. Correct it.")
    given = [*(pixel_um or ()), None, None]
    _, depth, aline = file.metadata.spacing_um
    found = {"depth_um": given[0] or depth, "aline_um": given[1] or aline}
    found["wavelength_nm"] = wavelength_nm or file.metadata.wavelength_nm
    return {key: value for key, value in found.items() if value}


def _checked_range(scans: Scans, name: str, stated: Range) -> tuple[float, float]:
    lowest, highest = CONTRASTS[name].range
    remedy = f"Give the stored values that stand for {lowest} and {highest} as --{name}-range."
    ends = two_ends(stated, name) if stated else (lowest, highest)
    slack, most = 0.02 * abs(ends[1] - ends[0]), -np.inf
    for index in range(len(scans)):
        file, place = scans.locate(index)
        if file.colours and coloured_share(file.colours(place)) > 0.005:
            raise InputError(
                f"{file.path} is colour-mapped, so its values are lost. Export the {name} in grey "
                "or as an array."
            )
        values = file.read(place)
        if not stated and values.dtype.kind != "f":
            raise InputError(
                f"{file.path} holds whole numbers, which could mean any {name}. {remedy}"
            )
        low, high = float(values.min()), float(values.max())
        if low < min(ends) - slack or high > max(ends) + slack:
            raise InputError(f"{file.path} holds values from {low:g} to {high:g}. {remedy}")
        most = max(most, high)
    if most - min(ends) < 0.07 * abs(ends[1] - ends[0]):  # radians, or 12 bits in a word
        raise InputError(f"{scans} goes no higher than {most:g}, of {max(ends):g}. {remedy}")
    return ends
