"""The step as a graph. On a CPU, a tape of PyTorch's operations takes the CUDA graph's place."""

import sys
from contextlib import nullcontext
from itertools import count, islice

import pytest
import torch
from ignite.engine import Events
from monai.bundle import ConfigWorkflow
from monai.data import Dataset
from monai.inferers import SimpleInferer
from torch.nn.functional import cross_entropy, l1_loss
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from octmonai import InputError, training
from octmonai.locations import RESTORATION, config_files
from octmonai.networks import PatchGAN, UNetGenerator, build_network
from octmonai.networks.classifier import Head
from octmonai.training import losses, replay
from octmonai.training.batches import batches
from octmonai.training.state import load_state, save_state

METHODS = ["pix2pix", "cyclegan", "vae", "restorer", "synthesizer", "classifier"]
STEPS, REPLAYS = 8, 8 - replay.WARM_UP - 1


class Tape(TorchDispatchMode):
    """As a CUDA graph: recording changes nothing, and a replay repeats the same operations with
    the same numbers on the same tensors, without any of the Python that called them."""

    aside = nullcontext

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        given = dict(zip((a.name for a in func._schema.arguments), args, strict=False)) | kwargs
        written = [given.get(a.name) for a in func._schema.arguments if a.is_write]
        self.undo += [(t, t.clone()) for t in tree_leaves(written) if t is not None]
        result = func(*args, **kwargs)
        if func.namespace == "aten" and not func.is_view:
            self.calls.append((func, args, kwargs, None if written else result))
        return result

    def record(self, work):
        self.calls, self.undo = [], []
        with self:
            result = work()
        for tensor, value in reversed(self.undo):
            tensor.data.copy_(value)
        return result

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, result in self.calls:
            for place, value in zip(*map(tree_leaves, (result, func(*args, **kwargs)))):  # noqa: B905
                if place is not None:
                    place.data.copy_(value)


@pytest.fixture(params=["cpu", "cuda"])
def device(request, monkeypatch):
    if request.param == "cpu":
        graph_for = replay.graph_for
        monkeypatch.setattr(replay, "CudaGraph", lambda _: Tape())
        monkeypatch.setattr(replay, "graph_for", lambda _: graph_for(torch.device("cuda")))
    elif not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


def adam(network):
    return torch.optim.Adam(network.parameters(), 2e-3, (0.5, 0.999), fused=True)


def trainer_of(method, device, loss=l1_loss, widths=(32,) * STEPS):
    torch.manual_seed(0)
    kind, more, channels, optimizer = training.ConditionalTrainer, {}, (1, 1), adam
    terms, network = [loss], UNetGenerator(4, 5 + (method == "pix2pix"))
    if method in ("pix2pix", "cyclegan"):
        critic = PatchGAN(4, 1, pictures=2 if method == "pix2pix" else 1).to(device)
        more = {"discriminator": critic, "discriminator_optimizer": adam(critic)}
    if method == "cyclegan":
        kind = training.CycleTrainer
        more |= {"picture_size": (32, 32), "cycle_weight": 2, "identity_weight": 1, "pool_size": 5}
    elif method == "vae":
        network = build_network("vae", {"size": (32, 32), "widths": (4, 4), "latent": 4})
        terms = [losses.decoded_error, losses.latent_divergence]
    elif method in ("restorer", "synthesizer"):
        network, more = build_network(method, {"widths": (16, 16)}), {"max_gradient_norm": 1.0}
        optimizer, channels = lambda net: training.Muon(net.parameters(), 2e-3), (1, 3)
        terms = [losses.masked_error, losses.masked_dissimilarity, losses.contrast_surprise]
    items = [
        {"image": torch.rand(channels[0], 32, width), "label": torch.rand(channels[1], 32, width)}
        for width in widths
    ]
    if method == "restorer":
        terms = [term["loss"] for term in training.RESTORER_LOSSES]
        shape = network.stem.in_channels, 16, 16
        items = [{"image": torch.rand(shape), "label": item["image"]} for item in items]
    elif method == "classifier":
        network, terms = Head(2), [cross_entropy]
        items = [{"image": torch.rand(512), "label": index % 2} for index in range(STEPS)]
    return kind(
        device=device, max_epochs=1, dataset=Dataset(items), network=network.to(device),
        inferer=SimpleInferer(), optimizer=optimizer(network), schedule=training.warm_then_cosine,
        losses=[{"name": str(n), "loss": term, "weight": 1} for n, term in enumerate(terms)],
        **more,
    )  # fmt: skip


def change_by(trainer):
    def weights():
        return torch.cat([p.detach().flatten() for p in trainer.network.parameters()])

    start = weights()
    trainer.run()
    return weights() - start


def assert_as_without_a_graph(change, monkeypatch, trainer):
    monkeypatch.setenv("OCTMONAI_CUDA_GRAPH", "0")
    plain = change_by(trainer := trainer())
    assert trainer.step.replays == 0 and plain.norm() > 0
    assert (change - plain).norm() <= 0.1 * change.is_cuda * plain.norm()  # exactly, on a CPU


@pytest.mark.parametrize("method", METHODS)
def test_a_step_on_another_device_leaves_nothing_on_the_cpu(method, monkeypatch):
    for module in (training.trainer, training.cycle):
        monkeypatch.setattr(module, "mixed_precision", lambda _: nullcontext())
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", id)
    monkeypatch.setattr(torch, "_fused_adam_", lambda *_, **__: None)  # it has no meta kernel
    trainer = trainer_of(method, "meta")
    for optimizer in trainer.optimizers.values():
        optimizer.param_groups[0]["lr"] = torch.zeros((), device="meta")
    batch = next(batches(trainer.dataset, 1, 0, count()))
    image, label = batch["image"].to("meta"), batch["label"].to("meta")
    with replay._Watcher(image.device) as watcher:
        trainer._losses_of_step(image, label)
    assert all(optimizer.state for optimizer in trainer.optimizers.values())
    assert watcher.obstacle is None and all(t.is_meta for t in trainer._changing_tensors())


@pytest.mark.parametrize("method", METHODS)
def test_replaying_trains_as_ordinary_steps_do(method, device, monkeypatch, caplog):
    change = change_by(trainer := trainer_of(method, device))
    assert trainer.step.replays == REPLAYS, caplog.text
    assert_as_without_a_graph(change, monkeypatch, lambda: trainer_of(method, device))


def test_a_batch_of_another_shape_takes_an_ordinary_step(device, monkeypatch):
    def trainer():
        return trainer_of("unet", device, widths=[32] * 11 + [1])  # which `copy_` would broadcast

    change = change_by(replayed := trainer())
    assert replayed.step.replays == 11 - replay.WARM_UP - 1
    assert_as_without_a_graph(change, monkeypatch, trainer)


@pytest.mark.parametrize("method", ["pix2pix", "synthesizer"])
def test_a_replayed_run_resumes(method, device, monkeypatch, tmp_path):
    def trainer():
        return trainer_of(method, device, widths=[32] * 12)

    first, second = trainer(), trainer()
    first.add_event_handler(Events.ITERATION_COMPLETED(once=6), first.terminate)
    change = change_by(first)
    save_state(tmp_path / "state", first, {}, {})
    load_state(tmp_path / "state", second)
    change += change_by(second)
    assert first.step.replays == second.step.replays == 2
    monkeypatch.setenv("OCTMONAI_CUDA_GRAPH", "0")
    whole = change_by(trainer())
    assert (change - whole).norm() <= (0.1 if change.is_cuda else 1e-5) * whole.norm()


def hidden_state():
    """No operation shows that this loss swaps two tensors in Python."""
    pair = []

    def loss(a, b):
        pair[:] = pair[::-1] or [a.new_full((), 1), a.new_full((), 9)]
        return l1_loss(a, b) * pair[0]

    return loss


def changing_number():
    steps = count(1)
    return lambda a, b: l1_loss(a, b) * next(steps)


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda: lambda a, b: l1_loss(a, b) / b.max().item(), "needs the CPU"),
        (lambda: lambda a, b: (a - b)[b > 0.5].abs().mean(), "needs the CPU"),
        (lambda: lambda a, b: l1_loss(a, b) * torch.tensor(2, device=a.device), "needs the CPU"),
        (changing_number, "no two steps are alike"),
        (hidden_state, "another result"),
    ],
)
def test_a_step_that_a_graph_would_get_wrong_is_not_replayed(
    loss, cause, device, monkeypatch, caplog
):
    change = change_by(trainer := trainer_of("unet", device, loss()))
    assert trainer.step.replays == 0 and cause in caplog.text
    if cause != "another result":  # whose state the recording itself has moved on
        assert_as_without_a_graph(change, monkeypatch, lambda: trainer_of("unet", device, loss()))


def test_a_step_that_changes_later_stops_the_run(device, monkeypatch):
    monkeypatch.setattr(replay, "_WATCH_EVERY", 7)
    trainer = trainer_of("unet", device)
    trainer.on(Events.ITERATION_COMPLETED(once=5))(lambda: trainer.losses[0].update(weight=3))
    with pytest.raises(InputError, match="OCTMONAI_CUDA_GRAPH=0"):
        trainer.run()


def test_several_workers_record_no_graph(monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "test")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert replay.graph_for(torch.device("cuda")) is None


def test_batches_that_threads_make_ahead_are_the_same(eye):
    configs = [str(path) for path in config_files(RESTORATION, "train")]
    workflow = ConfigWorkflow(configs, logging_file=False, workflow_type="train", dataset_dir=eye)
    workflow.initialize()
    dataset = workflow.train_dataset
    here, ahead = (list(islice(batches(dataset, 3, 0, count(5), n), 20)) for n in (0, 4))
    for first, second in zip(here, ahead, strict=True):
        assert first["seed"] == second["seed"] and torch.equal(first["image"], second["image"])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("method", ["pix2pix", "restorer"])
def test_the_bundle_trains_on_a_gpu_with_a_graph(method, train, tmp_path, caplog):
    torch.cuda.reset_peak_memory_stats()
    train(tmp_path, method, epoch_length=10)
    assert torch.cuda.max_memory_allocated() > 0 and "CUDA graph" not in caplog.text
