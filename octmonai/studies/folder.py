"""A study's folder, from which it resumes, and its parent run in MLflow."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from octmonai.errors import InputError, reading
from octmonai.evaluation.reporting import scores_of
from octmonai.io.atomic import atomic, check_empty
from octmonai.io.overwriting import overwriting
from octmonai.tracking import Run, tracked

_MARK, _VERSION = "study.json", 1


@contextmanager
def open_study(folder: Path, name: str, settings: dict[str, Any]) -> Iterator[Run]:
    """Every run that starts within is a child of this one. `folder` is new, or this study's."""
    mark, run_id = folder / _MARK, None
    wanted = {"study": name} | {key: str(value) for key, value in settings.items()}
    if mark.is_file():
        with reading(mark, "Choose another --out."):
            earlier = json.loads(mark.read_bytes())
            if earlier["version"] != _VERSION:
                raise InputError(f"{mark} is from a later release. Upgrade octmonai.")
            run_id, had = earlier["run_id"], earlier["settings"]
        if changed := [key for key in wanted | had if had.get(key) != wanted.get(key)]:
            raise InputError(
                f"{folder} holds a study that differs in {changed[0]}. Choose another --out, or "
                "repeat that study's command to resume it."
            )
    else:
        check_empty(folder)
    with overwriting(), tracked("studies", f"study {name}", settings, run_id) as run:
        metadata = {"version": _VERSION, "run_id": run.id, "settings": wanted}
        with atomic(mark) as target:
            target.write_text(json.dumps(metadata), "utf-8")
        yield run


def log_methods(rows: Sequence[dict[str, Any]], group: str) -> None:
    """A run for each `method`, all with the same metrics, so that the UI can compare them.

    A row's `bits` is its step.
    """
    for method in dict.fromkeys(row["method"] for row in rows):
        with tracked("studies", f"{group}: {method}", {"method": method, "group": group}) as run:
            for row in (row for row in rows if row["method"] == method):
                run.log_metrics(scores_of(row), row.get("bits", 0))
