"""Finished images: a volume of them, or pairs of low-bit and full-depth ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.images import IMAGE_SUFFIXES, ImageFile, open_image_file
from octmonai.io.images.dicom import as_volumes
from octmonai.io.images.dicom_header import without_other_dicom
from octmonai.io.images.file import levels_of
from octmonai.io.metadata import Identity, ImageMetadata, IntensityScale, um_per_degree
from octmonai.io.recordings.finding import Paths, as_paths, bare_name, find_files
from octmonai.io.recordings.scans import Scans


class Images(Scans):
    """`images[i]` reads B-scan `i` as it is stored, with axes (depth, aline)."""

    def __init__(self, files: Sequence[ImageFile]) -> None:
        super().__init__(files)
        self.inputs = list(dict.fromkeys(file.path for file in files))
        first = files[0].metadata.levels
        for file in files:
            if (file.metadata.levels and file.metadata.levels.scale) != (first and first.scale):
                raise InputError(
                    f"{file.path} is on another scale than {files[0].path}. Give it apart."
                )

    @cached_property
    def levels(self) -> IntensityScale:
        """As the first file states them, or else as the values of all suggest."""
        return levels_of(self.files[0].metadata.levels, (self[index] for index in self.spread()))

    @property
    def metadata(self) -> ImageMetadata:
        """Of all the B-scans as one volume."""
        self.check_one_size()
        first = self.files[0]
        own = {"description": "", "origin_mm": (0, 0, 0), "fundus_lines": ()}
        expected = first.metadata.changed(**own)
        for file in self.files:
            if not (
                file.metadata.changed(**own) == expected and file.identity.is_of(first.identity)
            ):
                raise InputError(
                    f"{file.path} differs from {first.path} in patient, eye, pixel size or "
                    "precision, so they make no one volume. Give --out a folder."
                )
        return first.metadata.changed(levels=self.levels)

    @property
    def identity(self) -> Identity:
        sources = tuple(frame for file in self.files for frame in file.identity.sources)
        return replace(self.files[0].identity, sources=sources)

    @property
    def shape(self) -> tuple[int, int, int]:
        self.check_one_size()
        _, depths, alines = self.files[0].shape
        return len(self), depths, alines

    def picture(self, index: int, levels: IntensityScale | None = None) -> np.ndarray:
        """B-scan `index` from 0 to 1, by `levels` or else by its own file's."""
        own = self.locate(index)[0].metadata.levels
        return (levels or (own if own and own.range else self.levels)).to_picture(self[index])


def open_images(
    paths: Paths,
    series: int | None = None,
    eye_length_mm: float | None = None,
    variable: str | None = None,
) -> Images:
    """Open a file, several files or a folder. `series` counts from 1, where there are several.

    `eye_length_mm` replaces the standard eye's, in lateral sizes that are estimated from degrees.
    `variable` chooses among the arrays of a MATLAB or HDF5 file, in place of `intensity`.
    """
    found = find_series(paths, variable)
    series = 1 if series is None and len(found) == 1 else series
    if series is None or not 1 <= series <= len(found):
        listed = "; ".join(f"{n}: {describe_series(each)}" for n, each in enumerate(found[:20], 1))
        raise InputError(
            f"{as_paths(paths)[0]} holds {len(found)} series ({listed}). Choose one with --series."
        )
    if eye_length_mm is None:
        return found[series - 1]
    return Images([_of_eye(file, eye_length_mm) for file in found[series - 1].files])


def _of_eye(file: ImageFile, length_mm: float) -> ImageFile:
    if not 14 <= length_mm <= 40:
        raise InputError(f"an eye of {length_mm:g} mm is no person's. Give its axial length in mm.")
    if not (assumed := file.metadata.eye_length_mm):
        raise InputError(f"{file.path} has no sizes in degrees. Leave out --eye-length-mm.")
    factor, (step, depth, aline) = (
        um_per_degree(length_mm) / um_per_degree(assumed),
        file.metadata.spacing_um,
    )
    sizes = step and step * factor, depth, aline and aline * factor
    return replace(file, metadata=file.metadata.changed(spacing_um=sizes, eye_length_mm=length_mm))


def find_series(paths: Paths, variable: str | None = None) -> list[Images]:
    groups: dict[str | None, list[ImageFile]] = {}
    for path in without_other_dicom(find_files(paths, IMAGE_SUFFIXES)):
        for file in open_image_file(path, variable):
            groups.setdefault(file.series and file.series[0], []).append(file)
    if not groups:
        raise InputError("no input is given. Name the images: --dataset_dir PATH in a bundle.")
    return [
        Images(volume)
        for files in groups.values()
        for volume in (as_volumes(files) if files[0].format == "DICOM" else [files])
    ]


def describe_series(images: Images) -> str:
    metadata, (_, depths, alines) = images.files[0].metadata, images.files[0].shape
    eye = {"L": "left eye", "R": "right eye", None: None}[metadata.laterality]
    return ", ".join(filter(None, (f"{len(images)} × {depths} × {alines}", metadata.pattern, eye)))


class Pairs(Images):
    """Low-bit images, each with the full-depth one of the same name under `references`."""

    def __init__(self, low: Paths, reference: Paths) -> None:
        inputs, partners = _by_name(low), _by_name(reference)
        if len(inputs) == len(partners) == 1:
            partners = dict(zip(inputs, partners.values(), strict=True))
        for name in sorted(inputs.keys() ^ partners.keys()):
            raise InputError(
                f"{(inputs | partners)[name]} has no partner of the same name in the other folder. "
                "Add one, or remove it."
            )
        super().__init__([file for path in inputs.values() for file in open_image_file(path)])
        self.references = Images(
            [file for name in inputs for file in open_image_file(partners[name])]
        )
        for file, partner in zip(self.files, self.references.files, strict=False):
            if file.shape != partner.shape or len(self) != len(self.references):
                raise InputError(
                    f"{file.path} has shape {file.shape} and {partner.path} "
                    f"{partner.shape}. Make them alike."
                )
        if self.levels.scale != self.references.levels.scale:
            raise InputError(
                f"{self} and {self.references} are on different scales. Export both alike."
            )

    def fingerprint(self) -> str:
        return super().fingerprint() + self.references.fingerprint()

    def shared_levels(self, indices: Sequence[int]) -> IntensityScale:
        """One range for values such as dBFS, from the B-scans in `indices`. Pictures and linear
        intensities have a range of their own, and get none."""
        own = self.files[0].metadata.levels
        if own and own.scale != "dbfs":
            return IntensityScale(scale=own.scale)
        low, full = (
            np.concatenate([side[at].ravel() for at in self.spread(indices)])
            for side in (self, self.references)
        )
        black, white = float(np.percentile(full, 10)), float(max(low.max(), full.max()))
        return IntensityScale(scale=self.levels.scale, range=(black, max(white, black + 1e-9)))


def _by_name(paths: Paths) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for root in as_paths(paths):
        for path in find_files(root, IMAGE_SUFFIXES):
            name = bare_name(path, root).as_posix()
            if named.setdefault(name, path) != path:
                raise InputError(f"{path} and {named[name]} have the same name. Rename one.")
    return named


def open_intensity(paths: list[Path], series: int | None = None) -> Images:
    """Synthetic contrast is ophthalmic tomography too, and an archive may send it back."""
    images = open_images(paths, series)
    if images.metadata.description.startswith("SYNTHETIC"):
        raise InputError(f"{images} holds synthetic contrast. Give the intensity images.")
    return images
