"""The figures of restoration, drawn without pyplot so that no window or global state is used."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.ndimage import uniform_filter

from octmonai.evaluation.rendering import encode
from octmonai.evaluation.summary import BLIND, FULL_DEPTH, RESCALED, UNRESTORED, Row
from octmonai.io.outputs import WHITE_UNCERTAINTY_DB

_BASELINE_STYLES = {UNRESTORED: "k^--", RESCALED: "C7v:", BLIND: "C7x-."}
_COLOURS, _MARKERS = (3, 0, 2, 1, 4, 5, 6, 8, 9), "osDP<>h"


class Example(NamedTuple):
    """One B-scan at one bit depth, as pictures of its own size by method."""

    reference: np.ndarray
    pictures: dict[str, np.ndarray]
    deviations: dict[str, np.ndarray]


def draw_scores(rows: Sequence[Row], titles: Mapping[str, str]) -> bytes:
    """A panel of curves against bit depth for each of `titles`, as in the first paper's Figure 6.

    A score's `..._sd`, if the rows have one, is its error bar.
    """
    lines = math.ceil(len(titles) / 4)
    figure = Figure(figsize=(12, 3 * lines + 0.8), layout="constrained")
    methods = list(dict.fromkeys(row["method"] for row in rows))
    models = [name for name in methods if name not in (FULL_DEPTH, *_BASELINE_STYLES)]
    looks = (f"C{c}{m}-" for c, m in zip(*map(itertools.cycle, (_COLOURS, _MARKERS)), strict=True))
    styles = _BASELINE_STYLES | dict(zip(models, looks, strict=False))
    depths = sorted({row["bits"] for row in rows if row["method"] != FULL_DEPTH})
    panels = figure.subplots(lines, len(titles) // lines, squeeze=False).flat
    for axes, (key, title) in zip(panels, titles.items(), strict=True):
        for number, method in enumerate(methods):
            own = [row for row in rows if row["method"] == method]
            bits, mean, sd = ([row.get(k, 0) for row in own] for k in ("bits", key, f"{key}_sd"))
            if method == FULL_DEPTH:
                axes.axhline(mean[0], color="grey", linestyle=":", label=method)
            else:  # hollow markers of two sizes, since curves often lie on each other
                look = {"fmt": styles[method], "markersize": 4 + 4 * (number % 2)}
                axes.errorbar(bits, mean, sd, fillstyle="none", label=method, **look)
        axes.set(title=title, xlabel="bits", xticks=depths)
        if max(row[key] for row in rows) == 0:  # such as no A-line left empty
            axes.set_ylim(-0.05, 1)
        axes.grid(alpha=0.25)
    across = min(len(methods), 120 // (8 + max(map(len, methods))))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=across)
    return encode(figure, "png")


def draw_comparison(example: Example, bits: int, source_bits: int, zoom: bool = True) -> bytes:
    """Unrestored, restored and reference pictures and the uncertainty, each above its zoom."""
    grey = {"cmap": "gray", "vmin": 0, "vmax": 1}
    heat = {"cmap": "magma", "vmin": 0, "vmax": WHITE_UNCERTAINTY_DB}
    panels = [(f"{name}, {bits} bits", picture, grey) for name, picture in example.pictures.items()]
    panels.append((f"reference, {source_bits} bits", example.reference, grey))
    panels += [(f"uncertainty of {name}", sd, heat) for name, sd in example.deviations.items()]

    bands = math.ceil(len(panels) / 7)
    across = math.ceil(len(panels) / bands)
    width = min(3.1, 15 / across)
    height = width * bands * (1.87 if zoom else 1.13)
    figure = Figure(figsize=(width * across, height), layout="constrained")
    ratios = [3, 2][: 1 + zoom] * bands
    grid = figure.subplots(len(ratios), across, squeeze=False, height_ratios=ratios)
    places = np.hstack(np.split(grid, bands)).T  # each panel's axes, and those of its zoom
    for axes in grid.flat:
        axes.set_axis_off()
    top, left, rows, columns = _busiest_window(example.reference)
    for column, (title, picture, style) in zip(places, panels, strict=False):
        drawn = column[0].imshow(picture, aspect="auto", **style)
        column[0].set_title(title.replace("_", " "), fontsize=10 if across < 6 else 8)
        if zoom:
            column[0].add_patch(Rectangle((left, top), columns, rows, fill=False, color="red"))
            window = picture[top : top + rows, left : left + columns]
            column[1].imshow(window, aspect="auto", interpolation="nearest", **style)
    if example.deviations:
        figure.colorbar(drawn, ax=places[-1], label="standard deviation (dB)", shrink=0.8)
    return encode(figure, "jpeg")


def _busiest_window(picture: np.ndarray) -> tuple[int, int, int, int]:
    """The top, left, height and width of the brightest part that is a quarter of each side."""
    size = np.maximum(np.floor_divide(picture.shape, 4), 1)
    brightness = uniform_filter(picture, size, mode="constant")
    middle = np.unravel_index(brightness.argmax(), picture.shape)
    top, left = np.clip(middle - size // 2, 0, picture.shape - size)
    return int(top), int(left), int(size[0]), int(size[1])
