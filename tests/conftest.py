import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import octmonai
from octmonai.bundle import run_bundle
from octmonai.cli import main
from octmonai.locations import bundle_path
from octmonai.simulate.volumes import simulate_eye

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

CONFIGS = bundle_path() / "configs"
TINY_PIX2PIX = {
    "network": {"name": "unet_generator", "arguments": {"width": 4, "levels": 6, "dropout": 0.5}},
    "discriminator_width": 4,
    "bits": 4,
    "epochs": 2,
}


@pytest.fixture(scope="session", autouse=True)
def own_run_store(tmp_path_factory):
    os.environ["OCTMONAI_HOME"] = str(tmp_path_factory.mktemp("home with space"))
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_RUN_ID"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def real():
    """The real recordings, which are no part of the project."""
    folder = Path(__file__).parents[2] / "shared/data"
    if not folder.is_dir():
        pytest.skip("the real recordings are not here")
    return folder


@pytest.fixture(scope="session")
def eye(tmp_path_factory):
    """A folder with ten simulated B-scans of 96 x 1024, and their profile."""
    folder = tmp_path_factory.mktemp("eye")
    simulate_eye(folder, bscans=10, alines=96)
    return folder


@pytest.fixture(scope="session")
def codes(eye):
    return np.load(eye / "fringes.npy")


@pytest.fixture(scope="session")
def scanner(eye):
    return octmonai.Scanner.load(eye / "scanner.yaml")


@pytest.fixture(scope="session")
def train(eye):
    """Runs the training config for a moment."""

    def run(out, kind="restorer", /, **overrides):
        overlay = [CONFIGS / "methods/pix2pix.yaml"] if kind == "pix2pix" else []
        small = TINY_PIX2PIX if overlay else {"epochs": 2, "epoch_length": 3, "batch_size": 2}
        given = {"dataset_dir": eye, "scanner": eye / "scanner.yaml", "output_dir": out}
        run_bundle([CONFIGS / "train.yaml", *overlay], **given | small | overrides)
        return out

    return run


@pytest.fixture(scope="session")
def pix2pix(train, tmp_path_factory):
    return train(tmp_path_factory.mktemp("models") / "pix2pix", "pix2pix")


@pytest.fixture
def cli(capsys):
    """Runs a command that must succeed, and returns what it printed."""

    def run(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


@pytest.fixture
def refused(cli):
    """Runs a command that must fail with one line, and returns that line."""

    def run(*arguments):
        lines = [line for line in cli(*arguments, status=1).err.splitlines() if line[:5] != "note:"]
        assert len(lines) == 1 and lines[0].startswith("error: ")
        return lines[0]

    return run
