"""What users stored with the first release opens, resumes and gives the same numbers.

Only the manual's calls and commands are used here, so no change inside the package needs a change
to these tests. `make_version1.py` made the files.
"""

import csv
import json
import shutil
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pytest
import yaml
from monai.bundle import run
from numpy.testing import assert_allclose
from PIL import Image

import octmonai
from octmonai.errors import explain
from octmonai.models.registry import NETWORKS

pytestmark = pytest.mark.usefixtures("stored")
RESTORE = ["restore", "fringes.npy", "--scanner", "scanner.yaml", "--bits", 4]
STUDY = ["study", "generalisation", "--size", "trial", "--method", "lmc", "--bits", 4]


def restored(model):
    scanner = octmonai.Scanner.load("scanner.yaml")
    return octmonai.restore(np.load("fringes.npy")[-1], scanner, 4, model)[::4]


def assert_same_db(found, wanted, mean=0.01):
    """Processors round differently, which shows most in the darkest pixels."""
    assert found.shape == wanted.shape
    assert abs(found - wanted).mean() < mean and abs(found - wanted).max() < 30 * mean


def run_config(*configs, **settings):
    run(config_file=[str(path) for path in configs], logging_file=False, **settings)


@pytest.fixture
def upgraded(stored_classifier, cli):
    cli("upgrade", *Path("models").iterdir())


def test_an_old_config_names_the_command_that_rewrites_it():
    with pytest.raises(Exception) as caught:
        run_config("models/restorer/configs/inference.yaml", dataset_dir="fringes.npy")
    assert "octmonai upgrade" in explain(caught.value)


def test_a_stored_folder_is_still_an_mlflow_model(expected):
    model = mlflow.pyfunc.load_model("models/synthesizer")
    found = model.predict(np.load("intensity.npy").astype(np.float32)[None])
    assert_allclose(found["dopu"][0, ::4], expected["synthesizer/dopu"], atol=0.01)


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_profile_with_tables_gives_the_same_image(expected):
    scanner = octmonai.Scanner.load("scanner.yaml")
    image = octmonai.reconstruct(np.load("fringes.npy")[-1], scanner)
    assert_same_db(image[::4], expected["reconstructed"], 0.001)


@pytest.mark.parametrize("method", ["restorer", "pix2pix", "unet", "vae", "lmc"])
def test_a_restoration_model_gives_the_same_image(method, expected, cli):
    assert_same_db(restored(f"models/{method}"), expected[method])
    cli(*RESTORE, "--model", f"models/{method}", "--out", "out.npy")
    assert_same_db(np.load("out.npy")[-1, ::4], expected[method])


def test_a_model_serves_the_profile_without_a_background_that_it_was_trained_on(expected):
    model = "models/default_background"
    assert_same_db(restored(model), expected["default_background"])
    scanner = octmonai.Scanner.load("default_background.yaml")
    image = octmonai.restore(np.load("fringes.npy")[-1], scanner, 4, model)
    assert np.median(abs(image[::4] - expected["default_background"])) < 0.5


def test_a_model_of_paired_images_gives_the_same_image(expected, cli):
    cli("restore", "images/a.tif", "--model", "models/pairs", "--out", "out.npy")
    assert_same_db(np.load("out.npy"), expected["pairs"])


@pytest.mark.parametrize("model", ["synthesizer", "synthesis_pix2pix"])
def test_a_synthesis_model_gives_the_same_contrast(model, expected):
    found = octmonai.synthesize(np.load("intensity.npy"), f"models/{model}")
    wanted = {key.split("/")[1]: expected[key] for key in expected if key.startswith(f"{model}/")}
    assert "dopu" in wanted and wanted.keys() <= found.keys()
    for name, values in wanted.items():
        assert_allclose(found[name][::4], values, atol=0.01 * values.max(), err_msg=name)


def test_a_classifier_gives_the_same_probabilities(stored_classifier, expected):
    with Image.open("stripes.png") as picture:
        found = octmonai.classify([np.asarray(picture) / 255], stored_classifier)
    assert list(found) == ["across", "down"]
    for name, probability in found.items():
        assert_allclose(probability, expected[f"classifier/{name}"], atol=0.02)


@pytest.mark.parametrize("method", ["restorer", "pix2pix", "lmc"])
def test_a_restoration_folders_own_inference_config_runs(method, expected, upgraded):
    given = {"dataset_dir": "fringes.npy", "scanner": "scanner.yaml", "bits": 4}
    run_config(f"models/{method}/configs/inference.yaml", **given)
    assert_same_db(np.load("results/restored.npy")[-1, ::4], expected[method])


def test_the_other_folders_own_inference_configs_run(stored_classifier, expected, upgraded):
    given = {"dataset_dir": "images/a.tif", "output_name": "out.npy"}
    run_config("models/pairs/configs/inference.yaml", **given)
    assert_same_db(np.load("results/out.npy"), expected["pairs"])

    given = {"dataset_dir": "intensity.npy", "intensity_scale": "db"}
    run_config("models/synthesizer/configs/inference.yaml", **given)
    (dopu,) = Path("synthetic").rglob("synthetic_dopu.npy")
    assert_allclose(np.load(dopu).squeeze()[::4], expected["synthesizer/dopu"], atol=0.01)

    run_config(f"{stored_classifier}/configs/inference.yaml", dataset_dir="stripes.png")
    (row,) = table("results/classes.csv")
    assert float(row["p_down"]) == pytest.approx(expected["classifier/down"][0], abs=0.02)


def test_a_folders_own_evaluation_config_runs(upgraded):
    given = {"dataset_dir": "fringes.npy", "scanner": "scanner.yaml", "bits": 4}
    run_config("models/restorer/configs/evaluate.yaml", **given)
    assert any(row["method"].startswith("restorer") for row in table("results/metrics.csv"))


def resume(cli, name, folder, **changes):
    """With the command that began the run."""
    configs = Path(cli("bundles").out.strip()) / "lowbit_restoration/configs"
    overlays = [configs / "methods/pix2pix.yaml"] * (name == "pix2pix")
    settings = yaml.safe_load(Path("paused/settings.yaml").read_bytes())[name]
    network = settings.pop("network")
    settings["network_def"] = {"_target_": NETWORKS[network["name"]], **network["arguments"]}
    run_config(configs / "train.yaml", *overlays, output_dir=folder, **settings | changes)


@pytest.mark.parametrize("name", ["restorer", "pix2pix", "default_background"])
def test_a_paused_run_resumes_to_the_same_model(name, expected, cli, caplog):
    wanted = expected[f"resumed/{name}"]
    # Training rounds differently on a processor with bfloat16 and on one without.
    to_go = abs(restored(f"paused/{name}") - wanted).mean()
    resume(cli, name, f"paused/{name}")
    assert "Resuming" in caplog.text
    assert abs(restored(f"paused/{name}") - wanted).mean() < 0.25 * to_go


def test_a_paused_run_refuses_another_background(cli):
    Path("other.yaml").write_bytes(Path("scanner.yaml").read_bytes().replace(b"mean", b"none"))
    with pytest.raises(Exception) as caught:
        resume(cli, "default_background", "paused/default_background", scanner="other.yaml")
    assert "differs in scanner" in str(caught.getrepr(style="line")) + str(caught.value.__cause__)


def test_a_finished_run_is_left_as_it_is(cli, caplog):
    weights = Path("models/restorer/models/model.safetensors")
    before = weights.read_bytes()
    resume(cli, "restorer", "models/restorer")
    assert "already trained" in caplog.text and weights.read_bytes() == before


def test_archives_give_the_same_codes_and_their_profile(expected):
    values, scanner = octmonai.unpack("lossless.octz")
    assert np.array_equal(values, np.load("fringes.npy")[:2, :6])
    assert scanner.background == "mean" and scanner.noise_db == -71.3
    assert np.array_equal(scanner.phase, np.loadtxt("phase.txt"))
    assert np.array_equal(octmonai.unpack("lossy.octz")[0], expected["lossy"])


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.nii.gz", "a.dcm", "a.npy"])
def test_an_image_keeps_its_values_and_pixel_sizes(name, expected, cli):
    assert_allclose(octmonai.open_images(f"images/{name}")[0][::4], expected[f"images/{name}"])
    said = cli("info", f"images/{name}").out
    assert name == "a.npy" or (
        "3.188" in said and "125" in said
    )  # the profile's 4.4 / 1.38 and 125 micrometres


def test_a_study_resumes_with_its_own_command_alone(cli, refused):
    assert "differs in seed" in refused(*STUDY, "--seed", 1, "--out", "study")
    before = json.loads(Path("study/study.json").read_bytes())["settings"]
    for region in ("macula", "nerve_head"):  # small stand-ins for the data that it had simulated
        Path("study/data", region).mkdir(parents=True)
        for name in ("scanner.yaml", "phase.txt", "resample.txt"):
            shutil.copy(name, Path("study/data", region))
    np.save("study/data/macula/fringes.npy", np.load("fringes.npy"))
    np.save("study/data/nerve_head/fringes.npy", np.load("fringes.npy")[:, ::-1])
    cli(*STUDY, "--out", "study")
    assert any(row["method"].startswith("lmc") for row in table("study/generalisation.csv"))
    assert before.items() <= json.loads(Path("study/study.json").read_bytes())["settings"].items()
