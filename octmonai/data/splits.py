"""Training, validation and test parts that share no neighbouring B-scans."""

from collections.abc import Sequence

import numpy as np

from octmonai.errors import InputError, suggestion
from octmonai.io.recordings.scans import Scans, Split

SPLITS = ("auto", "subject", "position", "each", "image")
# Where the training and the validation part end.
_SHARES = {"image": (0.8, 0.9), "each": (0.784, 0.892)}


def split_recording(recording: Scans, by: str = "auto") -> Split:
    """72% to train on, 8% to validate on, and the last 20% to test on.

    `subject` keeps each folder whole, and `position` cuts the run of B-scans in order; `auto` is
    the first given three folders or more. `image` is the paper's 80:10:10 shuffle, which leaks.
    `each` cuts every folder by position, in the paper's proportions of 250:35:35.
    """
    if by not in SPLITS:
        raise InputError(f"there is no split by {by!r}. {suggestion(str(by), SPLITS)}")
    subjects: dict[object, list[int]] = {}
    for index, subject in enumerate(recording.subjects):
        subjects.setdefault(subject, []).append(index)
    if by == "auto":
        by = "subject" if len(subjects) >= 3 else "position"
    if by == "each":
        runs = [_places(own, recording.repeats) for own in subjects.values()]
    else:
        runs = [
            list(subjects.values())
            if by == "subject"
            else _places(range(len(recording)), recording.repeats)
        ]
    train_share, test_start = _SHARES.get(by, (0.72, 0.8))
    split = Split(by, [], [], [])
    for groups in runs:
        if len(groups) < 3:
            what = "subject folders" if by == "subject" else "distinct B-scans"
            raise InputError(
                f"{recording} has too few {what} ({len(groups)}) for a training, a validation and "
                "a test part. Give at least 3."
            )
        if by == "image":
            groups = [groups[at] for at in np.random.RandomState(0).permutation(len(groups))]
        second = int(test_start * len(groups))
        first = min(int(train_share * len(groups)), second - 1)
        for part, own in zip(
            split[1:], (groups[:first], groups[first:second], groups[second:]), strict=True
        ):
            part += sorted(index for group in own for index in group)
    return split


def _places(indices: Sequence[int], repeats: int) -> list[list[int]]:
    return [list(indices[at : at + repeats]) for at in range(0, len(indices), repeats)]
