"""Images with subjects and labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, note
from octmonai.io.atomic import identity
from octmonai.io.images import IMAGE_SUFFIXES, ImageFile, open_image_file
from octmonai.io.manifest import MANIFEST, Case, read_manifest, refuse_part_folders
from octmonai.io.metadata import IntensityScale
from octmonai.io.names import Spellings
from octmonai.io.recordings.finding import Paths, as_paths, files_under
from octmonai.io.recordings.scans import Scans


class Cases(Scans):
    """The B-scans of one column of a data set. `case_of[i]` is B-scan `i`'s row."""

    def __init__(self, source: Path, cases: Sequence[Case], column: str) -> None:
        self.source, self.cases = source, cases
        seen: dict[tuple[int, int], Case] = {}
        for case in cases:
            if seen.setdefault(identity(case.paths[column]), case) is not case:
                raise InputError(f"{source} lists {case.paths[column]} twice. Keep one of them.")
        super().__init__([open_single(case.paths[column]) for case in cases])
        pairs = zip(cases, self.files, strict=True)
        self.case_of = [case for case, file in pairs for _ in range(file.shape[0])]
        self.classes = sorted({case.label for case in cases} - {""})
        self.inputs = [source, *(path for case in cases for path in case.paths.values())]
        self.simulated = any("simulated" in file.metadata.description for file in self.files)

    def __str__(self) -> str:
        return str(self.source)


class LabelledImages(Cases):
    """Images to classify, in grey or in colour."""

    def __getitem__(self, index: int) -> np.ndarray:
        file, place = self.locate(index)
        return (file.colours or file.read)(place)

    def picture(self, index: int) -> np.ndarray:
        return colour_picture(*self.locate(index))


def open_labelled(paths: Paths | None) -> LabelledImages:
    """A folder for each class, with or without one for each subject in it; or a manifest."""
    source = data_source(paths)
    if source.is_file():
        cases = read_manifest(source, "image")
    else:
        names = [file.relative_to(source) for file in images_under(source)]
        subjects, labels = Spellings(), Spellings()
        cases = [
            Case(
                subjects(name.parts[1]).lower() if len(name.parts) > 2 else name.as_posix(),
                labels(name.parts[0]) if len(name.parts) > 1 else "",
                {"image": source / name},
            )
            for name in names
        ]
        refuse_part_folders(source, {folder for name in names for folder in name.parts[:-1]})
        if any(len(name.parts) == 2 for name in names):
            note("Files outside a subject's folder count as a subject each. If several are of one "
                 "person, put them in a folder, or the scores will be too good.")  # fmt: skip
    if unlabelled := [case.paths["image"] for case in cases if not case.label]:
        raise InputError(f"{unlabelled[0]} has no class. Put it in a class's folder, or label it.")
    if not cases:
        raise InputError(f"{source} holds no images. Give a folder that has one for each class.")
    return LabelledImages(source, cases, "image")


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
        raise InputError(f"{file.path} has values of no known range. Scale them to 0 to 1.")
    return IntensityScale(scale="display", range=(0, 1))


def data_source(paths: Paths | None) -> Path:
    """The one folder or manifest that is named. A folder's own manifest stands for it."""
    found = as_paths(paths or [])
    if len(found) != 1 or not (found[0].is_dir() or found[0].suffix.lower() in (".csv", ".tsv")):
        named = f"{found[-1]} is no data set" if found else "no data is given"
        raise InputError(f"{named}. Name one folder or CSV manifest: --dataset_dir in a bundle.")
    if not found[0].exists():
        raise InputError(f"{found[0]} does not exist. Check the path.")
    return found[0] / MANIFEST if (found[0] / MANIFEST).is_file() else found[0]


def images_under(folder: Path) -> list[Path]:
    return files_under(folder, IMAGE_SUFFIXES)


def open_single(path: Path) -> ImageFile:
    if len(series := open_image_file(path)) != 1:
        raise InputError(f"{path} holds {len(series)} series. Save one with `octmonai convert`.")
    return series[0]
