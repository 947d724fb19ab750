import struct

import numpy as np
import pydicom
import pytest

from octmonai.errors import InputError
from octmonai.io.recordings import open_images


def write_e2e(path, words=None, sex=b"F", stated=None):
    """Two series: a right-eye line, and a left-eye raster of two. Each B-scan is one power of 2."""
    parts = [
        (
            9,
            -1,
            -1,
            0,
            b"Ann".ljust(31, b"\0")
            + b"SECRET".ljust(66, b"\0")
            + bytes(4)
            + sex
            + b"7".ljust(25, b"\0"),
        )
    ]
    for series, side, count in ((1, b"R", 1), (2, b"L", 2)):
        parts.append((11, series, -1, 0, bytes(14) + side + bytes(12)))
        for n in range(count):
            meta = struct.pack(
                "<3I4f8xf24x3I", 0, 6, 8, -15, -n, 15, -n, 0.00387, stated or count, n, 0
            ).ljust(428, b"\0")
            image = np.full((6, 4 + 4 * series), (62 - n) << 10) if words is None else words
            head = struct.pack("<5I", 2 * image.size, 35652097, image.size, *image.shape)
            parts += [
                (10004, series, 2 * n, 0, meta),
                (2**30, series, 2 * n, 1, head + image.astype("<u2").tobytes()),
            ]

    def header(name):
        return struct.pack("<12sI20x4I", name, 100, len(parts), 88, 0, 0)

    table, data, first = b"", b"", 140 + 44 * len(parts)
    for kind, series, part, ind, body in parts:
        owner = struct.pack("<4i2H2I", 1, -1 if kind == 9 else 1, series, part, ind, 0, kind, 0)
        table += struct.pack("<4I", 140 + len(table), first + len(data), len(body), 0) + owner
        data += (
            struct.pack("<12s5I", b"MDbData", 0, 0, first + len(data), len(body), 0) + owner + body
        )
    path.write_bytes(
        struct.pack("<12sI20x", b"CMDb", 100)
        + header(b"MDbMDir")
        + header(b"MDbDir")
        + table
        + data
    )
    return path


def test_a_file_with_several_series_lists_them_and_gives_the_chosen_one(refused, cli, tmp_path):
    write_e2e(tmp_path / "a.e2e")
    listed = refused("convert", tmp_path / "a.e2e", "--out", tmp_path / "a.dcm")
    assert (
        "1: 1 × 6 × 8, line, right eye; 2: 2 × 6 × 12, raster, left eye" in listed
        and "--series" in listed
    )
    images = open_images(tmp_path / "a.e2e", series=2)
    assert [image[0, 0] for image in images] == [0.5, 0.25]
    assert images.metadata.spacing_um[1] == pytest.approx(3.87)
    cli("convert", tmp_path / "a.e2e", "--series", 2, "--out", tmp_path / "a.dcm")
    assert pydicom.dcmread(tmp_path / "a.dcm").PatientName == "SECRET^Ann"


def test_real_words_give_a_smooth_distribution_and_the_known_value(real, tmp_path):
    words = np.load(real / "vendor/e2e_codes.npy")
    image = open_images(write_e2e(tmp_path / "a.e2e", words), series=1)[0]
    assert image[words == 54466] == pytest.approx(0.00116158, rel=1e-5)
    # A smooth density on a log scale falls by half across each octave. Reversed bits make it flat.
    mantissas = 2 * np.frexp(image[words > 0])[0]
    assert np.mean(mantissas < 1.25) / np.mean(mantissas > 1.75) == pytest.approx(1.67, abs=0.1)


def test_a_volume_prefix_and_a_sex_outside_ascii_change_nothing(tmp_path):
    data = write_e2e(tmp_path / "a.e2e", np.full((6, 8), 54466), sex=b"\xd6").read_bytes()
    (tmp_path / "a.e2e").write_bytes(b"E2EMultipleVolumeFile".ljust(64, b"\0") + data)
    assert open_images(tmp_path / "a.e2e", series=2)[1] == pytest.approx(0.00116158, rel=1e-5)


@pytest.mark.parametrize("padded", [False, True])
def test_a_file_that_lacks_bscans_is_refused(tmp_path, padded):
    data = write_e2e(tmp_path / "a.e2e").read_bytes()
    (tmp_path / "a.e2e").write_bytes(data[:-700] + bytes(700 * padded))
    with pytest.raises(InputError, match="cut off"):
        open_images(tmp_path / "a.e2e", series=2)
    with pytest.raises(InputError, match="of a series' 3 B-scans"):
        open_images(write_e2e(tmp_path / "b.e2e", stated=3), series=2)


def test_lateral_sizes_are_estimates_that_follow_the_eyes_length(cli, tmp_path):
    path = write_e2e(tmp_path / "a.e2e")
    assert "estimates for an eye of 24 mm" in cli("info", path).out
    for length, um_per_degree in ((None, 289.7), (27, 328.9)):
        step, _, aline = open_images(path, 2, length).metadata.spacing_um
        assert (step, aline) == pytest.approx((um_per_degree, 30 * um_per_degree / 12), rel=1e-3)
