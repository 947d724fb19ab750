"""Matching a table of boundaries to a recording, and making sure that it is of the same eye."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, note
from octmonai.io.boundaries import match_names, read_boundaries
from octmonai.restoration.plan import Plan

# How far a table's ILM or BM may lie from the segmenter's, as a share of the retina's thickness.
# Spectralis's own lines for the same scan lie within about 1%.
_TOLERANCE, _LEAST_TOLERANCE_PIXELS = 0.025, 2


def read_truth(path: Path, plan: Plan) -> tuple[np.ndarray, bool]:
    """The scored B-scans' boundaries (bscan, boundary, aline) in rows of the depths that are
    shown, and whether the table names the recording's files.

    A table of one other file is taken for the whole recording's, as that of its reconstruction is.
    """
    tables, recording = read_boundaries(path), plan.recording
    alines = recording.image_shape[2]
    name_of = match_names(path, list(tables), [file.path for file in recording.files])
    if not name_of and len(tables) != 1:
        raise InputError(f"{path} names no file of {recording}. Give that recording's own table.")
    lengths = {name_of[f.path]: f.shape[0] for f in recording.files if f.path in name_of}
    for name, bscans in (lengths or dict.fromkeys(tables, len(recording))).items():
        if any(bscan >= bscans or aline >= alines for bscan, aline in tables[name]):
            raise InputError(
                f"{path}: {name} has rows beyond the recording's {bscans} B-scans of {alines} "
                "A-lines, which count from 0. Give that recording's own table."
            )
    truth = np.full((len(plan.scored), alines, 3), np.nan)
    for scan, index in zip(truth, plan.scored, strict=True):
        file, place = recording.locate(index)
        rows = tables.get(name_of.get(file.path, ""), {})
        if not name_of:
            rows, place = next(iter(tables.values())), index
        scan[:] = [rows.get((place, aline), [np.nan] * 3) for aline in range(alines)]
    if 0 < (missing := np.isnan(truth[..., 2]).all(axis=1).sum()) < len(truth):
        note(f"{path} has no CSI in {missing} of the {len(truth)} B-scans, which are not scored.")
    return truth.transpose(0, 2, 1) - plan.scanner.shown.start, bool(name_of)


def check_same_eye(
    path: Path, plan: Plan, truth: np.ndarray, found: np.ndarray, named: bool
) -> None:
    """Refuse a table whose retina is not where the full-depth images, segmented as `found`, show
    it. Names cannot settle this, since many eyes' files have the same one."""
    by_file = defaultdict(list)
    for number, index in enumerate(plan.scored):
        if np.isfinite(truth[number, 2]).any():
            by_file[plan.recording.locate(index)[0].path].append(number)
    for file, numbers in by_file.items():
        distances = np.abs(truth[numbers, :2] - found[numbers, :2]).swapaxes(0, 1)
        medians = [np.nanmedian(own) for own in distances if np.isfinite(own).any()]
        if not medians and not named:
            raise InputError(
                f"{path} is of a file with another name than {file}, and no ILM or BM shows that "
                f"it is the same eye. If it is, put {file.name} in its file column."
            )
        if not medians:
            continue
        retina = found[numbers, 1] - found[numbers, 0]
        thickness = np.nanmedian(retina) if np.isfinite(retina).any() else 0
        # One of the two is enough, since the table may correct the segmenter's other.
        if min(medians) > max(_TOLERANCE * thickness, _LEAST_TOLERANCE_PIXELS):
            raise InputError(
                f"{path} seems to be of another eye than {file}: its ILM and BM lie "
                f"{min(medians):.0f} pixels or more from those in the images. Give that "
                "recording's own table. If it is, empty its ilm and bm columns."
            )
    if not named:
        note(f"{path} names another file, but its retina fits {plan.recording}, so it is used.")
