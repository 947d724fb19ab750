"""The files are built here from the standard's attributes, with nothing from our writer."""

import shutil
import struct
import subprocess
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.sr.codedict import codes

from octmonai import InputError, open_images
from octmonai.io.batches import image_volumes
from octmonai.io.recordings.finding import files_under
from octmonai.io.recordings.images import find_series
from octmonai.segment.labels import DrawnBoundaries
from octmonai.viewer.layers import ImageLayers, Request
from octmonai.viewer.retina import Corrections

SAMPLES = Path(pydicom.__file__).parent / "data/test_files"
ANGLES = np.radians([0, 45, 90, 135])


def item(**attributes):
    made = pydicom.Dataset()
    made.update(attributes)
    return made


def plane(position, along=(1, 0, 0)):
    cosines = [round(float(value), 6) for value in (*along, 0, 1, 0)]
    return {
        "PlanePositionSequence": [item(ImagePositionPatient=np.round(position, 6).tolist())],
        "PlaneOrientationSequence": [item(ImageOrientationPatient=cosines)],
    }


def at(index):
    return plane((0, 0, -0.1 * index))


def traced(*points):
    """From (row, column) on a photograph."""
    location = item(
        ReferencedSOPClassUID=uid.OphthalmicPhotography8BitImageStorage,
        ReferencedSOPInstanceUID="1.2.9",
        ReferenceCoordinates=np.ravel(points).astype(float).tolist(),
        OphthalmicImageOrientation="LINEAR" if len(points) == 2 else "NONLINEAR",
    )
    return {"OphthalmicFrameLocationSequence": [location]}


def spoke(angle):
    way = 50 * np.array([np.sin(angle), np.cos(angle)])
    return traced(200 - way, 200 + way)


def ring(radius):
    turn = np.linspace(0, 2 * np.pi, 11, endpoint=False)
    return traced(*(200 + radius * np.column_stack([np.sin(turn), np.cos(turn)])))


def scan(path, frames, syntax=uid.ExplicitVRLittleEndian, **attributes):
    """`frames` has each frame's grey level and functional groups. A B-scan is 0.1 mm wide."""
    image = item(
        SOPClassUID=uid.OphthalmicTomographyImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID="1.2.4",
        FrameOfReferenceUID="1.2.5",
        Modality="OPT",
        ImageLaterality="R",
        NumberOfFrames=len(frames),
        Rows=8,
        Columns=11,
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=12,
        HighBit=11,
        PixelRepresentation=0,
        SharedFunctionalGroupsSequence=[
            item(PixelMeasuresSequence=[item(PixelSpacing=[0.004, 0.01])])
        ],
        PerFrameFunctionalGroupsSequence=[item(**groups) for _, groups in frames],
        PixelData=np.repeat([level for level, _ in frames], 88).astype("<u2").tobytes(),
    )
    image.update(attributes)
    image.file_meta = pydicom.dataset.FileMetaDataset()
    image.file_meta.TransferSyntaxUID = syntax
    image.save_as(path, enforce_file_format=True)
    return path


def levels(images):
    return [int(image[0, 0]) for image in images]


def frames_in(path):
    return pydicom.dcmread(path).PerFrameFunctionalGroupsSequence


def validate(path):
    if shutil.which("dciodvfy"):
        said = subprocess.run(["dciodvfy", path], capture_output=True, text=True, check=False)
        errors = [line for line in said.stderr.splitlines() if "Error" in line]
        assert [line for line in errors if "Concatenation" not in line] == []


def test_frames_are_put_in_order_of_position_and_refer_to_their_source(cli, tmp_path):
    source = scan(tmp_path / "a.dcm", [(n, at(n)) for n in (1, 0, 3, 2, 4)])
    images = open_images(source)
    assert levels(images) == [0, 1, 2, 3, 4] and images.metadata.laterality == "R"
    assert images.metadata.spacing_um == pytest.approx((100, 4, 10))
    assert images.metadata.affine() @ (4, 0, 0, 1) == pytest.approx((0, 0, -0.4, 1))
    cli("convert", source, "--out", tmp_path / "b.dcm")
    result = pydicom.dcmread(tmp_path / "b.dcm")
    referred = [
        f.DerivationImageSequence[0].SourceImageSequence[0] for f in frames_in(result.filename)
    ]
    assert [each.ReferencedFrameNumber for each in referred] == [2, 1, 4, 3, 5]
    assert referred[0].ReferencedSOPInstanceUID == pydicom.dcmread(source).SOPInstanceUID
    assert result.ReferencedSeriesSequence[0].SeriesInstanceUID == "1.2.4"
    assert result.FrameOfReferenceUID == "1.2.5"
    validate(result.filename)


@pytest.mark.parametrize("dummy", [{}, at(0)], ids=["no plane", "one plane for all"])
def test_lines_on_the_photograph_give_order_step_and_direction(tmp_path, dummy):
    # Drawn downward and 100 pixels long, so a pixel is 1 µm. They step to the picture's right.
    frames = [(n, traced((50, 20 + 30 * n), (150, 20 + 30 * n)) | dummy) for n in (0, 2, 1, 3)]
    images = open_images(scan(tmp_path / "a.dcm", frames))
    assert levels(images) == [0, 1, 2, 3] and images.metadata.spacing_um[0] == pytest.approx(30)
    assert images.metadata.directions == ((1, 0, 0), (0, 1, 0), (0, 0, -1))


def test_lines_rounded_to_whole_pixels_are_no_gaps(tmp_path, caplog):
    frames = [(n, traced((round(1.2 * n), 9), (round(1.2 * n), 109))) for n in range(11)]
    assert open_images(scan(tmp_path / "a.dcm", frames)).metadata.spacing_um[0] == pytest.approx(
        1.2
    )
    assert not caplog.text


@pytest.mark.parametrize("place", [at, lambda n: traced((9 * n, 5), (9 * n, 105)), lambda n: {}])
@pytest.mark.parametrize(
    ("present", "word"), [((0, 1, 3, 4), "missing"), ((0, 1, 1, 2), "doubled")]
)
def test_a_missing_or_doubled_file_is_refused(tmp_path, place, present, word):
    for name, n in zip("abcd", present, strict=True):
        scan(tmp_path / f"{name}.dcm", [(n, place(n))], InstanceNumber=n + 1)
    with pytest.raises(InputError, match=word) as error:
        open_images(tmp_path)
    assert "b.dcm and c.dcm" in str(error.value)


def test_a_correction_in_the_viewer_reaches_its_bscan_of_a_series(tmp_path):
    for name, n in zip("cab", range(3), strict=True):
        scan(tmp_path / f"{name}.dcm", [(n, at(n))], InstanceNumber=n + 1)
    images, table = open_images(tmp_path), tmp_path / "boundaries.csv"
    corrections = Corrections(ImageLayers(images), [tmp_path], None)
    corrections.edit(Request(1), np.repeat([2, 4, 6], 11), 5)
    corrections.save(table)
    rows, fovea = DrawnBoundaries(table, image_volumes(tmp_path, table)).of(images)
    assert rows[1, :, 0].tolist() == [2, 4, 6] and np.isnan(rows[::2]).all() and fovea == (1, 5)


def test_a_gap_within_a_file_is_named_and_gets_no_step(tmp_path, caplog):
    images = open_images(scan(tmp_path / "a.dcm", [(n, at(n)) for n in (0, 1, 3, 4)]))
    assert images.metadata.spacing_um[0] is None and "missing between frames 2 and 3" in caplog.text


def test_two_scans_of_one_series_stay_apart(tmp_path):
    for name, base in (("a", 0), ("b", 10)):
        scan(tmp_path / f"{name}.dcm", [(base + n, at(n)) for n in range(2)])
    for number, (side, acquisition) in enumerate([("L", 1), ("R", 1), ("R", 2)], 2):
        for n in range(2):
            own = {"ImageLaterality": side, "AcquisitionNumber": acquisition, "InstanceNumber": n}
            scan(tmp_path / f"c{number}{n}.dcm", [(10 * number + n, at(n))], **own)
    stacks = [{"FrameContentSequence": [item(StackID=name)]} for name in "1212"]
    scan(tmp_path / "d.dcm", list(zip((50, 60, 51, 61), stacks, strict=True)))
    assert [levels(each) for each in find_series(tmp_path)] == [
        [n, n + 1] for n in range(0, 70, 10)
    ]


def test_a_concatenation_is_one_scan_and_must_be_whole(tmp_path):
    for part, name in enumerate("cba"):
        own = {"ConcatenationUID": "1.2.6", "InConcatenationTotalNumber": 3}
        frames = [(n, at(n)) for n in (2 * part, 2 * part + 1)]
        scan(tmp_path / f"{name}.dcm", frames, InConcatenationNumber=part + 1, **own)
    assert levels(open_images(tmp_path)) == list(range(6))
    (tmp_path / "a.dcm").unlink()
    with pytest.raises(InputError, match="2 of the scan's 3 files"):
        open_images(tmp_path)


def test_photographs_and_reports_do_not_stop_their_folder(cli, tmp_path):
    (study := tmp_path / "study").mkdir()
    scan(study / "b.dcm", [(7, at(0))])
    photograph = {"SOPClassUID": uid.OphthalmicPhotography8BitImageStorage, "Modality": "OP"}
    scan(study / "a.dcm", [(1, {})], **photograph)
    scan(study / "c", [(2, {})], SOPClassUID="1.2.840.10008.5.1.4.1.1.77.1.5.7")  # en face
    assert levels(open_images(study)) == levels(open_images(list(study.iterdir()))) == [7]
    assert files_under(study, (".dcm",)) == [study / "b.dcm"]
    cli("info", study)
    cli("convert", study, "--out", tmp_path / "out")
    with pytest.raises(InputError, match="no ophthalmic tomography"):
        open_images(study / "a.dcm")


@pytest.mark.parametrize("code", codes.CID4272.concepts.values(), ids=lambda code: code.meaning)
def test_every_scan_pattern_is_read_and_written(cli, tmp_path, code):
    stated = item(CodeValue=code.value, CodingSchemeDesignator="DCM", CodeMeaning=code.meaning)
    source = scan(tmp_path / "a.dcm", [(0, {})], ScanPatternTypeCodeSequence=[stated])
    meaning = code.meaning.replace("Cube", "Raster")
    assert f"{open_images(source).metadata.pattern} b-scan pattern" == meaning.lower()
    cli("convert", source, "--out", tmp_path / "b.dcm")
    [written] = pydicom.dcmread(tmp_path / "b.dcm").ScanPatternTypeCodeSequence
    assert written.CodeValue == code.value.replace("128279", "128280")


@pytest.mark.parametrize(
    ("pattern", "places"),
    [
        ("radial", [spoke(angle) for angle in ANGLES]),
        ("cross", [spoke(angle) for angle in ANGLES[::2]]),
        ("circle", [ring(40)]),
        ("concentric circle", [ring(40), ring(50)]),
        ("circle-radial", [*map(spoke, ANGLES), ring(40)]),
    ],
)
def test_a_pattern_shows_in_the_paths_which_the_result_keeps(cli, tmp_path, pattern, places):
    source = scan(tmp_path / "a.dcm", list(enumerate(places)))
    metadata = open_images(source).metadata
    assert (metadata.pattern, metadata.spacing_um[0]) == (pattern, None)
    cli("convert", source, "--out", tmp_path / "b.dcm")
    for before, after in zip(frames_in(source), frames_in(tmp_path / "b.dcm"), strict=True):
        assert after.OphthalmicFrameLocationSequence == before.OphthalmicFrameLocationSequence
    validate(tmp_path / "b.dcm")


def test_a_heidelberg_star_turns_about_its_centre(cli, write_vol, tmp_path):
    path = write_vol(tmp_path / "a.vol", np.zeros((4, 6, 41)))
    content, size = bytearray(path.read_bytes()), 256 + 4 * 41 * 7
    struct.pack_into("<I", content, 96, 5)
    ways = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    for n, way in enumerate(0.23 * ways):  # half of 40 A-lines of 11.5 µm
        struct.pack_into("<4d", content, 2064 + n * size + 16, *(4 - way), *(4 + way))
    path.write_bytes(content)
    cli("convert", path, "--out", tmp_path / "a.dcm")
    cli("convert", tmp_path / "a.dcm", "--out", tmp_path / "b.dcm")
    for name in ("a.dcm", "b.dcm"):
        frames = frames_in(tmp_path / name)
        along = np.array(
            [f.PlaneOrientationSequence[0].ImageOrientationPatient[:3] for f in frames]
        )
        starts = np.array([f.PlanePositionSequence[0].ImagePositionPatient for f in frames])
        assert np.allclose(along[:, ::2], ways * (1, -1))
        assert np.allclose(starts + 0.23 * along, (0.23, 0, 0))
        validate(tmp_path / name)


@pytest.mark.parametrize(
    "stated",
    [
        {"AcquisitionDateTime": "20190304101500", "StudyDate": "20190301"},
        {"AcquisitionDate": "20190304", "AcquisitionTime": "101500"},
        {"StudyDate": "20190304", "StudyTime": "101500"},
    ],
)
def test_the_acquisition_time_is_the_sources(cli, tmp_path, stated):
    cli("convert", scan(tmp_path / "a.dcm", [(0, {})], **stated), "--out", tmp_path / "b.dcm")
    assert pydicom.dcmread(tmp_path / "b.dcm").AcquisitionDateTime == "20190304101500"


@pytest.mark.parametrize(
    ("syntax", "codec", "options", "tolerance"),
    [
        (uid.JPEGLosslessSV1, "jpeg8", {"lossless": True, "predictor": 1, "bitspersample": 12}, 0),
        (uid.JPEGLossless, "ljpeg", {"bitspersample": 12}, 0),
        (uid.JPEGExtended12Bit, "jpeg8", {"level": 100, "bitspersample": 12}, 2),
        (uid.HTJ2KLossless, "htj2k", {"reversible": True}, 0),
    ],
)
def test_compressed_frames_decode_unless_cut_off(tmp_path, syntax, codec, options, tolerance):
    if not hasattr(imagecodecs, f"{codec}_encode"):
        pytest.skip("this imagecodecs cannot write it")
    pixels = np.random.default_rng(0).integers(0, 4096, (2, 8, 11), np.uint16)
    streams = [bytes(getattr(imagecodecs, f"{codec}_encode")(each, **options)) for each in pixels]
    data = encapsulate([*streams, streams[0][:-30]])
    images = open_images(scan(tmp_path / "a.dcm", 3 * [(0, {})], syntax, PixelData=data))
    assert np.abs(pixels.astype(int) - [images[0], images[1]]).max() <= tolerance
    with pytest.raises(InputError, match="damaged"):
        images[2]


def test_a_deflated_file_is_read_and_video_is_named(tmp_path):
    frames = [(5, {}), (6, {})]
    deflated = scan(tmp_path / "a.dcm", frames, uid.DeflatedExplicitVRLittleEndian)
    assert levels(open_images(deflated)) == [5, 6]
    with pytest.raises(InputError, match=r"compression that is not read .MPEG2"):
        open_images(scan(tmp_path / "b.dcm", frames, uid.MPEG2MPML, PixelData=encapsulate([b"00"])))


def test_another_programs_jpeg_lossless_equals_its_run_length_twin():
    from octmonai.io.images.dicom_pixels import frame_decoder

    decoded = frame_decoder(SAMPLES / "SC_rgb_jpeg_gdcm.dcm", uid.JPEGLosslessSV1)(0)
    assert np.array_equal(decoded, pydicom.dcmread(SAMPLES / "SC_rgb_rle.dcm").pixel_array)
