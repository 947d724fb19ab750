import json
import shutil
import subprocess
import sys
from pathlib import Path

import monai.bundle
import numpy as np
import pytest
import safetensors.torch
import torch
import yaml
from monai.bundle import (
    ConfigParser,
    ConfigWorkflow,
    ckpt_export,
    verify_metadata,
    verify_net_in_out,
)

from octmonai import InputError, reconstruct, restore, restore_with_uncertainty
from octmonai.bundle import run_bundle
from octmonai.io.profiles import save_scanner
from octmonai.locations import (
    RESTORATION,
    SEGMENTATION,
    SYNTHESIS,
    bundle_path,
    config_files,
    overlays,
)
from octmonai.models.model import load_model
from octmonai.polarization.model import synthesize

CONFIGS = bundle_path() / "configs"
BUNDLES = sorted(path.name for path in bundle_path().parent.iterdir())
DATA = {
    "polarization_synthesis": ("cohort", "synthesizer"),
    "tissue_classification": ("stripes", "classifier"),
}


def monai_bundle_run(config, *arguments):
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", config, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def missing_properties(configs, kind, request):
    """MONAI builds each property to check it, so the configs get data and any weights they lack."""
    fixture, name = request.getfixturevalue, Path(configs[0]).parents[1].name
    data, model = DATA.get(name, ("eye", None))
    given = {"dataset_dir": fixture(data)}
    if kind == "infer":
        given |= {"model": fixture(model)} if model else {}
        given |= {"bits": 4} if name == "pix2pix" else {}
    elif model == "classifier":
        given["weights"] = fixture("resnet_weights")
    elif name != "speckle_denoising":
        given |= {"contrast": "dopu"} if model else {"bits": 4}
        if "UNetGenerator" in Path(configs[-1]).read_text():
            given["network_def::width"] = 4
    workflow = ConfigWorkflow(
        list(map(str, configs)), logging_file=False, workflow_type=kind, **given
    )
    workflow.initialize()
    return workflow.check_properties()


@pytest.mark.parametrize("name", [*BUNDLES, "pix2pix", "synthesizer", "classifier"])
def test_shipped_and_trained_bundles_pass_monais_checks(name, request):
    folder = bundle_path(name) if name in BUNDLES else request.getfixturevalue(name)
    meta, config = str(folder / "configs/metadata.json"), str(folder / "configs/inference.yaml")
    verify_metadata(meta, Path(__file__).parent / "metadata_schema.json")
    verify_net_in_out("network_def", meta, config, device="cpu", any=37)
    assert missing_properties([config], "infer", request) == []
    config = json.loads((folder / "configs/inference.json").read_bytes())
    assert config == yaml.safe_load((folder / "configs/inference.yaml").read_bytes())
    assert "Apache License" in (folder / "LICENSE").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "method"),
    [(n, m) for n in BUNDLES if n != "csi_segmentation" for m in [None, *overlays(n)]],
)
def test_training_configs_have_monais_properties(name, method, request):
    assert missing_properties(config_files(name, "train", method), "train", request) == []


def test_a_zipped_bundle_runs_where_it_is_unpacked(cohort, synthesizer, tmp_path):
    shutil.unpack_archive(
        shutil.make_archive(tmp_path / "sent", "zip", synthesizer), tmp_path / "far away"
    )
    for file in (tmp_path / "far away").rglob("*.*"):
        assert str(synthesizer.parent).encode() not in file.read_bytes()
    source = cohort / "cancer/subject000/intensity.npy"
    run_bundle(
        [tmp_path / "far away/configs/inference.yaml"], dataset_dir=source, output_dir=tmp_path
    )
    expected = synthesize(np.load(source), synthesizer)["dopu"]
    assert np.array_equal(np.load(tmp_path / "intensity/synthetic_dopu.npy"), expected)


def test_three_interfaces_give_the_same_pix2pix_image(cli, eye, codes, scanner, pix2pix, tmp_path):
    moved = shutil.copytree(pix2pix, tmp_path / "moved model")
    cli("restore", eye, "--bits", 4, "--model", moved, "--out", tmp_path / "cli.npy")
    done = monai_bundle_run(
        moved / "configs/inference.yaml",
        "--dataset_dir",
        eye,
        "--bits",
        4,
        "--output_dir",
        tmp_path,
    )
    assert done.returncode == 0, done.stderr
    expected = restore(codes, scanner, 4, pix2pix)
    assert np.array_equal(np.load(tmp_path / "cli.npy"), expected)
    assert np.allclose(np.load(tmp_path / "restored.npy"), expected, atol=1e-3)


@pytest.mark.parametrize(("bits", "texture"), [(5, False), (3, True), (None, False)])
def test_three_interfaces_give_the_same_default_image(
    cli, eye, codes, scanner, tmp_path, bits, texture
):
    options = ["--bits", bits] * bool(bits) + ["--texture"] * texture
    cli(
        "restore",
        eye,
        *options,
        "--uncertainty",
        tmp_path / "sd.npy",
        "--out",
        tmp_path / "cli.npy",
    )
    run_bundle(
        [CONFIGS / "inference.yaml"],
        dataset_dir=eye,
        output_dir=tmp_path,
        bits=bits,
        texture=texture,
        uncertainty=True,
    )
    image, deviation = (
        restore(codes, scanner, bits, texture=texture),
        restore_with_uncertainty(codes, scanner, bits)[1],
    )
    for name, expected in {
        "cli": image,
        "restored": image,
        "sd": deviation,
        "uncertainty_restored": deviation,
    }.items():
        assert np.allclose(np.load(tmp_path / f"{name}.npy"), expected, atol=1e-3), name


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"max_minute": 5}, "no setting 'max_minute'. Did you mean max_minutes"),
        ({"train::trainer::max_epoch": 5}, "Did you mean max_epochs"),
        ({"train::trainr": 5}, "no setting 'train::trainr'"),
        ({"trian::trainer::max_epochs": 5}, "no setting 'trian"),
        ({"l1_weight": 100}, "no setting 'l1_weight'"),
        ({"method": "pix2pix"}, "methods/pix2pix.yaml"),
        ({"bits": "four"}, "--bits"),
        ({"bits": 12}, "no reference for 12 bits"),
        ({"device": "cuda:99"}, "--device.*has only cpu"),
        ({"max_minutes": 0}, "--max_minutes"),
        ({"output_dir": 20240105}, "should be a path"),
        ({"output_dir": "run#2"}, "#"),
        ({"dataset_dir": None}, "--dataset_dir"),
    ],
)
def test_a_mistyped_override_stops_the_run_before_it_starts(train, tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", **override)
    assert not (tmp_path / "run").exists()


def test_monais_own_command_ends_on_one_line_too(eye, tmp_path):
    done = monai_bundle_run(
        CONFIGS / "inference.yaml",
        "--dataset_dir",
        eye,
        "--output_dir",
        tmp_path,
        "--texture",
        "false",
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert done.stderr.splitlines()[-1].startswith("error: --texture is 'false'")


@pytest.mark.parametrize(
    "name", [RESTORATION, SEGMENTATION, "pix2pix", "synthesizer", "classifier"]
)
def test_monai_loads_and_exports_a_bundle_with_its_defaults(name, request, tmp_path, monkeypatch):
    source = bundle_path(name) if name in BUNDLES else request.getfixturevalue(name)
    monkeypatch.chdir(shutil.copytree(source, tmp_path / "copy"))
    stored = safetensors.torch.load_file("models/model.safetensors")
    loaded = monai.bundle.load("copy", bundle_dir=tmp_path, workflow_type="inference", device="cpu")
    assert all(torch.equal(loaded.state_dict()[key], value) for key, value in stored.items())
    ckpt_export(config_file="configs/inference.json")
    assert torch.jit.load("models/model.ts").state_dict().keys() == stored.keys()


def test_a_config_serves_a_bare_network_as_deploys_bundle_operator_asks(synthesizer, cohort):
    parser = ConfigParser()
    parser.read_config(synthesizer / "configs/inference.json")
    parser.read_meta(synthesizer / "configs/metadata.json")
    image = np.load(cohort / "cancer/subject000/intensity.npy")[:1].astype(np.float32)
    given = parser.get_parsed_content("preprocessing")({"image": torch.from_numpy(image)})
    network = torch.jit.script(load_model(synthesizer, "cpu").network)
    found = parser.get_parsed_content("inferer")(given["image"][None], network)
    expected = synthesize(image, synthesizer)["dopu"]
    assert np.percentile(abs(np.asarray(found[0, 1]) - expected), 99) < 0.01


@pytest.mark.parametrize(
    "config",
    sorted(bundle_path().parent.glob("*/configs/[tei]*e.yaml"))
    + sorted(bundle_path().parent.glob("*/configs/train.yaml")),
    ids=lambda p: f"{p.parts[-3]}-{p.stem}",
)
def test_monais_own_tracking_works_on_every_config(config, request, tmp_path):
    fixture, name = request.getfixturevalue, config.parts[-3]
    data, model = DATA.get(name, ("eye", None))
    given = {"dataset_dir": str(fixture(data)), "output_dir": str(tmp_path / "out")}
    if config.stem == "train":
        given |= {"max_minutes": 0.002} | (
            {"weights": str(fixture("resnet_weights"))} if model == "classifier" else {}
        )
    elif model:
        given["model"] = str(fixture(model))
    if config.stem == "inference" and name in (SEGMENTATION, SYNTHESIS):
        images = reconstruct(fixture("codes")[:1], fixture("scanner"))
        np.save(tmp_path / "a.npy", images)
        given["dataset_dir"] = str(tmp_path / "a.npy")
    elif (name, config.stem) == (SEGMENTATION, "train"):
        given |= {
            "dataset_dir": str(fixture("labelled") / "images"),
            "truth": str(fixture("labelled") / "labels"),
        }
    elif (name, config.stem) == ("speckle_denoising", "evaluate"):
        save_scanner(fixture("scanner").replace(repeats=5), tmp_path / "a.yaml")
        given["scanner"] = str(tmp_path / "a.yaml")
    elif not model and (name, config.stem) != ("speckle_denoising", "train"):
        given["bits"] = 5
    monai.bundle.run(config_file=str(config), tracking="mlflow", logging_file=False, **given)
    assert {path.suffix for path in (tmp_path / "out").rglob("*")} & {
        ".npy",
        ".nii",
        ".csv",
        ".safetensors",
    }


def test_inference_obeys_a_transform_and_refuses_another_network(eye, codes, scanner, tmp_path):
    given = {"dataset_dir": eye, "output_dir": tmp_path, "bits": 4}
    shift = [{"_target_": "ShiftIntensityd", "keys": "pred", "offset": 10}]
    run_bundle([CONFIGS / "inference.yaml"], **given, **{"postprocessing::transforms": shift})
    assert np.allclose(
        np.load(tmp_path / "restored.npy"), restore(codes, scanner, 4) + 10, atol=1e-3
    )
    with pytest.raises(InputError, match="network_def is not the network"):
        run_bundle([CONFIGS / "inference.yaml"], **given, **{"network_def::widths": [8, 8]})
