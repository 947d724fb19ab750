"""The first paper's section 3.5: does a model of maculas restore optic nerve heads?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from octmonai.errors import InputError
from octmonai.evaluation.figures import draw_scores
from octmonai.evaluation.rendering import REPORT, origin, write_report
from octmonai.evaluation.summary import BASELINES, TITLES
from octmonai.io.atomic import staging
from octmonai.io.recordings import Recording, open_recording
from octmonai.io.tables import write_csv
from octmonai.simulate.volumes import simulate_eye
from octmonai.studies.folder import open_study
from octmonai.studies.restorers import score_models, train_method
from octmonai.studies.sizes import SMALL, Size

REGIONS = {"macula": "retina", "nerve_head": "nerve-head"}  # and the simulator's names for them
_DRAWN = {key: TITLES[key] for key in ("psnr", "paper_msssim", "corr2")}


def study_generalisation(
    out: Path,
    size: Size = SMALL,
    macula: Path | None = None,
    nerve_head: Path | None = None,
    scanner: Path | None = None,
    methods: Sequence[str] = ("pix2pix", "restorer"),
    bits: Sequence[int] = (4, 5, 6),
    seed: int = 0,
) -> list[dict[str, Any]]:
    """Train each method on the macula alone and on both regions, and score it on each."""
    settings = size.settings | {"methods": list(methods), "bits": list(bits), "seed": seed}
    own, simulated = [], True
    if macula and nerve_head:
        own, recordings = [macula, nerve_head], open_regions(macula, nerve_head, scanner)
        settings["data"] = "".join(recording.fingerprint() for recording in recordings)
        simulated = recordings[0].scanner.simulated
    elif lone := macula or nerve_head or scanner:
        raise InputError(f"{lone} is not enough. Give the fringes of both regions, or nothing.")

    with open_study(out, "generalisation", settings) as run:
        paths = own or [simulated_region(out / "data" / r, r, size, seed) for r in REGIONS]
        given: dict[str, Any] = {"scanner": scanner, "split": "each", "seed": seed}
        rows: list[dict[str, Any]] = []
        for trained_on, data in (("macula", paths[:1]), ("both", paths)):
            folder = out / f"trained_on_{trained_on}"
            models = [
                model
                for method in methods
                for model in train_method(method, folder, bits, size, dataset_dir=data, **given)
            ]
            for region, path in zip(REGIONS, paths, strict=True):
                scored: dict[str, Any] = given | {"dataset_dir": path, "bits": list(bits)}
                for row in score_models(models, folder / region, **scored):
                    if row["method"] not in BASELINES:
                        rows.append({"tested_on": region, "trained_on": trained_on} | row)
                    elif trained_on == "macula":  # once, since no training changes them
                        rows.append({"tested_on": region, "trained_on": ""} | row)
        # Stable, so the baselines stay first and in order.
        rows.sort(key=lambda r: (r["tested_on"], r["bits"], r["trained_on"] and r["method"]))
        with staging(out) as stage:
            write_csv(stage / "generalisation.csv", rows)
            curves = {region: _draw(rows, region) for region in REGIONS}
            metadata = {"origin": origin(simulated), "size": size}
            write_report(stage, "generalisation.html", rows=rows, curves=curves, **metadata)
            run.log_folder(stage)
    print(f"The report is {out / REPORT}")
    return rows


def open_regions(macula: Path, nerve_head: Path, scanner: Path | None) -> list[Recording]:
    first, second = both = [open_recording(path, scanner) for path in (macula, nerve_head)]
    if {path.resolve() for path in first.subjects} & {path.resolve() for path in second.subjects}:
        raise InputError(f"{macula} and {nerve_head} share a folder. Give each its own.")
    if len({recording.layout.without("bscan_um", "lateral_um") for recording in both}) > 1:
        raise InputError(f"{macula} and {nerve_head} have different profiles. Give one --scanner.")
    return both


def simulated_region(folder: Path, region: str, size: Size, seed: int = 0) -> Path:
    """`folder`, with the fringes of one of `REGIONS` in it."""
    if not (folder / "scanner.yaml").is_file():
        print(f"Simulating {size.eyes[region]} B-scans into {folder}", flush=True)
        simulate_eye(folder, REGIONS[region], size.eyes[region], seed=seed)
    return folder


def _draw(rows: Sequence[dict[str, Any]], region: str) -> bytes:
    named = [
        row | {"method": ", trained on ".join(filter(None, (row["method"], row["trained_on"])))}
        for row in rows
        if row["tested_on"] == region
    ]
    return draw_scores(named, _DRAWN)
