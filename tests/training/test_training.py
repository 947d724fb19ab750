import itertools
import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from monai.data import Dataset
from monai.inferers import SimpleInferer
from safetensors.torch import load_file

from octmonai import InputError, reconstruct, restore, training
from octmonai.locations import bundle_path
from octmonai.models.pix2pix import PatchGAN, UNetGenerator
from octmonai.tracking import connect
from octmonai.training.state import read_facts

LAST, WEIGHTS = "checkpoints/last.safetensors", "models/model.safetensors"


def same(first, second):
    first, second = load_file(first), load_file(second)
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def run_in(folder):
    client = connect()
    experiment = client.get_experiment_by_name("lowbit_restoration").experiment_id
    (run,) = [
        r
        for r in client.search_runs([experiment])
        if r.data.params.get("output_dir") == str(folder)
    ]
    return run


def at_step(monkeypatch, step, action):
    original = training.ConditionalTrainer._iteration

    def iteration(self, engine, batch):
        if self.state.iteration == step:
            action(self, batch)
        return original(self, engine, batch)

    monkeypatch.setattr(training.ConditionalTrainer, "_iteration", iteration)


def test_the_networks_are_the_papers():
    with torch.device("meta"):
        assert sum(p.numel() for p in UNetGenerator().parameters()) == pytest.approx(
            54.41e6, rel=1e-3
        )
        assert PatchGAN()(*torch.zeros(2, 1, 1, 256, 256)).shape == (1, 1, 30, 30)


def test_the_generators_training_path_computes_the_same_convolutions():
    network, x = UNetGenerator(4, 6, dropout=0), torch.rand(2, 1, 64, 128)
    assert torch.allclose(network.train()(x), network.eval()(x), atol=1e-4)
    assert torch.allclose(network(x)[:1], network(x[:1]), atol=1e-4)


@pytest.mark.parametrize("method", ["pix2pix", "restorer"])
@pytest.mark.parametrize("stop", ["signal", "budget"])
def test_an_interrupted_run_resumes_to_the_same_result(train, tmp_path, monkeypatch, method, stop):
    whole, broken = train(tmp_path / "whole", method), tmp_path / "broken"
    with monkeypatch.context() as patch:
        if stop == "signal":
            at_step(patch, 4, lambda *_: os.kill(os.getpid(), signal.SIGINT))
            with pytest.raises(KeyboardInterrupt):
                train(broken, method)
            assert run_in(broken).info.status == "KILLED"
        else:
            at_step(patch, 4, lambda trainer, _: setattr(trainer, "budget", 1e-9))
            train(broken, method)
    assert read_facts(broken / LAST)["step"] == 4
    train(broken, method)
    assert same(whole / LAST, broken / LAST) and same(whole / WEIGHTS, broken / WEIGHTS)
    assert run_in(broken).info.status == "FINISHED"


def test_a_run_has_its_parameters_curves_pictures_and_model(pix2pix):
    run, client = run_in(pix2pix), connect()
    expected = {
        "l1_weight": "10",
        "learning_rate": "0.0002",
        "betas": "(0.5, 0.999)",
        "batch_size": "1",
    }
    assert expected.items() <= run.data.params.items()
    for curve in ("train_l1", "train_adversarial", "train_discriminator", "validation_psnr"):
        history = client.get_metric_history(run.info.run_id, curve)
        assert {7, 14} <= {point.step for point in history}
    assert client.list_artifacts(run.info.run_id, "samples")
    assert f"model/{WEIGHTS}" in [
        file.path for file in client.list_artifacts(run.info.run_id, "model/models")
    ]
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"


def test_the_loss_is_charted_between_validations_too(train, tmp_path, monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count().__next__)
    monkeypatch.setattr(sys.modules["octmonai.training.launch"], "time", clock)
    run = run_in(train(tmp_path, "pix2pix", epochs=1))
    rates = connect().get_metric_history(run.info.run_id, "learning_rate")
    assert [point.step for point in rates] == [*range(1, 8)]
    assert [rates[0].value, rates[-1].value] == pytest.approx([2e-4, 2e-4 * 2 / 7])


def test_a_nan_loss_fails_the_run_and_leaves_no_model(train, tmp_path, monkeypatch):
    at_step(monkeypatch, 2, lambda _, batch: batch["image"].fill_(np.nan))
    with pytest.raises(InputError, match="loss became nan at step 2"):
        train(tmp_path, "pix2pix")
    assert run_in(tmp_path).info.status == "FAILED" and not (tmp_path / WEIGHTS).exists()


def test_a_run_whose_process_died_is_marked_killed():
    script = (
        "import os; from octmonai.tracking import tracked\n"
        "with tracked('lowbit_restoration', 'x', {'output_dir': 'died'}): os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script], check=False)
    assert run_in("died").info.status == "KILLED"


def test_an_empty_data_set_is_an_error():
    network = torch.nn.Conv2d(1, 1, 1)
    with pytest.raises(InputError, match="empty"):
        training.ConditionalTrainer("cpu", 1, Dataset([]), network, SimpleInferer(), None, [], None)


def test_a_folder_with_another_run_or_model_is_left_alone(train, pix2pix, tmp_path):
    before = (pix2pix / WEIGHTS).read_bytes()
    with pytest.raises(InputError, match="differs in bits"):
        train(pix2pix, "pix2pix", bits=5)
    train(pix2pix, "pix2pix")
    assert (pix2pix / WEIGHTS).read_bytes() == before
    (tmp_path / "configs").mkdir()
    with pytest.raises(InputError, match="already holds configs"):
        train(tmp_path)


def test_adaptation_keeps_the_starting_weights_unless_it_improves(train, tmp_path):
    train(tmp_path, learning_rate=0.05)
    assert same(tmp_path / WEIGHTS, bundle_path() / WEIGHTS)


def test_adaptation_learns_a_floor_that_the_profile_gets_wrong(train, tmp_path, codes, scanner):
    wrong = scanner.replace(noise_db=scanner.noise_db - 9)
    (tmp_path / "s.yaml").write_text(wrong.to_yaml())
    model = train(tmp_path / "m", scanner=tmp_path / "s.yaml", bits=4, epoch_length=25)
    floor = np.maximum(reconstruct(codes[9], scanner)[450:], wrong.noise_db - 3).mean()
    before, after = (restore(codes[9], wrong, 4, m)[450:].mean() for m in (None, model))
    assert abs(after - floor) < abs(before - floor) / 2


@pytest.mark.parametrize(("bits", "repeats", "learnt"), [(8, 1, [2, 3, 4, 5, 6, 7]), (5, 3, [5])])
def test_a_scanner_without_full_depth_can_adapt(
    train, tmp_path, codes, scanner, bits, repeats, learnt
):
    np.save(tmp_path / "a.npy", np.repeat(codes[:4], repeats, axis=0) >> (12 - bits))
    (tmp_path / "s.yaml").write_text(scanner.at_bits(bits).replace(repeats=repeats).to_yaml())
    train(tmp_path / "m", dataset_dir=tmp_path / "a.npy", scanner=tmp_path / "s.yaml")
    card = (tmp_path / "m/models/model.json").read_text()
    assert json.loads(card)["bits"] == learnt and "a.npy" not in card
