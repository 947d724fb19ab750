"""The measures that papers report of one eye, and the flags that say when not to trust them."""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from octmonai.errors import InputError
from octmonai.io.boundaries import Choroid
from octmonai.io.images.dicom import as_measured
from octmonai.io.recordings.images import Images
from octmonai.segment.etdrs import SUBFIELDS, en_face, subfield_means
from octmonai.segment.model import Layers, picture_of
from octmonai.segment.thickness import choroid_thickness, find_fovea
from octmonai.segment.vessels import vessel_mask
from octmonai.signal.display import measure_noise_db

WINDOW_UM = 3000
FLAGS = {
    "few_bits": "The choroid's lower edge lies under the converter's noise.",
    "csi_jumps": "The CSI jumps in a way that no eye does.",
    "csi_missing": "The CSI is not visible along much of the scan.",
    "csi_uncertain": "The CSI is faint or ambiguous.",
    "fovea_doubtful": "The retina is distorted, so its pit may not be the fovea. Give --fovea.",
}
_SPOILING = {"few_bits", "csi_jumps"}
_MOST_DOUBT, _HOPELESS = 0.115, 0.25  # shares of the thickness
_JUMP_UM, _JUMP_SHARE, _JUMP_WITHIN_UM = 120, 0.4, 400


class Measures(NamedTuple):
    """Thicknesses are in `unit`, and the area in mm². What is unknown or not to be trusted is
    NaN."""

    choroid: Choroid
    laterality: str | None
    window_mean: float
    area: float
    cvi: float
    etdrs: dict[str, float]
    flags: list[str]
    doubt: float  # the CSI's expected error, as a share of the thickness
    thickness: np.ndarray  # (bscan, aline)
    vessels: np.ndarray | None = None  # of the fovea's B-scan
    en_face: np.ndarray | None = None


def measure(
    layers: Layers,
    window_um: float = WINDOW_UM,
    perpendicular: bool = False,
    laterality: str | None = None,
) -> Measures:
    """`window_um` is the whole width about the fovea, for the mean thickness, area and CVI."""
    images, rows, (step, depth_um, lateral_um), _, given = layers
    metadata = images.files[0].metadata
    if perpendicular and not (depth_um and lateral_um):
        raise InputError(
            f"{images} has no pixel sizes, so no perpendicular. Give two with --pixel-um."
        )
    if given and not (given[0] < len(rows) and given[1] < rows.shape[2]):
        raise InputError(
            f"{images} has no B-scan {given[0]} with A-line {given[1]}. Correct the fovea."
        )
    thickness = choroid_thickness(rows, depth_um or 1, lateral_um if perpendicular else None)
    fovea, seen = given or find_fovea(rows, lateral_um), np.isfinite(thickness)
    found = float(seen.sum() / max(np.isfinite(rows[:, 1]).sum(), 1))
    flags, doubt = _flags(layers, found)
    if fovea and not given and _is_distorted(rows[fovea[0]], fovea[1]):
        flags, fovea = [*flags, "fovea_doubtful"], None
    trusted = seen.any() and not _SPOILING & set(flags) and doubt < _HOPELESS
    choroid = Choroid(
        float(thickness[seen].mean()) if trusted else np.nan,
        float(thickness[fovea]) if trusted and fovea else np.nan,
        "um" if depth_um else "pixels",
        found,
        fovea,
    )
    laterality, empty = laterality or metadata.laterality, dict.fromkeys(SUBFIELDS, np.nan)
    result = Measures(choroid, laterality, np.nan, np.nan, np.nan, empty, flags, doubt, thickness)
    if not (trusted and fovea and depth_um and lateral_um):
        return result

    bscan, aline = fovea
    # Each A-line counts by how much of it lies within the window.
    offsets = np.abs(np.arange(rows.shape[2]) - aline)
    weights = np.clip(window_um / 2 / lateral_um + 0.5 - offsets, 0, 1) * seen[bscan]
    if weights.sum() * lateral_um >= 0.95 * window_um:
        vertical = choroid_thickness(rows[bscan, None], depth_um)[0]
        mean, height = (
            float(np.average(np.nan_to_num(own), weights=weights))
            for own in (thickness[bscan], vertical)
        )
        vessels = vessel_mask(picture_of(images, bscan), rows[bscan], depth_um, lateral_um)
        lumens, whole = (((vessels >= label) * weights).sum() for label in (2, 1))
        result = result._replace(
            window_mean=mean,
            area=height * window_um / 1e6,
            cvi=float(lumens / whole) if whole else np.nan,
            vessels=vessels,
        )
    if step and len(rows) > 1 and metadata.pattern in (None, "raster"):
        square = en_face(thickness, fovea, layers.spacing_um, metadata)
        result = result._replace(etdrs=subfield_means(square, laterality), en_face=square)
    return result


def _flags(layers: Layers, found: float) -> tuple[list[str], float]:
    """Boundaries that a person drew are doubted only for what the image cannot show."""
    images, rows, (_, depth_um, lateral_um), doubts, _ = layers
    thickness, raised, doubt = (
        choroid_thickness(rows),
        {"few_bits": _is_under_the_noise(layers)},
        0.0,
    )
    if doubts is not None:
        seen = np.isfinite(thickness + doubts)
        doubt = float(doubts[seen].sum() / thickness[seen].sum()) if seen.any() else 0.0
        reach = max(round(_JUMP_WITHIN_UM / lateral_um) if lateral_um else rows.shape[2] // 16, 1)
        jump = _JUMP_UM / (depth_um or 2000 / images.shape[1])
        if seen.any():  # a thick choroid ends steeply at the disc
            jump = max(jump, _JUMP_SHARE * float(np.median(thickness[seen])))
        lines = np.where(seen, thickness, np.nan)
        jumps = [_largest_jump(line, reach) > jump for line in lines]
        raised |= {
            "csi_jumps": fmean(jumps) > 0.2,
            "csi_missing": found < 0.75,
            "csi_uncertain": doubt > _MOST_DOUBT,
        }
    return [flag for flag in FLAGS if raised.get(flag)], doubt


def _largest_jump(thickness: np.ndarray, reach: int) -> float:
    changes = np.abs(thickness[reach:] - thickness[:-reach])
    return float(np.nanmax(changes, initial=0))


def _is_under_the_noise(layers: Layers) -> bool:
    """For images that say how coarse their converter was."""
    images, rows = layers.images, layers.rows
    if images.files[0].format in ("PNG", "DICOM"):
        images = Images([as_measured(file) for file in images.files])
    metadata = images.files[0].metadata
    if metadata.quantiser_db is None or not (metadata.levels and metadata.levels.scale == "dbfs"):
        return False
    levels, floors = [], []
    for index in images.spread():
        if (alines := np.flatnonzero(np.isfinite(rows[index, 2]))).size:
            image = images[index].astype(np.float32)
            levels.append(
                np.median(image[rows[index, 2, alines].astype(int).clip(0, len(image) - 1), alines])
            )
            floors.append(measure_noise_db(image[None]))
    # A converter whose noise is well under the scanner's own hides nothing.
    coarse = bool(levels) and np.median(floors) < metadata.quantiser_db + 6
    return bool(coarse and np.median(levels) < metadata.quantiser_db + 3)


def _is_distorted(rows: np.ndarray, aline: int) -> bool:
    """Whether a swelling makes a pit beside it, away from the middle where scans are aimed."""
    retina = rows[1] - rows[0]
    seen = np.flatnonzero(np.isfinite(retina))
    middle = retina[seen[len(seen) // 5 : -len(seen) // 5]]
    swollen = np.max(middle) > 1.35 * np.percentile(retina[seen], 30)
    return bool(swollen and abs(aline / len(retina) - 0.5) > 0.12)
