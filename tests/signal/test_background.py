"""The default background draws no false reflector, removes drift, and leaves the rest alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octmonai import Scanner, reconstruct, reconstruct_complex

SCANNER = Scanner(samples=512, bit_depth=12)
PIXELS = np.arange(512)
SPECTRUM = 300 + 2000 * np.exp(-(((PIXELS - 256) / 140) ** 2))
NOISE = 3  # codes
# A Hann window passes 24 / samples of the noise's variance, whose median is ln 2 of its mean.
FLOOR_DB = 10 * np.log10(np.log(2) * 24 / 512 * (NOISE / 4096) ** 2)


def recorded(fringes, seed=0):
    noise = np.random.default_rng(seed).normal(0, NOISE, fringes.shape)
    return (fringes + noise).round().astype(np.uint16)


def with_reflector(alines, first, end, depth=100):
    """A level reflector of -20 dBFS in some A-lines."""
    fringes = np.tile(SPECTRUM, (alines, 1))
    fringes[first:end] += 204.8 * np.cos(2 * np.pi * depth * PIXELS / 512 + 1)
    return recorded(fringes)


@given(st.integers(100, 400), st.floats(0.02, 0.49), st.floats(0, 1), st.integers(30, 240))
def test_a_reflector_over_under_half_of_a_bscan_stays_where_it_is(alines, share, place, depth):
    width = int(share * alines)
    first = int(place * (alines - width))
    row = reconstruct(with_reflector(alines, first, first + width, depth), SCANNER)[depth]
    assert abs(row[first : first + width] + 20).max() < 0.3
    assert np.median(np.delete(row, np.s_[first : first + width])) < FLOOR_DB + 3


def test_the_mean_background_stays_the_plain_mean():
    row = reconstruct(with_reflector(120, 0, 40), SCANNER.replace(background="mean"))[100]
    assert row[:40] == pytest.approx(-20 + 20 * np.log10(2 / 3), abs=0.1)
    assert row[40:] == pytest.approx(-20 + 20 * np.log10(1 / 3), abs=0.2)


def test_coarse_codes_saturated_alines_and_the_complex_signal_get_it_too():
    codes = with_reflector(150, 20, 70)
    codes[100] = 4095
    assert np.median(reconstruct(codes, SCANNER, bits=6)[100, 70:]) < -50  # the mean gives -29.5
    field = reconstruct_complex(codes, SCANNER)[100]
    assert abs(field[20:70]) == pytest.approx(0.1, rel=0.02) and np.median(abs(field[70:])) < 3e-4


@pytest.mark.parametrize("keys", [{}, {"reference": SPECTRUM}, {"dispersion": [40, 5]}])
def test_a_drifting_source_leaves_no_line_near_zero_delay(keys):
    power = 1 + 0.03 * np.sin(np.arange(200) / 30) + 0.01 * np.cos(np.arange(200) * 2)
    codes, scanner = recorded(np.outer(power, SPECTRUM)), SCANNER.replace(**keys)
    assert np.median(reconstruct(codes, scanner)[:30], axis=1).max() < FLOOR_DB + 2
    assert np.median(reconstruct(codes, scanner.replace(background="mean"))[0]) > FLOOR_DB + 25


def test_noise_alone_is_left_as_the_mean_leaves_it():
    codes = recorded(np.tile(SPECTRUM, (4, 200, 1)))
    mean = reconstruct(codes, SCANNER.replace(background="mean"))
    assert np.mean(reconstruct(codes, SCANNER) == mean) > 0.97


def test_real_glass_has_no_line_beyond_its_reflector(real):
    folder = real / "fringes/glass"
    codes, scanner = np.load(folder / "fringes.npy")[0], Scanner.load(folder / "scanner.yaml")
    row = reconstruct(codes, scanner)[327]
    median = scanner.replace(background="mean", reference=np.median(codes, axis=0))
    assert abs(np.median(row[180:]) - scanner.noise_db) < 3
    assert abs(row[:170].mean() - reconstruct(codes, median)[327, :170].mean()) < 1


@pytest.mark.parametrize("name", ["tape", "cscan"])
def test_real_tissue_hardly_moves(real, name):
    folder = real / "fringes" / name
    codes, scanner = np.load(folder / "fringes.npy"), Scanner.load(folder / "scanner.yaml")
    moved = reconstruct(codes, scanner) - reconstruct(codes, scanner.replace(background="mean"))
    assert np.mean(abs(moved) < 0.2) > 0.95
