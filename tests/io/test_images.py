import shutil
import subprocess
from unittest import mock

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import scipy.io
import tifffile
from monai.transforms import LoadImage
from PIL import Image

import octmonai.data  # noqa: F401
from octmonai import InputError, open_images
from octmonai.io.recordings.either import open_scans

RNG = np.random.default_rng(0)
LINEAR = (RNG.random((3, 24, 40)) ** 4).astype(np.float32)
DEEP = RNG.integers(0, 2**16, (24, 40)).astype(np.uint16)
FLAT = (DEEP >> 8).astype(np.uint8)


def colour(grey, channels):
    return np.dstack([grey] * 3 + [np.full_like(grey, np.iinfo(grey.dtype).max)] * (channels - 3))


@pytest.fixture
def vol(tmp_path, write_vol):
    return write_vol(tmp_path / "eye.vol", LINEAR)


@pytest.fixture
def dicom(cli, vol, tmp_path):
    cli("convert", vol, "--out", tmp_path / "source.dcm")
    source = pydicom.dcmread(tmp_path / "source.dcm")
    source.PatientName = "SECRÉT^Name"
    source.save_as(tmp_path / "source.dcm")
    return tmp_path / "source.dcm"


@pytest.mark.parametrize("grey", [FLAT, DEEP], ids=["8", "16"])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_pictures_keep_their_precision_however_they_were_saved(tmp_path, grey, channels, suffix):
    pixels, path = grey if channels == 1 else colour(grey, channels), tmp_path / f"a{suffix}"
    path.write_bytes(imagecodecs.png_encode(pixels)) if suffix == ".png" else tifffile.imwrite(
        path, pixels
    )
    images = open_images(path)
    assert np.array_equal(images[0], grey) and images[0].dtype == grey.dtype
    assert images.metadata.spacing_um == (None, None, None)


def test_jpeg_is_read_upright_and_a_colour_map_is_refused(tmp_path):
    ramp, exif = np.repeat(np.arange(0, 240, 10, np.uint8)[:, None], 40, axis=1), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(colour(np.rot90(ramp), 3)).save(tmp_path / "a.jpg", quality=95, exif=exif)
    assert np.abs(open_images(tmp_path / "a.jpg")[0] - ramp.astype(int)).max() < 4
    Image.fromarray(np.dstack([FLAT, 255 - FLAT, 0 * FLAT])).save(tmp_path / "b.png")
    with pytest.raises(InputError, match="in colour"):
        open_images(tmp_path / "b.png")[0]


def test_sizes_and_orientation_survive_vol_to_nifti_to_dicom(cli, vol, tmp_path):
    cli("convert", vol, "--out", tmp_path / "a.nii.gz")
    nifti = nibabel.load(tmp_path / "a.nii.gz")
    assert np.array_equal(nifti.get_fdata().T, LINEAR)
    assert nifti.header.get_zooms() == pytest.approx((0.0115, 0.00387, 0.12))
    assert nibabel.aff2axcodes(nifti.affine) == ("S", "P", "R")

    cli("convert", tmp_path / "a.nii.gz", "--out", tmp_path / "a.dcm")
    result = pydicom.dcmread(tmp_path / "a.dcm")
    shared, last = (
        result.SharedFunctionalGroupsSequence[0],
        result.PerFrameFunctionalGroupsSequence[2],
    )
    assert shared.PixelMeasuresSequence[0].PixelSpacing == pytest.approx([0.00387, 0.0115])
    assert shared.PlaneOrientationSequence[0].ImageOrientationPatient == [0, 0, 1, 0, 1, 0]
    assert last.PlanePositionSequence[0].ImagePositionPatient == pytest.approx([-0.24, 0, 0])
    assert (result.ImageLaterality, result.ScanPatternTypeCodeSequence[0].CodeValue) == (
        "L",
        "128280",
    )
    assert np.abs(result.pixel_array / 65535 - LINEAR**0.25).max() < 1e-4

    del result.ImageComments  # as another vendor's file would be
    result.save_as(tmp_path / "other")
    before, after = open_images(vol).metadata, open_images(tmp_path / "other").metadata
    assert after.spacing_um == pytest.approx(before.spacing_um)
    assert (after.directions, after.laterality, after.pattern) == (before.directions, "L", "raster")


def test_dicom_keeps_patient_and_study_under_new_uids_and_nothing_else_does(cli, dicom, tmp_path):
    said = [
        cli("convert", dicom, "--out", tmp_path / f"b.{kind}")
        for kind in ("dcm", "nii", "tif", "png")
    ]
    source, result = pydicom.dcmread(dicom), pydicom.dcmread(tmp_path / "b.dcm")
    assert (result.PatientName, result.PatientID, result.PatientBirthDate) == (
        "SECRÉT^Name",
        "SECRET7",
        "19610203",
    )
    assert result.StudyInstanceUID == source.StudyInstanceUID and result.ImageType[0] == "DERIVED"
    assert (
        result.SOPInstanceUID != source.SOPInstanceUID
        and result.SeriesInstanceUID != source.SeriesInstanceUID
    )
    assert np.array_equal(result.pixel_array, source.pixel_array)
    others = [path.read_bytes() for path in tmp_path.glob("b*") if path.suffix != ".dcm"]
    texts = [*said, cli("info", dicom), open_images(dicom).files, LoadImage()(dicom).meta]
    assert len(others) == 5 and b"SECR" not in b"".join(others) and "SECR" not in str(texts)


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
def test_dicom_passes_an_independent_validator(cli, dicom, eye, tmp_path):
    Image.fromarray(FLAT[:23, :39]).save(tmp_path / "odd.png")
    cli("convert", tmp_path / "odd.png", "--out", tmp_path / "unknown.dcm")
    cli("restore", eye, "--bits", 5, "--laterality", "R", "--out", tmp_path / "restored.dcm")
    for path in (dicom, tmp_path / "unknown.dcm", tmp_path / "restored.dcm"):
        lines = subprocess.run(
            ["dciodvfy", path], capture_output=True, text=True, check=False
        ).stderr.splitlines()
        assert "OphthalmicTomographyImage" in lines
        # It rejects the concatenation attributes that the standard requires, whatever they hold.
        assert [line for line in lines if "Error" in line and "Concatenation" not in line] == []


def test_load_image_opens_them_with_their_geometry(vol, dicom):
    for path in (vol, dicom):
        image = LoadImage(ensure_channel_first=True)(path)
        assert image.shape == (1, 3, 24, 40) and image.meta["laterality"] == "L"
        assert image.pixdim.tolist() == pytest.approx([0.12, 0.00387, 0.0115])


@pytest.mark.parametrize("kind", ["vol", "dcm", "png", "nii", "tif"])
def test_a_cut_off_image_is_refused(cli, refused, vol, tmp_path, kind):
    if kind != "vol":
        cli("convert", vol, "--out", tmp_path / f"eye.{kind}")
    path = next(tmp_path.glob(f"eye*.{kind}"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert path.name in refused("convert", path, "--out", tmp_path / "out.npy")
    assert not (tmp_path / "out.npy").exists()


def test_a_series_with_a_file_to_each_bscan_keeps_its_geometry(dicom, vol, tmp_path):
    (tmp_path / "series").mkdir()
    for number in range(3):
        part = pydicom.dcmread(dicom)
        part.PixelData, part.NumberOfFrames = part.pixel_array[number].tobytes(), 1
        part.PerFrameFunctionalGroupsSequence = [part.PerFrameFunctionalGroupsSequence[number]]
        part.InstanceNumber, part.AcquisitionDateTime = number + 1, f"2020010112000{number}"
        del (
            part.ImageComments,
            part.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices,
        )
        part.save_as(tmp_path / f"series/IM{9 - number}")
    images = open_images(tmp_path / "series")
    assert np.array_equal(list(images), list(open_images(dicom)))
    assert np.allclose(images.metadata.affine(), open_images(vol).metadata.affine())


def test_another_programs_nifti_keeps_its_place_in_the_patient(cli, tmp_path):
    affine = nibabel.affines.from_matvec(np.diag([0.012, 0.004, -0.05]), [5, -7, 2])
    nibabel.Nifti1Image(LINEAR.T, affine).to_filename(tmp_path / "a.nii")
    cli("convert", tmp_path / "a.nii", "--out", tmp_path / "b.dcm")
    cli("convert", tmp_path / "b.dcm", "--out", tmp_path / "c.nii")
    assert np.allclose(nibabel.load(tmp_path / "c.nii").affine, affine)


def test_an_old_matlab_file_is_loaded_once_until_it_changes(tmp_path):
    for volume in (LINEAR, LINEAR[:2]):
        scipy.io.savemat(tmp_path / "a.mat", {"scan": volume.transpose(1, 2, 0)})
        with mock.patch("scipy.io.loadmat", wraps=scipy.io.loadmat) as load:
            assert np.array_equal(list(open_scans(tmp_path / "a.mat")), volume)
        assert load.call_count == 1
