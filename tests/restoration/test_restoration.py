import json
import re
import shutil

import numpy as np
import pytest

from octmonai import InputError, Scanner, reconstruct, restore, restore_with_uncertainty
from octmonai.io.profiles import save_scanner
from octmonai.metrics import psnr, texture, uncertainty_scores
from octmonai.restoration import compiled
from octmonai.signal.display import resize, to_picture
from octmonai.signal.evidence import gather_evidence
from octmonai.signal.gridding import dispersion_phase
from octmonai.simulate.instrument import record
from octmonai.simulate.scene import Scene
from octmonai.simulate.volumes import retinal_scanner
from octmonai.studies.probes import Probes


def pictures(scanner, *images):
    return [resize(to_picture(image, scanner)) for image in images]


@pytest.mark.parametrize("bits", range(2, 12))
@pytest.mark.parametrize("floor_known", [True, False])
def test_restoring_a_true_low_bit_recording_never_makes_it_worse(codes, scanner, bits, floor_known):
    low, cheap = codes[5] >> (12 - bits), scanner.at_bits(bits)
    cheap = cheap if floor_known else cheap.replace(noise_db=None)
    reference, plain, better = pictures(
        scanner, reconstruct(codes[5], scanner), reconstruct(low, cheap), restore(low, cheap)
    )
    assert psnr(better, reference) >= psnr(plain, reference) + (4 if bits <= 6 else 0)


def test_with_nothing_to_gain_the_plain_image_comes_back(codes, scanner):
    for bits in (10, None):
        assert np.array_equal(
            restore(codes[:2], scanner, bits), reconstruct(codes[:2], scanner, bits)
        )


@pytest.mark.parametrize("with_texture", [False, True])
def test_result_does_not_depend_on_how_a_volume_is_split(codes, scanner, with_texture):
    whole = restore(codes[:4], scanner, 4, texture=with_texture)
    assert np.allclose(whole[3], restore(codes[3], scanner, 4, texture=with_texture), atol=1e-3)


@pytest.mark.parametrize(("alines", "samples"), [(9, 16), (33, 1023), (101, 1150)])
def test_any_size_and_even_a_blank_scan_is_restored(alines, samples):
    scanner = Scanner(samples=samples, bit_depth=4)
    for spread in (1, 4):
        image = restore(
            np.random.default_rng(0).integers(5, 5 + spread, (alines, samples)), scanner
        )
        assert image.shape == (samples // 2, alines) and np.isfinite(image).all()


def test_empty_space_is_restored_to_the_floor_without_a_checkerboard(codes, scanner):
    empty = restore(codes, scanner, 5)[:, 448:]
    assert empty.mean() == pytest.approx(scanner.noise_db, abs=2)
    assert np.ptp(empty.reshape(-1, 2, 48, 2).mean(axis=(0, 2))) < 0.2  # about one grey level


@pytest.mark.parametrize("bits", [3, 5, 8])
def test_uncertainty_covers_about_nine_errors_in_ten(codes, scanner, bits):
    image, deviation = restore_with_uncertainty(codes, scanner, bits)
    error = np.clip(image, *scanner.display) - np.clip(
        reconstruct(codes, scanner), *scanner.display
    )
    scores = uncertainty_scores(error, deviation)
    assert 0.82 < scores["coverage"] < 0.96 and scores["error_ratio"] > 1.1


def test_texture_is_seeded_and_about_as_strong_as_real_speckle(codes, scanner):
    first, again, other = (restore(codes[5], scanner, 4, texture=True, seed=s) for s in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert texture(*pictures(scanner, first, reconstruct(codes[5], scanner))) == pytest.approx(
        1, abs=0.15
    )


def test_display_range_never_changes_the_array(codes, scanner, pix2pix):
    for model in (None, pix2pix):
        other = restore(codes[0], scanner.replace(display_db=(-90, 0)), 4, model)
        assert np.array_equal(other, restore(codes[0], scanner, 4, model))


@pytest.mark.parametrize("name", ["tape", "cscan"])
def test_the_shipped_model_beats_the_best_gain_and_offset_on_real_fringes(real, name):
    scanner = Scanner.load(real / "fringes" / name / "scanner.yaml")
    codes = np.load(real / "fringes" / name / "fringes.npy")
    codes = codes[int(0.72 * len(codes)) : int(0.8 * len(codes))]
    images = restore(codes, scanner, 4), reconstruct(codes, scanner, 4), reconstruct(codes, scanner)
    restored, plain, full = pictures(scanner, *images)
    fitted = np.polyval(np.polyfit(plain.ravel().astype(float), full.ravel(), 1), plain)
    assert psnr(restored, full) > psnr(fitted, full) + 2


def test_the_uncertainty_allows_for_lone_faint_reflectors(codes, scanner):
    amplitude = 2048 * 10 ** ((np.median(reconstruct(codes[0], scanner, 4)[470:]) + 7) / 20)
    marked, rows = codes[0].astype(float), np.arange(470, 502, 4)
    columns = 12 * np.arange(8)[:, None] + [2, 3, 4]
    for row, own in zip(rows, columns, strict=True):
        angle = 2 * np.pi * row * scanner.places() / 1024 + dispersion_phase(scanner)
        marked[own] += amplitude * np.cos(angle + own[:, None])
    marked = marked.round().clip(0, 4095).astype(np.uint16)
    image, deviation = restore_with_uncertainty(marked, scanner, 4)
    beyond = np.abs(image - reconstruct(marked, scanner)) > 3 * deviation
    assert beyond[rows[:, None], columns].mean() <= 0.25


def threshold(probes, method):
    return probes.measure(lambda own: method(own.round().astype("u2"), probes.scanner, 4)).threshold


def test_shading_keeps_reflectors_that_the_network_smooths_away(codes, scanner, monkeypatch):
    probes = Probes(codes[:3], scanner)
    shaded = threshold(probes, restore)
    monkeypatch.setattr("octmonai.restoration.model.keep_faint_reflectors", lambda found, _: found)
    assert shaded < threshold(probes, restore) - 2


def test_restoring_real_tape_costs_little_sensitivity(real):
    codes = np.load(real / "fringes/tape/fringes.npy", mmap_mode="r")[54:60].copy()
    probes = Probes(codes, Scanner.load(real / "fringes/tape/scanner.yaml"))
    assert threshold(probes, restore) - threshold(probes, reconstruct) < 1.5


def test_empty_space_is_skipped_but_not_a_faint_patch_in_it(monkeypatch):
    instrument = retinal_scanner(2048, 256)
    scanner, diffuse = instrument.scanner.at_bits(6), np.zeros((1024, 256), np.float32)
    diffuse[100:200] = 0.3

    def recorded():
        return record(Scene(diffuse, []), instrument, -45, np.random.default_rng(0)) >> 6

    def busy_depths():
        blocks = gather_evidence(recorded(), scanner).features.transpose(1, 2, 0)
        return 2 * compiled.busy_rows(blocks)

    assert 200 < busy_depths() < 600
    quick = restore(recorded(), scanner)
    with monkeypatch.context() as patch:
        patch.setattr(compiled, "busy_rows", len)
        assert np.sqrt(np.mean((quick - restore(recorded(), scanner)) ** 2)) < 0.6
    diffuse[700:716, 100:130] = 0.04  # about as bright as the quantiser's noise
    assert busy_depths() > 750


def test_a_model_refuses_what_it_was_not_trained_for(codes, scanner, pix2pix):
    with pytest.raises(InputError, match=r"restores codes of \[4\] bits"):
        restore(codes, scanner, 6, pix2pix)
    with pytest.raises(InputError, match="1024 samples"):
        restore(codes[..., :512], Scanner(samples=512, bit_depth=12), 4, pix2pix)
    with pytest.raises(InputError, match="no uncertainty"):
        restore_with_uncertainty(codes, scanner, 4, pix2pix)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "Upgrade octmonai"),
        ({"network": "os.system"}, "no network is called"),
        ({"arguments": {"width": 10**6}}, "cannot be read"),
    ],
)
def test_a_models_description_is_only_data(codes, scanner, pix2pix, tmp_path, change, message):
    shutil.copytree(pix2pix / "models", tmp_path / "models")
    card = tmp_path / "models/model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | change))
    with pytest.raises(InputError, match=message):
        restore(codes[0], scanner, 4, tmp_path)


def test_a_full_depth_recording_gives_its_own_floor(codes, scanner, cli, tmp_path):
    unknown = scanner.replace(noise_db=None)
    np.save(tmp_path / "fringes.npy", codes[:2])
    save_scanner(unknown, tmp_path / "scanner.yaml")
    said = cli("restore", tmp_path / "fringes.npy", "--bits", 4, "--out", tmp_path / "out.npy").err
    floor = float(re.search(r"using (\S+), measured on the 12-bit codes", said)[1])
    assert floor == pytest.approx(scanner.noise_db, abs=1.5)  # few depths are quite empty
    known = scanner.replace(noise_db=floor, bit_depth=4)
    assert np.array_equal(np.load(tmp_path / "out.npy"), restore(codes[:2] >> 8, known))
