"""Training against plain loops, on a GPU if there is one."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from monai.data import Dataset
from monai.inferers import SimpleInferer
from torch.nn.functional import binary_cross_entropy_with_logits as entropy
from torch.nn.functional import l1_loss

import octmonai
from benchmarks.inputs import write_pictures
from benchmarks.timing import Row, alone, peak_gib
from octmonai.bundle import run_bundle
from octmonai.locations import CLASSIFICATION, config_files
from octmonai.models.convolutions import DownConv, UpConv
from octmonai.models.hardware import default_device, mixed_precision
from octmonai.models.pix2pix import PatchGAN, UNetGenerator
from octmonai.tracking import connect
from octmonai.training import ConditionalTrainer, constant_then_linear

_DEVICE = default_device()
_STEPS = 30 if _DEVICE.type == "cpu" else 300


def step(folder: Path) -> list[Row]:
    """Each in its own process, because ours changes how memory is allocated."""
    plain, (ours, peak) = alone("training.plain_step"), alone("training.our_step")
    return [
        Row("pix2pix step", "256 × 256", _DEVICE.type, ours, peak, "a float32 loop", plain / ours)
    ]


def _now() -> float:
    torch.get_device_module(_DEVICE).synchronize()
    return time.perf_counter()


def _per_step(stamps: list[float]) -> float:
    return float(np.median(np.diff(stamps)[len(stamps) // 3 :]))


def plain_step() -> float:
    DownConv.forward, UpConv.forward = torch.nn.Conv2d.forward, torch.nn.ConvTranspose2d.forward
    generator, critic = UNetGenerator().to(_DEVICE), PatchGAN().to(_DEVICE)
    x, y = torch.rand(2, 1, 1, 256, 256, device=_DEVICE)
    optimisers = [torch.optim.Adam(n.parameters(), 2e-4, (0.5, 0.999)) for n in (generator, critic)]
    ones, stamps = torch.ones(1, 1, 30, 30, device=_DEVICE), []
    for _ in range(_STEPS):
        fake = generator(x)
        critic.requires_grad_(True).zero_grad()
        ((entropy(critic(x, y), ones) + entropy(critic(x, fake.detach()), 0 * ones)) / 2).backward()
        optimisers[1].step()
        critic.requires_grad_(False)
        generator.zero_grad()
        (entropy(critic(x, fake), ones) + 20 * l1_loss(fake, y)).backward()
        optimisers[0].step()
        stamps.append(_now())
    return _per_step(stamps)


def our_step() -> tuple[float, float]:
    generator, critic = UNetGenerator().to(_DEVICE), PatchGAN().to(_DEVICE)
    x, y = torch.rand(2, 1, 256, 256)
    optimisers = [
        torch.optim.Adam(n.parameters(), 2e-4, (0.5, 0.999), fused=True)
        for n in (generator, critic)
    ]
    trainer = ConditionalTrainer(
        _DEVICE,
        1,
        Dataset([{"image": x, "label": y}]),
        generator,
        SimpleInferer(),
        optimisers[0],
        [{"name": "l1", "loss": torch.nn.L1Loss(), "weight": 20}],
        constant_then_linear,
        epoch_length=_STEPS,
        discriminator=critic,
        discriminator_optimizer=optimisers[1],
    )
    stamps = []
    trainer.on(Events.ITERATION_COMPLETED)(lambda: stamps.append(_now()))
    trainer.run()
    assert trainer.step.replays or _DEVICE.type == "cpu"
    return _per_step(stamps), peak_gib()


def classifier(folder: Path) -> list[Row]:
    """The bundle's whole training, against the same with the frozen network run in every epoch."""

    def whole_network(pictures: torch.Tensor, network: Any) -> torch.Tensor:
        with torch.no_grad(), mixed_precision(pictures.device):
            features = network.features(pictures)
        return network.head(features)

    every_epoch = {
        "inferer": whole_network,
        "train::dataset::data": "$@pictures(@parts.train)",
        "validate::dataset::data": "$@pictures(@parts.validation)",
    }
    pictures, seconds, found = write_pictures(folder / "pictures", 1000), [], []
    connect()  # making the run store is no part of either
    for out, overrides in (("once", {}), ("again", every_epoch)):
        given = {"dataset_dir": folder / "pictures", "weights": folder / "resnet.safetensors"}
        started = time.perf_counter()
        run_bundle(
            config_files(CLASSIFICATION, "train"), output_dir=folder / out, **given, **overrides
        )
        seconds.append((time.perf_counter() - started, peak_gib()))
        found.append(octmonai.classify(pictures[:200], folder / out)["class0"])
    against = f"features in every epoch, to within {np.abs(found[0] - found[1]).max():.1g}"
    ratio = seconds[1][0] / seconds[0][0]
    return [Row("classifier training", "1,000 images", _DEVICE.type, *seconds[0], against, ratio)]
