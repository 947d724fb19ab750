import json
import os
import socket
import subprocess
import sys
import time
import urllib.request

import mlflow
import numpy as np
import pytest
from safetensors import safe_open

from octmonai import InputError, find_boundaries, reconstruct, restore, truncate
from octmonai.classification.model import classify
from octmonai.polarization.model import synthesize
from octmonai.tracking import connect


def test_the_shipped_models_load_in_mlflow_and_agree(cli, codes, scanner, tmp_path):
    for name in ("lowbit_restoration", "csi_segmentation"):
        cli("export", name, "--format", "mlflow", "--out", tmp_path / name)
    restorer, segmenter = (
        mlflow.pyfunc.load_model(path) for path in sorted(tmp_path.iterdir())[::-1]
    )
    low = truncate(codes[:2], 12, 5)
    found = restorer.predict(low, {"scanner": scanner.at_bits(5).to_yaml()})
    assert np.array_equal(found, restore(codes[:2], scanner, 5))
    with pytest.raises(InputError, match="Give scanner"):
        restorer.predict(low)
    with pytest.raises(InputError, match="scanner"):
        restorer.predict(low, {"scanner": "scanner.yaml"})
    images = reconstruct(codes[:2], scanner)
    expected = find_boundaries(images, (None, 3.2, 31))
    assert np.allclose(
        segmenter.predict(images, {"depth_um": 3.2, "aline_um": 31.0}), expected, equal_nan=True
    )


def test_a_trained_folder_is_an_mlflow_model_with_a_signature(cohort, synthesizer, classifier):
    images = np.load(cohort / "cancer/subject000/intensity.npy").astype(np.float32)
    model = mlflow.pyfunc.load_model(synthesizer)
    found, expected = model.predict(images), synthesize(images, synthesizer)
    assert set(model.metadata.signature.outputs.input_names()) == set(found) == set(expected)
    assert np.array_equal(found["retardation"], expected["retardation"])
    pictures = np.random.default_rng(0).random((2, 1, 40, 40), np.float32)
    found = mlflow.pyfunc.load_model(classifier).predict(pictures)
    assert np.array_equal(found["down"], classify(pictures, classifier)["down"])


@pytest.fixture
def server(tmp_path, monkeypatch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{tmp_path}/server.db"]
    quiet = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(command, cwd=tmp_path, env=quiet, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=120).close()
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
            yield
        finally:
            process.terminate()


def test_a_run_on_a_server_gives_a_model_that_the_registry_accepts(
    server, train, codes, scanner, tmp_path
):
    folder = train(tmp_path / "run", bits=4)
    with safe_open(folder / "checkpoints/last.safetensors", "pt") as file:
        run_id = json.loads(file.metadata()["facts"])["run_id"]
    assert connect().get_run(run_id).info.status == "FINISHED"
    version = mlflow.register_model(f"runs:/{run_id}/model", "restorer").version
    model = mlflow.pyfunc.load_model(f"models:/restorer/{version}")
    found = model.predict(truncate(codes[:1], 12, 4), {"bit_depth": 4})
    assert np.array_equal(found, restore(codes[:1], scanner, 4, folder))
