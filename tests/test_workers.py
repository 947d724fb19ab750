"""Two processes under `torchrun`."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

from octmonai import reconstruct
from octmonai.tracking import connect

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
TORCHRUN += [
    "--rdzv-backend",
    "c10d",
    "--rdzv-endpoint",
    "127.0.0.1:0",
    "--local-addr",
    "127.0.0.1",
]
LAST = "checkpoints/last.safetensors"
GRADIENTS = """
import torch
from monai.data import Dataset
from octmonai import training, workers
torch.manual_seed(0)
items = [{"image": x, "label": x.sum()[None]} for x in torch.rand(8, 3)]
def trained(batch_size):
    torch.manual_seed(workers.rank())
    network = torch.nn.Linear(3, 1)
    loss = {"name": "error", "loss": lambda a, b: (a - b).square().mean(), "weight": 1}
    inferer = lambda x, net: (x * net.weight).sum(1, keepdim=True) + net.bias
    optimizer = torch.optim.SGD(network.parameters(), 0.1)
    training.ConditionalTrainer(
        "cpu", 3, Dataset(items), network, inferer, optimizer, [loss], lambda _: 1, batch_size
    ).run()
    return network.weight.detach()
first, second = workers.gathered(trained(2))
assert torch.equal(first, second)
if workers.rank_zero_only():
    torch.save([first, trained(4)], __file__ + ".pt")
"""


def script(folder, text):
    """Several jobs in one launch, since starting the workers takes most of the time."""
    path = folder / "job.py"
    path.write_text("from octmonai.cli import main\n" + text)
    return [*TORCHRUN, str(path)]


def scores(path):
    with path.open(encoding="utf-8") as file:
        return [
            {k: v for k, v in row.items() if k != "milliseconds"} for row in csv.DictReader(file)
        ]


@pytest.fixture(scope="module")
def launched(eye, cohort, synthesizer, stripes, classifier, codes, tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("workers")
    batch = tmp_path / "batch"
    shutil.copytree(eye, batch, ignore=shutil.ignore_patterns("*.npy"))
    for index in range(4):
        np.save(batch / f"scan{index}.npy", codes[index])
    (batch / "scan1.npy").write_bytes(b"damaged")
    jobs = {
        "restoration": ["evaluate", "restoration", eye, "--part", "all", "--bits", 5],
        "segmentation": ["evaluate", "segmentation", eye, "--bits", 5],
        "synthesis": ["evaluate", "synthesis", cohort, "--model", synthesizer],
        "classification": ["evaluate", "classification", stripes, "--model", classifier],
    }
    lines = [[*map(str, job), "--out", str(tmp_path / "two" / name)] for name, job in jobs.items()]
    text = f"assert not any(map(main, {lines}))\n"
    line = ["reconstruct", str(batch), "--format", "npy", "--out", str(tmp_path / "images")]
    text += f"assert main({line}) == 1" + GRADIENTS
    done = subprocess.run(script(tmp_path, text), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return tmp_path, jobs, done


def test_two_workers_score_as_one_does_and_share_a_batch(cli, launched, codes, scanner):
    tmp_path, jobs, done = launched
    for name, job in jobs.items():
        cli(*job, "--out", tmp_path / "one" / name)
        for table in (tmp_path / "one" / name).glob("*.csv"):
            assert scores(table) == scores(tmp_path / "two" / name / table.name), table
    assert done.stdout.count("3 done, 0 already done, 1 failed") == 1
    assert done.stderr.count("scan1.npy cannot be read") == 1
    assert np.array_equal(np.load(tmp_path / "images/scan3.npy")[0], reconstruct(codes[3], scanner))


def test_the_workers_mean_gradient_is_that_of_the_whole_batch(launched):
    assert torch.allclose(*torch.load(launched[0] / "job.py.pt"), atol=1e-6)


@pytest.mark.skipif(sys.platform == "win32", reason="it kills a process by signal")
def test_a_killed_worker_leaves_one_run_that_resumes(eye, tmp_path):
    def job(*names):
        return script(tmp_path, f"""
import os, pathlib
from octmonai.bundle import run_bundle
from octmonai.locations import config_files
root = pathlib.Path({str(tmp_path)!r})
(root / ("pid" + os.environ["RANK"])).write_text(str(os.getpid()))
for name in {names}:
    run_bundle(
        config_files("lowbit_restoration", "train"), dataset_dir=pathlib.Path({str(eye)!r}),
        output_dir=root / name, bits=4, epochs=2, epoch_length=12, batch_size=1,
        **{{"train::handlers::1::every_seconds": 0}},
    )
""")  # fmt: skip

    def metadata():
        with safe_open(tmp_path / "killed" / LAST, "pt") as file:
            return json.loads(file.metadata()["facts"])

    with subprocess.Popen(job("killed"), stderr=subprocess.DEVNULL) as launcher:
        while not ((tmp_path / "killed" / LAST).exists() and metadata()["step"] >= 3):
            assert launcher.poll() is None
            time.sleep(0.02)
        os.kill(int((tmp_path / "pid1").read_text()), signal.SIGKILL)
        assert launcher.wait() != 0
    before = metadata()
    assert before["done"] < 1 and connect().get_run(before["run_id"]).info.status != "FINISHED"

    subprocess.run(job("killed", "whole"), check=True)
    run = connect().get_run(before["run_id"])
    assert (metadata()["run_id"], run.info.status, run.data.params["workers"]) == (
        run.info.run_id,
        "FINISHED",
        "2",
    )
    same = connect().search_runs(
        [run.info.experiment_id], f"params.output_dir = '{tmp_path / 'killed'}'"
    )
    assert len(same) == 1
    resumed, whole = (load_file(tmp_path / name / LAST) for name in ("killed", "whole"))
    assert all(torch.equal(value, whole[name]) for name, value in resumed.items())
