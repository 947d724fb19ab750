"""Scoring synthetic contrast against measured contrast, square by square."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter

from octmonai import workers
from octmonai.data.polarization import Squares
from octmonai.evaluation.rendering import encode, origin
from octmonai.inference.synthesis import Estimate
from octmonai.io.tables import as_text
from octmonai.metrics import corr2, ssim_map
from octmonai.recordings.polarization import PolarizationSet
from octmonai.signal.contrasts import CONTRASTS, overlay
from octmonai.signal.picking import evenly
from octmonai.simulate.tissues import NAMES

Item = dict[str, Any]
Method = Callable[[Item], dict[str, Estimate]]
Results = Mapping[str, dict[str, Estimate]]  # by method
LOOKUP, EVERY_TISSUE = "lookup", "all"
_FEWEST_PIXELS, _LEVELS, _DEPTHS, _FITTED_BSCANS = 200, 24, 64, 200


def fit_lookup(data: PolarizationSet, indices: Sequence[int]) -> Method:
    """The mean contrast at each intensity and depth below the surface."""

    def cells(item: Item) -> np.ndarray:
        depth = np.maximum.accumulate(item["label"][-1] > 0).cumsum(axis=0) // 4
        return (item["image"][0] * (_LEVELS - 0.01)).astype(int) * _DEPTHS + depth.clip(
            0, _DEPTHS - 1
        )

    sums = np.zeros((len(data.contrasts) + 1, _LEVELS * _DEPTHS))  # the mask's sum is the count
    for item in Squares(data, data.spread(indices, _FITTED_BSCANS)):
        mask = item["label"][-1] > 0
        inside = cells(item)[mask]
        sums += [np.bincount(inside, own[mask], sums.shape[1]) for own in item["label"]]
    means = sums[:-1].sum(axis=1, keepdims=True) / max(sums[-1].sum(), 1)
    table = ((sums[:-1] + means) / (sums[-1] + 1)).astype(np.float32)
    return lambda item: dict(zip(data.contrasts, map(Estimate, table[:, cells(item)]), strict=True))


def score_squares(squares: Squares, methods: Mapping[str, Method]) -> list[dict[str, Any]]:
    def rows_of(item: Item) -> list[dict[str, Any]]:
        return list(
            score_square(squares.data, item, {n: apply(item) for n, apply in methods.items()})
        )

    return [row for rows in workers.shared_out(rows_of, squares) for row in rows]


def score_square(data: PolarizationSet, item: Item, results: Results) -> Iterator[dict[str, Any]]:
    """A row for each method and contrast: of all the tissue, and then of each kind."""
    mask, case = item["label"][-1] > 0, data.case_of[item["bscan"]]
    regions = {EVERY_TISSUE: mask}
    for number in np.unique(item["tissue"][mask]).astype(int):
        if number:
            name = NAMES[number] if data.simulated else f"tissue {number}"
            regions[name] = mask & (item["tissue"] == number)
    if "tissue" not in data.partners and case.label:
        regions[f"label {case.label}"] = mask
    regions = {name: own for name, own in regions.items() if own.sum() >= _FEWEST_PIXELS}
    share = uniform_filter(mask.astype(np.float32), 15) + 1e-6
    for method, estimates in results.items():
        for contrast in (name for name in data.contrasts if name in estimates):
            (value, deviation), truth = (
                estimates[contrast],
                item["label"][data.contrasts.index(contrast)],
            )
            similarity, error = ssim_map(value, truth), np.abs(value - truth)
            coarse = [uniform_filter(image * mask, 15) / share for image in (value, truth)]
            for tissue, region in regions.items():
                row = {"contrast": contrast, "tissue": tissue, "method": method}
                row |= {"subject": as_text(case.subject), "bscan": item["bscan"]}
                yield (
                    row
                    | {
                        "ssim": float(similarity[region].mean()),
                        "correlation": corr2(coarse[0][region], coarse[1][region]),
                        "error": float(error[region].mean()) * CONTRASTS[contrast].range[1],
                    }
                    | (
                        {}
                        if deviation is None
                        else {"coverage": float(np.mean((error <= 1.645 * deviation)[region]))}
                    )
                )


def summarise_squares(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for row in sorted(
        rows, key=lambda r: (r["contrast"], r["tissue"] != EVERY_TISSUE, r["tissue"])
    ):
        groups[row["contrast"], row["tissue"], row["method"]].append(row)
    return [
        {"contrast": contrast, "tissue": tissue, "method": method, "squares": len(group)}
        | {
            key: float(np.mean([row[key] for row in group]))
            for key in ("ssim", "correlation", "error", "coverage")
            if key in group[0]
        }
        | {"ssim_sd": float(np.std([row["ssim"] for row in group]))}
        for (contrast, tissue, method), group in groups.items()
    ]


def draw_gallery(squares: Squares, methods: Mapping[str, Method], count: int = 4) -> bytes:
    """Some squares' intensity, then each contrast as measured and as each method has it."""
    data, lines = squares.data, []
    for index in evenly(len(squares), count):
        item = squares[index]
        picture, mask = item["image"][0], item["label"][-1] > 0
        results = {name: method(item) for name, method in methods.items() if name != LOOKUP}
        panels = {"intensity": np.repeat(picture[..., None], 3, axis=2)}
        for contrast, truth in zip(data.contrasts, item["label"], strict=False):
            kind = CONTRASTS[contrast]
            values = {"measured": truth}
            values |= {
                f"SYNTHETIC, {n}": r[contrast].value for n, r in results.items() if contrast in r
            }
            for name, value in values.items():
                panels[f"{kind.title}\n{name}"] = overlay(
                    picture, mask, value * kind.range[1], kind
                )
        lines.append(panels)
    figure = Figure(figsize=(1.85 * len(lines[0]), 1.85 * len(lines) + 1.3), layout="constrained")
    figure.suptitle(f"{origin(data.simulated)} images")
    grid = figure.subplots(len(lines), len(lines[0]), squeeze=False)
    for row, panels in zip(grid, lines, strict=True):
        for axes, (title, panel) in zip(row, panels.items(), strict=True):
            axes.imshow(panel)
            axes.set_axis_off()
            axes.set_title(title * (panels is lines[0]), fontsize=8)
    for kind in (CONTRASTS[contrast] for contrast in data.contrasts):
        own = [title.startswith(kind.title) for title in lines[0]]
        scale = ScalarMappable(Normalize(*kind.range), kind.colours)
        figure.colorbar(scale, ax=grid[-1, own], location="bottom", shrink=0.8, aspect=40)
    return encode(figure, "jpeg")
