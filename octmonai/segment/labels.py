"""Boundaries that a person drew or corrected: a `boundaries.csv`, or a folder of label images."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from octmonai.errors import InputError, note
from octmonai.io.batches import image_volumes
from octmonai.io.boundaries import match_names, read_boundaries, read_foveas
from octmonai.io.images import IMAGE_SUFFIXES
from octmonai.io.names import name_key
from octmonai.io.recordings.finding import Paths, all_files, bare_name
from octmonai.io.recordings.images import Images, open_images
from octmonai.io.recordings.scans import Scans, Split

RETINA, CHOROID = 1, 2


class DrawnBoundaries:
    """Those in `source` for the volumes `items`, whose label images have the same relative
    paths."""

    def __init__(self, source: str | PathLike[str], items: Sequence[dict[str, Any]]) -> None:
        self.source, self._tables, self._foveas = Path(source), {}, {}
        files = [item["image"][0] for item in items]
        if self.source.suffix.lower() in (".csv", ".tsv", ".txt"):
            self._tables, self._foveas = read_boundaries(self.source), read_foveas(self.source)
            self._names: dict[Path, Any] = match_names(self.source, list(self._tables), files)
            if unused := self._tables.keys() - self._names.values():
                note(
                    f"{self.source} has {len(unused)} files that are not given, such as "
                    f"{min(unused)}."
                )
        else:
            found = all_files(self.source, IMAGE_SUFFIXES)
            labels = {name_key(bare_name(path, self.source).as_posix()): path for path in found}
            keys = (name_key(item["name"].as_posix()) for item in items)
            self._names = {
                file: labels[key] for file, key in zip(files, keys, strict=True) if key in labels
            }
            if len(found) == len(files) == 1:
                self._names = {files[0]: found[0]}
        if not self._names:
            raise InputError(
                f"{source} has nothing for {files[0]} or the other images. Name them alike."
            )

    def has(self, item: dict[str, Any]) -> bool:
        return item["image"][0] in self._names

    def of(self, images: Images) -> tuple[np.ndarray | None, tuple[int, int] | None]:
        """The rows (bscan, boundary, aline) with NaN where none is drawn, and any fovea."""
        name = next((self._names[path] for path in images.inputs if path in self._names), None)
        if name is None:
            return None, None
        if isinstance(name, Path):
            labels = open_images(name)
            if labels.shape != images.shape:
                raise InputError(
                    f"{name} has shape {labels.shape} and {images} {images.shape}. Make them alike."
                )
            return np.array(
                [rows_of_labels(_label_map(labels, at)) for at in range(len(labels))]
            ), None
        (bscans, depths, alines), table = images.shape, self._tables[name]
        places, values = np.array(list(table)), np.array(list(table.values()))
        if (places >= (bscans, alines)).any() or (values > depths).any():
            raise InputError(
                f"{self.source}: {name} has rows beyond its {bscans} B-scans of {depths} × "
                f"{alines}, "
                "which count from 0. Give that image's own table."
            )
        if (crossed := (np.diff(values) < -1).any(axis=1)).any():
            bscan, aline = places[crossed][0]
            raise InputError(
                f"{self.source}: the boundaries of {name} cross at B-scan {bscan}, A-line {aline}. "
                "Keep the order ILM, BM, CSI."
            )
        rows = np.full((bscans, 3, alines), np.nan)
        rows[places[:, 0], :, places[:, 1]] = values
        return rows, self._foveas.get(name)


def rows_of_labels(labels: np.ndarray) -> np.ndarray:
    """Boundaries halfway between two pixels. BM and the CSI end where a higher label begins.

    >>> rows_of_labels(np.array([[0, 1, 1, 2, 0]]).T).ravel().tolist()
    [0.5, 2.5, 3.5]
    """
    choroid = labels == CHOROID
    rows = (
        np.array([(labels > 0).argmax(0), choroid.argmax(0), len(labels) - choroid[::-1].argmax(0)])
        - 0.5
    )
    rows[0, ~labels.any(axis=0) | (labels[0] > 0)] = np.nan
    rows[
        1:, ~(choroid.any(axis=0) & (labels == RETINA).any(axis=0)) | (labels > CHOROID).any(axis=0)
    ] = np.nan
    return rows


def _label_map(labels: Images, index: int) -> np.ndarray:
    path = labels.locate(index)[0].path
    values = labels[index]
    if path.suffix.lower() == ".png":  # whose palette is only for looking at
        with Image.open(path) as picture:
            values = np.asarray(picture) if picture.mode == "P" else values
    if values.any() and not (values == RETINA).any():
        raise InputError(f"{path} has no label 1. Use 1 for the retina and 2 for the choroid.")
    return values


class LabelledScans(Scans):
    """The B-scans of `images` for which `truth` has boundaries."""

    def __init__(self, images: Paths | None, truth: str | PathLike[str] | None) -> None:
        if not truth:
            raise InputError(
                "no labels are given. Name a boundaries.csv or a folder of them as --truth."
            )
        items = image_volumes(images, truth)
        drawn = DrawnBoundaries(truth, items)
        self.bscans: list[tuple[Images, int, np.ndarray]] = []
        self.names: list[str] = []
        files = []
        for item in filter(drawn.has, items):
            volume = open_images(item["image"])
            for at, rows in enumerate(drawn.of(volume)[0]):  # type: ignore[arg-type]
                if np.isfinite(rows[2]).any():
                    file, place = volume.locate(at)
                    read = partial(_one_bscan, file.read, place)
                    files.append(replace(file, shape=(1, *file.shape[1:]), read=read))
                    self.bscans.append((volume, at, rows))
                    self.names.append(table_name(item))
        if not files:
            raise InputError(f"{truth} has no choroid in any image. Label it with 2.")
        if unlabelled := sum(not drawn.has(item) for item in items):
            note(
                f"{unlabelled} of the {len(items)} images have no labels in {truth}, and are left "
                f"out."
            )
        super().__init__(files)
        self.inputs = [Path(truth), *(file.path for file in files)]

    def split(self) -> Split:
        """A tenth of the subjects to validate on, and a tenth to test on.

        A subject is a folder; or with fewer than three of those a file; or else a B-scan.
        """
        ways: dict[str, Sequence[Any]] = {
            "subject": self.subjects,
            "file": self.names,
            "position": range(len(self)),
        }
        by, owners = next(((k, own) for k, own in ways.items() if len(set(own)) >= 3), ("", ()))
        if not by:
            raise InputError(f"{self} has under three labelled B-scans. Label more.")
        if by != "subject":
            note(
                f"The split is by {by}. Give each subject a folder, or the scores will be too good."
            )
        order = list(dict.fromkeys(owners))
        if by != "position":
            order = [order[at] for at in np.random.RandomState(0).permutation(len(order))]
        tenth = max(round(len(order) / 10), 1)
        parts = map(set, (order[: -2 * tenth], order[-2 * tenth : -tenth], order[-tenth:]))
        return Split(by, *([at for at, own in enumerate(owners) if own in part] for part in parts))


def table_name(item: dict[str, Any]) -> str:
    """A volume's name in the `file` column."""
    return (item["name"].parent / item["image"][0].name).as_posix()


def _one_bscan(read: Callable[[int], np.ndarray], place: int, _index: int) -> np.ndarray:
    return read(place)
