"""A DICOM segmentation of the retina and the choroid, frame for frame with its source.

highdicom's own class needs the whole volume in memory, and one file's frames on distinct parallel
planes. Radial scans, repeats and the many files that state no positions have none.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import highdicom
import numpy as np
from pydicom.sr.codedict import codes
from pydicom.uid import SegmentationStorage

import octmonai
from octmonai.io.images.dicom_header import discreetly
from octmonai.io.writers.dicom_parts import (
    Frame,
    code,
    decimals,
    derived_from,
    dimensions,
    item,
    new_series,
    pixel_data,
    pixel_format,
    referenced_series,
)
from octmonai.io.writers.dicom_places import ORIENTATION, pop_common, source_planes
from octmonai.io.writers.volume import Volume

RETINA, CHOROID = 1, 2
_SEGMENTS = {
    RETINA: ("Retina, ILM to BM", codes.SCT.Retina, "deepskyblue"),
    CHOROID: ("Choroid, BM to CSI", codes.SCT.ChoroidOfEye, "orange"),
}


def save_segments(
    path: Path, volume: Volume, sources: Sequence[Frame], labels: Callable[[int], np.ndarray]
) -> Any:
    """`labels(index)` is a B-scan's map of `RETINA` and `CHOROID`. Returns the header."""
    header, waiting = _header(volume, sources), np.zeros(0, bool)
    with pixel_data(path, header) as file:
        for segment in _SEGMENTS:
            for index in range(len(sources)):
                # A pixel is one bit, and a frame starts in the byte where the last one ends.
                bits = np.append(waiting, labels(index) == segment)
                whole, waiting = np.split(bits, [len(bits) // 8 * 8])
                file.write(np.packbits(whole, bitorder="little").tobytes())
        file.write(np.packbits(waiting, bitorder="little").tobytes())
    return header


@discreetly()
def _header(volume: Volume, sources: Sequence[Frame]) -> Any:
    step, depth, aline = volume.metadata.spacing_um
    if volume.metadata.pattern in ("radial", "cross"):
        step = aline  # their planes have no one spacing, and are as thick as the beam
    places = source_planes(volume, sources) or [{} for _ in sources]
    shared, space = item(), {}
    reference = sources[0].header.get("FrameOfReferenceUID")
    # A place in the patient needs all of these. Without one, the source frames alone say where.
    if reference and step and depth and aline and all(places):
        space = {"FrameOfReferenceUID": reference, "PositionReferenceIndicator": None}
        measures = item(PixelSpacing=decimals(depth / 1000, aline / 1000))
        measures.SliceThickness = measures.SpacingBetweenSlices = decimals(step / 1000)[0]
        shared.PixelMeasuresSequence = [measures]
        shared.update(item(**pop_common(places, ORIENTATION)))
    frames = [
        item(
            DerivationImageSequence=derived_from(source, code("113076", "DCM", "Segmentation")),
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=segment)],
            FrameContentSequence=[
                item(StackID="1", InStackPositionNumber=at, DimensionIndexValues=[segment, at])
            ],
            **(place if space else {}),
        )
        for segment in _SEGMENTS
        for at, (source, place) in enumerate(zip(sources, places, strict=True), 1)
    ]
    return new_series(
        volume.identity,
        "retina and choroid",
        SOPClassUID=SegmentationStorage,
        Modality="SEG",
        ImageType=["DERIVED", "PRIMARY"],
        ContentLabel="LAYERS",
        ContentDescription="Found by a model. For research only",
        ContentCreatorName=None,
        SegmentationType="BINARY",
        SegmentsOverlap="NO",
        SegmentSequence=[_described(segment) for segment in _SEGMENTS],
        ReferencedSeriesSequence=referenced_series(sources),
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
        **space or {"PatientOrientation": None},
        **pixel_format((len(frames), *volume.shape[1:]), 1),
        **dimensions(
            ReferencedSegmentNumber="SegmentIdentificationSequence",
            InStackPositionNumber="FrameContentSequence",
        ),
    )


def _described(segment: int) -> Any:
    label, structure, colour = _SEGMENTS[segment]
    return highdicom.seg.SegmentDescription(
        segment,
        label,
        codes.SCT.AnatomicalStructure,
        structure,
        "AUTOMATIC",
        highdicom.AlgorithmIdentificationSequence(
            "octmonai", codes.DCM.ArtificialIntelligence, octmonai.__version__
        ),
        display_color=highdicom.color.CIELabColor.from_string(colour),
    )
