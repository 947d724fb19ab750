"""Training, validation and test parts that share no neighbouring B-scans."""

from typing import NamedTuple

import numpy as np

from octmonai.errors import InputError, suggestion
from octmonai.recordings.scans import Scans

SPLITS = ("auto", "subject", "position", "random")


class Split(NamedTuple):
    by: str
    train: list[int]
    validation: list[int]
    test: list[int]


def split_recording(recording: Scans, by: str = "auto") -> Split:
    """72% to train on, 8% to validate on, and the last 20% to test on.

    `subject` keeps each folder whole, and `position` cuts the run of B-scans in order; `auto` is
    the first given three folders or more. `random` is the paper's 80:10:10 shuffle, which leaks.
    """
    if by not in SPLITS:
        raise InputError(f"there is no split by {by!r}. {suggestion(str(by), SPLITS)}")
    subjects: dict[object, list[int]] = {}
    for index, subject in enumerate(recording.subjects):
        subjects.setdefault(subject, []).append(index)
    if by == "auto":
        by = "subject" if len(subjects) >= 3 else "position"
    places = np.arange(len(recording)).reshape(-1, recording.repeats).tolist()
    groups = list(subjects.values()) if by == "subject" else places
    if len(groups) < 3:
        what = "subject folders" if by == "subject" else "distinct B-scans"
        raise InputError(
            f"{recording} has too few {what} ({len(groups)}) for a training, a validation and a "
            "test part. Give at least 3."
        )
    train_share, test_start = (0.8, 0.9) if by == "random" else (0.72, 0.8)
    if by == "random":
        groups = [groups[at] for at in np.random.RandomState(0).permutation(len(groups))]
    second = int(test_start * len(groups))
    first = min(int(train_share * len(groups)), second - 1)
    parts = groups[:first], groups[first:second], groups[second:]
    return Split(by, *(sorted(index for group in part for index in group) for part in parts))
