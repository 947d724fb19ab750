"""Where each B-scan of a DICOM result lies, as that frame's functional groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from octmonai.io.images.dicom_header import functional_group
from octmonai.io.metadata import ImageMetadata
from octmonai.io.writers.dicom_parts import Frame, decimals, item
from octmonai.io.writers.volume import Volume

Groups = dict[str, Any]
POSITION, ORIENTATION = "PlanePositionSequence", "PlaneOrientationSequence"
_KEYWORDS = {POSITION: "ImagePositionPatient", ORIENTATION: "ImageOrientationPatient"}
_PARALLEL = (None, "raster", "line")
_ON_PHOTOGRAPH = ("OphthalmicFrameLocationSequence", "ReferencedImageSequence")


def _stated_plane(frame: Frame) -> Groups:
    """A source frame's position and orientation, if it has both."""
    place = {}
    for group, key in _KEYWORDS.items():
        if not (value := functional_group(frame.header, group, frame.number - 1).get(key)):
            return {}
        place[group] = [item(**{key: value})]
    return place


def source_planes(volume: Volume, sources: Sequence[Frame]) -> list[Groups]:
    """The sources' own, unless they lack one, or put frames that lie apart in one place."""
    planes = [_stated_plane(frame) for frame in sources]
    distinct = {(frame.position, frame.cosines) for frame in volume.identity.sources}
    metadata = volume.metadata
    apart = len(planes) > 1 and (metadata.spacing_um[0] or metadata.pattern not in _PARALLEL)
    return planes if all(planes) and not (apart and len(distinct) == 1) else []


def computed_planes(volume: Volume) -> list[Groups]:
    """A star's planes are known only from its lines. A circle lies in none, but DICOM needs one."""
    metadata, (count, _, alines) = volume.metadata, volume.shape
    if metadata.pattern in _PARALLEL or "circle" in str(metadata.pattern):
        across, down, along = metadata.directions
        step_mm = np.multiply(across, (metadata.spacing_um[0] or 0) / 1000)
        return [
            _position(metadata.origin_mm + index * step_mm) | _orientation(along, down)
            for index in range(count)
        ]
    if len(metadata.fundus_lines) != count:
        return [{} for _ in range(count)]
    return _planes_of_lines(metadata, alines)


def on_photograph(frame: Frame) -> Groups:
    """A source frame's path on its fundus photograph, and the reference to that."""
    items = {
        name: functional_group(frame.header, name, frame.number - 1) for name in _ON_PHOTOGRAPH
    }
    return {name: [own] for name, own in items.items() if own is not frame.header}


def pop_common(frames: Sequence[Groups], name: str) -> Groups:
    """Takes a group out of the frames if all agree on it: viewers seek it among the shared."""
    if not all(name in frame and frame[name] == frames[0][name] for frame in frames):
        return {}
    return {name: [frame.pop(name) for frame in frames][0]}  # noqa: RUF015


def _planes_of_lines(metadata: ImageMetadata, alines: int) -> list[Groups]:
    x, y = np.reshape(metadata.fundus_lines, (-1, 2, 2)).transpose(2, 1, 0)
    starts, ends = np.stack([x, 0 * x, -y], axis=-1)
    lengths = np.linalg.norm(ends - starts, axis=1)
    planes = [_orientation(way, (0, 1, 0)) for way in (ends - starts) / lengths[:, None]]
    if not (aline := metadata.spacing_um[2]):
        return planes
    # The lines may be in any unit, but each is as long as its B-scan is wide.
    moved_mm = (starts - starts[0]) * (alines - 1) * aline / 1000 / lengths[0]
    return [
        plane | _position(metadata.origin_mm + moved)
        for plane, moved in zip(planes, moved_mm, strict=True)
    ]


def _position(point: np.ndarray) -> Groups:
    return {POSITION: [item(ImagePositionPatient=decimals(*point))]}


def _orientation(along: Sequence[float], down: Sequence[float]) -> Groups:
    return {ORIENTATION: [item(ImageOrientationPatient=decimals(*along, *down))]}
