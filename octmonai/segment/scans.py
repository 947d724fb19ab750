"""Segmenting B-scans of any size, singly or as a raster volume."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from octmonai.segment import panels, views
from octmonai.segment.boundaries import (
    Network,
    choroid_map,
    find_choroid,
    find_directly,
    find_retina,
)
from octmonai.segment.panels import Panel
from octmonai.threads import in_order

Spacing = tuple[float | None, float | None, float | None]  # bscan, depth, aline

# Where sizes are unknown, the networks are shown the retina at a usual thickness.
_USUAL_DEPTH_UM, _USUAL_RETINA_UM = 2300, 240
_LEAST_SHARE = 0.2  # below which an image is no retina
_NEIGHBOUR_UM, _MOST_NEIGHBOURS = 50, 3
_NO_MAP = np.empty(0)  # of a B-scan without a retina


class Networks(NamedTuple):
    """`choroid` is None where `retina` gives all three boundaries by itself."""

    retina: Network
    choroid: Network | None

    def choroid_map(self, grid: np.ndarray, bm: np.ndarray) -> np.ndarray:
        return (
            choroid_map(grid, bm, self.choroid)
            if self.choroid
            else self.retina(views.retina_view(grid))
        )

    def choroid_lines(self, probabilities: np.ndarray, bm: np.ndarray, depths: int) -> np.ndarray:
        return (
            find_choroid(probabilities, bm, depths)
            if self.choroid
            else find_directly(probabilities)[1:]
        )


@dataclass(frozen=True)
class _Found:
    """One B-scan, as far as it can be taken without its neighbours."""

    panel: Panel
    grid: np.ndarray
    retina: np.ndarray

    @cached_property
    def share(self) -> float:
        """Of the A-lines that are not blank, those with both an ILM and BM."""
        filled = int(np.count_nonzero(np.ptp(self.grid[:, ::2], axis=0) > 0.05))
        return min(int(np.isfinite(self.retina).all(axis=0).sum()) / max(filled, 1), 1)

    @property
    def alines(self) -> float:
        return self.share * (self.panel[1].stop - self.panel[1].start)


class _Scan(NamedTuple):
    alines: int
    found: _Found | None
    csi_map: np.ndarray


def segment_scans(
    pictures: Iterable[np.ndarray],
    networks: Networks,
    spacing_um: Spacing,
    find_panels: bool = False,
) -> Iterator[np.ndarray]:
    """Each picture's ILM, BM and CSI in its own rows, and the CSI's expected error.

    The axes are (line, aline), with NaN where a boundary is unseen.

    Give a B-scan step only for a raster volume: neighbours within 100 µm then share evidence.
    """
    step = spacing_um[0] or 0
    reach = min(int(2 * _NEIGHBOUR_UM / step), _MOST_NEIGHBOURS) if step else 0
    weights = np.exp(-((np.arange(-reach, reach + 1) * step / _NEIGHBOUR_UM) ** 2) / 2)

    def look_at(picture: np.ndarray) -> _Scan:
        found = _best_panel(picture, networks.retina, spacing_um, find_panels)
        csi_map = networks.choroid_map(found.grid, found.retina[1]) if found else _NO_MAP
        return _Scan(picture.shape[1], found, csi_map)

    beyond = [_Scan(0, None, _NO_MAP)] * reach
    window: deque[_Scan] = deque(beyond, maxlen=len(weights))
    for scan in itertools.chain(in_order(look_at, pictures), beyond):
        window.append(scan)
        if len(window) == len(weights):
            yield _middle_boundaries(window, weights, networks)


def _middle_boundaries(
    window: Sequence[_Scan], weights: np.ndarray, networks: Networks
) -> np.ndarray:
    """Those of the middle B-scan, whose CSI is sought in the weighted mean of the window's maps."""
    alines, found, own = window[len(window) // 2]
    rows = np.full((4, alines), np.nan)
    if found:
        alike = [at for at, scan in enumerate(window) if scan.csi_map.shape == own.shape]
        maps = [window[at].csi_map for at in alike]
        pooled = np.average(maps, 0, weights[alike]) if len(maps) > 1 else own
        pooled = np.concatenate([own[:-1], pooled[-1:]])  # BM is this B-scan's own
        choroid = networks.choroid_lines(pooled, found.retina[1], len(found.grid))
        rows[:, found.panel[1]] = _in_pixels(np.vstack([found.retina[:1], choroid]), found)
    return rows


def grid_of(
    picture: np.ndarray, network: Network, spacing_um: Spacing, find_panels: bool
) -> tuple[np.ndarray, Panel]:
    """A picture as the networks are shown it, and the part of it that this covers."""
    whole = slice(0, picture.shape[0]), slice(0, picture.shape[1])
    found = _best_panel(picture, network, spacing_um, find_panels)
    found = found or _at_best_scale(picture, whole, network, spacing_um)
    return found.grid, found.panel


def _best_panel(
    picture: np.ndarray, network: Network, spacing_um: Spacing, several: bool
) -> _Found | None:
    whole = slice(0, picture.shape[0]), slice(0, picture.shape[1])
    candidates = panels.find_panels(picture) if several else [whole]
    tries = [_at_best_scale(picture, panel, network, spacing_um) for panel in candidates]
    best = max(tries, key=lambda found: found.alines, default=None)
    return best if best and best.share >= _LEAST_SHARE else None


def _at_best_scale(
    picture: np.ndarray, panel: Panel, network: Network, spacing_um: Spacing
) -> _Found:
    ranked, (_, axial, lateral) = views.ranks(picture[panel]), spacing_um

    def look(axial_um: float, stretch: int = 0) -> _Found:
        grid = views.on_grid(ranked, axial_um, lateral, stretch)
        return _Found(panel, grid, find_retina(grid, network))

    def better(found: _Found, *others: _Found) -> _Found:
        return max([found, *others], key=lambda each: each.share + 0.1 * (each is found))

    def size_in(found: _Found) -> float:
        return views.AXIAL_UM * len(found.grid) / len(ranked)

    found = look(axial or _USUAL_DEPTH_UM / len(ranked))
    if not axial and found.share < 0.5:  # perhaps a tight crop, or a very deep scan
        found = better(found, *(look(factor * size_in(found)) for factor in (0.5, 1.8)))
    if not axial and found.share >= _LEAST_SHARE:
        # The thin side of the retina, since disease mostly thickens it.
        thickness_um = views.AXIAL_UM * np.nanpercentile(np.diff(found.retina, axis=0), 30)
        if not 0.85 < (error := thickness_um / _USUAL_RETINA_UM) < 1.25:
            found = better(look(size_in(found) / np.clip(error, 0.4, 2.5)), found)
    if found.share < 0.5:  # perhaps so steep that it shows only when stretched sideways
        found = better(found, look(axial or size_in(found), stretch=1))
    return found


def _in_pixels(rows: np.ndarray, found: _Found) -> np.ndarray:
    depths, alines = (span.stop - span.start for span in found.panel)
    scale, columns = depths / len(found.grid), rows.shape[1]
    at = (np.arange(alines) + 0.5) * columns / alines - 0.5
    lines = np.array([np.interp(at, np.arange(columns), line) for line in rows]) * scale
    lines[:3] += (scale - 1) / 2 + found.panel[0].start
    return lines
