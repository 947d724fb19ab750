"""Where DICOM frames lie, and what follows from it: their order, step and scan pattern."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from octmonai.io.images.dicom_header import functional_group
from octmonai.io.metadata import (
    ImageMetadata,
    Pattern,
    SourceFrame,
    are_parallel,
    from_fundus_lines,
)


class Layout(NamedTuple):
    frames: list[SourceFrame]  # in order
    metadata: ImageMetadata
    fault: str = ""  # what is missing or doubled


def source_frame(path: Path, header: Any, index: int) -> SourceFrame:
    group = partial(functional_group, header, frame=index)

    def numbers(name: str, keyword: str, count: int) -> tuple[float, ...]:
        values = tuple(map(float, group(name).get(keyword) or ()))
        return values if len(values) == count else ()

    content = group("FrameContentSequence")
    # Pairs of row and column on the fundus photograph: a line's two ends, or one for each A-line.
    points = np.array(group("OphthalmicFrameLocationSequence").get("ReferenceCoordinates") or ())
    line, curved = (), False
    if len(points) >= 4 and (points := points.reshape(-1, 2)[:, ::-1]).any():
        line = tuple(points[[0, -1]].ravel().tolist())
        curved = bool(np.hypot(*points[-1] - points[0]) < np.ptp(points, axis=0).max() / 2)
    return SourceFrame(
        path,
        index + 1,
        uid=str(header.get("SOPInstanceUID")),
        stack=str(content.get("StackID") or ""),
        in_stack=int(content.get("InStackPositionNumber") or 0),
        instance=int(header.get("InConcatenationNumber") or header.get("InstanceNumber") or 0),
        spacing=numbers("PixelMeasuresSequence", "PixelSpacing", 2),
        position=numbers("PlanePositionSequence", "ImagePositionPatient", 3),
        cosines=numbers("PlaneOrientationSequence", "ImageOrientationPatient", 6),
        line=line,
        curved=curved,
    )


def lay_out(frames: Sequence[SourceFrame], metadata: ImageMetadata, alines: int) -> Layout:
    """A raster is put in order of position, running the way that its frames are numbered. Other
    patterns go by those numbers alone, and have no step."""
    frames = sorted(frames, key=lambda frame: (frame.in_stack, frame.instance, frame.number))
    placed = all(frame.position for frame in frames)
    # Some scanners fill in one position and orientation for all frames, and mean nothing by it.
    varied = placed and len({(frame.position, frame.cosines) for frame in frames}) > 1
    lines = np.array([frame.line for frame in frames if frame.line])
    lines = lines if len(lines) == len(frames) else lines[:0]
    if metadata.pattern in (None, "raster"):
        metadata = metadata.changed(pattern=_pattern(frames, lines, alines) or metadata.pattern)
    metadata = metadata.changed(origin_mm=frames[0].position or (0, 0, 0))
    if cosines := frames[0].cosines:
        along, down = np.reshape(cosines, (2, 3))
        across = np.cross(along, down)
        if metadata.description:  # one of ours, which knows the way even with no step to show it
            across *= np.sign(across @ metadata.directions[0]) or 1
        metadata = metadata.changed(
            directions=((across + 0).tolist(), down.tolist(), along.tolist())
        )
    by_lines = len(lines) and not varied and (len(frames) > 1 or not cosines)
    if by_lines and not any(frame.curved for frame in frames):
        metadata = metadata.changed(**from_fundus_lines(lines))
    if metadata.pattern in (None, "raster") and len(frames) > 1:
        if varied:
            normal = np.array(metadata.directions[0])
            offsets = 1000 * np.array([frame.position for frame in frames]) @ normal
            if np.ptp(offsets) > 0:
                return _by_position(frames, metadata, offsets)
        elif by_lines and np.ptp(lines, axis=0).any():
            return _by_line(frames, metadata, lines, alines)
    fault = "" if metadata.pattern in ("line", "circle") else _misnumbered(frames)
    stepless = fault or metadata.pattern not in (None, "raster")
    return Layout(frames, _with_step(metadata, None) if stepless else metadata, fault)


def _pattern(frames: list[SourceFrame], lines: np.ndarray, alines: int) -> Pattern | None:
    """As the frames' places show it, if it is no raster."""
    curved = np.array([frame.curved for frame in frames])
    if curved.all():
        return "concentric circle" if np.ptp(lines, axis=0).any() else "circle"
    if len(lines):
        starts, ways = lines[~curved, :2], lines[~curved, 2:] - lines[~curved, :2]
    elif all(frame.position and frame.cosines for frame in frames):
        starts = np.array([frame.position for frame in frames])
        ways = np.array(
            [np.multiply(f.cosines[:3], alines * (f.spacing or (0, 1))[1]) for f in frames]
        )
    else:
        return None
    if curved.any():
        return "circle-raster" if are_parallel(ways) else "circle-radial"
    if are_parallel(ways):
        return None
    if np.ptp(starts + ways / 2, axis=0).max() > 0.1 * np.linalg.norm(ways[0]):
        return "grid"
    return "cross" if len(frames) == 2 else "radial"


def _by_position(
    frames: list[SourceFrame], metadata: ImageMetadata, offsets_um: np.ndarray
) -> Layout:
    way = _way(offsets_um)
    frames, step, fault = _sorted(frames, way * offsets_um, rounding=1)
    across = (way * np.array(metadata.directions[0]) + 0).tolist()
    metadata = metadata.changed(
        origin_mm=frames[0].position, directions=(across, *metadata.directions[1:])
    )
    return Layout(frames, _with_step(metadata, step), fault)


def _by_line(
    frames: list[SourceFrame], metadata: ImageMetadata, lines: np.ndarray, alines: int
) -> Layout:
    x, y = (lines[:, 2:] - lines[:, :2]).mean(axis=0)
    length = np.hypot(x, y)
    offsets = (lines[:, :2] + lines[:, 2:]) / 2 @ (-y, x) / (length or 1)
    if not np.ptp(offsets):
        return Layout(frames, metadata, _misnumbered(frames))
    frames, step, fault = _sorted(frames, _way(offsets) * offsets, (lines == lines.round()).all())
    metadata = metadata.changed(**from_fundus_lines(np.array([frame.line for frame in frames])))
    stated, _, aline = metadata.spacing_um
    if not step:
        return Layout(frames, _with_step(metadata, None), fault)
    # The line's length on the photograph is the B-scan's width, which gives the scale.
    step *= (aline or 0) * (alines - 1) / length
    agrees = stated and (not step or abs(step - stated) < 0.05 * stated)
    return Layout(frames, _with_step(metadata, stated if agrees else step))


def _way(offsets: np.ndarray) -> int:
    return -1 if (offsets - offsets.mean()) @ np.arange(len(offsets)) < 0 else 1


def _sorted(
    frames: list[SourceFrame], offsets: np.ndarray, rounding: float
) -> tuple[list[SourceFrame], float | None, str]:
    """The frames by offset, and their step or else what is wrong with it."""
    order = np.argsort(offsets, kind="stable")
    frames, gaps = [frames[at] for at in order], np.diff(offsets[order])
    usual = np.percentile(gaps[gaps > 0], 50, method="lower")
    slack = max(usual / 2, rounding * 1.001)
    for at in np.flatnonzero(abs(gaps - usual) > slack):
        pair = _pair(frames[at], frames[at + 1])
        if gaps[at] > usual:
            return frames, None, f"B-scans are missing between {pair}"
        return frames, None, f"{pair} are doubled or unevenly spaced"
    return frames, float(gaps.mean()), ""


def _misnumbered(frames: list[SourceFrame]) -> str:
    """Without a row of positions, only the numbering can show a missing or doubled frame."""
    numbers = [frame.in_stack for frame in frames]
    if len(set(numbers)) == 1 and all(frame.number == 1 for frame in frames):
        numbers = [frame.instance for frame in frames]
    gaps = np.diff(numbers)
    # Photographs may be numbered in between, so any even stride will do.
    for at in np.flatnonzero(gaps != gaps[gaps > 0].min()) if (gaps > 0).any() else ():
        pair = _pair(frames[at], frames[at + 1])
        return f"B-scans are missing between {pair}" if gaps[at] else f"{pair} are doubled"
    return ""


def _pair(first: SourceFrame, second: SourceFrame) -> str:
    if first.path == second.path:
        return f"frames {first.number} and {second.number}"
    return f"{first.path.name} and {second.path.name}"


def _with_step(metadata: ImageMetadata, step_um: float | None) -> ImageMetadata:
    return metadata.changed(spacing_um=(round(step_um or 0, 6) or None, *metadata.spacing_um[1:]))
