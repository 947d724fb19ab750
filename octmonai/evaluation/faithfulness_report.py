"""The faithfulness study of one stored model, as tables and a figure."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from octmonai.errors import InputError
from octmonai.evaluation.faithfulness import FEATURES, WIDTHS_UM, study_features, study_ghosts
from octmonai.evaluation.plan import PAPER_BITS
from octmonai.evaluation.summary import write_csv
from octmonai.inference.restoration import as_model, match, restore_bscan
from octmonai.io.atomic import staging

_MEASURES = {
    "contrast": "share of contrast kept",
    "found": "found when there",
    "invented": "found when not there",
}


def report_faithfulness(
    out: Path, model: Path | None, bits: Sequence[int] | None, eyes: int
) -> None:
    """Write `features.csv`, `ghosts.csv` and `faithfulness.png`."""
    loaded = as_model(model)
    card = loaded.card
    bits = bits or [depth for depth in card.bits if depth in PAPER_BITS] or card.bits
    samples = card.scanner.samples if card.scanner else 1024
    if eyes < 1 or samples < 1024 or not set(bits) <= set(card.bits):
        raise InputError(
            f"{loaded.folder}: the study needs one eye or more, a model for 1024 samples or more, "
            f"and --bits among the model's own, {card.bits}."
        )

    def method(codes: Any, scanner: Any) -> Any:
        chosen, scanner = match(loaded, scanner)
        return restore_bscan(codes, scanner, chosen).image

    with staging(out) as stage:
        features = study_features({card.method: method}, bits, eyes, samples)
        ghosts = study_ghosts({card.method: method}, bits, eyes, samples)
        write_csv(stage / "features.csv", features)
        write_csv(stage / "ghosts.csv", ghosts)
        _draw(features, ghosts, card.method).savefig(stage / "faithfulness.png", dpi=100)
    print(f"The figure is {out / 'faithfulness.png'}")


def _draw(features: list[dict[str, Any]], ghosts: list[dict[str, Any]], method: str) -> Figure:
    figure = Figure(figsize=(14, 8.5), layout="constrained")
    figure.suptitle(f"Simulated eyes: {method} (solid) and unrestored (dotted)")
    grid = figure.subplots(3, 4, sharex=True)

    def plot(axes: Any, rows: list[dict[str, Any]], key: str, colour: int, label: str) -> None:
        for name, style in ((method, "o-"), ("unrestored", ".:")):
            points = [(row["bits"], row[key]) for row in rows if row["method"] == name]
            axes.plot(
                *zip(*points, strict=True),
                f"C{colour}{style}",
                label=label if name == method else None,
            )
        axes.grid(alpha=0.25)

    for line, (key, title) in zip(grid, _MEASURES.items(), strict=True):
        line[0].set_ylabel(title)
        for axes, feature in zip(line, FEATURES, strict=False):
            for colour, width in enumerate(WIDTHS_UM):
                rows = [r for r in features if (r["feature"], r["width_um"]) == (feature, width)]
                plot(axes, rows, key, colour, f"{width} µm wide")
            axes.set(title=feature, ylim=(-0.05, 1.15))
    for axes, key in zip(grid[:, 3], ("mean_db", "worst_db"), strict=False):
        for order in (2, 3):
            plot(
                axes,
                [row for row in ghosts if row["order"] == order],
                key,
                order + 1,
                f"{order} × depth",
            )
        axes.set_title(f"ghost layers, {key.removesuffix('_db')} (dB)")
    grid[2, 3].set_axis_off()
    grid[0, 0].legend()
    grid[0, 3].legend()
    figure.supxlabel("bits")
    return figure
