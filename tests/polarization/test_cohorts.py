import csv

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from octmonai import open_images
from octmonai.classification.roc import resampled_auc, subject_auc
from octmonai.cli import main
from octmonai.simulate.tissues import breast

KINDS = ("intensity", "dopu", "retardation")


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def lab(cohort, tmp_path_factory):
    """MATLAB files with B-scans last and DOPU in bytes, a synthesizer of them, and its results."""
    folder = tmp_path_factory.mktemp("lab")
    for subject in cohort.glob("*/subject*"):
        own = {
            kind: np.moveaxis(np.load(subject / f"{kind}.npy"), 0, -1).astype("f4")
            for kind in KINDS
        }
        own["dopu"] = np.uint8(255 * own["dopu"].clip(0, 1))
        (place := folder / "lab" / subject.relative_to(cohort)).mkdir(parents=True)
        savemat(place / "scan.mat", own)
    for command in (
        "train synthesis {0}/lab --dopu-range 0 255 --minutes 0.01 --out {0}/model",
        "synthesize {0}/lab --model {0}/model --out {0}/synthetic",
    ):
        assert main([word.format(folder) for word in command.split()]) == 0
    return folder


def test_a_model_remembers_its_ranges(cli, lab, tmp_path):
    cli("evaluate", "synthesis", lab / "lab", "--model", lab / "model", "--out", tmp_path)
    row = table(tmp_path / "metrics.csv")[0]
    assert row["contrast"] == "dopu" and float(row["paper_ssim"]) > float(row["ssim"])


def test_only_subjects_that_the_synthesizer_never_saw_test_the_classifier(
    cli, refused, lab, resnet_weights, tmp_path
):
    synthetic = lab / "synthetic"
    assert len(table(synthetic / "manifest.csv")) == 10
    assert (synthetic / "cancer/subject000/scan/synthetic_dopu.npy").is_file()
    train = [
        "train",
        "classification",
        synthetic,
        "--weights",
        resnet_weights,
        "--out",
        tmp_path / "m",
    ]
    assert "--contrast" in refused(*train)
    cli(*train, "--contrast", "dopu")
    cli(
        "evaluate", "synthesis", lab / "lab", "--model", lab / "model", "--out", tmp_path / "unseen"
    )
    unseen = {row["subject"] for row in table(tmp_path / "unseen/scores.csv")}
    for name, more in (("split", []), ("folds", ["--folds", 3])):
        cli(
            "evaluate",
            "classification",
            synthetic,
            "--model",
            tmp_path / "m",
            "--out",
            tmp_path / name,
            *more,
        )
        assert {row["subject"] for row in table(tmp_path / name / "scores.csv")} == unseen
        assert all(
            row["auc"] and not row.get("auc_low") for row in table(tmp_path / name / "metrics.csv")
        )

    lines = (synthetic / "manifest.csv").read_text().splitlines()
    (synthetic / "seen.csv").write_text(
        "\n".join(line for line in lines if line.split(",")[0] not in unseen)
    )
    scoring = ["evaluate", "classification", synthetic / "seen.csv", "--model", tmp_path / "m"]
    assert "trained the synthesizer" in refused(*scoring, "--out", tmp_path / "none")


def test_measured_matlab_files_are_cross_validated_by_subject(
    cli, refused, lab, resnet_weights, tmp_path
):
    train = [
        "train",
        "classification",
        lab / "lab",
        "--weights",
        resnet_weights,
        "--out",
        tmp_path / "m",
    ]
    assert "mixes intensity, dopu, retardation" in refused(*train)
    cli(*train, "--contrast", "retardation")
    cli(
        "evaluate",
        "classification",
        lab / "lab",
        "--model",
        tmp_path / "m",
        "--folds",
        3,
        "--out",
        tmp_path / "r",
    )
    assert len(table(tmp_path / "r/scores.csv")) == 20
    assert 0 <= float(table(tmp_path / "r/metrics.csv")[0]["subject_auc"]) <= 1
    cli("classify", lab / "lab/normal", "--model", tmp_path / "m", "--out", tmp_path / "c.csv")
    assert {row["class"] for row in table(tmp_path / "c.csv")} <= {"cancer", "normal"}


def test_matlab_has_bscans_last_and_hdf5_first(tmp_path):
    volume = np.random.default_rng(0).random((3, 20, 16), np.float32)
    savemat(tmp_path / "a.mat", {"anything": np.moveaxis(volume, 0, -1), "step": 4.0})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["scan/anything"] = volume
    for name in ("a.mat", "a.h5"):
        assert np.array_equal(list(open_images(tmp_path / name)), volume)


def test_a_subjects_score_is_the_mean_of_its_images():
    truth, scores = np.repeat([True, False], 4), np.array([0.9, 0.3, 0.8, 0.8, 0.4, 0.4, 0.1, 0.5])
    assert resampled_auc(truth, scores, list("aabbccdd"))[0] == 13 / 16
    assert subject_auc(truth, scores, list("aabbccdd")) == {"subject_auc": 1}


@pytest.mark.parametrize("foretold", [0, 0.95])
def test_the_dial_sets_how_far_structure_follows_birefringence(foretold):
    rng, traits = np.random.default_rng(0), []
    for label in ["cancer", "normal"] * 30:
        site = breast(rng, label, foretold)(rng, (96, 128))
        solid = (site.tissue > 1) & (np.arange(96)[:, None] > 60)
        traits.append([site.birefringence[solid].mean(), np.log(site.diffuse[solid]).std()])
    correlation = np.corrcoef(np.transpose(traits))[0, 1]
    assert correlation > 0.6 if foretold else abs(correlation) < 0.3
