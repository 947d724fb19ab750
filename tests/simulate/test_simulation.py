import csv
from dataclasses import replace

import numpy as np
import pytest

from octmonai import InputError, reconstruct
from octmonai.signal.evidence import gather_evidence
from octmonai.signal.quantisation import truncate
from octmonai.simulate.eye import Eye, Vessel
from octmonai.simulate.instrument import record
from octmonai.simulate.scene import Scene, from_image
from octmonai.simulate.variety import random_bscan, random_scanner
from octmonai.simulate.volumes import retinal_scanner, scan, simulate_eye

INSTRUMENT = retinal_scanner()


def image_of(scene, level=-40, instrument=INSTRUMENT):
    return reconstruct(
        record(scene, instrument, level, np.random.default_rng(0)), instrument.scanner
    )


def mean_db(image):
    return 10 * np.log10(np.mean(10 ** (image / 10)))


def test_a_slab_reads_its_level_with_developed_speckle_over_the_stated_floor():
    diffuse = np.zeros((512, 200), np.float32)
    diffuse[60:120] = 1
    image = image_of(Scene(diffuse))
    assert mean_db(image[65:115]) == pytest.approx(-40.25, abs=0.4)
    assert image[65:115].std() == pytest.approx(5.57, abs=0.3)
    assert np.median(image[300:]) == pytest.approx(INSTRUMENT.scanner.noise_db, abs=0.3)


def test_sensitivity_rolls_off_with_depth():
    depth = np.linspace(20, 490, 200)
    peaks = image_of(Scene(np.zeros((512, 200), np.float32), [(depth, np.ones(200))]), -20).max(
        axis=0
    )
    assert peaks[:10].mean() - peaks[-10:].mean() == pytest.approx(7, abs=0.6)


def test_the_true_boundaries_lie_on_the_images_edges(eye, codes, scanner):
    with (eye / "boundaries.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["bscan"] == "5"]
    ilm, bm, csi = (np.array([float(row[name]) for row in rows]) for name in ("ilm", "bm", "csi"))
    image, columns = reconstruct(codes[5], scanner), np.arange(96)

    def along(boundary, offset):
        return image[boundary.round().astype(int) + offset, columns].mean()

    assert along(ilm, 2) > along(ilm, -4) + 12
    assert along(bm, -5) > along(bm, -12) + 3
    assert (csi > bm + 20).all()
    assert (bm - ilm)[48] < 0.85 * (bm - ilm)[10]  # the fovea


def test_a_vessel_casts_a_shadow():
    scene = scan(Eye(0, vessels=(Vessel(900, 0, 50),)), INSTRUMENT.scanner, 200, 0)
    choroid = image_of(scene)[int(scene.boundaries["bm"][160]) - 8 :][:30]
    assert mean_db(choroid[:, 158:162]) < mean_db(choroid[:, 145:152]) - 6


def test_fringes_made_from_an_image_give_that_image_back(codes, scanner):
    source = reconstruct(codes[5], scanner)
    again = image_of(from_image(source, scanner.noise_db), 0, replace(INSTRUMENT, roll_off_db=0))
    assert np.corrcoef(source[10:].mean(axis=1), again[10:].mean(axis=1))[0, 1] > 0.97


@pytest.mark.parametrize("seed", range(25))
def test_any_random_scanner_gives_finite_evidence(seed):
    rng = np.random.default_rng(seed)
    codes, scanner, _ = random_bscan(rng, random_scanner(rng), 32)
    bits = 2 + seed % 8
    features = gather_evidence(truncate(codes, scanner.bits, bits), scanner.at_bits(bits)).features
    assert np.abs(features).max() < 16


def test_a_simulation_never_replaces_a_real_recording(tmp_path):
    (tmp_path / "fringes.npy").write_text("precious")
    with pytest.raises(InputError, match="--overwrite"):
        simulate_eye(tmp_path, bscans=1)
    assert (tmp_path / "fringes.npy").read_text() == "precious"


def test_an_unknown_kind_of_eye_is_refused(tmp_path):
    with pytest.raises(InputError, match="Did you mean nerve-head"):
        simulate_eye(tmp_path, "nerve_head", bscans=1, alines=8)
