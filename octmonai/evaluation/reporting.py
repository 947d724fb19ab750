"""Where an evaluation's results go: a folder, and a run in MLflow."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from octmonai import workers
from octmonai.evaluation.rendering import REPORT
from octmonai.io.atomic import protect, staging
from octmonai.io.overwriting import Kind
from octmonai.tracking import Run, tracked

_SCORES = "scores.csv"  # names subjects and their files, so it is never sent to MLflow
_FILES = ("metrics.csv", _SCORES, REPORT)


@contextmanager
def reporting(
    folder: Path, inputs: Sequence[Path], experiment: str, name: str, settings: dict[str, Any]
) -> Iterator[tuple[Path, Run]]:
    """A place to write. The first worker's files go from there to `folder` and to the run."""
    protect(inputs, *(folder / file for file in _FILES))
    kind = Kind(f"report on {experiment}")
    place = (
        staging(folder, kind, (_FILES[0], REPORT))
        if workers.is_rank_zero()
        else TemporaryDirectory()
    )
    with place as stage, tracked(experiment, name, settings) as run:
        yield Path(stage), run
        files = (file for file in Path(stage).iterdir() if file.name != _SCORES)
        run.log_files({file.name: file.read_bytes() for file in files})


def scores_of(row: dict[str, Any]) -> dict[str, float]:
    """The part of a table's row that MLflow takes as metrics."""
    return {key: x for key, x in row.items() if isinstance(x, float) and math.isfinite(x)}


def log_by_depth(run: Run, rows: Sequence[dict[str, Any]]) -> None:
    """Each row's scores under its `method`. The step is its `bits`, so the UI draws our curves."""
    for row in rows:
        run.log_metrics(
            {f"{metric_name(row['method'])}/{k}": x for k, x in scores_of(row).items()}, row["bits"]
        )


def metric_name(text: str) -> str:
    """A folder's name in the letters that MLflow allows."""
    return re.sub(r"[^\w -]", "_", text)
