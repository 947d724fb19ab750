import csv
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from monai.networks.nets import resnet18
from PIL import Image
from safetensors.torch import load_file
from scipy.io import savemat
from sklearn.metrics import roc_auc_score

from octmonai import InputError, load_model
from octmonai.bundle import run_bundle
from octmonai.classification.datasets import LabelledPictures, as_features
from octmonai.classification.images import open_labelled
from octmonai.classification.model import classify
from octmonai.classification.networks import Classifier, load_imagenet
from octmonai.classification.roc import resampled_auc, with_interval
from octmonai.classification.training import fit_head
from octmonai.data import split_cases
from octmonai.locations import CLASSIFICATION, config_files
from octmonai.models.card import ModelCard
from octmonai.models.saving import save_model


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def imagenet():
    try:
        return load_imagenet(Classifier())
    except InputError:
        pytest.skip("Hugging Face cannot be reached")


def test_the_network_is_imagenets_resnet18(imagenet):
    """The expected values are from MONAI's network, with the same weights."""
    other = resnet18(spatial_dims=2, conv1_t_stride=2, bias_downsample=False, feed_forward=False)
    other.load_state_dict(imagenet.resnet.state_dict())
    picture = torch.rand(1, 3, 96, 96, generator=torch.Generator().manual_seed(0))
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    expected = other.eval()((picture - mean) / spread)
    assert expected.max() > 0.1
    assert torch.allclose(imagenet.features(picture), expected, atol=1e-4)


@pytest.mark.parametrize(("contrast", "highest"), [("dopu", 255), ("retardation", np.pi / 2)])
def test_a_contrast_in_other_units_needs_its_range(tmp_path, contrast, highest):
    ramp = np.linspace(0, 1, 64).reshape(8, 8)
    (folder := tmp_path / "cancer/anna").mkdir(parents=True)
    np.save(folder / f"{contrast}.npy", highest * ramp)
    with pytest.raises(InputError, match="--range"):
        open_labelled(tmp_path, contrast)
    assert np.allclose(open_labelled(tmp_path, contrast, [0, highest]).picture(0), ramp)


def test_three_interfaces_classify_alike(cli, stripes, classifier, tmp_path):
    cli("classify", stripes / "down", "--model", classifier, "--out", tmp_path / "cli.csv")
    run_bundle(
        [classifier / "configs/inference.yaml"], dataset_dir=stripes / "down", output_dir=tmp_path
    )
    rows = rows_of(tmp_path / "cli.csv")
    assert rows == rows_of(tmp_path / "classes.csv") and [r["class"] for r in rows] == ["down"] * 10
    found = classify([np.asarray(Image.open(rows[3]["file"])) / 255], classifier)
    assert found["down"][0] == pytest.approx(float(rows[3]["p_down"]), abs=1e-4)


def test_using_a_model_imports_nothing_that_only_training_needs(
    cohort, stripes, synthesizer, classifier, tmp_path
):
    intensity = cohort / "cancer/subject000/intensity.npy"
    program = f"""
import sys
from octmonai.cli import main
import octmonai.polarization.polarimetry_files, octmonai.segment.files

assert not main(["classify", r"{stripes}/down/b0", "--model", r"{classifier}", "--out", "c.csv"])
assert "matplotlib" not in sys.modules
assert not main(["synthesize", r"{intensity}", "--model", r"{synthesizer}", "--out", "s"])
assert not sys.modules.keys() & {{"monai", "ignite", "mlflow", "sklearn"}}
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_only_the_last_layer_learns_and_the_study_fits_the_same_one(
    stripes, classifier, resnet_weights
):
    network, images = load_model(classifier).network, open_labelled(stripes)
    before = load_file(resnet_weights)
    assert all(
        torch.equal(value, before[name]) for name, value in network.resnet.state_dict().items()
    )
    train, validation, _ = (
        as_features(LabelledPictures(images, part), network)
        for part in split_cases(images, test=0.3)[1:]
    )
    assert torch.allclose(
        fit_head(train, validation, 2, 24, 32, 1e-3).weight, network.head.weight, atol=1e-5
    )


def test_fine_tuning_moves_every_layer_but_no_statistics(cli, stripes, resnet_weights, tmp_path):
    cli(
        "train",
        "classification",
        stripes,
        "--weights",
        resnet_weights,
        "--fine-tune",
        "--epochs",
        2,
        "--out",
        tmp_path,
    )
    last, before = load_file(tmp_path / "checkpoints/last.safetensors"), load_file(resnet_weights)
    assert not torch.equal(last["generator/resnet.conv1.weight"], before["conv1.weight"])
    assert torch.equal(last["generator/resnet.bn1.running_var"], before["bn1.running_var"])


def test_without_the_weights_it_says_how_to_get_them(refused, stripes, tmp_path, monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    given = ["train", "classification", stripes, "--out", tmp_path / "run"]
    assert re.search("huggingface.co/timm/resnet18.a1_in1k.*--weights", refused(*given))
    torch.save({}, tmp_path / "resnet.pth")
    assert "pickles are never read" in refused(*given, "--weights", tmp_path / "resnet.pth")
    assert not (tmp_path / "run").exists()


def test_colour_and_odd_names_stay_data(cli, refused, stripes, resnet_weights, tmp_path):
    for name, colour in (("=1+1", (200, 0, 0)), ("<b>$x_$", (0, 0, 200))):
        for number in range(4):
            (tmp_path / "data" / name).mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (30, 20), tuple(c + number for c in colour)).save(
                tmp_path / f"data/{name}/{number}.png"
            )
    model = ["--model", tmp_path / "run"]
    cli(
        "train", "classification", tmp_path / "data", "--weights", resnet_weights, "--out", model[1]
    )
    cli("evaluate", "classification", tmp_path / "data", *model, "--out", tmp_path / "results")
    assert [(r["class"], r["auc"]) for r in rows_of(tmp_path / "results/metrics.csv")] == [
        ("<b>$x_$", "1.00000"),
        ("./=1+1", "1.00000"),
    ]
    assert "<b>" not in (tmp_path / "results/report.html").read_text("utf-8")
    kept = shutil.copy(tmp_path / "results/metrics.csv", tmp_path / "mine.csv")
    assert "--overwrite" in refused("classify", stripes / "down", *model, "--out", kept)


@given(st.integers(0, 1000))
def test_auc_is_scikit_learns_with_ties(seed):
    rng = np.random.default_rng(seed)
    truth, subjects = np.arange(30) % 3 == 0, rng.integers(6, size=30)
    scores = (truth + rng.normal(size=30)).round()
    assert resampled_auc(truth, scores, subjects, 0)[0] == pytest.approx(
        roc_auc_score(truth, scores)
    )


def test_intervals_count_subjects_not_images_and_need_both_classes():
    truth = np.arange(20) % 2 == 0
    scores, subjects = truth + np.random.default_rng(0).normal(size=20), np.arange(20)
    once = with_interval("auc", resampled_auc(truth, scores, subjects))
    copies = with_interval(
        "auc", resampled_auc(*(np.repeat(x, 50) for x in (truth, scores, subjects)))
    )
    assert copies == pytest.approx(once) and once["auc_high"] - once["auc_low"] > 0.2
    assert with_interval("auc", resampled_auc(truth | True, scores, subjects)) == {}


def test_real_retinas_split_by_eye(cli, imagenet, real, tmp_path):
    lines = ["subject,label,image"]
    for path in sorted((real / "retina/fluid").glob("*/*.png")):
        number = int(path.stem.split("_")[1])
        label = path.parent.name
        eye = np.searchsorted([1600, 1700, 2000, 2500, 2600], number) if label == "SRF" else number
        lines.append(f"{label} {eye},{label},{path}")
    (manifest := tmp_path / "eyes.csv").write_text("\n".join(lines))
    assert len({line.split(",")[0] for line in lines if line.startswith("SRF")}) == 6
    run_bundle(
        config_files(CLASSIFICATION, "train"), dataset_dir=manifest, output_dir=tmp_path / "run"
    )
    cli(
        "evaluate",
        "classification",
        manifest,
        "--model",
        tmp_path / "run",
        "--out",
        tmp_path / "results",
    )
    tested = rows_of(tmp_path / "results/scores.csv")
    eyes = {row["subject"] for row in tested}
    assert len(tested) == sum(line.split(",")[0] in eyes for line in lines) and len(eyes) >= 6
    expected = roc_auc_score(
        [r["label"] == "SRF" for r in tested], [float(r["p_SRF"]) for r in tested]
    )
    assert float(rows_of(tmp_path / "results/metrics.csv")[1]["auc"]) == pytest.approx(
        expected, abs=1e-4
    )
    assert "cannot measure a classifier" in (tmp_path / "results/report.html").read_text("utf-8")


def test_the_bundle_takes_the_models_contrast_from_a_file_of_several(cli, tmp_path):
    torch.manual_seed(0)
    card = ModelCard(
        method="classifier",
        network="classifier",
        arguments={"classes": 2},
        classes=["a", "b"],
        data={"contrast": "dopu", "scales": ["display"]},
    )
    weights = Classifier(2).state_dict() | {"head.weight": torch.randn(2, 512) / 100}
    save_model(model := tmp_path / "run", card, weights)
    noise, path = np.random.default_rng(0).random((32, 32)), tmp_path / "a.mat"
    savemat(path, {"intensity": noise, "dopu": np.full_like(noise, 0.9)})
    cli("classify", path, "--model", model, "--out", tmp_path / "cli.csv")
    run_bundle(
        config_files(CLASSIFICATION, "inference"),
        dataset_dir=path,
        model=model,
        output_dir=tmp_path,
    )
    assert rows_of(tmp_path / "classes.csv") == rows_of(tmp_path / "cli.csv")
