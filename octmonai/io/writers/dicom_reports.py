"""DICOM measurement reports (TID 1500): of a choroid's thickness, and of each B-scan's class."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from highdicom import sr
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

import octmonai
from octmonai.io.atomic import atomic
from octmonai.io.boundaries import Choroid
from octmonai.io.images.dicom_header import discreetly
from octmonai.io.metadata import Identity
from octmonai.io.overwriting import IMAGE
from octmonai.io.writers.dicom_parts import (
    OWN_SCHEME,
    Frame,
    instances,
    long_string,
    new_series,
    own_scheme,
)
from octmonai.io.writers.dicom_segmentation import CHOROID

_MEAN = Code("CHOROID-MEAN", OWN_SCHEME, "Mean choroidal thickness")
_SUBFOVEAL = Code("CHOROID-FOVEA", OWN_SCHEME, "Subfoveal choroidal thickness")
_FOUND = Code("CSI-FOUND", OWN_SCHEME, "Share of A-lines with a choroid-sclera interface")
_UNITS = {"um": codes.UCUM.Micrometer, "pixels": Code("{pixels}", "UCUM", "pixels")}
_SIDES = {"L": codes.SCT.Left, "R": codes.SCT.Right, None: None}


@discreetly()
def save_choroid_report(
    path: Path,
    choroid: Choroid,
    segmentation: Any,
    sources: Sequence[Frame],
    laterality: str | None,
    comment: str,
) -> None:
    """`segmentation` is the header that `save_segments` gave for `sources`."""
    unit, measurements = _UNITS[choroid.unit], []
    if np.isfinite(choroid.mean):
        measurements.append(sr.Measurement(_MEAN, round(choroid.mean, 1), unit))
    if choroid.fovea and np.isfinite(choroid.subfoveal):
        where = [_image(sr.SourceImageForMeasurement, sources[choroid.fovea[0]])]
        measurements.append(
            sr.Measurement(_SUBFOVEAL, round(choroid.subfoveal, 1), unit, referenced_images=where)
        )
    measurements.append(
        sr.Measurement(_FOUND, round(100 * choroid.csi_found, 1), codes.UCUM.Percent)
    )
    images = [
        sr.SourceImageForSegmentation(header.SOPClassUID, header.SOPInstanceUID)
        for header in instances(sources)
    ]
    group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(generate_uid(None), "Choroid"),
        referenced_segment=sr.ReferencedSegment(
            segmentation.SOPClassUID, segmentation.SOPInstanceUID, CHOROID, source_images=images
        ),
        algorithm_id=sr.AlgorithmIdentification("octmonai", octmonai.__version__),
        finding_sites=[sr.FindingSite(codes.SCT.ChoroidOfEye, _SIDES[laterality])],
        measurements=measurements,
    )
    _save(path, "choroidal thickness", comment, [group], [segmentation, *instances(sources)])


@discreetly()
def save_class_report(
    path: Path,
    probabilities: Mapping[str, np.ndarray],
    shown: Sequence[Frame],
    sources: Sequence[Frame],
    comment: str,
) -> None:
    """Each class's probability for each B-scan that was `shown`, which came from `sources`."""
    groups = []
    for index, frame in enumerate(shown):
        own = {name: float(values[index]) for name, values in probabilities.items()}
        measurements = [
            sr.Measurement(
                _class_code("P", name, f"Probability of {name}"), round(p, 5), codes.UCUM.NoUnits
            )
            for name, p in own.items()
        ]
        likeliest = max(own, key=own.__getitem__)
        groups.append(
            sr.MeasurementsAndQualitativeEvaluations(
                sr.TrackingIdentifier(generate_uid(None), f"B-scan {index + 1}"),
                finding_type=_class_code("CLASS", likeliest, likeliest),
                algorithm_id=sr.AlgorithmIdentification("octmonai", octmonai.__version__),
                measurements=measurements,
                source_images=[
                    _image(sr.SourceImageForMeasurementGroup, each)
                    for each in (frame, *sources[index : index + 1])
                ],
            )
        )
    _save(path, "classes of SYNTHETIC contrast", comment, groups, instances([*shown, *sources]))


def _class_code(kind: str, name: str, meaning: str) -> Code:
    """Made from the name, so that one code never stands for two models' different classes."""
    digest = hashlib.sha256(name.encode()).hexdigest()[:10].upper()
    return Code(f"{kind}-{digest}", OWN_SCHEME, long_string(meaning))


def _image(kind: Any, frame: Frame) -> Any:
    return kind(frame.header.SOPClassUID, frame.header.SOPInstanceUID, [frame.number])


def _save(path: Path, title: str, comment: str, groups: list[Any], evidence: list[Any]) -> None:
    """The first of `evidence` is a header of our own, whose patient and study the report takes."""
    device = sr.DeviceObserverIdentifyingAttributes(
        generate_uid(entropy_srcs=["octmonai", octmonai.__version__]), "octmonai"
    )
    observer = sr.ObservationContext(None, sr.ObserverContext(codes.DCM.Device, device))
    content = sr.MeasurementReport(observer, codes.SCT.ImagingProcedure, groups)
    content[0].ContentSequence.append(
        sr.TextContentItem(codes.DCM.Comment, f"{comment} For research only.", "CONTAINS")
    )
    # highdicom refuses a birth date or sex that an anonymiser has garbled, so it first gets none.
    nobody = new_series(Identity({"StudyInstanceUID": evidence[0].StudyInstanceUID}), title)
    series, instance = nobody.SeriesInstanceUID, nobody.SOPInstanceUID
    for key in ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID"):
        nobody[key] = evidence[0][key]
    report = sr.ComprehensiveSR(
        [nobody, *evidence],
        content[0],
        series_instance_uid=series,
        series_number=1,
        sop_instance_uid=instance,
        instance_number=1,
        manufacturer="octmonai",
        is_complete=True,
        series_description=nobody.SeriesDescription,
        software_versions=octmonai.__version__,
    )
    report.copy_patient_and_study_information(evidence[0])
    report.CodingSchemeIdentificationSequence = own_scheme()
    with atomic(path, IMAGE) as target:
        report.save_as(target, enforce_file_format=True)
