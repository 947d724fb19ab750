import zlib

import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image

from octmonai.io.metadata import ImageMetadata, IntensityScale
from octmonai.io.overwriting import overwriting
from octmonai.io.writers import Volume, image_writer

LEVELS = IntensityScale(scale="display", range=(0, 1))
IMAGES = np.random.default_rng(0).random((3, 20, 11), np.float32)


def write(path, spacing=(30.0, 3.5, 12.0), images=IMAGES):
    with image_writer(
        path, Volume(images.shape, ImageMetadata(spacing_um=spacing, levels=LEVELS))
    ) as put:
        for image in images:
            put(image)
    return path


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_has_the_values_and_pixel_sizes(tmp_path, name):
    image = nibabel.load(write(tmp_path / name))
    assert np.array_equal(image.get_fdata().T, IMAGES)
    assert image.header.get_zooms() == pytest.approx((0.012, 0.0035, 0.03))
    assert image.header.get_xyzt_units()[0] == "mm"


def test_unknown_pixel_sizes_stay_unknown(tmp_path):
    image = nibabel.load(write(tmp_path / "a.nii", (None, None, None)))
    assert image.header.get_xyzt_units()[0] == "unknown"


def test_tiff_has_the_values_and_pixel_sizes(tmp_path):
    with tifffile.TiffFile(write(tmp_path / "a.tif")) as file:
        assert np.array_equal(file.asarray(), IMAGES)
        assert file.pages[0].resolution == pytest.approx((1 / 12, 1 / 3.5))
        assert file.imagej_metadata["spacing"] == 30


def test_pictures_are_numbered_unless_there_is_one(tmp_path):
    write(tmp_path / "a.png")
    write(tmp_path / "b.png", images=IMAGES[:1])
    assert sorted(p.name for p in tmp_path.glob("[!.]*")) == [
        "a_0000.png",
        "a_0001.png",
        "a_0002.png",
        "b.png",
    ]
    assert np.abs(np.asarray(Image.open(tmp_path / "a_0002.png")) / 255 - IMAGES[2]).max() < 0.002
    with Image.open(tmp_path / "b.png") as picture:
        assert picture.info["dpi"] == pytest.approx((25400 / 12, 25400 / 3.5), rel=1e-4)
        assert ImageMetadata.parse(picture.info["Description"]).spacing_um == (30, 3.5, 12)


def test_zipped_nifti_is_one_gzip_stream_of_the_plain_file(tmp_path):
    """Viewers in a browser read no further than the first."""
    stream = zlib.decompressobj(wbits=31)
    content = stream.decompress(write(tmp_path / "a.nii.gz").read_bytes())
    assert stream.eof and content == write(tmp_path / "a.nii").read_bytes()


@pytest.mark.parametrize("name", ["a.npy", "a.nii", "a.tif", "a.png", "a.dcm"])
def test_a_failed_write_leaves_what_was_there(tmp_path, name):
    (tmp_path / name).write_text("earlier")
    with (
        pytest.raises(KeyboardInterrupt),
        overwriting(),
        image_writer(tmp_path / name, Volume(IMAGES.shape, ImageMetadata(levels=LEVELS))) as put,
    ):
        put(IMAGES[0])
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
