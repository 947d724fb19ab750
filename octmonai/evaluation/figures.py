"""The report's figures, drawn without pyplot so that no window or global state is involved."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.ndimage import uniform_filter

from octmonai.evaluation.evaluator import Example
from octmonai.evaluation.rendering import encode
from octmonai.evaluation.summary import TITLES, Result
from octmonai.inference.outputs import WHITE_UNCERTAINTY_DB
from octmonai.metrics import METRICS


def curves(results: list[Result]) -> bytes:
    """Each score against bit depth, as in the first paper's Figure 6."""
    figure = Figure(figsize=(12, 6.6), layout="constrained")
    methods = list(dict.fromkeys(result.method for result in results))
    for axes, key in zip(figure.subplots(2, 3).flat, METRICS, strict=True):
        for number, method in enumerate(methods):
            own = [result for result in results if result.method == method]
            bits, mean, sd = zip(*((r.bits, r.mean[key], r.sd[key]) for r in own), strict=True)
            style = (
                ["k^--", "C7v:", "C7x-."][number]
                if number < 3
                else f"C{(3, 0, 2, 1, 4, 5, 6, 8, 9)[(number - 3) % 9]}o-"
            )
            axes.errorbar(bits, mean, sd, fmt=style, capsize=2, markersize=4, label=method)
        axes.set(title=TITLES[key], xlabel="bits", xticks=sorted({r.bits for r in results}))
        axes.grid(alpha=0.25)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return encode(figure, "png")


def comparison(example: Example, bits: int, source_bits: int, zoom: bool = True) -> bytes:
    """Unrestored, restored and reference pictures and the uncertainty, each above its zoom."""
    grey = {"cmap": "gray", "vmin": 0, "vmax": 1}
    heat = {"cmap": "magma", "vmin": 0, "vmax": WHITE_UNCERTAINTY_DB}
    panels = [(f"{name}, {bits} bits", picture, grey) for name, picture in example.pictures.items()]
    panels.append((f"reference, {source_bits} bits", example.reference, grey))
    panels += [(f"uncertainty of {name}", sd, heat) for name, sd in example.deviations.items()]

    bands = math.ceil(len(panels) / 5)
    across = math.ceil(len(panels) / bands)
    figure = Figure(figsize=(3.1 * across, bands * (5.8 if zoom else 3.5)), layout="constrained")
    ratios = [3, 2][: 1 + zoom] * bands
    grid = figure.subplots(len(ratios), across, squeeze=False, height_ratios=ratios)
    places = np.hstack(np.split(grid, bands)).T
    for axes in grid.flat:
        axes.set_axis_off()
    top, left, rows, columns = _busiest_window(example.reference)
    for column, (title, picture, style) in zip(places, panels, strict=False):
        drawn = column[0].imshow(picture, aspect="auto", **style)
        column[0].set_title(title.replace("_", " "), fontsize=10)
        if zoom:
            column[0].add_patch(Rectangle((left, top), columns, rows, fill=False, color="red"))
            window = picture[top : top + rows, left : left + columns]
            column[1].imshow(window, aspect="auto", interpolation="nearest", **style)
    if example.deviations:
        figure.colorbar(
            drawn, ax=places[len(panels) - 1], label="standard deviation (dB)", shrink=0.8
        )
    return encode(figure, "jpeg")


def _busiest_window(picture: np.ndarray) -> tuple[int, int, int, int]:
    rows, columns = (max(side // 4, 1) for side in picture.shape)
    brightness = uniform_filter(picture, (rows, columns), mode="constant")
    middle = np.unravel_index(brightness.argmax(), picture.shape)
    top, left = np.clip(
        np.subtract(middle, (rows // 2, columns // 2)),
        0,
        np.subtract(picture.shape, (rows, columns)),
    )
    return int(top), int(left), rows, columns
