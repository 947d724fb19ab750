import numpy as np
import pytest

from octmonai import Scanner, open_recording


@pytest.mark.parametrize(
    ("store", "expected"),
    [
        (lambda c: c.tobytes(), {"dtype": "uint16", "bit_depth": 12}),
        (
            lambda c: bytes(100) + (c << 4).astype(">u2").tobytes(),
            {"byte_order": "big", "shift": 4, "header_bytes": 100},
        ),
        (
            lambda c: (c.astype("<i2") - 2048).tobytes(),
            {"dtype": "int16", "signed": True, "bit_depth": 12},
        ),
        (lambda c: (c >> 4).astype("u1").tobytes(), {"dtype": "uint8", "bit_depth": 8}),
        (lambda c: c.astype("<f4").tobytes(), {"dtype": "float32"}),
        (lambda c: c.astype("<f8").tobytes(), {"dtype": "float64"}),
    ],
)
def test_the_proposed_profile_opens_a_headerless_file(cli, codes, tmp_path, store, expected):
    (tmp_path / "a.dat").write_bytes(store(codes))
    cli("info", tmp_path / "a.dat", "--out", tmp_path / "scanner.yaml")
    scanner = Scanner.load(tmp_path / "scanner.yaml")
    assert expected.items() <= scanner.given().items() and scanner.samples == 1024
    read = np.concatenate(list(open_recording(tmp_path / "a.dat")))
    assert np.array_equal(read, codes.reshape(-1, 1024) >> (12 - scanner.bits))


def test_a_folder_gets_one_proposal_that_a_dark_frame_does_not_narrow(cli, codes, tmp_path):
    (codes[0] >> 3).tofile(tmp_path / "dark.raw")
    codes[0].tofile(tmp_path / "scan.raw")
    said = cli("info", tmp_path, "--out", tmp_path / "out.yaml")
    assert said.out.count("Proposed") == 1 and not said.err
    assert Scanner.load(tmp_path / "out.yaml").bit_depth == 12


def test_noise_gets_no_proposal(refused, tmp_path):
    (tmp_path / "a.bin").write_bytes(np.random.default_rng(0).bytes(2**18))
    assert "cannot be guessed" in refused("info", tmp_path / "a.bin")


def test_bits_in_use_clipping_and_junk_are_counted(cli, eye, tmp_path):
    codes = np.resize(np.arange(1024, 1280, dtype=np.uint16), (2, 10, 1024))
    np.save(tmp_path / "a.npy", codes)
    assert "8.0 of 12" in cli("info", tmp_path / "a.npy", "--scanner", eye / "scanner.yaml").out
    np.save(tmp_path / "b.npy", 3 * codes + 1)
    assert "in steps of 3" in cli("info", tmp_path / "b.npy", "--scanner", eye / "scanner.yaml").out
    codes[1, 7], codes[0, 0, :195] = 4095, 4095
    np.save(tmp_path / "a.npy", codes)
    said = cli("info", tmp_path / "a.npy", "--scanner", eye / "scanner.yaml").out
    assert "1 (B-scan:A-line 1:7)" in said and "1.002% of samples at the top, in 1 A-line;" in said


def test_every_real_file_opens(cli, real):
    files = [
        p for p in real.rglob("*") if p.suffix in (".npy", ".raw", ".img", ".bin", ".vol", ".png")
    ]
    assert cli("info", *files).out.count("kind:") == len(files) > 60
