import os
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings
from PIL import Image
from safetensors.torch import save_file

import octmonai
from octmonai.bundle import run_bundle
from octmonai.classification.networks import Classifier
from octmonai.cli import main
from octmonai.io.profiles import save_scanner
from octmonai.locations import CLASSIFICATION, RESTORATION, SYNTHESIS, config_files
from octmonai.segment.thickness import label_map
from octmonai.simulate.clinic import clinical_picture, clinical_scene
from octmonai.simulate.cohorts import simulate_cohort
from octmonai.simulate.volumes import simulate_eye

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def own_run_store(tmp_path_factory):
    os.environ["OCTMONAI_HOME"] = str(tmp_path_factory.mktemp("home with space"))
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_RUN_ID"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests run on every core at once."""
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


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
def write_vol():
    """Writes vertical B-scans of a left eye, which step toward the patient's right."""

    def write(path, images):
        count, depths, alines = images.shape
        content = bytearray(2048 + 16)  # with a fundus picture of 4 x 4
        sizes = alines, count, depths, 0.0115, 0.12, 0.00387, 4, 4
        struct.pack_into("<12s3I3d2I", content, 0, b"HSF-OCT-103", *sizes)
        head = 256 + 4 * alines  # of each B-scan, with one boundary
        born = 22315  # 1961-02-03
        struct.pack_into("<4s8x2I36x24sd", content, 84, b"OS", 3, head, b"SECRET7", born)
        for number, image in enumerate(images):
            x = 5 - 0.12 * number
            own = struct.pack("<12sI4d2I", b"HSF-BS-103", head, x, 8, x, 1, 1, 256)
            content += own.ljust(head, b"\0") + np.float32(image).tobytes()
        path.write_bytes(content)
        return path

    return write


@pytest.fixture(scope="session")
def tiny_gan():
    """Overrides that shrink the papers' networks."""
    return {"network_def::width": 4, "network_def::levels": 6, "discriminator_width": 4}


@pytest.fixture(scope="session")
def train(eye, tiny_gan):
    """Runs the training config for a moment."""

    def run(out, kind="restorer", /, **overrides):
        small = {"epochs": 2, "epoch_length": 3, "batch_size": 2} if kind == "restorer" else {}
        small |= {"bits": 4, "epochs": 2, **tiny_gan} if kind == "pix2pix" else {}
        given = {"dataset_dir": eye, "scanner": eye / "scanner.yaml", "output_dir": out}
        run_bundle(config_files(RESTORATION, "train", kind), **given | small | overrides)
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


@pytest.fixture(scope="session")
def cohort(tmp_path_factory):
    """Ten simulated subjects' breast tissue: two B-scans each, of 128 x 96 pixels."""
    folder = tmp_path_factory.mktemp("cohort")
    simulate_cohort(folder, subjects=10, bscans=2, alines=96, samples=256)
    return folder


@pytest.fixture(scope="session")
def synthesizer(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("models") / "synthesizer"
    small = {"square": 128, "epochs": 2, "epoch_length": 50, "batch_size": 2}
    run_bundle(config_files(SYNTHESIS, "train"), dataset_dir=cohort, output_dir=out, **small)
    return out


@pytest.fixture(scope="session")
def resnet_weights(tmp_path_factory):
    """Random weights in ResNet-18's layout, so that most tests need no download."""
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    save_file(Classifier().resnet.state_dict(), path)
    return path


@pytest.fixture(scope="session")
def stripes(tmp_path_factory):
    """A folder for each of two classes, and in it for each of five subjects: two noisy pictures."""
    folder, rng = tmp_path_factory.mktemp("stripes"), np.random.default_rng(0)
    for label, subject, number in np.ndindex(2, 5, 2):
        bands = np.sin(np.indices((60, 80))[label] / 2 + rng.uniform(0, 7))
        path = folder / ("across", "down")[label] / f"{'ab'[label]}{subject}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(120 + 60 * bands + rng.uniform(-40, 40, bands.shape))).save(path)
    return folder


@pytest.fixture(scope="session")
def classifier(stripes, resnet_weights, tmp_path_factory):
    out = tmp_path_factory.mktemp("models") / "classifier"
    given = {"dataset_dir": stripes, "output_dir": out, "weights": resnet_weights}
    run_bundle(config_files(CLASSIFICATION, "train"), **given)
    return out


@pytest.fixture
def start():
    """Starts a command as a process with pipes at both ends, and ends it after the test."""
    started = []

    def run(*arguments, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-m", "octmonai", *map(str, arguments)]
        started.append(subprocess.Popen(command, **pipes | options))
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            with suppress(BrokenPipeError):
                pipe.close()


@pytest.fixture(scope="session")
def raw_profile(scanner, codes, tmp_path_factory):
    """The profile of `codes` as headerless bytes."""
    path = tmp_path_factory.mktemp("raw") / "raw.yaml"
    save_scanner(scanner.replace(dtype="uint16", alines=codes.shape[1]), path)
    return path


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    """Five simulated subjects' `images` and `labels`."""
    folder, rng = tmp_path_factory.mktemp("labelled"), np.random.default_rng(3)
    scenes = (clinical_scene(rng, (400, 256), 4, 12) for _ in range(99))
    lines = ((scene, np.array(list(scene.boundaries.values()))) for scene in scenes)
    whole = (pair for pair in lines if ((pair[1] > 0) & (pair[1] < 399)).all())
    for subject, (scene, rows) in zip(range(5), whole, strict=False):
        for kind, image in (
            ("images", clinical_picture(rng, scene)),
            ("labels", label_map(rows, 400)),
        ):
            (folder / kind / f"s{subject}").mkdir(parents=True)
            Image.fromarray(np.uint8(image)).save(folder / kind / f"s{subject}/a.png")
    return folder
