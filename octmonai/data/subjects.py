"""Splits of labelled data, which keep each subject whole and each class in every part."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from octmonai.errors import InputError, note, suggestion
from octmonai.io.manifest import PARTS
from octmonai.io.recordings.cases import Cases
from octmonai.io.recordings.scans import Split

SPLITS = ("auto", "subject", "image", "position", "manifest")
Groups = list[list[int]]


def split_cases(
    cases: Cases, by: str = "auto", test: float = 0.1, validation: float = 0.1
) -> Split:
    """`auto` follows a manifest's `part` column; else it splits by subject, or with fewer than
    three of those by position. `image` is the second paper's shuffle, which leaks."""
    if by not in SPLITS:
        raise InputError(f"there is no split by {by!r}. {suggestion(str(by), SPLITS)}")
    everything = range(len(cases))
    if by == "manifest" or (by == "auto" and cases.cases[0].part):
        parts = [[n for n in everything if cases.case_of[n].part == part] for part in PARTS]
        return _only_testable(cases, Split("manifest", *parts))
    if by == "auto":
        by = "subject" if len({case.subject for case in cases.cases}) >= 3 else "position"
    if by == "position":
        note(f"{cases} is split by position, so its scores say nothing about new subjects.")
    strata = _strata(cases, everything, by)
    for groups in strata:  # the last are tested
        groups.sort(
            key=lambda group: cases.case_of[group[0]].subject not in cases.seen_by_synthesizer
        )
    return _only_testable(cases, _deal(by, strata, (1 - test, 1), validation))


def rotations(
    cases: Cases, indices: Sequence[int], folds: int, validation: float = 0.1
) -> list[Split]:
    """Splits by subject, in which each of `indices` is tested once."""
    strata = _strata(cases, indices, "subject")
    shares = ((fold / folds, (fold + 1) / folds) for fold in range(folds))
    return [
        _only_testable(cases, _deal("subject", strata, tested, validation)) for tested in shares
    ]


def _only_testable(cases: Cases, split: Split) -> Split:
    """Subjects that trained the synthesizer of their images move from the test part to training."""
    moved = {n for n in split.test if cases.case_of[n].subject in cases.seen_by_synthesizer}
    test = [n for n in split.test if n not in moved]
    return split._replace(train=sorted([*split.train, *moved]), test=test)


def subjects_per_class(cases: Cases, indices: Sequence[int]) -> Counter[str]:
    pairs = {(cases.case_of[n].label, cases.case_of[n].subject) for n in indices}
    return Counter(label for label, _ in pairs)


def _strata(cases: Cases, indices: Sequence[int], by: str) -> list[Groups]:
    """The units that stay whole, by their commonest class if every class has three of them."""
    units: dict[object, list[int]] = defaultdict(list)
    for index in indices:
        units[cases.case_of[index].subject if by == "subject" else index].append(index)
    groups = list(units.values())
    if len(groups) < 3:
        raise InputError(
            f"{cases} has too few {'subjects' if by == 'subject' else 'images'} ({len(groups)}) "
            "for a training, a validation and a test part. Give at least 3."
        )
    if by != "position":
        groups = [groups[at] for at in np.random.RandomState(0).permutation(len(groups))]
    strata: dict[str, Groups] = defaultdict(list)
    for group in groups:
        strata[Counter(cases.case_of[n].label for n in group).most_common(1)[0][0]].append(group)
    return list(strata.values()) if min(map(len, strata.values())) >= 3 else [groups]


def _deal(by: str, strata: list[Groups], tested: tuple[float, float], validation: float) -> Split:
    parts: tuple[list[int], ...] = ([], [], [])
    for groups in strata:
        first, end = (round(share * len(groups)) for share in tested)
        first = max(min(first, end - 1), end - len(groups) + 2)
        rest, count = groups[end:] + groups[:first], max(round(validation * len(groups)), 1)
        for part, own in zip(parts, (rest[:-count], rest[-count:], groups[first:end]), strict=True):
            part += [index for group in own for index in group]
    return Split(by, *map(sorted, parts))
