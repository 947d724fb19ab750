import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from packaging.requirements import Requirement

import octmonai
from octmonai import InputError, Scanner
from octmonai.deploy.matching import application_for, classified_image, load_models

DEPLOY = ("--format", "deploy", "--out")


def test_the_folder_has_all_that_the_packager_needs_and_no_path(cli, cheap, tmp_path):
    cli("export", "lowbit_restoration", "--scanner", cheap / "scanner.yaml", *DEPLOY, tmp_path)
    app = tmp_path / "app"
    assert application_for(load_models(tmp_path / "models")) == "restoration"
    assert {"application", "resources"} <= set(yaml.safe_load((app / "app.yaml").read_text()))
    assert (app / "__main__.py").is_file() and (app / "octmonai/deploy/operators.py").is_file()
    assert (app / "octmonai/bundles/lowbit_restoration/models/model.safetensors").is_file()
    exported, given = Scanner.load(app / "scanner.yaml"), Scanner.load(cheap / "scanner.yaml")
    assert exported.bits == 6 and np.array_equal(exported.resample, given.resample)

    needed = [Requirement(line) for line in (app / "requirements.txt").read_text().splitlines()]
    names = {each.name: str(each.specifier) for each in needed}
    assert {"torch", "highdicom", "monai-deploy-app-sdk"} <= set(names)
    assert "octmonai" not in names and "pytest" not in names and "+" not in names["torch"]
    assert names["numpy"] == f"=={np.__version__}"

    everything = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    for place in (tmp_path.parent, Path(octmonai.__file__).parent, sys.prefix):
        assert len(Path(place).parts) < 3 or str(place).encode() not in everything


@pytest.mark.skipif(sys.platform == "win32", reason="the entry point is a Linux container's")
def test_the_dockerfiles_entry_point_ends_with_the_applications_status(cli, tmp_path):
    cli("export", "csi_segmentation", *DEPLOY, tmp_path / "export")
    text = (tmp_path / "export/Dockerfile").read_text().replace("\\\n", "")
    (tmp_path / "an app.py").write_text("import sys; print(sys.argv[1:]); sys.exit(3)")
    variables = os.environ | {"HOLOSCAN_APPLICATION": str(tmp_path / "an app.py")}
    command = [*json.loads(text.partition("ENTRYPOINT")[2]), "-i", "a b"]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (3, "['-i', 'a b']\n")


def test_a_classifier_is_exported_with_what_it_is_shown(cli, synthesizer, classifier, tmp_path):
    cli("export", classifier, synthesizer, "--classify", "dopu_overlay", *DEPLOY, tmp_path)
    assert classified_image(tmp_path / "app/app.yaml") == "dopu_overlay"
    files = {path.name for path in (tmp_path / "models").rglob("*") if path.is_file()}
    assert files == {"model.json", "model.safetensors"}
    assert application_for(load_models(tmp_path / "models"), "dopu_overlay") == "polarization"
    (tmp_path / "app/app.yaml").write_text("octmonai: {clasify: dopu}")
    with pytest.raises(InputError, match="the only key"):
        classified_image(tmp_path / "app/app.yaml")


def test_what_makes_no_application_is_refused(refused, synthesizer, classifier, cheap, tmp_path):
    for words, *arguments in [
        ("--classify: dopu, dopu_overlay", synthesizer, classifier),
        ("Did you mean dopu?", synthesizer, classifier, "--classify", "dop"),
        ("no classifier", synthesizer, "--classify", "dopu"),
        ("second model of", synthesizer, synthesizer),
        ("no application runs", classifier),
        ("no application runs", "lowbit_restoration", "csi_segmentation"),
        ("reads no fringes", "csi_segmentation", "--scanner", cheap / "scanner.yaml"),
    ]:
        assert words in refused("export", *arguments, *DEPLOY, tmp_path / "out")
    assert "takes one model" in refused(
        "export", synthesizer, classifier, "--format", "onnx", "--out", tmp_path / "out"
    )
    assert not list(tmp_path.iterdir())
    (tmp_path / "mine.txt").write_text("mine")
    assert "already holds files" in refused("export", "csi_segmentation", *DEPLOY, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
