"""The nine subfields of the ETDRS grid (Early Treatment Diabetic Retinopathy Study report 10,
Ophthalmology 98, 786, 1991): rings 1, 3 and 6 mm across about the fovea, cut at the diagonals."""

import itertools
from typing import Any

import numpy as np
from scipy.ndimage import map_coordinates

from octmonai.io.metadata import ImageMetadata
from octmonai.segment.scans import Spacing

RADII_UM = (500, 1500, 3000)
SIDES = ("superior", "nasal", "inferior", "temporal")
SUBFIELDS = ("central", *(f"{ring}_{side}" for ring in ("inner", "outer") for side in SIDES))
_STEP_UM, _COVERED = 25, 0.95


def _square_um() -> tuple[np.ndarray, ...]:
    """How far each point of the map lies from the fovea, toward the patient's left and head."""
    axis = np.arange(-RADII_UM[-1] + _STEP_UM / 2, RADII_UM[-1], _STEP_UM)
    return np.meshgrid(axis, axis[::-1])


def en_face(
    thickness: np.ndarray, fovea: tuple[int, int], spacing_um: Spacing, metadata: ImageMetadata
) -> np.ndarray:
    """A raster's map on a square about the fovea, as one looks at the eye: the head is up, and the
    patient's left is to the right. It is NaN beyond the scan."""
    left, head = _square_um()
    places = [
        centre + (left * way[0] + head * way[2]) / size
        for centre, way, size in zip(fovea, metadata.directions[::2], spacing_um[::2], strict=True)
    ]
    outside = np.any(
        [np.abs(at - (n - 1) / 2) > n / 2 for at, n in zip(places, thickness.shape, strict=True)],
        axis=0,
    )
    return np.where(outside, np.nan, map_coordinates(thickness, places, order=1, mode="nearest"))


def subfield_means(square: np.ndarray, laterality: str | None) -> dict[str, float]:
    """Of `en_face`'s map. A subfield that it does not cover is NaN, as are the nasal and temporal
    ones of an unknown eye."""
    left, head = _square_um()
    ring, nasal = (
        np.digitize(np.hypot(left, head), RADII_UM),
        {"R": 1, "L": -1}.get(laterality or "", 0) * left,
    )
    sides = head >= abs(left), nasal >= abs(head), -head >= abs(left), -nasal >= abs(head)
    masks = [ring == 0, *((ring == number) & side for number in (1, 2) for side in sides)]
    return {
        name: float(np.nanmean(square[mask]))
        if mask.any() and np.isfinite(square[mask]).mean() >= _COVERED
        else np.nan
        for name, mask in zip(SUBFIELDS, masks, strict=True)
    }


def draw_grid(square: np.ndarray, means: dict[str, float], laterality: str | None) -> Any:
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle

    figure = Figure(figsize=(6, 5), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(square, extent=(-3, 3, -3, 3)), label="µm")
    for radius in RADII_UM:
        axes.add_patch(Circle((0, 0), radius / 1000, fill=False))
    for x, y in itertools.product((-1, 1), repeat=2):
        axes.plot([0.354 * x, 2.121 * x], [0.354 * y, 2.121 * y], "k", linewidth=1)
    nose = -1 if laterality == "L" else 1
    ways = (0, 1), (nose, 0), (0, -1), (-nose, 0)
    places: list[tuple[float, float]] = [
        (0, 0),
        *((x * far, y * far) for far in (1, 2.25) for x, y in ways),
    ]
    for place, mean in zip(places, means.values(), strict=True):
        if np.isfinite(mean):
            axes.text(
                *place, f"{mean:.0f}", ha="center", va="center", bbox={"color": "w", "alpha": 0.7}
            )
    eye = {"L": "left eye", "R": "right eye"}.get(laterality or "", "unknown eye")
    axes.set(title=f"Choroidal thickness, {eye}", xlabel="mm to the patient's left", ylabel="mm up")
    return figure
