import csv
import logging

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
from pydicom.uid import generate_uid

from octmonai import InputError
from octmonai.io.writers.dicom_parts import code, item
from octmonai.segment.dicom import open_series, save_layers
from octmonai.segment.model import SegmenterModel

PATIENT = ("PatientName", "PatientID", "PatientBirthDate", "StudyInstanceUID", "AccessionNumber")


def segment(out, *paths):
    save_layers(SegmenterModel.load(None).layers(open_series(list(paths))), out)
    return out / "segmentation.dcm", out / "report.dcm"


def by_command(cli, source, out):
    cli("segment", source, "--out", out)
    [row] = csv.DictReader((out / "thickness.csv").read_text().splitlines())
    return nibabel.load(next(out.glob("labels/*"))).get_fdata().T, row


def cut(source, path, frames, rows=slice(None), columns=slice(None)):
    """Some of a file's frames, as another vendor would write them."""
    image = pydicom.dcmread(source)
    pixels = image.pixel_array[frames, rows, columns]
    image.PixelData, (image.NumberOfFrames, image.Rows, image.Columns) = (
        pixels.tobytes(),
        pixels.shape,
    )
    image.PerFrameFunctionalGroupsSequence = image.PerFrameFunctionalGroupsSequence[frames]
    image.SOPInstanceUID, image.InstanceNumber = generate_uid(), frames.start + 1
    del image.ImageComments
    path.parent.mkdir(exist_ok=True)
    image.save_as(path)
    return image


def test_labels_and_thickness_are_the_command_lines(
    cli, retina, tmp_path, label_maps, measured, validate
):
    segmentation, report = segment(tmp_path / "dicom", retina)
    labels, row = by_command(cli, retina, tmp_path / "files")
    assert set(np.unique(labels)) == {0, 1, 2}
    assert np.array_equal(label_maps(segmentation, retina), labels)
    [found] = measured(report)
    assert found["Mean choroidal thickness"] == (float(row["mean"]), "um")
    assert found["Subfoveal choroidal thickness"] == (float(row["subfoveal"]), "um")
    assert validate(segmentation, report) == ["Segmentation", "ComprehensiveSR"]


def test_results_keep_patient_study_and_place_and_refer_to_their_source(retina, tmp_path):
    paths, source = segment(tmp_path, retina), pydicom.dcmread(retina)
    segmentation, report = highdicom.seg.segread(paths[0]), highdicom.sr.srread(paths[1])
    for result in (segmentation, report):
        assert [result[key].value for key in PATIENT] == [source[key].value for key in PATIENT]
        assert result.PatientName == "SECRÉT^Zoë"
    assert len({each.SeriesInstanceUID for each in (source, segmentation, report)}) == 3
    assert segmentation.FrameOfReferenceUID == source.FrameOfReferenceUID
    assert segmentation.get_volume_geometry().geometry_equal(
        highdicom.imread(retina).get_volume_geometry()
    )
    [group] = report.content.get_volumetric_roi_measurement_groups()
    referred = group.referenced_segment
    assert referred.referenced_sop_instance_uid == segmentation.SOPInstanceUID
    [number] = referred.referenced_segment_numbers
    assert segmentation.get_segment_description(number).segmented_property_type.value == "68703001"
    assert referred.source_images_for_segmentation[0].referenced_sop_instance_uid == (
        source.SOPInstanceUID
    )
    assert group.finding_sites[0].laterality.meaning == "Left"
    assert report.CodingSchemeIdentificationSequence[0].CodingSchemeDesignator == "99OCTMONAI"


def test_a_file_to_each_bscan_of_an_odd_size_is_one_series(
    cli, retina, tmp_path, label_maps, validate
):
    paths = [tmp_path / f"series/IM{9 - n}" for n in range(3)]
    for number, path in enumerate(paths, 4):
        cut(retina, path, slice(number, number + 1), slice(1, None), slice(1, None))
    segmentation, report = segment(tmp_path / "dicom", *sorted(paths))
    labels, _ = by_command(cli, tmp_path / "series", tmp_path / "files")
    assert labels[0].size % 2 and np.array_equal(label_maps(segmentation, *paths), labels)
    validate(segmentation, report)


def test_each_bscan_of_a_radial_scan_keeps_its_own_orientation(retina, tmp_path, validate):
    image = cut(retina, tmp_path / "star.dcm", slice(4, 6))
    image.ScanPatternTypeCodeSequence = [code("128282", "DCM", "Radial B-scan pattern")]
    del image.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence
    ways = [[1, 0, 0, 0, 1, 0], [0, 0, 1, 0, 1, 0]]
    for frame, way in zip(image.PerFrameFunctionalGroupsSequence, ways, strict=True):
        frame.PlaneOrientationSequence = [item(ImageOrientationPatient=way)]
    image.save_as(tmp_path / "star.dcm")
    segmentation, _ = segment(tmp_path, tmp_path / "star.dcm")
    frames = pydicom.dcmread(segmentation).PerFrameFunctionalGroupsSequence
    assert [f.PlaneOrientationSequence[0].ImageOrientationPatient for f in frames] == 2 * ways
    validate(segmentation)


def test_a_real_line_scan_which_has_no_thickness(cli, real, tmp_path, label_maps, validate):
    cli("convert", real / "retina/spectralis/c1.vol", "--out", tmp_path / "line.dcm")
    segmentation, report = segment(tmp_path / "dicom", tmp_path / "line.dcm")
    labels, _ = by_command(cli, tmp_path / "line.dcm", tmp_path / "files")
    assert np.array_equal(label_maps(segmentation, tmp_path / "line.dcm"), labels)
    validate(segmentation, report)


def test_without_geometry_nothing_is_invented(retina, tmp_path, label_maps, measured, validate):
    image = cut(retina, tmp_path / "bare.dcm", slice(4, 6))
    del image.FrameOfReferenceUID, image.SharedFunctionalGroupsSequence
    del image.PerFrameFunctionalGroupsSequence
    image.save_as(tmp_path / "bare.dcm")
    segmentation, report = segment(tmp_path, tmp_path / "bare.dcm")
    result = pydicom.dcmread(segmentation)
    assert not {"FrameOfReferenceUID", "PixelSpacing"} & {each.keyword for each in result.iterall()}
    choroid = (label_maps(segmentation, tmp_path / "bare.dcm") == 2).sum(axis=1)
    assert measured(report)[0]["Mean choroidal thickness"] == (
        pytest.approx(choroid[choroid > 0].mean(), abs=0.5),
        "{pixels}",
    )
    validate(segmentation, report)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_garbled_patient_details_are_kept_and_never_quoted(retina, tmp_path, caplog, recwarn):
    image = cut(retina, tmp_path / "a.dcm", slice(4, 5))
    image.PatientName, image.PatientBirthDate, image.PatientSex = "SECRET", "SECRET", "secret"
    image.save_as(tmp_path / "a.dcm")
    recwarn.clear()
    caplog.clear()
    with caplog.at_level(logging.DEBUG):
        paths = segment(tmp_path, tmp_path / "a.dcm")
    assert "SECRET" not in (caplog.text + str([each.message for each in recwarn])).upper()
    assert all(path.read_bytes().count(b"SECRET") == 3 for path in paths)


def test_what_cannot_be_segmented_or_referred_to_is_refused(retina, eye, tmp_path):
    cut(retina, tmp_path / "empty.dcm", slice(0, 1), slice(-60, None))
    with pytest.raises(InputError, match="shows no retina"):
        segment(tmp_path / "out", tmp_path / "empty.dcm")
    image = cut(retina, tmp_path / "lone.dcm", slice(4, 5))
    image.save_as(tmp_path / "copy.dcm")
    with pytest.raises(InputError, match="one DICOM image twice"):
        segment(tmp_path / "out", tmp_path / "lone.dcm", tmp_path / "copy.dcm")
    del image.StudyInstanceUID
    image.save_as(tmp_path / "lone.dcm")
    with pytest.raises(InputError, match="has no StudyInstanceUID"):
        segment(tmp_path / "out", tmp_path / "lone.dcm")
    with pytest.raises(InputError, match="is not DICOM"):
        segment(tmp_path / "out", eye / "fringes.npy")
    assert not (tmp_path / "out").exists()
