"""One noise floor for a recording, and the same in every interface."""

import csv
import re

import numpy as np
import pytest
import torch

import octmonai
from octmonai import Scanner, data
from octmonai.signal.converters import DESIGNS, fit_converter
from octmonai.signal.display import resize, to_picture
from octmonai.signal.floor import infer_floor
from octmonai.signal.noise import floor_of_blank

PIXELS = np.arange(1024)
SPECTRUM = 300 + 3000 * np.exp(-(((PIXELS - 512) / 300) ** 2))


def blank(alines, noise, seed=0):
    lines = SPECTRUM + np.random.default_rng(seed).normal(0, noise, (alines, 1024))
    return lines.round().astype(np.uint16)


def floor_db(noise):
    return 10 * np.log10(np.log(2) * 24 / 1024 * (noise / 4096) ** 2)


def test_a_truncated_scanner_has_the_reference_that_it_would_have_recorded():
    lines = blank(4000, 5)
    scanner = Scanner(samples=1024, bit_depth=12, reference=lines.mean(0), noise_db=floor_db(5))
    expected = (lines >> 6).mean(axis=0)
    assert scanner.at_bits(6).reference == pytest.approx(expected, abs=0.04)
    converter = fit_converter([lines[:64]], scanner, 6, DESIGNS["truncation"])
    assert converter.scanner.reference == pytest.approx(expected, abs=0.04)


def test_bits_gives_the_image_of_a_true_low_bit_file_with_its_own_reference():
    lines, codes = blank(2000, 5), blank(64, 5, seed=1)
    scanner = Scanner(samples=1024, bit_depth=12, reference=lines.mean(0))
    true = Scanner(samples=1024, bit_depth=5, reference=(lines >> 7).mean(0))
    expected = np.median(octmonai.reconstruct(codes >> 7, true))
    assert np.median(octmonai.reconstruct(codes, scanner, bits=5)) == pytest.approx(
        expected, abs=0.3
    )


def test_real_pdms_keeps_its_surface_at_8_bits(real, cli, tmp_path):
    path = real / "fringes/thorlabs/pdms_LP01.raw"
    cli("reconstruct", path, "--out", tmp_path / "full.npy")
    cli("restore", path, "--bits", 8, "--out", tmp_path / "restored.npy")
    full, restored = (np.load(tmp_path / f"{n}.npy")[0, 10:200, :800] for n in ("full", "restored"))
    surface = full.argmax(axis=0), range(800)
    assert restored[surface].mean() == pytest.approx(full[surface].mean(), abs=2)


@pytest.mark.parametrize("bits", [12, 8, 6])
def test_a_blank_gives_the_floor_at_any_useful_depth(bits):
    scanner = Scanner(samples=1024, bit_depth=bits)
    assert floor_of_blank(blank(200, 4) >> 12 - bits, scanner) == pytest.approx(floor_db(4), abs=2)
    assert floor_of_blank(np.tile(SPECTRUM, (200, 1)).astype("u2") >> 12 - bits, scanner) is None


def test_neither_flicker_nor_a_peak_on_a_threshold_raises_a_blanks_floor():
    flicker = np.random.default_rng(1).normal(1, 0.002, (200, 1))
    scanner, top = Scanner(samples=1024, bit_depth=6), 52 * 64 / SPECTRUM.max()
    for lines in (blank(200, 4) * flicker, blank(200, 4) * top):
        found = floor_of_blank(lines.astype("u2") >> 6, scanner)
        assert found == pytest.approx(floor_db(4), abs=1.5)


@pytest.mark.parametrize("bits", [3, 4, 6])
def test_a_noisy_cameras_floor_is_measured_under_a_stronger_signal(bits):
    rng = np.random.default_rng(2)
    waves = np.exp(1j * np.outer(np.arange(40, 120), PIXELS) * np.pi / 512)
    signal = ((rng.normal(size=(200, 80)) + 1j * rng.normal(size=(200, 80))) @ waves).real * 11
    codes = (blank(200, 50) + signal).clip(0, 4095).astype("u2") >> 12 - bits
    found = infer_floor([codes], Scanner(samples=1024, bit_depth=bits))
    assert found.level_db == pytest.approx(floor_db(50), abs=1.5) and found.doubt_db < 2


@pytest.mark.parametrize("samples", [16, 33, 129])
def test_the_floor_of_short_spectra_is_inferred(samples):
    lines = np.linspace(3, 12, samples) + np.random.default_rng(0).normal(0, 0.5, (200, samples))
    found = infer_floor([lines.astype("u2")], Scanner(samples=samples, bit_depth=4))
    assert found.level_db == pytest.approx(floor_db(128) + 10 * np.log10(1024 / samples), abs=2)


@pytest.mark.parametrize("command", ["restore", "calibrate"])
def test_a_blank_recording_gives_the_floor(command, cli, tmp_path):
    depths = np.repeat([60, 180, 300], 32).reshape(3, 32, 1)
    mirrors = blank(96, 4, seed=1).reshape(3, 32, -1) + 200 * np.cos(depths * PIXELS * np.pi / 512)
    np.save(tmp_path / "mirrors.npy", mirrors.astype("u2") >> 6)
    np.save(tmp_path / "blank.npy", blank(200, 4) >> 6)
    (tmp_path / "scanner.yaml").write_text("samples: 1024\nbit_depth: 6")
    out = tmp_path / {"restore": "out.npy", "calibrate": "out.yaml"}[command]
    said = cli(
        command, tmp_path / "mirrors.npy", "--background", tmp_path / "blank.npy", "--out", out
    )
    floor = float(re.search(r"using (\S+), measured on the background", said.err)[1])
    assert floor == pytest.approx(floor_db(4), abs=2)
    assert command == "restore" or Scanner.load(out).noise_db == floor


def test_full_depth_codes_give_the_measured_floor(codes, scanner, caplog):
    known = octmonai.restore(codes[:3], scanner, bits=4)
    found = octmonai.restore(codes[:3], scanner.without("noise_db"), bits=4)
    assert "measured on the 12-bit codes" in caplog.text
    assert np.median(found[:, -60:]) == pytest.approx(np.median(known[:, -60:]), abs=1.5)


def test_the_estimated_floor_is_one_for_the_whole_recording():
    codes = np.array([blank(64, 2, seed) for seed in range(3)], float)
    codes[1] += 250 * np.cos(PIXELS / 3 + np.arange(64)[:, None] * 2)  # which misleads an estimate
    black = octmonai.restore(codes.astype("u2") >> 8, Scanner(samples=1024, bit_depth=4)).min(
        (1, 2)
    )
    assert np.ptp(black) < 4


def test_a_noisy_camera_is_told_why_it_gets_the_plain_image(caplog):
    codes, scanner = blank(64, 60) >> 4, Scanner(samples=1024, bit_depth=8)
    assert np.array_equal(octmonai.restore(codes, scanner), octmonai.reconstruct(codes, scanner))
    # Noise of 3.75 steps, against the quantiser's 0.29.
    assert "nothing to remove" in caplog.text and "8 bits lies 22 dB below" in caplog.text


def test_evaluate_scores_what_restore_gives(codes, scanner, cli, tmp_path):
    scanner = scanner.without("noise_db")
    (tmp_path / "scanner.yaml").write_text(scanner.to_yaml())
    np.save(tmp_path / "full.npy", codes)
    cli("evaluate", "restoration", tmp_path / "full.npy", "--bits", 4, "--out", tmp_path / "out")
    with (tmp_path / "out/metrics.csv").open() as file:
        scores = {row["method"]: float(row["psnr"]) for row in csv.DictReader(file)}
    truth = resize(to_picture(octmonai.reconstruct(codes[8:], scanner), scanner))
    for name, images in {
        "restorer": octmonai.restore(codes, scanner, bits=4),
        "restorer_floor_unknown": octmonai.restore(codes >> 8, scanner.replace(bit_depth=4)),
    }.items():
        errors = (resize(to_picture(images[8:], scanner)) - truth) ** 2
        assert scores[name] == pytest.approx(np.mean(-10 * np.log10(errors.mean((1, 2)))), abs=0.01)


@pytest.mark.parametrize("form", [np.asarray, lambda codes: torch.tensor(codes.astype(int))])
def test_the_bit_depth_travels_with_the_array(codes, scanner, form):
    expected = octmonai.reconstruct(codes[:2] >> 8, scanner.replace(bit_depth=4))
    top = scanner.replace(shift=4)
    coarse = data.Quantize(top, 4)(data.Quantize(top, 8)(form(codes[:2] << 4)))
    assert np.array_equal(data.Reconstruct(top)(coarse), expected)
    assert np.array_equal(data.Reconstructd("x", top)({"x": coarse})["x"], expected)
    assert np.array_equal(octmonai.reconstruct(coarse, top), expected)


def test_truncated_codes_keep_their_depth_in_views_but_not_in_arithmetic(codes, scanner):
    coarse = octmonai.truncate(codes[:2], 12, 4)
    expected = octmonai.reconstruct(codes[1] >> 8, scanner.replace(bit_depth=4))
    assert np.array_equal(octmonai.reconstruct(coarse[1].copy(), scanner), expected)
    assert octmonai.reconstruct(coarse[1] << 8, scanner) == pytest.approx(expected, abs=0.1)
