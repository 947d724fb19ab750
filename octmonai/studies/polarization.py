"""The second paper's whole study, on simulated tissue or on a lab's own images."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from octmonai.classification.networks import Classifier, load_imagenet
from octmonai.data.subjects import split_cases
from octmonai.errors import InputError
from octmonai.evaluation.rendering import REPORT, origin, write_report
from octmonai.io.atomic import staging
from octmonai.io.manifest import MANIFEST
from octmonai.io.tables import write_csv
from octmonai.models.hardware import default_device
from octmonai.polarization.cohorts import PolarizationSet, open_polarization, optics_of
from octmonai.polarization.model import check_optics
from octmonai.polarization.scores import (
    LOOKUP,
    Method,
    draw_gallery,
    of_every_tissue,
    score_squares,
    summarise_squares,
)
from octmonai.polarization.transforms import SquareCrops
from octmonai.simulate.cohorts import simulate_cohort
from octmonai.simulate.tissues import FORETOLD
from octmonai.studies.contrast_value import assess, draw_dial
from octmonai.studies.folder import log_methods, open_study
from octmonai.studies.generators import DEFAULT, PAPER, Generators
from octmonai.studies.sizes import SMALL, Size

_AS_IN_PART_1 = "as in part 1"
_MOST_ABLATED = 400
_DIAL = (0.0, FORETOLD, 0.95)


def study_polarization(
    out: Path,
    size: Size = SMALL,
    data: Path | None = None,
    second: Path | None = None,
    weights: Path | None = None,
    seed: int = 0,
    **stored: Any,
) -> dict[str, Any]:
    """`second` is another tissue, with an `ordinary` scanner's images. `stored` says what the
    files' values mean."""
    own = open_tissues(data, second, stored)
    network = load_imagenet(Classifier(), weights).to(default_device())
    settings = size.settings | {"seed": seed, **stored}
    settings |= {f"{kind}_data": found.fingerprint() for kind, found in own.items()}

    def generators(kind: str, name: str) -> Generators:
        found = own.get(kind) or _simulated(out / "data" / kind, kind, size, seed)
        options = {"seed": seed} | (stored if kind in own else {})
        return Generators(found, out / "models" / name, size, options)

    with open_study(out, "polarization", settings) as run:
        first, twins = generators("breast", "main"), generators("twins", "limit")
        methods = {name: first.cross_fitted(name) for name in (DEFAULT, PAPER, LOOKUP)}
        results: dict[str, Any] = {
            "ablations": _ablations(first, methods),
            "second": _cross_system(generators("chicken", "second")),
        }
        limit = {DEFAULT: twins.cross_fitted(DEFAULT)}
        print("Scoring and classifying", flush=True)
        for key, own_methods, trained in (("main", methods, first), ("limit", limit, twins)):
            squares = SquareCrops(trained.data, trained.held_out)
            results[key] = assess(squares, own_methods, network, embed=key == "main")
            results[key]["description"] = trained.description
        results["dial"] = []
        for share in _DIAL:
            if share == FORETOLD and "breast" not in own:
                areas = results["main"]["areas"]
            else:
                areas = _areas_at(share, out, size, seed, network)
            results["dial"] += [{"foretold": share} | row for row in areas]
        with staging(out) as stage:
            _write(stage, results, size)
            run.log_folder(stage)
        log_methods(_headlines(results["main"]), f"{results['main']['origin'].lower()} contrast")
    print(f"{results['main']['origin']} images. The report is {out / REPORT}")
    return results


def open_tissues(
    data: Path | None, second: Path | None, stored: Mapping[str, Any]
) -> dict[str, PolarizationSet]:
    """A lab's own images, by the simulated tissue whose place they take."""
    paths = {"breast": data, "chicken": second}
    own = {kind: open_polarization(path, **stored) for kind, path in paths.items() if path}
    if second and "ordinary" not in own["chicken"].partners:
        raise InputError(f"{second} has no ordinary scanner's images. Add an `ordinary` column.")
    return own


def _areas_at(
    foretold: float, out: Path, size: Size, seed: int, network: Classifier
) -> list[dict[str, Any]]:
    name = f"foretold_{round(100 * foretold)}"
    data = _simulated(out / "data" / name, "breast", size, seed, foretold)
    trained = Generators(data, out / "models" / name, size, {"seed": seed})
    methods = {DEFAULT: trained.cross_fitted(DEFAULT)}
    return assess(SquareCrops(data, trained.held_out), methods, network, embed=False)["areas"]


def _simulated(
    folder: Path, kind: str, size: Size, seed: int, foretold: float = FORETOLD
) -> PolarizationSet:
    if not (folder / MANIFEST).is_file():
        sizes: Mapping[str, Any] = size.cohorts[kind]
        print(f"Simulating {sizes['subjects'] * sizes['bscans']} B-scans into {folder}", flush=True)
        simulate_cohort(
            folder,
            kind,
            seed=seed,
            fringes=False,
            foretold=foretold,
            ordinary=kind == "chicken",
            **sizes,
        )
    return open_polarization(folder)


def _overall(squares: SquareCrops, methods: Mapping[str, Method]) -> list[dict[str, Any]]:
    return summarise_squares(of_every_tissue(score_squares(squares, methods)))


def _ablations(generators: Generators, methods: Mapping[str, Method]) -> list[dict[str, Any]]:
    data, rows = generators.data, []
    unseen = sorted(set(split_cases(data, "image").test) & set(generators.held_out))
    squares = SquareCrops(data, data.spread(unseen, _MOST_ABLATED) if unseen else [])
    for name in (DEFAULT, PAPER):
        variants = {
            _AS_IN_PART_1: methods[name],
            "without the SSIM term": generators.cross_fitted(name, "no_ssim", ssim_weight=0),
            "split by image": generators.trained(name, "by_image", data.source, split="image"),
        }
        found = _overall(squares, variants)
        usual = {row["contrast"]: row["ssim"] for row in found if row["method"] == _AS_IN_PART_1}
        for row in found:
            change = 100 * (row["ssim"] / usual[row["contrast"]] - 1)
            rows.append(row | {"method": name, "variant": row["method"], "change": change})
    return sorted(rows, key=lambda row: row["contrast"])


def _cross_system(generators: Generators) -> dict[str, Any]:
    data = generators.data
    second = data.partners["ordinary"]
    check_optics(data.optics, optics_of(second.files[0], None, None), second)
    methods = {name: generators.cross_fitted(name) for name in (DEFAULT, PAPER, LOOKUP)}
    views = {
        title: SquareCrops(data, data.spread(generators.held_out, _MOST_ABLATED), seen_by=column)
        for title, column in (("the PS-OCT scanner", "intensity"), ("the ordinary one", "ordinary"))
    }
    rows = [
        row | {"scanner": t} for t, squares in views.items() for row in _overall(squares, methods)
    ]
    return {
        "origin": origin(data.simulated),
        "description": generators.description,
        "similarity": sorted(rows, key=lambda row: row["contrast"]),
        "gallery": draw_gallery(views["the ordinary one"], methods),
    }


def _write(folder: Path, results: dict[str, Any], size: Size) -> None:
    main, second, limit = (results[key] for key in ("main", "second", "limit"))
    tables: dict[str, tuple[Sequence[dict[str, Any]], str]] = {
        "similarity": (main["similarity"], main["origin"]),
        "ablations": (results["ablations"], main["origin"]),
        "classification": (main["areas"], main["origin"]),
        "cross_system": (second["similarity"], second["origin"]),
        "limit": (limit["areas"], limit["origin"]),
        "dial": (results["dial"], "Simulated"),
    }
    for name, (rows, source) in tables.items():
        write_csv(folder / f"{name}.csv", [row | {"data": source.lower()} for row in rows])
    (folder / "dial.png").write_bytes(figure := draw_dial(results["dial"]))
    write_report(folder, "polarization.html", size=size, dial_figure=figure, **results)


def _headlines(main: dict[str, Any]) -> list[dict[str, Any]]:
    overall = of_every_tissue(main["similarity"])
    rows = [{"method": row["method"], f"{row['contrast']}_ssim": row["ssim"]} for row in overall]
    for row in main["areas"]:
        contrast, _, method = row["input"].rpartition(", ")
        rows.append({"method": method, f"{contrast or 'intensity'}_auc": row["auc"]})
    return rows
