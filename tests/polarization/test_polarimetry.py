from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import colormaps
from PIL import Image
from scipy.io import savemat

from octmonai import InputError, Scanner, reconstruct
from octmonai.signal.contrasts import CONTRASTS, overlay
from octmonai.signal.polarimetry import polarimetry
from octmonai.signal.stokes import Polarization, fill_contrasts
from octmonai.simulate.polarized import (
    Specimen,
    ordinary_scanner,
    polarization_scanner,
    record_channels,
    record_one_state,
    round_trip,
)

TOP, END, INDEX = 20, 240, 4e-4
PS = polarization_scanner()
QUIET = replace(PS, noise=PS.noise / 30, scanner=PS.scanner.replace(bit_depth=16, noise_db=-97))


def slab(index=INDEX, axis=0.5, scrambled=0.0, alines=256):
    inside = np.zeros((256, alines), np.float32)
    inside[TOP:END] = 1
    return Specimen(inside, index * inside, axis + 0 * inside, scrambled * inside, inside)


def measured(specimen, instrument=QUIET, level_db=-42):
    codes = record_channels(specimen, instrument, np.random.default_rng(0), level_db)
    return polarimetry(codes[:, None], instrument.scanner)


def folded(degrees):
    return 90 - np.abs(degrees % 180 - 90)


def test_a_slab_reads_its_closed_form_retardation_at_every_depth():
    found = measured(slab())
    depths = np.arange(TOP, END)
    expected = folded(360 * INDEX * (depths - TOP + 0.5) * 5 / 1.31)
    assert expected.max() > 89 and expected[-1] < 70  # it folds
    assert np.abs(found.retardation[0, depths].mean(axis=1) - expected).max() < 1
    assert found.dopu[0, TOP + 2 : END - 2].mean(axis=1).min() > 0.98
    assert np.median(found.axis[0, 60:140]) == pytest.approx(np.degrees(0.5), abs=0.5)


@pytest.mark.parametrize("degrees", [0, 20, 45, 90])
def test_a_wave_plate_on_a_mirror_reads_its_retardation_whatever_the_channels_gain(degrees):
    """These fringes are written out here, and owe nothing to the simulator."""
    turns = 2 * np.pi * 40 * np.arange(256) / 256 + np.linspace(0, 60, 32)[:, None]
    first = np.cos(np.radians(degrees)) * np.cos(turns)
    second = 0.7 * np.sin(np.radians(degrees)) * np.cos(turns + 1.1 + 2 * np.radians(30))
    codes = (2048 + 1500 * np.array([first, second])).round().astype(np.uint16)[:, None]
    scanner = Scanner(samples=256, bit_depth=12, channel_gain=0.7, channel_phase=1.1, noise_db=-90)
    found = polarimetry(codes, scanner.replace(background="none"))
    assert found.retardation[0, 40] == pytest.approx(degrees, abs=0.1)
    assert found.intensity[0, 40] == pytest.approx(20 * np.log10(1500 / 2048), abs=0.05)
    if 0 < degrees < 90:
        assert found.axis[0, 40] == pytest.approx(30, abs=0.1)


def test_a_depolariser_has_low_dopu_and_noise_reads_45_degrees():
    found = measured(slab(index=0, scrambled=1))
    assert found.dopu[0, TOP:END].mean() < 0.3
    assert measured(slab(), PS, level_db=-150).retardation.mean() == pytest.approx(45, abs=2.5)


@pytest.mark.parametrize("ratio", [10, 30, 300])
def test_noise_does_not_lower_the_dopu_of_one_state(ratio):
    fields = np.random.default_rng(0).standard_normal((3, 1, 200, 400)).view(complex) / 2**0.5
    noisy = fields[:2] + np.array([0.6, 0.8j])[:, None, None, None] * fields[2] * ratio**0.5
    signals, out = np.float32(np.stack([noisy.real, noisy.imag], 2)), Polarization.empty(200, 200)
    assert fill_contrasts(out, signals, 2, (9, 9)).dopu.mean() > 0.97
    assert fill_contrasts(out, signals, 1e-6, (9, 9)).dopu.mean() < 1 - 1.5 / ratio


@given(st.integers(0, 1000))
def test_any_stack_of_retarders_keeps_the_light_and_is_reciprocal(seed):
    rng, one = np.random.default_rng(seed), np.ones((30, 4), np.float32)
    specimen = Specimen(
        one, rng.uniform(0, 5e-3, one.shape), rng.uniform(0, 7, one.shape), one, one
    )
    found = np.moveaxis(round_trip(specimen, PS.scanner), (0, 1), (2, 3))
    down = np.eye(2)
    for row, (index, axis) in enumerate(
        zip(specimen.birefringence[:, 0], specimen.axis[:, 0], strict=True)
    ):
        turn = np.array([[np.cos(axis), -np.sin(axis)], [np.sin(axis), np.cos(axis)]])
        half = turn @ np.diag(np.exp(np.array([0.5j, -0.5j]) * np.pi * index * 5 / 1.31)) @ turn.T
        assert np.allclose(found[row, 0], (half @ down).T @ half @ down, atol=1e-4)
        down = half @ half @ down


def test_birefringence_shows_as_banding_to_an_ordinary_scanner_only():
    specimen, ordinary = slab(index=2e-3), replace(ordinary_scanner(), roll_off_db=0)
    codes = np.array(
        [record_one_state(specimen, ordinary, np.random.default_rng(n)) for n in range(4)]
    )
    single = reconstruct(codes, ordinary.scanner)[:, 30:130].mean(axis=2)
    both = measured(specimen, replace(QUIET, roll_off_db=0)).intensity[0, 30:130].mean(axis=1)
    assert np.ptp(single, axis=1).max() > 7 and np.ptp(both) < 3


@pytest.mark.parametrize("layout", ["npy", "matlab", "interleaved", "packed"])
def test_the_command_gives_what_python_gives_however_the_channels_are_stored(
    cli, cohort, tmp_path, layout
):
    source = cohort / "cancer/subject000/fringes.npy"
    codes, profile = np.load(source), (cohort / "scanner.yaml").read_text()
    if layout == "matlab":
        savemat(source := tmp_path / "fringes.mat", {"raw": codes})
    elif layout == "interleaved":
        np.moveaxis(codes, 0, -1).tofile(source := tmp_path / "fringes.bin")
        profile += "dtype: uint16\nalines: 96\n"
    elif layout == "packed":
        cli(
            "pack",
            source,
            "--scanner",
            cohort / "scanner.yaml",
            "--out",
            source := tmp_path / "a.octz",
        )
    (tmp_path / "scanner.yaml").write_text(profile)
    given = ["--scanner", tmp_path / "scanner.yaml"] * (layout != "packed")
    cli("polarimetry", source, *given, "--out", tmp_path / "out")
    for name, expected in (
        polarimetry(codes, Scanner.load(cohort / "scanner.yaml"))._asdict().items()
    ):
        assert np.array_equal(np.load(tmp_path / f"out/{name}.npy"), expected), name
    with Image.open(tmp_path / "out/overlays/retardation_0001.png") as drawn:
        assert (drawn.mode, drawn.size) == ("RGB", (96, 128))


def test_one_channel_is_refused(refused, eye, codes, scanner, tmp_path):
    assert "fringes.npy" in refused("polarimetry", eye, "--out", tmp_path / "out")
    with pytest.raises(InputError, match="two channels on the first axis"):
        polarimetry(codes, scanner)


def test_an_overlay_is_the_colour_map_in_bright_tissue_and_grey_outside():
    degrees, picture = np.array([[0, 45, 90, 120, 45.0]]), np.array([[1, 1, 1, 1, 0.4]])
    drawn = overlay(picture, picture == 1, degrees, CONTRASTS["retardation"])
    expected = [*255 * colormaps["turbo"]([0, 0.5, 1.0, 1.0])[:, :3], [102] * 3]
    assert drawn.dtype == np.uint8 and np.allclose(drawn[0], expected, atol=3)
