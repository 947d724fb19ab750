import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octmonai import InputError, Scanner, reconstruct, truncate
from octmonai.signal.bscan import reconstruct_field


def fourier_sum(codes, scanner):
    """The definition, with no FFT and no gridding."""
    pixels = np.arange(scanner.samples)
    place = np.interp(pixels, scanner.resample or pixels, pixels)
    weight = np.gradient(place) * np.sin(np.pi * place / scanner.samples) ** 2
    weight = (
        4
        * weight
        / weight.sum()
        * np.exp(-1j * np.interp(place, pixels, scanner.phase or 0 * pixels))
    )
    waves = np.exp(-2j * np.pi * np.outer(pixels[: scanner.depths], place) / scanner.samples)
    return waves @ (weight * (codes - codes.mean(axis=0)) / 2**scanner.bits).T


def db(field):
    return 20 * np.log10(np.abs(field) + 1e-10)


def chirped(samples, chirp=0.3, **keys):
    u = np.linspace(-1, 1, samples)
    resample = (u + chirp * (u**2 - 1) + 1) / 2 * (samples - 1)
    return Scanner(samples=samples, bit_depth=12, resample=resample, phase=40 * u**2, **keys)


def cosines(depth, amplitude, place, phase=0, alines=32):
    turns = 2 * np.pi * (depth * place / len(place) + np.arange(alines)[:, None] / alines)
    return np.round(2047.5 + amplitude * np.cos(turns + phase)).astype(np.uint16)


@pytest.mark.parametrize("window", ["hann", "hamming", "blackman", "none"])
def test_full_scale_cosine_reads_zero_db_at_its_depth(window):
    image = reconstruct(
        cosines(100, 2047, np.arange(1024)), Scanner(samples=1024, bit_depth=12, window=window)
    )
    assert image.shape == (512, 32) and image.dtype == np.float32
    assert (image.argmax(axis=0) == 100).all()
    assert image[100] == pytest.approx(0, abs=0.01)


@given(st.integers(16, 700), st.integers(8, 40), st.floats(-0.3, 0.3), st.integers(0, 99))
def test_any_size_agrees_with_the_fourier_sum(samples, alines, chirp, seed):
    scanner = chirped(samples, chirp) if seed % 3 else Scanner(samples=samples, bit_depth=12)
    scanner = scanner.replace(background="mean")
    codes = np.random.default_rng(seed).integers(0, 4096, (alines, samples), np.uint16)
    exact = fourier_sum(codes, scanner)
    assert np.percentile(np.abs(reconstruct(codes, scanner) - db(exact)), 99) < 0.02
    assert np.abs(reconstruct_field(codes, scanner) - exact).max() < 1e-3 * np.abs(exact).max()


@pytest.mark.parametrize("samples", [1024, 1664, 2048])
def test_strong_chirp_is_exact_at_every_depth_even_beside_a_bright_reflector(samples):
    scanner, pixels = chirped(samples), np.arange(samples)
    codes = cosines(
        samples // 2 - 30, 1500, np.interp(pixels, scanner.resample, pixels), alines=300
    )
    codes += np.random.default_rng(0).integers(0, 16, codes.shape, np.uint16)
    exact = db(fourier_sum(codes, scanner))
    close = np.abs(reconstruct(codes, scanner) - exact) < 0.1
    assert (close | (exact < np.median(exact) - 3)).mean(axis=1).min() >= 0.99


@pytest.mark.parametrize("name", ["tape", "cscan"])
def test_real_fringes_agree_with_the_fourier_sum(real, name):
    scanner = Scanner.load(real / "fringes" / name / "scanner.yaml").replace(background="mean")
    codes = np.load(real / "fringes" / name / "fringes.npy", mmap_mode="r")[20]
    exact = db(fourier_sum(codes, scanner))
    assert np.abs(reconstruct(codes, scanner) - exact)[exact > scanner.display[0]].max() < 0.1


@pytest.mark.parametrize("direction", [1, -1])
def test_wavelengths_and_dispersion_focus_a_reflector(direction):
    wavelengths = np.linspace(780, 900, 1024)[::direction]
    k = 1 / wavelengths
    place = (k - k[0]) / (k[-1] - k[0]) * 1023
    codes = cosines(300, 1024, place, 50 * (place / 511.5 - 1) ** 2)
    scanner = Scanner(samples=1024, bit_depth=12, wavelengths=wavelengths, dispersion=[50])
    assert reconstruct(codes, scanner)[300] == pytest.approx(-6.02, abs=0.02)
    assert scanner.spacing_um[1] == pytest.approx(0.78 * 0.9 / 0.12 / 2, rel=0.002)


@given(st.integers(1, 16), st.data())
def test_truncation_is_the_papers_equation_without_its_overflow(source, data):
    bits = data.draw(st.integers(1, source))
    values = data.draw(st.lists(st.integers(0, 2**source - 1), min_size=1))
    expected = [value * 2**bits // 2**source for value in values]
    assert truncate(np.array(values, np.uint16), source, bits).tolist() == expected


def test_all_bit_depths_and_storages_share_one_scale():
    codes, scanner = cosines(77, 1500, np.arange(512)), Scanner(samples=512, bit_depth=12)
    image = reconstruct(codes, scanner)
    assert reconstruct(codes, scanner, bits=5)[77] == pytest.approx(image[77], abs=0.1)
    assert np.array_equal(reconstruct(codes << 4, scanner.replace(shift=4)), image)
    assert np.array_equal(
        reconstruct(codes.astype("i2") - 2048, scanner.replace(signed=True)), image
    )
    for dtype in (">u2", "i4", "f8"):
        assert np.array_equal(reconstruct(np.asfortranarray(codes.astype(dtype)), scanner), image)


def test_result_does_not_depend_on_the_other_bscans(codes, scanner):
    assert np.array_equal(reconstruct(codes, scanner)[7], reconstruct(codes[7], scanner))


def test_a_saturated_aline_leaves_the_others_alone(codes, scanner):
    spoilt = np.vstack([codes[0], np.full((1, 1024), 4095, np.uint16)])
    assert np.allclose(
        reconstruct(spoilt, scanner)[:, :-1], reconstruct(codes[0], scanner), atol=1e-3
    )


def test_a_mirror_gets_a_note_and_a_reference_keeps_it(caplog, codes, scanner):
    reconstruct(codes, scanner)
    assert not caplog.text
    mirror = np.repeat(cosines(200, 512, np.arange(1024))[:1], 32, axis=0)
    plain = Scanner(samples=1024, bit_depth=12)
    reconstruct(mirror, plain)
    assert "erases the brightest reflector, at depth 200" in caplog.text
    for keys in ({"reference": np.full(1024, 2047.5)}, {"background": "none"}):
        assert reconstruct(mirror[:1], plain.replace(**keys))[200] == pytest.approx(
            -12.04, abs=0.02
        )


def test_very_few_alines_get_a_note_and_one_is_refused(caplog, codes, scanner):
    assert reconstruct(codes[0, :3], scanner).shape == (512, 3)
    assert "only 3 A-lines" in caplog.text
    with pytest.raises(InputError, match="leaves nothing"):
        reconstruct(codes[0, :1], scanner)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c[..., :1000], "samples"),
        (lambda c: c * 2, "beyond the range of 12 bits"),
        (lambda c: c.astype(int) - 4000, "beyond the range"),
        (lambda c: c * np.nan, "NaN"),
        (lambda c: c[:0], "shape"),
    ],
)
@pytest.mark.parametrize("bits", [None, 4])
def test_impossible_codes_are_refused(codes, scanner, change, message, bits):
    with pytest.raises(InputError, match=message):
        reconstruct(change(codes), scanner, bits)
