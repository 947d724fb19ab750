"""The cheapest path across a cost map, with one row in each A-line.

Paths only ever go to the next A-line, so the graph has no cycles and one sweep finds what
Dijkstra's search would.
"""

import numpy as np

from octmonai._kernels.lanes import kernel


def step_costs(reach: int, stiffness: float) -> np.ndarray:
    """The cost of moving 0 to `reach` rows from one A-line to the next."""
    return (stiffness * np.arange(reach + 1) ** 1.5).astype(np.float32)


@kernel
def cheapest_path(costs: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Each A-line's row on the cheapest path through float32 `costs`, axes (aline, depth)."""
    alines, depths = costs.shape
    reach = len(steps) - 1
    totals = np.full((alines, depths + 2 * reach), np.float32(1e30))
    totals[0, reach : reach + depths] = costs[0]
    for aline in range(1, alines):
        best = totals[aline, reach : reach + depths]
        for shift in range(2 * reach + 1):
            before, step = totals[aline - 1, shift : shift + depths], steps[abs(shift - reach)]
            for row in range(depths):
                best[row] = min(best[row], before[row] + step)
        for row in range(depths):
            best[row] += costs[aline, row]

    # No way back was stored, since finding it again along one path is far cheaper.
    path = np.empty(alines, np.intp)
    path[-1] = totals[-1].argmin() - reach
    for aline in range(alines - 2, -1, -1):
        least = np.float32(np.inf)
        for shift in range(2 * reach + 1):
            total = totals[aline, path[aline + 1] + shift] + steps[abs(shift - reach)]
            if total < least:
                least, path[aline] = total, path[aline + 1] + shift - reach
    return path
