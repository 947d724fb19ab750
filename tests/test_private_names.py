"""Patients' names, which files and folders often carry, stay out of MLflow."""

import os
import shutil
from pathlib import Path

import pytest

from octmonai import InputError
from octmonai.tracking import tracked

NAME = "Quackenbush"


def files_with_the_name():
    files = [path for path in Path(os.environ["OCTMONAI_HOME"]).rglob("*") if path.is_file()]
    assert files
    return [path.name for path in files if NAME.lower().encode() in path.read_bytes().lower()]


def test_training_and_scoring_record_no_name(cli, stripes, resnet_weights, tmp_path):
    data = shutil.copytree(stripes, tmp_path / f"{NAME} family")
    for subject in list(data.glob("*/*")):
        subject.rename(subject.with_name(f"{NAME} {subject.name}"))
    cli("train", "classification", data, "--weights", resnet_weights, "--out", tmp_path / "model")
    cli("evaluate", "classification", data, "--model", tmp_path / "model", "--out", tmp_path / "r")
    assert NAME.lower() in (tmp_path / "r/scores.csv").read_text().lower()
    assert files_with_the_name() == []


def test_a_failed_run_records_no_name():
    with pytest.raises(InputError), tracked("studies", "failing", {}) as run:
        raise InputError(f"{NAME}/1.png cannot be read.")
    assert run.client.get_run(run.id).data.tags["error"] == "InputError"
    assert files_with_the_name() == []
