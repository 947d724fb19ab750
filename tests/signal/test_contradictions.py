"""A profile that contradicts the data is refused, and so are channels that are none."""

import numpy as np
import pytest


def run(refused, tmp_path, name, profile, command="reconstruct"):
    (tmp_path / "scanner.yaml").write_text(profile)
    return refused(command, tmp_path / name, "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("wrong", "remedy"),
    [
        ("samples: 1024\nalines: 96\nbyte_order: big", "byte_order"),
        ("samples: 512\nalines: 96", "samples"),
        ("samples: 2048\nalines: 48", "samples"),
    ],
)
def test_a_misread_headerless_file_names_the_key(refused, tmp_path, codes, wrong, remedy):
    codes.tofile(tmp_path / "a.bin")
    assert remedy in run(refused, tmp_path, "a.bin", wrong + "\ndtype: uint16")


def test_signed_codes_read_as_unsigned_are_refused(refused, tmp_path, codes):
    (codes.astype("<i2") - int(np.median(codes))).tofile(tmp_path / "a.bin")
    assert "int16" in run(refused, tmp_path, "a.bin", "samples: 1024\nalines: 96\ndtype: uint16")


def test_the_aline_axis_is_not_taken_for_the_spectrum(refused, tmp_path, codes):
    np.save(tmp_path / "a.npy", codes)
    assert "1024" in run(refused, tmp_path, "a.npy", "samples: 96\nbit_depth: 12")


def test_constant_fringes_are_named(cli, tmp_path):
    np.save(tmp_path / "a.npy", np.full((2, 40, 256), 2000, np.uint16))
    assert "no fringes" in run(cli, tmp_path, "a.npy", "samples: 256\nbit_depth: 12").err


@pytest.mark.parametrize("second", ["dead", "another place", "next B-scan"])
def test_what_is_no_second_channel_is_refused(refused, tmp_path, codes, scanner, second):
    arrays = {
        "dead": np.stack([codes[:2], np.full_like(codes[:2], 2000)]),
        "another place": np.stack([codes[:2], codes[2:4]]),
        "next B-scan": codes[:2],
    }
    np.save(tmp_path / "a.npy", arrays[second])
    assert "a.npy" in run(refused, tmp_path, "a.npy", scanner.to_yaml(), "polarimetry")


def test_info_says_when_it_does_not_know(cli, refused, tmp_path):
    (tmp_path / "notes.dat").write_text("Patient moved during the second scan.\n" * 500)
    assert "text" in refused("info", tmp_path / "notes.dat")
