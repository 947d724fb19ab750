"""The profile keys for home-built scanners, through Python and through the command line."""

import numpy as np
import pytest

from octmonai import InputError, Scanner, open_recording, reconstruct, reconstruct_complex, restore


@pytest.fixture
def both(cli, tmp_path):
    def run(function, values, scanner, *bits):
        np.save(tmp_path / "in.npy", values)
        (tmp_path / "scanner.yaml").write_text(scanner.to_yaml())
        cli(
            function.__name__,
            tmp_path / "in.npy",
            *["--bits"] * len(bits),
            *bits,
            "--out",
            tmp_path / "out.npy",
        )
        result = function(values, scanner, *bits)
        assert np.allclose(np.load(tmp_path / "out.npy"), result, atol=1e-3)
        return result

    return run


def test_flyback_is_dropped_and_return_sweeps_are_turned(both, codes, scanner):
    stored = codes[:4].copy()
    stored[1::2] = stored[1::2, ::-1]
    stored = np.pad(stored, ((0, 0), (5, 9), (0, 0)), constant_values=60000)
    image = both(reconstruct, stored, scanner.replace(keep_alines=(5, 101), bidirectional=True))
    assert np.array_equal(image, reconstruct(codes[:4], scanner))


@pytest.mark.parametrize(("function", "bits"), [(reconstruct, ()), (restore, (5,))])
def test_depth_is_flipped_and_repeats_are_averaged(both, codes, scanner, function, bits):
    repeated = np.array([codes[0], codes[0] ^ 7, codes[5], codes[5] ^ 7])
    power = 10 ** (function(repeated, scanner, *bits)[:, ::-1] / 10)
    image = both(function, repeated, scanner.replace(flip_depth=True, repeats=2), *bits)
    assert np.allclose(image, 10 * np.log10((power[::2] + power[1::2]) / 2), atol=1e-3)


def test_a_cropped_sweep_still_uses_the_whole_sweeps_tables(both):
    u = np.linspace(-1, 1, 1200)
    scanner = Scanner(
        samples=1200, bit_depth=12, resample=(u + 0.1 * (u**2 - 1) + 1) * 599.5, phase=30 * u**2
    )
    place = np.interp(range(1200), scanner.resample, range(1200))
    span = (place[1099] - place[100]) * 1000 / 999
    angle = (
        2 * np.pi * (200 * place / span + np.arange(16)[:, None] / 16)
        + 30 * (place / 599.5 - 1) ** 2
    )
    values = np.round(2048 + 1024 * np.cos(angle))[None]
    values[..., :100] = values[..., 1100:] = 4095
    image = both(reconstruct, values, scanner.replace(crop=(100, 1100)))
    assert image.shape == (1, 500, 16) and image[0, 200] == pytest.approx(-6.02, abs=0.02)


def test_complex_output_has_the_images_magnitude(cli, eye, codes, scanner, tmp_path):
    cli("reconstruct", eye, "--complex", "--out", tmp_path / "a.npy")
    field = np.load(tmp_path / "a.npy")
    assert np.array_equal(field, reconstruct_complex(codes, scanner))
    assert np.allclose(20 * np.log10(np.abs(field)), reconstruct(codes, scanner), atol=1e-2)


def test_backgrounds_and_mirrors_need_not_be_as_long_as_a_bscan(codes, scanner, tmp_path):
    layout = scanner.replace(dtype="uint16", alines=96)
    codes[0].tofile(tmp_path / "scan.raw")
    codes[1, :10].tofile(tmp_path / "short.raw")
    recording = open_recording(tmp_path / "scan.raw", layout, tmp_path / "short.raw")
    assert recording.scanner.reference == pytest.approx(codes[1, :10].mean(axis=0))
    both = open_recording(tmp_path, layout, any_alines=True)
    assert [len(bscan) for bscan in both] == [96, 10] and both.layout.alines == 96
    with pytest.raises(InputError, match="cut off"):
        open_recording(tmp_path / "short.raw", layout)


def test_the_file_that_is_too_narrow_is_the_one_named(codes, scanner, tmp_path):
    np.save(tmp_path / "a.npy", codes[0])
    np.save(tmp_path / "b.npy", codes[0, 0])
    with pytest.raises(InputError, match=r"b\.npy: .* one A-line"):
        open_recording(tmp_path, scanner)
