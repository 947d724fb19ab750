import csv

import numpy as np
import pytest
from PIL import Image

import octmonai
from octmonai.metrics import psnr
from octmonai.simulate.clinic import clinical_scene


@pytest.fixture(scope="module")
def frames():
    """Five speckled pictures of one retina, each three rows lower, and the middle one's mean."""
    rng = np.random.default_rng(1)
    power = clinical_scene(rng, (320, 192), 4, 12).diffuse
    decibels = 10 * np.log10(1 + 200 * power / np.percentile(power, 99.5))
    noisy = [
        np.roll(decibels, 3 * n, 0) + 10 * np.log10(rng.exponential(size=power.shape))
        for n in range(-2, 3)
    ]
    return (np.float32(noisy) + 30) / 70, (decibels - 2.507 + 30) / 70


def test_noise_falls_and_neighbours_help(frames):
    noisy, clean = frames
    alone, together = octmonai.denoise(noisy[2]), octmonai.denoise(noisy)[2]
    assert psnr(together, clean) > psnr(alone, clean) > psnr(noisy[2], clean) + 12


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (2, 33, 5)])
def test_any_size_keeps_its_shape_and_a_blank_stays_blank(shape):
    assert np.array_equal(octmonai.denoise(np.full(shape, 7, np.uint8)), np.full(shape, 7))


def test_a_mirror_keeps_its_width():
    rng = np.random.default_rng(0)
    peak = 300 * np.exp(-(((np.arange(128) - 60.3) / 1.2) ** 2) / 2)[:, None]
    image = 20 * np.log10(np.abs(peak + rng.standard_normal((128, 128)).view(complex)))

    def width(decibels):
        profile = np.interp(np.arange(50, 70, 0.01), range(128), 10 ** (decibels.mean(axis=1) / 20))
        return np.sum(profile > profile.max() / 2)

    assert width(octmonai.denoise(image)) < 1.1 * width(image)


def test_fringes_are_restored_first_and_the_file_says_so(cli, eye, codes, scanner, tmp_path):
    cli("denoise", eye / "fringes.npy", "--bits", 5, "--out", tmp_path / "a.nii")
    images = octmonai.open_images(tmp_path / "a.nii")
    assert "denoised" in images.metadata.description
    assert images[4] == pytest.approx(octmonai.denoise(codes, scanner, 5)[4], abs=0.01)


def test_it_adapts_without_a_clean_image_and_is_scored_against_one(cli, frames, tmp_path):
    (folder := tmp_path / "cases/a/noisy").mkdir(parents=True)
    for path, image in (
        *zip((folder / f"{n}.png" for n in range(5)), frames[0], strict=True),
        (folder.parent / "average.png", frames[1]),
    ):
        Image.fromarray(np.uint8(255 * image.clip(0, 1))).save(path)
    cli("train", "denoising", folder, "--minutes", 0.02, "--out", tmp_path / "run")
    cli(
        "evaluate",
        "denoising",
        tmp_path / "cases",
        "--model",
        tmp_path / "run",
        "--out",
        tmp_path / "out",
    )
    rows = list(csv.DictReader((tmp_path / "out/metrics.csv").read_text().splitlines()))
    scores = [float(row["psnr"]) for row in rows]
    assert any("run" in row["method"] for row in rows) and min(scores[-2:]) > scores[0] + 10
