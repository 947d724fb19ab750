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
from octmonai.evaluation.rendering import encode, origin, plain
from octmonai.evaluation.summary import Row
from octmonai.io.tables import as_text
from octmonai.metrics import blanked_ssim, corr2, coverage, ssim_map
from octmonai.polarization.cohorts import PolarizationSet
from octmonai.polarization.model import Estimate
from octmonai.polarization.transforms import SquareCrops
from octmonai.signal.contrasts import CONTRASTS, overlay
from octmonai.signal.picking import evenly
from octmonai.simulate.tissues import NAMES

Item = dict[str, Any]
Method = Callable[[Item], dict[str, Estimate]]
Results = Mapping[str, dict[str, Estimate]]  # by method
LOOKUP, _EVERY_TISSUE = "lookup", "all"
_SCORES = ("ssim", "paper_ssim", "correlation", "coarse_mse", "error", "coverage")
_COARSE = 15  # pixels, over which contrasts are smoothed before they are correlated
_FEWEST_PIXELS, _LEVELS, _DEPTHS, _FITTED_BSCANS = 200, 24, 64, 200


def fit_lookup(data: PolarizationSet, indices: Sequence[int]) -> Method:
    """The mean contrast at each intensity and depth below the surface."""

    def cells(item: Item) -> np.ndarray:
        depth = np.maximum.accumulate(item["label"][-1] > 0).cumsum(axis=0) // 4
        level = (item["image"][0] * (_LEVELS - 0.01)).astype(int)
        return level * _DEPTHS + depth.clip(0, _DEPTHS - 1)

    sums = np.zeros((len(data.contrasts) + 1, _LEVELS * _DEPTHS))  # the mask's sum is the count
    for item in SquareCrops(data, data.spread(indices, _FITTED_BSCANS)):
        mask = item["label"][-1] > 0
        inside = cells(item)[mask]
        sums += [np.bincount(inside, own[mask], sums.shape[1]) for own in item["label"]]
    means = sums[:-1].sum(axis=1, keepdims=True) / max(sums[-1].sum(), 1)
    table = ((sums[:-1] + means) / (sums[-1] + 1)).astype(np.float32)
    return lambda item: dict(zip(data.contrasts, map(Estimate, table[:, cells(item)]), strict=True))


def score_squares(squares: SquareCrops, methods: Mapping[str, Method]) -> list[Row]:
    def rows_of(item: Item) -> list[Row]:
        results = {name: method(item) for name, method in methods.items()}
        return list(score_square(squares.data, item, results))

    return [row for rows in workers.map_over_workers(rows_of, squares) for row in rows]


def score_square(data: PolarizationSet, item: Item, results: Results) -> Iterator[Row]:
    """A row for each method and contrast: of all the tissue, and then of each kind."""
    mask, regions = item["label"][-1] > 0, _regions(data, item)
    place = {"subject": as_text(data.case_of[item["bscan"]].subject), "bscan": item["bscan"]}
    share = uniform_filter(mask.astype(np.float32), _COARSE) + 1e-6

    def coarse(image: np.ndarray) -> np.ndarray:
        return uniform_filter(image * mask, _COARSE) / share

    for contrast, truth in zip(data.contrasts, item["label"], strict=False):
        coarse_truth = coarse(truth)
        for method in (name for name in results if contrast in results[name]):
            value, deviation = results[method][contrast]
            similarity, error, smooth = ssim_map(value, truth), np.abs(value - truth), coarse(value)
            for tissue, region in regions.items():
                row = {"contrast": contrast, "tissue": tissue, "method": method, **place}
                row["ssim"] = float(similarity[region].mean())
                row["correlation"] = corr2(smooth[region], coarse_truth[region])
                row["coarse_mse"] = float(np.mean((smooth - coarse_truth)[region] ** 2))
                if tissue == _EVERY_TISSUE:
                    row["paper_ssim"] = blanked_ssim(value, truth, mask)
                row["error"] = float(error[region].mean()) * CONTRASTS[contrast].range[1]
                if deviation is not None:
                    row["coverage"] = coverage(error[region], deviation[region])
                yield row


def summarise_squares(rows: Sequence[Row]) -> list[Row]:
    groups, results = defaultdict(list), []
    for row in rows:
        groups[row["contrast"], row["tissue"], row["method"]].append(row)
    for (contrast, tissue, method), group in groups.items():
        result = {"contrast": contrast, "tissue": tissue, "method": method, "squares": len(group)}
        scores = {key: [row[key] for row in group] for key in _SCORES if key in group[0]}
        result |= {key: float(np.mean(own)) for key, own in scores.items()}
        results.append(result | {"ssim_sd": float(np.std(scores["ssim"]))})
    return sorted(results, key=lambda r: (r["contrast"], r["tissue"] != _EVERY_TISSUE, r["tissue"]))


def of_every_tissue(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row["tissue"] == _EVERY_TISSUE]


def _regions(data: PolarizationSet, item: Item) -> dict[str, np.ndarray]:
    """The masks that are scored: all the tissue, and each kind or else the subject's label."""
    mask, label = item["label"][-1] > 0, data.case_of[item["bscan"]].label
    regions = {_EVERY_TISSUE: mask}
    for number in filter(None, np.unique(item["tissue"][mask]).astype(int)):
        known = data.simulated and 0 < number < len(NAMES)
        regions[NAMES[number] if known else f"tissue {number}"] = mask & (item["tissue"] == number)
    if "tissue" not in data.partners and label:
        regions[f"label {label}"] = mask
    return {name: own for name, own in regions.items() if own.sum() >= _FEWEST_PIXELS}


def draw_gallery(squares: SquareCrops, methods: Mapping[str, Method], count: int = 4) -> bytes:
    """Some squares' intensity, then each contrast as measured and as each method has it."""
    data, items = squares.data, [squares[index] for index in evenly(len(squares), count)]
    lines = [_panels(item, data.contrasts, methods) for item in items]
    across = len(lines[0])
    figure = Figure(figsize=(1.85 * across + 0.3, 1.85 * len(lines) + 1.2), layout="constrained")
    figure.suptitle(f"{origin(data.simulated)} images")
    grid = figure.add_gridspec(len(lines) + 1, across, height_ratios=[*[1] * len(lines), 0.06])
    for row, (item, panels) in enumerate(zip(items, lines, strict=True)):
        label = plain(data.case_of[item["bscan"]].label)
        for column, (title, panel) in enumerate(panels.items()):
            axes = figure.add_subplot(grid[row, column], xticks=[], yticks=[])
            axes.imshow(panel)
            axes.set_title(title if row == 0 else "", fontsize=8)
            axes.set_ylabel(label if column == 0 else "")
    for kind in (CONTRASTS[contrast] for contrast in data.contrasts):
        own = [column for column, title in enumerate(lines[0]) if title.startswith(kind.title)]
        bar = figure.add_subplot(grid[-1, own[0] : own[-1] + 1])
        scale = ScalarMappable(Normalize(*kind.range), kind.colours)
        figure.colorbar(scale, bar, orientation="horizontal")
    return encode(figure, "jpeg")


def _panels(
    item: Item, contrasts: Sequence[str], methods: Mapping[str, Method]
) -> dict[str, np.ndarray]:
    """One square's colour pictures, by title."""
    picture, mask = item["image"][0], item["label"][-1] > 0
    results = {name: method(item) for name, method in methods.items() if name != LOOKUP}
    panels = {"intensity": np.repeat(picture[..., None], 3, axis=2)}
    for contrast, truth in zip(contrasts, item["label"], strict=False):
        kind, values = CONTRASTS[contrast], {"measured": truth}
        for name, estimates in results.items():
            if contrast in estimates:
                values[f"SYNTHETIC\n{name}"] = estimates[contrast].value
        for name, value in values.items():
            panels[f"{kind.title}, {name}"] = overlay(picture, mask, value * kind.range[1], kind)
    return panels
