import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import orthogonal_mp

from octmonai.metrics import psnr
from octmonai.restoration.classical.ksvd import learn_by_ksvd, wavelet_ksvd
from octmonai.restoration.classical.lowrank import complete, lmc
from octmonai.restoration.classical.patches import average, corners, cut
from octmonai.restoration.classical.sparse import learn_dictionary, sbd, sparse_codes


def layers(seed):
    rows, columns = np.indices((96, 96))
    return 0.5 + 0.3 * np.tanh(4 * np.sin(rows / 5 + np.sin(columns / 25 + seed) + seed))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@given(st.integers(8, 40), st.integers(8, 40), st.integers(1, 8))
def test_patches_add_up_to_the_picture(rows, columns, stride):
    picture = np.random.default_rng(0).random((rows, columns))
    places = corners(picture.shape, 8, stride)
    assert np.allclose(average(cut(picture, *places, 8), *places, picture.shape), picture)


@given(st.integers(0, 1000))
def test_the_pursuit_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    dictionary, patches = unit(rng.normal(size=(60, 30))), rng.normal(size=(3, 30))
    expected = orthogonal_mp(dictionary.T, patches.T, tol=30 * (1.15 * 0.3) ** 2).T
    assert np.allclose(sparse_codes(patches, dictionary, 0.3), expected)


def test_ksvd_recovers_the_atoms_that_made_the_signals():
    """The experiment of Aharon, Elad and Bruckstein."""
    rng = np.random.default_rng(0)
    atoms, codes = unit(rng.normal(size=(40, 20))), np.zeros((1500, 40))
    for row in codes:
        row[rng.choice(40, 3, replace=False)] = rng.uniform(0.5, 1.5, 3) * rng.choice([-1, 1], 3)
    signals = codes @ atoms + rng.normal(0, 0.02, (1500, 20))
    learnt = learn_by_ksvd(signals, unit(signals[:40]), 0.12, 30)
    assert np.mean(np.abs(atoms @ learnt.T).max(axis=1) > 0.98) >= 0.8


def test_a_low_rank_matrix_is_completed_from_two_thirds_of_it():
    rng = np.random.default_rng(0)
    truth, known = (
        rng.normal(size=(1, 30, 2)) @ rng.normal(size=(2, 60)),
        rng.random((1, 30, 60)) < 0.67,
    )
    found = complete(np.where(known, truth, 99), known, threshold=0.3, rounds=200)
    assert np.abs(found - truth)[~known].mean() < 0.05 * np.abs(truth).mean()


@pytest.mark.parametrize("method", ["sbd", "ksvd", "lmc"])
def test_white_noise_on_layers_falls_by_8_db(method):
    clean = layers(0)
    noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
    if method == "sbd":
        found = sbd(noisy, learn_dictionary([layers(seed) for seed in (1, 2, 3)]), 0.1)
    else:
        found = wavelet_ksvd(noisy, 0.1) if method == "ksvd" else lmc(noisy, 0.15)
    assert psnr(found, clean) > psnr(noisy, clean) + 8


def test_lmc_treats_wild_pixels_as_missing():
    clean = layers(0)
    spotted = np.where(np.random.default_rng(0).random(clean.shape) < 0.05, 2, clean)
    assert psnr(lmc(spotted, 0.05), clean) > psnr(lmc(spotted, 0.05, outlier=1e3), clean) + 10
