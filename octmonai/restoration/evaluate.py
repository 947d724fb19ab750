"""`evaluate restoration`: its tables, its report and its MLflow run."""

from collections import UserDict
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from octmonai import workers
from octmonai.bundle.running import run_bundle
from octmonai.evaluation.figures import draw_comparison, draw_scores
from octmonai.evaluation.rendering import REPORT, origin, write_report
from octmonai.evaluation.reporting import log_by_depth, reporting
from octmonai.evaluation.summary import TITLES, Row, beaten, summarise
from octmonai.io.recordings.finding import Paths, as_paths
from octmonai.io.tables import write_csv
from octmonai.locations import RESTORATION, config_files
from octmonai.metrics import METRICS
from octmonai.restoration.evaluator import RestorationEvaluator
from octmonai.scanner.profile import Scanner


def evaluate(
    evaluator: RestorationEvaluator,
    output_dir: str | PathLike[str],
    experiment: str,
    settings: dict[str, Any],
) -> list[Row]:
    """Write `metrics.csv` (means), `scores.csv` (each B-scan) and `report.html`."""
    folder, plan = Path(output_dir), evaluator.plan
    names = dict.fromkeys(entry.name for entries in plan.entries.values() for entry in entries)
    settings = settings | {"scanner_profile": repr(plan.scanner), "scored": plan.description}
    name = f"evaluate {', '.join(names)}"
    with reporting(folder, plan.recording.inputs, experiment, name, settings) as (stage, run):
        evaluator.run()
        results = summarise(evaluator.rows)
        means = [{k: v for k, v in row.items() if not k.endswith("_sd")} for row in results]
        write_csv(stage / "metrics.csv", means)
        write_csv(stage / "scores.csv", evaluator.rows)
        curves = draw_scores(results, {key: TITLES[key] for key in METRICS})
        pictures = {
            bits: draw_comparison(example, bits, plan.scanner.bits)
            for bits, example in evaluator.examples.items()
        }
        write_report(
            stage,
            "restoration.html",
            origin=origin(plan.scanner.simulated),
            plan=plan,
            results=results,
            beaten=beaten(results),
            titles=TITLES,
            curves=curves,
            pictures=pictures,
        )
        log_by_depth(run, means)
        samples = {f"samples/{bits}_bits.jpg": picture for bits, picture in pictures.items()}
        run.log_files({"curves.png": curves} | samples)
    workers.say(_psnr_table(results), f"The report is {folder / REPORT}")
    return results


def _psnr_table(results: list[Row]) -> str:
    depths = sorted({row["bits"] for row in results})
    table = {"PSNR in dB, at bits": {bits: str(bits) for bits in depths}}
    for row in results:
        table.setdefault(row["method"], {})[row["bits"]] = f"{row['psnr']:.2f}"
    width = max(map(len, table))
    return "\n".join(
        name.ljust(width) + "".join(cells.get(bits, "").rjust(8) for bits in depths)
        for name, cells in table.items()
    )


def evaluate_restoration(
    fringes: Paths,
    out: str | PathLike[str],
    scanner: str | PathLike[str] | None = None,
    model: Paths = (),
    methods: Mapping[str, Callable[[np.ndarray, Scanner], np.ndarray]] | None = None,
    **options: Any,
) -> list[Row]:
    """`octmonai evaluate restoration`, whose options it takes. It returns `metrics.csv`'s rows.

    `methods` adds rows for functions from one B-scan's codes and their scanner to a dBFS image.
    """
    return run_bundle(
        config_files(RESTORATION, "evaluate"),
        dataset_dir=as_paths(fringes),
        output_dir=Path(out),
        scanner=scanner and Path(scanner),
        model=as_paths(model) or None,
        # Not a dict, whose keys MONAI would take for ids.
        functions=methods and UserDict(methods),
        **options,
    )
