"""Choosing the B-scans to score, so that none is one that a model learnt from."""

from collections import Counter
from collections.abc import Callable, Sequence

from octmonai.errors import InputError, suggestion
from octmonai.io.recordings.scans import Scans, Split
from octmonai.io.tables import as_text
from octmonai.locations import bundle_path
from octmonai.models.model import Model

PARTS = ("test", "validation", "all")


def choose_scored(
    scans: Scans, models: Sequence[Model], part: str, by: str, split: Callable[[str], Split]
) -> tuple[list[int], list[int], str]:
    """The B-scans that baselines are fitted on, those that are scored, and words for the latter."""
    if part not in PARTS:
        raise InputError(f"there is no part called {part!r}. {suggestion(str(part), PARTS)}")
    for model in models:
        if by == "auto" and model.card.data.get("fingerprint") == scans.fingerprint():
            by = model.card.data["split"]
    if part == "all":
        fitted_on = scored = list(range(len(scans)))
        description = f"all {len(scored)} B-scans"
    else:
        parts = split(by)
        scored = getattr(parts, part)
        fitted_on = parts.train or scored
        description = f"the {len(scored)} {part} B-scans of {len(scans)} (split: {parts.by})"
    if not scored:
        raise InputError(f"{scans} has no {part} part. Give one, or score another with --part.")

    marks = {scans.mark(index): index for index in scored}
    for model in models:
        if seen := marks.keys() & model.card.data.get("trained_on", "").split():
            raise InputError(
                f"{model.folder} was trained on B-scans that would be scored, as in "
                f"{scans.locate(marks[min(seen)])[0].path}. Remove that if it is a copy; else "
                "score the test part of the same data and split, or new B-scans with "
                "--part all."
            )
    return fitted_on, scored, description


def model_names(models: Sequence[Model], taken: Sequence[str] = ()) -> list[str]:
    """For a table: a trained model's folder, with its parent's if need be; or a shipped method.

    `taken` are the names of the table's other rows.
    """
    folders = [model.folder.resolve() for model in models]
    counts = Counter([*taken, *(folder.name for folder in folders)])
    return [
        model.card.method
        if folder == bundle_path(model.bundle)
        else as_text(f"{folder.parent.name}/" * (counts[folder.name] > 1) + folder.name)
        for model, folder in zip(models, folders, strict=True)
    ]
