"""The segmenter's training examples. An item is a `"grid"` of ranks, and its boundaries'
`"rows"`."""

import numpy as np
from monai.transforms import Randomizable, Transform
from scipy.ndimage import gaussian_filter1d

from octmonai.data.transforms import Item
from octmonai.segment import views
from octmonai.signal.display import resize

RETINA_ROWS = 288


class RandViewsd(Randomizable, Transform):
    """A random stretch of `columns` as both networks see it, one above the other in `"image"`.

    `"label"` has the rows of the ILM and BM in the upper view, and of BM and the CSI in the lower.
    The band is flattened on a BM that errs as the first network's would.
    """

    def __init__(self, columns: int = 128, zoom: float = 0.0) -> None:
        self.columns, self.zoom = columns, zoom

    def __call__(self, data: Item) -> Item:
        grid, rows = random_stretch(self.R, data, self.columns, self.zoom)
        known = np.isfinite(rows[1])
        middle = np.mean(rows[1, known]) if known.any() else self.R.randint(len(grid))
        top = int(
            np.clip(middle - self.R.randint(90, RETINA_ROWS - 50), 0, len(grid) - RETINA_ROWS)
        )
        image = np.zeros((3, RETINA_ROWS + len(views.BAND_UM), self.columns), np.float32)
        image[:2, :RETINA_ROWS] = views.retina_view(grid[top : top + RETINA_ROWS])

        bm = views.bridged(rows[1]) if known.any() else np.full(self.columns, float(middle))
        errors = gaussian_filter1d(self.R.randn(self.columns), 8) * self.R.choice([2, 5, 14])
        bm += errors + self.R.normal(0, 1.2)
        image[:, RETINA_ROWS:] = views.choroid_view(views.flatten(grid, bm))
        in_band = ((rows[1:] - bm) * views.AXIAL_UM - views.BAND_UM[0]) / views.BAND_STEP_UM
        label = np.vstack([rows[:2] - top, in_band])[:, None].astype(np.float32)
        return {"image": image, "label": label}


class RandGridd(RandViewsd):
    """For a network of one channel that gives all three boundaries at once."""

    def __call__(self, data: Item) -> Item:
        grid, rows = random_stretch(self.R, data, self.columns, self.zoom)
        middle = np.nanmean(rows) if np.isfinite(rows).any() else 0
        top = int(
            np.clip(middle - self.R.randint(90, RETINA_ROWS - 90), 0, len(grid) - RETINA_ROWS)
        )
        image = views.retina_view(grid[top : top + RETINA_ROWS])[:1]
        return {"image": image, "label": (rows - top)[:, None].astype(np.float32)}


def random_stretch(
    rng: np.random.RandomState, item: Item, columns: int, zoom: float
) -> tuple[np.ndarray, np.ndarray]:
    """`columns` of the networks' width, perhaps mirrored, with scales changed by about `zoom`."""
    grid, rows = np.asarray(item["grid"]), np.asarray(item["rows"])
    down, across = np.exp(rng.normal(0, zoom, 2))
    width = min(2 * round(columns * across), grid.shape[1])
    left, direction = rng.randint(grid.shape[1] - width + 1), rng.choice([-1, 1])
    grid, rows = (each[:, left : left + width][:, ::direction] for each in (grid, rows))
    grid = grid / np.float32(65535)
    if (size := (round(len(grid) * down), 2 * columns)) != grid.shape:
        at = (np.arange(size[1]) + 0.5) * width / size[1] - 0.5
        rows = np.array([np.interp(at, np.arange(width), line) for line in rows])
        grid, rows = resize(grid, size), (rows + 0.5) * size[0] / len(grid) - 0.5
    if zoom:  # the ranks shift with how much of the image is tissue
        grid = grid ** np.float32(np.exp(rng.normal(0, 1.5 * zoom)))
    return np.pad(grid, ((0, max(RETINA_ROWS - len(grid), 0)), (0, 0))), views.halved(rows)


def as_example(grid: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
    """From a grid and the boundaries in its rows, for each of its columns."""
    inside = np.where((rows < 0) | (rows > len(grid) - 1), np.nan, rows)
    return {"grid": (grid.clip(0, 1) * 65535).astype(np.uint16), "rows": inside.astype(np.float32)}
