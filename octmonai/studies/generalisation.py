"""The first paper's section 3.5: does a model of maculas restore optic nerve heads?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from octmonai.errors import InputError
from octmonai.evaluation.rendering import origin, render
from octmonai.evaluation.summary import write_csv
from octmonai.io.atomic import staging
from octmonai.recordings import open_recording
from octmonai.simulate.volumes import simulate_eye
from octmonai.studies.folder import open_study
from octmonai.studies.restorers import score_models, train_method

REGIONS = {"macula": ("retina", 200), "nerve_head": ("nerve-head", 120)}  # as many as the paper has


def study_generalisation(
    out: Path,
    macula: Path | None = None,
    nerve_head: Path | None = None,
    scanner: Path | None = None,
    methods: Sequence[str] = ("pix2pix", "restorer"),
    bits: Sequence[int] = (4, 5, 6),
    minutes: float = 5,
    seed: int = 0,
    **overrides: Any,
) -> list[dict[str, Any]]:
    """Train each method on the macula alone and on both regions, and score it on each."""
    settings = {"methods": list(methods), "bits": list(bits), "minutes": minutes, "seed": seed}
    sources = {name: out / "data" / name for name in REGIONS}
    if macula or nerve_head:
        if not (macula and nerve_head):
            raise InputError(f"{macula or nerve_head} is one region. Give both, or neither.")
        sources = {"macula": macula, "nerve_head": nerve_head}
        first, second = (open_recording(path, scanner) for path in sources.values())
        if {p.resolve() for p in first.subjects} & {p.resolve() for p in second.subjects}:
            raise InputError(f"{macula} and {nerve_head} share a folder. Give each its own.")
        if len({r.layout.without("bscan_um", "lateral_um") for r in (first, second)}) > 1:
            raise InputError(
                f"{macula} and {nerve_head} have different profiles. Give one --scanner."
            )
        settings["data"] = first.fingerprint() + second.fingerprint()

    with open_study(out, "generalisation", settings) as run:
        for name, (kind, bscans) in () if macula else REGIONS.items():
            if not (sources[name] / "scanner.yaml").is_file():
                simulate_eye(sources[name], kind, bscans, seed=seed)
        simulated = open_recording(sources["macula"], scanner).scanner.simulated
        given: dict[str, Any] = {"scanner": scanner, "split": "each", "seed": seed}
        rows: list[dict[str, Any]] = []
        for trained_on, paths in (
            ("macula", [sources["macula"]]),
            ("both", list(sources.values())),
        ):
            options = given | {"dataset_dir": paths, "max_minutes": minutes} | overrides
            folder = out / f"trained_on_{trained_on}"
            models = [
                m for method in methods for m in train_method(method, folder, bits, **options)
            ]
            for region, path in sources.items():
                found = score_models(
                    models, folder / region, dataset_dir=path, bits=list(bits), **given
                )
                rows += [{"tested_on": region, "trained_on": trained_on} | row for row in found]
        rows.sort(key=lambda row: (row["tested_on"], row["bits"], row["method"]))
        with staging(out) as stage:
            write_csv(stage / "generalisation.csv", rows)
            page = render(
                "generalisation.html", rows=rows, origin=origin(simulated), minutes=minutes
            )
            (stage / "report.html").write_text(page, "utf-8")
            run.log_folder(stage)
    print(f"The report is {out / 'report.html'}")
    return rows
