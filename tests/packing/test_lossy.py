"""A lossy file has the size that was asked for, keeps the complex signal, and says what it is."""

import nibabel
import numpy as np
import pytest
from monai.transforms import LoadImage

import octmonai
from octmonai import InputError, open_recording, pack, reconstruct, reconstruct_complex, unpack
from octmonai.bundle import run_bundle
from octmonai.data import FringeReader
from octmonai.io.octz import make_record
from octmonai.locations import bundle_path
from octmonai.metrics import psnr
from octmonai.packing.codec import lapped
from octmonai.signal.display import resize, to_picture


@pytest.fixture(scope="module")
def packed(codes, scanner, tmp_path_factory):
    return pack(codes, scanner, tmp_path_factory.mktemp("lossy") / "a.octz", rate=2)


def score(images, codes, scanner):
    pictures = (resize(to_picture(each, scanner)) for each in (images, reconstruct(codes, scanner)))
    return np.mean(list(map(psnr, *pictures)))


def test_the_lapped_transform_keeps_energy_and_inverts():
    lines = np.random.default_rng(0).standard_normal((3, 192), np.float32)
    changed = lines.copy()
    lapped.forward(changed)
    assert np.allclose((changed**2).sum(axis=1), (lines**2).sum(axis=1), rtol=1e-4)
    lapped.inverse(changed)
    assert np.allclose(changed, lines, atol=1e-4)


@pytest.mark.parametrize("rate", [0.5, 2, 4])
def test_the_size_and_the_printed_quality_are_true(rate, codes, scanner, tmp_path):
    report = pack(codes, scanner, tmp_path / "a.octz", rate)
    assert 8 * report.path.stat().st_size / codes.size == pytest.approx(rate, rel=0.03)
    measured = score(reconstruct(*unpack(report.path)), codes, scanner)
    assert report.quality.psnr == pytest.approx(measured, abs=0.3)


@pytest.mark.parametrize(("gain", "again"), [(0.9, False), (0.2, True)])
def test_the_size_holds_where_the_probed_bscans_are_unlike_the_rest(
    gain, again, codes, scanner, tmp_path, monkeypatch
):
    values = np.resize(codes[0, :32], (22, 32, 1024)).astype(float)
    mean, unprobed = values.mean(axis=(0, 1)), np.arange(22) % 3 > 0
    values[unprobed] = mean + gain * (values[unprobed] - mean)
    numbers = []

    def counted(form, number, payload):
        numbers.append(number)
        return make_record(form, number, payload)

    monkeypatch.setattr("octmonai.packing.pack.make_record", counted)
    report = pack(values.round().astype("u2"), scanner, tmp_path / "a.octz", rate=2)
    assert report.rate == pytest.approx(2, rel=0.015) and (numbers.count(1) > 1) == again
    assert unpack(report.path).values.shape == values.shape


def test_phase_survives_at_every_depth_and_with_later_dispersion(codes, scanner, tmp_path):
    scanner = scanner.replace(background="mean")  # which is linear
    pack(codes, scanner.without("phase"), tmp_path / "a.octz", rate=3)
    later = open_recording(tmp_path / "a.octz", scanner)
    after = reconstruct_complex(np.array(list(later)), later.scanner)
    before = reconstruct_complex(codes, scanner)
    error = 10 * np.log10((np.abs(after - before) ** 2).reshape(10, 8, -1).mean(axis=(0, 2)))
    assert np.ptp(error) < 2.5 and error.max() < scanner.noise_db - 5
    assert np.median(error) - 1.6 == pytest.approx(later.scanner.packing_noise_db, abs=0.5)
    bright = np.abs(before) > 10 ** ((scanner.noise_db + 15) / 20)
    assert np.angle(after * before.conj())[bright].std() < 0.05


@pytest.mark.parametrize("volts", [False, True])
def test_a_saturated_aline_stays_out_of_the_background(volts, codes, scanner, tmp_path):
    spoilt = codes[:3].copy()
    spoilt[:, -1] = 4095
    layout = scanner.replace(full_scale=(-0.3, 0.4)) if volts else scanner
    pack(spoilt * 0.7 / 4096 - 0.3 if volts else spoilt, layout, tmp_path / "a.octz", rate=4)
    assert (open_recording(tmp_path / "a.octz")[0][-1] == 4095).all()
    assert score(reconstruct(*unpack(tmp_path / "a.octz")), spoilt, scanner) > 35


def test_a_rate_that_erases_faint_signal_says_so(codes, scanner, tmp_path, caplog):
    pack(codes[:4], scanner, tmp_path / "a.octz", rate=3)
    assert "faint" not in caplog.text
    pack(codes[:4], scanner, tmp_path / "a.octz", rate=1)
    assert "faint signal is erased" in caplog.text


def test_nothing_is_lost_if_the_rate_allows(codes, scanner, tmp_path):
    report = pack(codes >> 9, scanner.at_bits(3), tmp_path / "a.octz", rate=2)
    assert report.quality is None and report.rate < 2
    assert np.array_equal(unpack(report.path).values, codes >> 9)


def test_whatever_comes_of_a_lossy_file_says_so(packed, eye, cli, refused, tmp_path):
    assert "LOSSY" in str(packed) and "LOSSY" in cli("info", packed.path).out
    for command in (["restore"], ["reconstruct"], ["reconstruct", "--complex"]):
        cli(*command, packed.path, "--out", tmp_path / "a.nii")
        assert nibabel.load(tmp_path / "a.nii").header["descrip"].item().count(b"LOSSY") == 1
    cli("unpack", packed.path, "--out", tmp_path / "a.npy")
    assert open_recording(tmp_path / "a.npy", eye / "scanner.yaml").scanner.lossy
    assert "lossy already" in refused("pack", packed.path, "--out", tmp_path / "b.octz")
    noises = [
        unpack(path).scanner.packing_noise_db
        for path in (packed.path, pack(packed.path, None, tmp_path / "b.octz", 1.9).path)
    ]
    assert noises[1] > noises[0]
    cli("info", packed.path, "--out", tmp_path / "profile.yaml")
    assert not octmonai.Scanner.load(tmp_path / "profile.yaml").lossy  # it may serve other files


def test_it_does_not_pass_as_a_full_depth_reference(packed, caplog):
    recording = open_recording(packed.path)
    recording.check_reference_for(4)
    assert "no true full-depth reference" in caplog.text
    with pytest.raises(InputError, match="no reference"):
        recording.check_reference_for(11)


@pytest.mark.parametrize(("rate", "gain"), [(0.7, 2), (2, 0.2), (4.5, 0)])
def test_restoring_helps_or_leaves_alone(rate, gain, codes, scanner, tmp_path):
    codes = codes[:6]
    values, profile = unpack(pack(codes, scanner, tmp_path / "a.octz", rate).path)
    image, deviation = octmonai.restore_with_uncertainty(values, profile)
    assert (
        score(image, codes, scanner) >= score(reconstruct(values, profile), codes, scanner) + gain
    )
    black = scanner.noise_db - 3
    error = np.maximum(image, black) - np.maximum(reconstruct(codes, scanner), black)
    assert 0.8 < np.mean(np.abs(error) <= 1.645 * deviation) < 0.96


def test_monai_loads_it_unaided(packed):
    assert FringeReader().verify_suffix(packed.path)
    assert np.array_equal(LoadImage()(packed.path), unpack(packed.path).values)


def test_the_bundle_restores_it_as_python_does(packed, tmp_path):
    run_bundle(
        [bundle_path() / "configs/inference.yaml"], dataset_dir=packed.path, output_dir=tmp_path
    )
    expected = octmonai.restore(*unpack(packed.path))
    assert np.abs(np.load(tmp_path / "restored.npy") - expected).mean() < 0.02


@pytest.mark.parametrize(("name", "least"), [("tape", 33), ("cscan", 30)])
def test_real_recordings_at_two_bits(name, least, real, tmp_path):
    path = real / "fringes" / name / "fringes.npy"
    assert pack(path, None, tmp_path / "a.octz", rate=2).rate == pytest.approx(2, rel=0.03)
    codes = np.load(path)
    first = int(0.8 * len(codes))
    values, scanner = unpack(tmp_path / "a.octz", (first, len(codes)))
    assert score(reconstruct(values, scanner), codes[first:], scanner) > least
