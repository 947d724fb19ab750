"""Where an evaluation's results go: a folder, and a run in MLflow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from octmonai import workers
from octmonai.io.atomic import protect, staging
from octmonai.tracking import Run, tracked

_FILES = ("metrics.csv", "scores.csv", "report.html")


@contextmanager
def reporting(
    folder: Path, inputs: Sequence[Path], experiment: str, name: str, settings: dict[str, Any]
) -> Iterator[tuple[Path, Run]]:
    """A place to write. The first worker's files go from there to `folder` and to the run."""
    protect(inputs, *(folder / file for file in _FILES))
    place = staging(folder) if workers.is_first() else TemporaryDirectory()
    with place as stage, tracked(experiment, name, settings) as run:
        yield Path(stage), run
        run.log_folder(Path(stage))
