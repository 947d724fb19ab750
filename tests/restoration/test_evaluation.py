import csv
import re

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.metrics import peak_signal_noise_ratio

from octmonai import reconstruct, restore
from octmonai.evaluation.faithfulness import study_features, study_ghosts
from octmonai.locations import bundle_path


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_the_table_scores_each_model_at_its_own_depths(cli, eye, codes, scanner, pix2pix, tmp_path):
    models = ["--model", pix2pix, bundle_path()]
    cli("evaluate", "restoration", eye, "--bits", 4, 6, *models, "--out", tmp_path)
    rows = read(tmp_path / "metrics.csv")
    assert ",".join(rows[0]).startswith("method,bits,psnr,paper_msssim,corr2,ssim,ms_ssim,texture")
    scores = {(row["method"], int(row["bits"])): float(row["psnr"]) for row in rows}
    assert ("pix2pix", 4) in scores and ("pix2pix", 6) not in scores
    assert (
        scores["unrestored", 4]
        < scores["gain_offset", 4]
        < scores["restorer", 4]
        > scores["blind", 4]
    )

    def picture(image):
        shown = np.interp(image, scanner.display, (0, 1)).astype(np.float32)
        return np.asarray(Image.fromarray(shown).resize((256, 256), Image.BILINEAR))

    pairs = zip(reconstruct(codes[8:], scanner), restore(codes[8:], scanner, 6), strict=True)
    expected = np.mean(
        [peak_signal_noise_ratio(*map(picture, pair), data_range=1) for pair in pairs]
    )
    assert scores["restorer", 6] == pytest.approx(expected, abs=1e-3)

    report = (tmp_path / "report.html").read_text("utf-8")
    assert "Simulated fringes" in report and f"{expected:.2f}<small> ±" in report
    assert "pix2pix at 4 bits." in report  # two epochs do not beat the baselines
    assert {link[:5] for link in re.findall('(?:src|href)="(.*?)"', report)} == {"data:"}


def test_a_model_is_not_scored_on_what_it_learnt_from(refused, eye, pix2pix, tmp_path):
    for leak in (["--part", "all"], ["--split", "image"]):
        assert "was trained on" in refused(
            "evaluate", "restoration", eye, "--model", pix2pix, *leak, "--out", tmp_path
        )


def test_the_study_tells_faithful_methods_from_blurring_and_inventing_ones():
    rng = np.random.default_rng(0)
    methods = {
        "blurs": lambda *given: gaussian_filter(reconstruct(*given), 12),
        "invents": lambda *given: (
            reconstruct(*given) + gaussian_filter(rng.normal(0, 300, (512, 200)), 4)
        ),
    }
    rows = study_features(methods, [10], eyes=2)
    found = {r["method"]: r for r in rows if (r["feature"], r["width_um"]) == ("vessel shadow", 90)}
    assert found["unrestored"]["contrast"] == pytest.approx(1, abs=0.1)
    assert (found["unrestored"]["found"], found["unrestored"]["invented"]) == (1, 0)
    assert found["blurs"]["contrast"] < 0.1 and found["blurs"]["found"] == 0
    assert np.mean([r["invented"] for r in rows if r["method"] == "invents"]) > 0.1


def test_the_shipped_model_removes_ghost_layers():
    rows = study_ghosts({"restorer": restore}, [3, 4], surfaces=4)
    heights = {
        name: [r["mean_db"] for r in rows if r["method"] == name]
        for name in ("unrestored", "restorer")
    }
    assert max(heights["unrestored"]) > 15
    assert np.mean(heights["restorer"]) < np.mean(heights["unrestored"]) / 4


def test_the_faithfulness_command_writes_its_tables(cli, tmp_path):
    cli("evaluate", "faithfulness", "--bits", 5, "--eyes", 1, "--out", tmp_path)
    assert len(read(tmp_path / "features.csv")) == 4 * 9
    assert len(read(tmp_path / "ghosts.csv")) == 4 * 2
    assert (tmp_path / "report.html").read_text("utf-8").count("<td>5</td>") == 3 * (9 + 2)


def test_another_programs_results_are_scored_beside_ours(cli, eye, codes, scanner, tmp_path):
    (tmp_path / "theirs").mkdir()
    np.save(tmp_path / "theirs/bits4.npy", reconstruct(codes, scanner))
    cli(
        "evaluate",
        "restoration",
        eye,
        "--bits",
        4,
        "--results",
        tmp_path / "theirs",
        "--out",
        tmp_path,
    )
    rows = csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines())
    assert next(float(row["psnr"]) for row in rows if row["method"] == "theirs") > 60
