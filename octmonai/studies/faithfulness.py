"""`evaluate faithfulness`: the study of one stored model, as tables and a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from octmonai.denoising.model import DenoiserModel
from octmonai.errors import InputError
from octmonai.evaluation.faithfulness import FEATURES, WIDTHS_UM, study_features, study_ghosts
from octmonai.evaluation.rendering import REPORT, encode, write_report
from octmonai.evaluation.summary import PAPER_BITS, UNRESTORED, Row
from octmonai.io.atomic import staging
from octmonai.io.overwriting import Kind
from octmonai.io.tables import write_csv
from octmonai.models.model import load_model
from octmonai.restoration.model import FringeModel, restoring_with

_MEASURES = {
    "contrast": "share of contrast kept",
    "found": "found when there",
    "invented": "found when not there",
}


def report_faithfulness(
    out: Path, model: Path | None, bits: Sequence[int] | None, eyes: int
) -> None:
    """Write `features.csv`, `ghosts.csv` and `report.html`."""
    loaded = load_model(model) if model else FringeModel.load(None)
    denoiser = loaded if isinstance(loaded, DenoiserModel) else DenoiserModel.load(None)
    restorer = FringeModel.load(None if loaded is denoiser else loaded)
    card = restorer.card
    bits = sorted(set(bits or [depth for depth in card.bits if depth in PAPER_BITS] or card.bits))
    samples = card.scanner.samples if card.scanner else 1024
    if eyes < 1 or samples < 1024 or not set(bits) <= set(card.bits):
        raise InputError(
            f"{loaded.folder}: the study needs one eye or more, a model for 1024 samples or more, "
            f"and --bits among the model's own, {card.bits}."
        )
    restoring = restoring_with(restorer)
    methods = {
        card.method: restoring,
        "denoiser": lambda codes, scanner: denoiser.frame(restoring(codes, scanner)).image,
    }
    with staging(out, Kind("study of faithfulness"), [REPORT]) as stage:
        features = study_features(methods, bits, eyes, samples)
        ghosts = study_ghosts(methods, bits, eyes, samples)
        write_csv(stage / "features.csv", features)
        write_csv(stage / "ghosts.csv", ghosts)
        write_report(
            stage,
            "faithfulness.html",
            method=card.method,
            eyes=eyes,
            features=[row for row in features if row["bits"] in bits],
            ghosts=[row for row in ghosts if row["bits"] in bits],
            feature_curves=_draw_features(features, card.method),
            ghost_curves=_draw_ghosts(ghosts, card.method),
        )
    print(f"The report is {out / REPORT}")


def _draw_features(rows: list[Row], method: str) -> bytes:
    figure = Figure(figsize=(12, 8), layout="constrained")
    grid = figure.subplots(len(_MEASURES), len(FEATURES), sharex=True, sharey=True)
    for line, (key, title) in zip(grid, _MEASURES.items(), strict=True):
        line[0].set(ylabel=title, ylim=(-0.05, 1.15))
        for axes, feature in zip(line, FEATURES, strict=True):
            axes.set_title(feature if key == "contrast" else "")
            for colour, width in enumerate(WIDTHS_UM):
                own = [r for r in rows if (r["feature"], r["width_um"]) == (feature, width)]
                _plot(axes, own, method, key, f"C{colour}", f"{width} µm wide")
    grid[-1, 0].legend()
    figure.supxlabel("bits")
    return encode(figure, "png")


def _draw_ghosts(rows: list[Row], method: str) -> bytes:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, kind in zip(figure.subplots(1, 2, sharey=True), ("mean", "worst"), strict=True):
        for order in (2, 3):
            own = [row for row in rows if row["order"] == order]
            _plot(axes, own, method, f"{kind}_db", f"C{order + 1}", f"at {order} times the depth")
        axes.set(title=f"{kind} height (dB)", xlabel="bits")
    axes.legend()
    return encode(figure, "png")


def _plot(axes: Any, rows: list[Row], method: str, key: str, colour: str, label: str) -> None:
    """The method's curve, solid; the denoiser's, dashed; and the unrestored image's, dotted."""
    for name, style in ((UNRESTORED, ".:"), ("denoiser", "x--"), (method, "o-")):
        bits, values = ([row[k] for row in rows if row["method"] == name] for k in ("bits", key))
        axes.plot(bits, values, colour + style, label=label if name == method else None)
    axes.set_xticks(bits)
    axes.grid(alpha=0.25)
