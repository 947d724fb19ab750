import numpy as np
import pytest
from PIL import Image

from octmonai import open_images, reconstruct, restore_images
from octmonai.bundle import run_bundle
from octmonai.locations import bundle_path
from octmonai.metrics import psnr
from octmonai.signal.display import to_picture

CONFIGS = bundle_path() / "configs"


@pytest.fixture(scope="module")
def pairs(tmp_path_factory, codes, scanner):
    folder = tmp_path_factory.mktemp("pairs")
    for name, bits, suffix in (("low", 5, "png"), ("full", None, "tif")):
        (folder / name).mkdir()
        for number, picture in enumerate(to_picture(reconstruct(codes, scanner, bits), scanner)):
            Image.fromarray((255 * picture[:401, :95]).astype(np.uint8)).save(
                folder / name / f"{number}.{suffix}"
            )
    return folder


def train(pairs, out, *overlays, **overrides):
    configs = [CONFIGS / name for name in ("train.yaml", *overlays, "pairs.yaml")]
    run_bundle(
        configs,
        dataset_dir=pairs / "low",
        reference=pairs / "full",
        output_dir=out,
        epochs=1,
        **overrides,
    )
    return out


@pytest.fixture(scope="module")
def model(pairs):
    return train(pairs, pairs / "model", epoch_length=60, batch_size=2, learning_rate=5e-3)


def test_a_model_of_pairs_improves_unseen_images_through_every_interface(
    cli, pairs, model, tmp_path
):
    low = pairs / "low/9.png"
    cli("restore", low, "--model", model, "--out", tmp_path / "a.png")
    run_bundle(
        [model / "configs/inference.yaml"],
        dataset_dir=low,
        output_dir=tmp_path,
        output_name="b.png",
    )
    before, after, again, full = (
        np.asarray(Image.open(p)) / 255
        for p in (low, tmp_path / "a.png", tmp_path / "b.png", pairs / "full/9.tif")
    )
    assert psnr(after, full) > psnr(before, full) + 3
    assert np.array_equal(after, again) and np.allclose(
        restore_images(open_images(low), model)[0] / 255, after, atol=0.003
    )


def test_the_papers_network_learns_from_pairs_too(pairs, tmp_path):
    network = {"network_def::width": 4, "network_def::levels": 6}
    model = train(pairs, tmp_path, "methods/pix2pix.yaml", discriminator_width=4, **network)
    assert restore_images(open_images(pairs / "low"), model).shape == (10, 401, 95)


def test_a_model_refuses_another_kind_of_input(cli, refused, pairs, model, eye, tmp_path):
    out = ["--out", tmp_path / "a.png"]
    assert "finished images" in refused("restore", pairs / "low/1.png", *out)
    cli("reconstruct", eye, "--out", tmp_path / "db.nii")
    assert "on a dbfs scale" in refused("restore", tmp_path / "db.nii", "--model", model, *out)


def test_an_image_without_a_partner_is_named(refused, pairs, tmp_path):
    assert "has no partner" in refused(
        "train",
        "restoration",
        pairs / "low",
        "--reference",
        pairs / "full/1.tif",
        "--out",
        tmp_path,
    )
