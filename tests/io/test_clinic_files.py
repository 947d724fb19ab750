"""Files are made here from the formats' layouts, as other programs' readers have them."""

import csv
import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from octmonai import Scanner, open_images, open_recording, reconstruct
from octmonai.errors import InputError

VOLUME = np.random.default_rng(0).integers(0, 256, (3, 20, 16), np.uint8)
CUBE = "P77_Macular Cube 128x100_1-2-2020_9-5-1_OS_sn1_cube_z.img"


def chunk(name, content):
    return bytes([len(name)]) + name + struct.pack("<I", len(content)) + content


def topcon(compressed):
    if compressed:
        body = struct.pack("<B6I", 2, 0, 0, 16, 20, 3, 0)
        for image in VOLUME:
            Image.fromarray(image).save(file := io.BytesIO(), "JPEG2000")
            body += struct.pack("<I", file.tell()) + file.getvalue()
    else:
        body = struct.pack("<B4IBI", 2, 16, 20, 16, 3, 0, 0) + VOLUME.astype("<u2").tobytes()
    parts = [
        (b"@PATIENT_INFO_02", b"SECRET".ljust(615, b"\0")),
        (b"@IMG_JPEG" if compressed else b"@IMG_SCAN_03", body),
        (b"@CAPTURE_INFO_02", bytes(118)),
        (b"@PARAM_SCAN_04", struct.pack("<12x3d", 0.16, 0.3, 2.6)),
    ]
    return b"FOCTFDA" + bytes(8) + b"".join(chunk(*part) for part in parts) + b"\0"


def bioptigen():
    def field(key, value):
        return struct.pack("<I", len(key)) + key + struct.pack("<I", len(value)) + value

    counts = {b"FRAMECOUNT": 3, b"LINECOUNT": 16, b"LINELENGTH": 20, b"SCANTYPE": 1, b"FRAMES": 1}
    sizes = {b"SCANDEPTH": 0.052, b"SCANLENGTH": 0.16, b"ELSCANLENGTH": 0.3}
    data = bytes(6) + field(b"FRAMEHEADER", b"")
    data += b"".join(field(key, struct.pack("<I", n)) for key, n in counts.items())
    data += b"".join(field(key, struct.pack("<d", mm)) for key, mm in sizes.items())
    for image in VOLUME:
        data += (
            bytes(4)
            + field(b"FRAMEDATA", b"")
            + field(b"FRAMESAMPLES", image.T.astype("<u2").tobytes())
        )
    return data


def heidelberg():
    def point(name, x, y):
        return f"<{name}><Coord><X>{x}</X><Y>{y}</Y></Coord></{name}>"

    images = "".join(
        "<Image><ImageType><Type>OCT</Type></ImageType><OphthalmicAcquisitionContext>"
        f"<ScaleX>0.01</ScaleX><ScaleY>0.0026</ScaleY>{point('Start', 1, 5 - n / 10)}"
        f"{point('End', 1.16, 5 - n / 10)}</OphthalmicAcquisitionContext><Segmentation><SegLine>"
        f"<Name>BM</Name><Array>3e+038{' 7.5' * 15}</Array></SegLine></Segmentation><ImageData>"
        f"<ExamURL>file:///C:\\export\\{n}.tif</ExamURL></ImageData></Image>"
        for n in range(3)
    )
    series = f"<Study><Series><Laterality>R</Laterality>{images}</Series></Study>"
    return (
        f"<HEDX><BODY><Patient><LastName>SECRET</LastName>{series}</Patient></BODY></HEDX>".encode()
    )


FILES = {
    "a.fda": topcon(True),
    "a.fds": topcon(False),
    "a_OD.OCT": bioptigen(),
    "a.xml": heidelberg(),
}


def written(folder, name, data):
    folder.mkdir(exist_ok=True)
    for number, image in enumerate(VOLUME if name.endswith(".xml") else ()):
        Image.fromarray(image).convert("RGB").save(folder / f"{number}.tif")
    (folder / name).write_bytes(data)
    return folder / name


@pytest.mark.parametrize("name", FILES)
def test_an_exports_folder_gives_its_pixels_sizes_and_eye(cli, tmp_path, name):
    written(tmp_path / "in", name, FILES[name])
    printed = cli("info", tmp_path / "in").out
    cli("convert", tmp_path / "in", "--out", tmp_path / "a.nii")
    images = open_images(tmp_path / "a.nii")
    assert np.array_equal(list(images), VOLUME)
    assert images.metadata.spacing_um == pytest.approx((100, 2.6, 10))
    assert (images.metadata.laterality, images.metadata.pattern) == ("R", "raster")
    assert "SECRET" not in printed and b"SECRET" not in (tmp_path / "a.nii").read_bytes()


@given(name=st.sampled_from(list(FILES)), share=st.floats(0, 0.999))
def test_a_cut_file_is_refused_in_one_line(tmp_path_factory, name, share):
    path = written(
        tmp_path_factory.mktemp("cut"), name, FILES[name][: int(share * len(FILES[name]))]
    )
    with pytest.raises(InputError, match=f"^[^\n]*{name}[^\n]*$"):
        list(open_images(path))


def test_stored_lines_have_gaps_where_the_instrument_drew_none(tmp_path):
    (file,) = open_images(written(tmp_path, "a.xml", FILES["a.xml"])).files
    assert np.isnan(file.lines(1)[0]).all() and np.isnan(file.lines(1)[1, 0])
    assert (file.lines(1)[1, 1:] == 7.5).all()


def test_two_patients_in_one_xml_export_are_two_series(tmp_path):
    start, rest = FILES["a.xml"].split(b"<BODY>")
    patient, end = rest.split(b"</BODY>")
    both = start + b"<BODY>" + patient + patient.replace(b"SECRET", b"OTHER") + b"</BODY>" + end
    assert np.array_equal(list(open_images(written(tmp_path, "a.xml", both), 2)), VOLUME)


def test_a_cirrus_cube_is_turned_upright_and_its_size_is_checked(refused, tmp_path):
    with (tmp_path / CUBE).open("wb") as file:
        file.write(b"\1\2")
        file.truncate(100 * 1024 * 128)
    images = open_images(tmp_path)
    assert images[99][-1, -2:].tolist() == [2, 1] and images.metadata.laterality == "L"
    assert images.metadata.spacing_um == pytest.approx((60, 1.953, 46.875), rel=1e-3)
    with (tmp_path / CUBE).open("r+b") as file:
        file.truncate(50 * 1024 * 128)
    assert "cut off" in refused("info", tmp_path / CUBE)


def test_real_topcon_files_have_their_known_sizes(real):
    fda, fds = (open_images(real / f"vendor/{kind}_minimized.{kind}") for kind in ("fda", "fds"))
    assert (fda.shape, fds.shape) == ((1, 650, 512), (4, 3, 2))
    assert fda.metadata.spacing_um[1:] == pytest.approx((3.5, 11.72), rel=1e-3)
    assert fds.metadata.spacing_um == pytest.approx((1500, 3.5, 3000))
    # Its own lines lie where the picture turns bright, and where it turns dark again.
    ilm, bm = (rows.astype(int) for rows in fda.files[0].lines(0))
    band = np.arange(2, 7)[:, None]
    above_ilm, below_ilm, above_bm, below_bm = (
        fda[0][rows + side * band, range(512)].mean() for rows in (ilm, bm) for side in (-1, 1)
    )
    assert below_ilm > above_ilm + 30 and above_bm > below_bm + 10


def test_the_instruments_lines_are_reported_beside_ours(cli, real, tmp_path):
    cli("segment", min((real / "retina/spectralis").glob("*.vol")), "--out", tmp_path)
    rows = list(csv.DictReader((tmp_path / "boundaries.csv").read_text().splitlines()))
    gaps = [
        float(r["bm"]) - float(r["instrument_bm"]) for r in rows if r["bm"] and r["instrument_bm"]
    ]
    assert len(gaps) > 500 and np.mean(np.abs(gaps)) < 2


def test_a_cameras_picture_gives_the_image_of_its_array(cli, real, tmp_path):
    folder = real / "fringes/camera8"
    cli("info", folder / "original", "--out", tmp_path / "a.yaml")
    proposed, known = Scanner.load(tmp_path / "a.yaml"), Scanner.load(folder / "scanner.yaml")
    assert (proposed.samples, proposed.bit_depth, proposed.keep_alines) == (1600, 8, (1, 1277))
    profile = proposed.replace(keep_alines=(131, 351), resample=1599 - np.array(known.resample))
    recording = open_recording(folder / "original", profile)
    found, expected = (
        reconstruct(recording[0], recording.scanner),
        reconstruct(np.load(folder / "fringes.npy")[0], known),
    )
    assert np.percentile(np.abs(found - expected), 95) < 0.05


def test_a_folder_of_pictures_of_fringes_is_a_recording(codes, scanner, tmp_path):
    for number, bscan in enumerate(codes[:2]):
        Image.fromarray(bscan).save(tmp_path / f"{number}.png")
    assert np.array_equal(list(open_recording(tmp_path, scanner)), codes[:2])
