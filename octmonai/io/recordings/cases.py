"""Images with subjects and labels."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.atomic import identity
from octmonai.io.images import IMAGE_SUFFIXES, ImageFile, open_image_file
from octmonai.io.manifest import (
    MANIFEST,
    Case,
    kinds_of,
    paired_by_name,
    read_manifest,
)
from octmonai.io.recordings.finding import Paths, as_paths, files_under
from octmonai.io.recordings.scans import Scans
from octmonai.io.tables import read_rows
from octmonai.signal.contrasts import CONTRASTS

Range = Sequence[float] | None  # two stored values, which stand for a scale's ends
KINDS = ("intensity", *CONTRASTS)
COLUMNS = (*KINDS, "tissue", "ordinary")


class Cases(Scans):
    """The B-scans of one column of a data set. `case_of[i]` is B-scan `i`'s row."""

    def __init__(self, source: Path, cases: Sequence[Case], column: str) -> None:
        self.source, self.cases = source, cases
        seen: dict[tuple[int, int], Case] = {}
        for case in cases:
            if seen.setdefault(identity(case.paths[column]), case) is not case:
                raise InputError(f"{source} lists {case.paths[column]} twice. Keep one of them.")
        super().__init__([open_single(case.paths[column], column) for case in cases])
        pairs = zip(cases, self.files, strict=True)
        self.case_of = [case for case, file in pairs for _ in range(file.shape[0])]
        self.classes = sorted({case.label for case in cases} - {""})
        self.inputs = [source, *(path for case in cases for path in case.paths.values())]
        self.simulated = any("simulated" in file.metadata.description for file in self.files)
        # Their synthetic contrast is better than a new subject's, so they must not test anything.
        self.seen_by_synthesizer = {
            case.subject
            for case, file in zip(cases, self.files, strict=True)
            if file.metadata.trained_its_synthesizer
        }

    def __str__(self) -> str:
        return str(self.source)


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


def open_single(path: Path, variable: str = "intensity") -> ImageFile:
    """`variable` chooses among the arrays of a MATLAB or HDF5 file."""
    if len(series := open_image_file(path, variable)) != 1:
        raise InputError(f"{path} holds {len(series)} series. Save one with `octmonai convert`.")
    return series[0]


def paired_cases(source: Path, main: str = "intensity") -> list[Case]:
    """The rows of a manifest, or a folder's files that are partners by their names."""
    others = [column for column in COLUMNS if column != main]
    if source.is_file():
        return read_manifest(source, main, others)
    return paired_by_name(
        source, _without_overlays(source), main, [c for c in others if c in KINDS]
    )


def contrasts_in(source: Path) -> list[str]:
    """Those of intensity, DOPU and retardation that a manifest's columns or a folder's names
    have."""
    if source.is_file():
        found = {column for _, row in islice(read_rows(source, ()), 1) for column in row}
    else:
        found = {
            kind for file in _without_overlays(source) for _, kind in kinds_of(source, file, KINDS)
        }
    return [kind for kind in KINDS if kind in found]


def _without_overlays(folder: Path) -> list[Path]:
    return [file for file in images_under(folder) if file.parent.name != "overlays"]


def two_ends(values: Sequence[float], name: str) -> tuple[float, float]:
    if len(values) != 2 or values[0] == values[1] or not np.isfinite(values).all():
        raise InputError(f"the {name} range is {list(values)}. Give two different numbers.")
    return float(values[0]), float(values[1])
