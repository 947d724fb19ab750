import csv
import json
import shutil

import numpy as np
import pytest
import torch
from monai.inferers import sliding_window_inference
from PIL import Image

from octmonai import load_model
from octmonai.bundle import run_bundle
from octmonai.locations import SYNTHESIS, config_files
from octmonai.metrics import masked_ssim
from octmonai.polarization.model import synthesize
from octmonai.polarization.training import masked_dissimilarity

SUBJECT = "cancer/subject000"


def test_the_ssim_loss_is_the_score():
    rng = np.random.default_rng(0)
    truth, mask = rng.random((40, 50)), np.pad(np.ones((20, 30)), 10)
    guess = 0.6 * truth + 0.2 * rng.random(truth.shape)
    loss = masked_dissimilarity(
        torch.tensor(guess)[None, None], torch.tensor(np.array([[truth, mask]]))
    )
    assert 1 - loss.item() == pytest.approx(masked_ssim(guess, truth, mask > 0), abs=0.005)


def test_three_interfaces_give_the_same_contrast_and_mark_it(cli, cohort, synthesizer, tmp_path):
    source = cohort / SUBJECT / "intensity.npy"
    printed = cli("synthesize", source, "--model", synthesizer, "--out", tmp_path / "cli")
    assert "note:" not in printed.err
    run_bundle(
        [synthesizer / "configs/inference.yaml"], dataset_dir=source, output_dir=tmp_path / "bundle"
    )
    expected = synthesize(np.load(source), synthesizer)
    assert len(expected) == 5 and 5 < expected["retardation"].max() <= 90
    for way in ("cli", "bundle"):
        for name, values in expected.items():
            path = tmp_path / way / "intensity" / f"{'synthetic_' * (name != 'mask')}{name}.npy"
            assert np.array_equal(np.load(path), values)
            assert "SYNTHETIC" in json.loads(path.with_suffix(".json").read_text())["description"]
    with Image.open(tmp_path / "cli/intensity/overlays/synthetic_dopu_0000.png") as overlay:
        assert "SYNTHETIC" in overlay.info["Description"]


def test_the_scanners_gain_and_the_images_size_do_not_matter(cohort, synthesizer):
    image = np.load(cohort / SUBJECT / "intensity.npy")[0].astype(np.float32)
    assert np.allclose(
        synthesize(image + 16, synthesizer)["dopu"],
        synthesize(image, synthesizer)["dopu"],
        atol=0.02,
    )
    assert synthesize(image[:77, :33], synthesizer)["dopu"].shape == (77, 33)


def test_other_optics_get_a_warning_and_other_kinds_of_image_a_refusal(
    cli, refused, cohort, synthesizer, tmp_path
):
    given = ["synthesize", cohort / SUBJECT / "ordinary.npy", "--model", synthesizer]
    assert "note:" not in cli(*given, "--out", tmp_path / "a").err
    warned = cli(*given, "--wavelength-nm", 840, "--pixel-um", 5, 20, "--out", tmp_path / "b").err
    assert "wavelength_nm 840" in warned and "aline_um 20" in warned and "depth_um" not in warned
    assert "already holds files" in refused(*given, "--out", tmp_path / "a")
    Image.new("L", (40, 40)).save(tmp_path / "picture.png")
    assert "holds pictures" in refused(
        "synthesize", tmp_path / "picture.png", *given[2:], "--out", tmp_path / "c"
    )
    assert "not a model of fringes" in refused(
        "restore",
        cohort / SUBJECT / "fringes.npy",
        "--scanner",
        cohort / "scanner.yaml",
        *given[2:],
        "--out",
        tmp_path / "d.npy",
    )


def test_a_short_training_follows_the_contrast_and_is_never_scored_on_its_own_images(
    cli, refused, cohort, synthesizer, tmp_path
):
    given = ["evaluate", "synthesis", cohort, "--model", synthesizer, "--out", tmp_path]
    cli(*given)
    with (tmp_path / "metrics.csv").open() as file:
        scores = {
            (r["method"], r["contrast"], r["tissue"]): float(r["correlation"])
            for r in csv.DictReader(file)
        }
    for contrast in ("dopu", "retardation"):
        assert scores["synthesizer", contrast, "all"] > 0.3
    assert {"adipose", "stroma"} <= {tissue for _, _, tissue in scores}
    assert "Simulated images" in (tmp_path / "report.html").read_text("utf-8")
    assert "was trained on" in refused(*given, "--part", "all")


def test_the_papers_method_learns_one_contrast_and_takes_any_size(
    tiny_gan, refused, cohort, tmp_path
):
    assert "--contrast dopu or retardation" in refused(
        "train", "synthesis", cohort, "--method", "pix2pix", "--out", tmp_path
    )
    given = {"dataset_dir": cohort, "output_dir": tmp_path, "contrast": "dopu", "epochs": 1}
    run_bundle(
        config_files(SYNTHESIS, "train", "pix2pix"), square=70, eight_bits=True, **given, **tiny_gan
    )
    found = synthesize(np.load(cohort / SUBJECT / "intensity.npy"), tmp_path)
    assert set(found) == {"mask", "dopu"} and found["dopu"][found["mask"]].std() > 0
    model, picture = load_model(tmp_path), np.random.default_rng(0).random((150, 96), np.float32)
    whole = torch.from_numpy(picture[None, None]).to(model.device)
    tiled = sliding_window_inference(whole, (70, 70), 1, model.network, overlap=0.1)
    assert np.allclose(model.estimate(picture)["dopu"].value, tiled[0, 0].cpu(), atol=1e-5)


def test_more_air_above_the_tissue_changes_nothing(cohort, synthesizer):
    image = np.load(cohort / SUBJECT / "intensity.npy")[0].astype(np.float32)
    lower = synthesize(np.vstack([*[image[6:18]] * 25, image]), synthesizer)["retardation"][300:]
    assert np.abs(lower - synthesize(image, synthesizer)["retardation"]).mean() < 0.5


def test_a_model_named_like_the_baseline_is_scored_beside_it(cli, cohort, synthesizer, tmp_path):
    model = shutil.copytree(synthesizer, tmp_path / "runs/lookup")
    cli("evaluate", "synthesis", cohort, "--model", model, "--out", tmp_path / "out")
    with (tmp_path / "out/metrics.csv").open() as file:
        assert {row["method"] for row in csv.DictReader(file)} == {"runs/lookup", "lookup"}
