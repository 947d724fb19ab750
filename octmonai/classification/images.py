"""Images to classify, with their subjects and labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, note
from octmonai.io.images.file import ImageFile
from octmonai.io.manifest import Case, read_manifest, refuse_part_folders
from octmonai.io.metadata import IntensityScale
from octmonai.io.names import Spellings
from octmonai.io.recordings.cases import (
    Cases,
    Range,
    contrasts_in,
    data_source,
    images_under,
    paired_cases,
    two_ends,
)
from octmonai.io.recordings.finding import Paths
from octmonai.signal.contrasts import CONTRASTS


class LabelledImages(Cases):
    """Images to classify, in grey or in colour. `value_range` is their stored black and white."""

    def __init__(
        self, source: Path, cases: Sequence[Case], contrast: str | None, value_range: Range
    ) -> None:
        super().__init__(source, cases, contrast or "image")
        self.contrast, self.value_range = contrast, value_range
        self.files = [with_range(file, contrast, value_range) for file in self.files]

    def __getitem__(self, index: int) -> np.ndarray:
        file, place = self.locate(index)
        return (file.colours or file.read)(place)

    def picture(self, index: int) -> np.ndarray:
        return colour_picture(*self.locate(index))


def open_labelled(
    paths: Paths | None, contrast: str | None = None, value_range: Range = None
) -> LabelledImages:
    """A folder for each class, with or without one for each subject in it; or a manifest.

    `contrast` chooses among the images of a polarization cohort.
    """
    source = data_source(paths)
    found = contrasts_in(source)
    absent, mixed = contrast and contrast not in found, not contrast and len(found) > 1
    if absent or mixed:
        remedy = f"Give --contrast {' or '.join(found)}" if found else "Leave out --contrast"
        cause = f"has no {contrast} images" if absent else f"mixes {', '.join(found)}"
        raise InputError(f"{source} {cause}. {remedy}.")
    if contrast:
        cases = paired_cases(source, contrast)
    else:
        cases = read_manifest(source, "image") if source.is_file() else _by_folder(source)
    if unlabelled := [case.paths[contrast or "image"] for case in cases if not case.label]:
        raise InputError(f"{unlabelled[0]} has no class. Put it in a class's folder, or label it.")
    if not cases:
        raise InputError(f"{source} holds no images. Give a folder that has one for each class.")
    return LabelledImages(source, cases, contrast, value_range)


def _by_folder(source: Path) -> list[Case]:
    names = [file.relative_to(source) for file in images_under(source)]
    subjects, labels = Spellings(), Spellings()
    refuse_part_folders(source, {folder for name in names for folder in name.parts[:-1]})
    if any(len(name.parts) == 2 for name in names):
        note(
            "Files outside a subject's folder count as a subject each. If several are of one "
            "person, put them in a folder, or the scores will be too good."
        )
    return [
        Case(
            subjects(name.parts[1]).lower() if len(name.parts) > 2 else name.as_posix(),
            labels(name.parts[0]) if len(name.parts) > 1 else "",
            {"image": source / name},
        )
        for name in names
    ]


def with_range(file: ImageFile, contrast: str | None, stated: Range) -> ImageFile:
    """The file with the `stated` black and white; or, if it names none, with its contrast's own."""
    if stated:
        ends = two_ends(stated, contrast or "value")
    elif contrast in CONTRASTS and not file.metadata.levels:
        ends = CONTRASTS[contrast].range
        if not 0.02 * ends[1] <= (most := float(file.read(0).max())) <= 1.5 * ends[1]:
            raise InputError(
                f"{file.path} goes up to {most:g}, but {contrast} up to {ends[1]}. "
                "Give its ends as --range."
            )
    else:
        return file
    levels = IntensityScale(scale="display", range=ends)
    return replace(file, metadata=file.metadata.changed(levels=levels))


def colour_picture(file: ImageFile, place: int) -> np.ndarray:
    """0 to 1, with axes (1 or 3 colours, row, column). It depends on no other file."""
    pixels = (file.colours or file.read)(place)
    channels = np.moveaxis(np.atleast_3d(pixels), -1, 0)
    return _levels(file).to_picture(channels[: 3 if len(channels) > 2 else 1])


def scale_of(file: ImageFile) -> str:
    return _levels(file).scale


def _levels(file: ImageFile) -> IntensityScale:
    if (levels := file.levels) == file.metadata.levels or levels.scale != "display":
        return levels
    # Stretching each file to its own range would erase the very level that may tell its class.
    assert levels.range
    if levels.range[0] < -0.01 or levels.range[1] > 1.01:
        raise InputError(
            f"{file.path} has values of no known range. Give black and white as --range."
        )
    return IntensityScale(scale="display", range=(0, 1))
