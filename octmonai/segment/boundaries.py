"""From a B-scan on the networks' grid to its three boundaries, in that grid's rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_opening, gaussian_filter1d

from octmonai.segment import views
from octmonai.segment.search import cheapest_path, step_costs

# From a view (channel, depth, aline) to probabilities (boundary, depth + 1, aline).
Network = Callable[[np.ndarray], np.ndarray]


class Rule(NamedTuple):
    steps: np.ndarray
    near: int  # rows either side of the path that count as agreeing with it
    least: float  # the probability that they must hold, or the boundary is not visible
    along_um: float  # over which that probability is averaged


RULES = {
    "ilm": Rule(step_costs(30, 0.02), 4, 0.4, 25),
    "bm": Rule(step_costs(12, 0.08), 6, 0.3, 60),
    "flat bm": Rule(step_costs(3, 0.5), 5, 0, 60),
    "csi": Rule(step_costs(3, 0.6), 8, 0.3, 500),
}
_SHORTEST_RUN_UM = 200


def find_retina(grid: np.ndarray, network: Network) -> np.ndarray:
    """The ILM and BM, with axes (boundary, aline), and NaN where one is not visible."""
    ilm_map, bm_map = network(views.retina_view(grid))[:2]
    ilm = trace(ilm_map, RULES["ilm"])
    bm_map[:-1] *= ~(np.arange(len(grid))[:, None] <= ilm)
    return np.array([ilm, trace(bm_map, RULES["bm"])])


def choroid_map(grid: np.ndarray, bm: np.ndarray, network: Network) -> np.ndarray:
    """The probabilities of BM, if the network gives those, and of the CSI, in the band on `bm`."""
    view = views.choroid_view(views.flatten(grid, views.bridged(bm)))
    # The mirror image gives a second opinion, and both eyes of a person the same treatment.
    return (network(view) + network(view[..., ::-1].copy())[..., ::-1]) / 2


def find_choroid(probabilities: np.ndarray, first_bm: np.ndarray, depths: int) -> np.ndarray:
    """BM, the CSI, and the CSI's expected error, with axes (line, aline)."""
    step, base = views.BAND_STEP_UM / views.AXIAL_UM, views.bridged(first_bm)

    def in_grid(band_rows: np.ndarray) -> np.ndarray:
        return base + views.BAND_UM[0] / views.AXIAL_UM + step * band_rows

    bm = first_bm
    if len(probabilities) > 1:
        finer = in_grid(trace(probabilities[0], RULES["flat bm"]))
        bm = np.where(np.isfinite(finer + first_bm), finer, first_bm)
    own = probabilities[-1] * np.r_[views.BAND_UM > 0, True][:, None]
    band_rows = trace(own, RULES["csi"], smooth_um=60)
    distances = np.abs(np.arange(len(own) - 1)[:, None] - band_rows)
    doubt = step * (own[:-1] * distances).sum(axis=0) / (own[:-1].sum(axis=0) + 1e-6)
    csi = in_grid(band_rows)
    return np.array([bm, np.where((csi > bm) & (csi <= depths - 1), csi, np.nan), doubt])


def find_directly(probabilities: np.ndarray) -> np.ndarray:
    """The three boundaries from one network that gives them all, with no stated error."""
    rules = RULES["ilm"], RULES["bm"], RULES["csi"]._replace(steps=RULES["bm"].steps)
    ilm, bm, csi = map(trace, probabilities, rules)
    return np.array([ilm, bm, np.where(csi > bm, csi, np.nan), np.zeros_like(csi)])


def costs_of(probabilities: np.ndarray) -> np.ndarray:
    """Axes (aline, depth). Where the boundary is likely absent, every row costs about the same."""
    costs = -np.log(probabilities[:-1] + 0.02 * probabilities[-1] + 1e-5)
    return np.ascontiguousarray(costs.T, np.float32)


def trace(probabilities: np.ndarray, rule: Rule, smooth_um: float = 0) -> np.ndarray:
    """The cheapest path, refined to a fraction of a row, and NaN where it is only a guess."""
    depths, columns = len(probabilities) - 1, np.arange(probabilities.shape[1])
    path = cheapest_path(costs_of(probabilities), rule.steps)
    offsets = np.arange(-rule.near, rule.near + 1)[:, None]
    rows = path + offsets
    near = probabilities[rows.clip(0, depths - 1), columns] * ((rows >= 0) & (rows < depths))
    mass = near.sum(axis=0)
    line = path + (near * offsets).sum(axis=0) / (mass + 1e-3)
    if smooth_um:
        line = gaussian_filter1d(line, smooth_um / views.LATERAL_UM, mode="nearest")
    support = gaussian_filter1d(mass, rule.along_um / views.LATERAL_UM)
    visible = (support > rule.least) & (probabilities[-1] < 0.7)
    visible = binary_opening(visible, np.ones(round(_SHORTEST_RUN_UM / views.LATERAL_UM)))
    return np.where(visible, line, np.nan)
