"""Remakes the shipped restorer from procedural simulation alone.

    python scripts/train_shipped_model.py --out bundles/lowbit_restoration

It holds about 5 GB of scenes in memory. Running it again resumes from `--state`.
"""

import argparse
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from monai.data import Dataset
from monai.inferers import SimpleInferer
from monai.transforms import Compose

from octmonai import data, training
from octmonai.data.transforms import CHECKED
from octmonai.inference.model import ModelCard, save_model
from octmonai.networks import build_network
from octmonai.networks.hardware import default_device
from octmonai.scanner import Scanner
from octmonai.simulate.variety import random_bscan, random_scanner
from octmonai.training.state import load_state, save_state

ARGUMENTS = {"widths": [32, 48, 64, 96, 96]}
BITS = [2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 7, 7, 8, 8, 9, 10, 11]
SCANNERS, EPOCH = 400, 500


@cache
def scanner(number: int) -> Scanner:
    return random_scanner(np.random.default_rng([1, number]))


@cache
def scene(number: int) -> dict[str, Any]:
    rng = np.random.default_rng([2, number])
    alines = int(rng.choice([96, 96, 96, 128, 128, 256]))
    codes, profile = random_bscan(rng, scanner(number % SCANNERS), alines)
    return {"image": codes[None], "label": codes[None], "scanner": profile, CHECKED: number}


class Scenes(Sequence[dict[str, Any]]):
    def __init__(self, count: int) -> None:
        self.count_ = count

    def __len__(self) -> int:
        return self.count_

    def __getitem__(self, index: Any) -> Any:
        return scene(index)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--state", type=Path, default=Path("run/shipped.safetensors"))
    parser.add_argument("--steps", type=int, default=24000)
    parser.add_argument("--scenes", type=int, default=12000)
    options = parser.parse_args()

    torch.manual_seed(0)
    network = build_network("restorer", ARGUMENTS).to(default_device())
    steps = [
        data.RandFringed(BITS),
        data.Quantized("image"),
        data.Evidenced("image"),
        data.Reconstructd("label"),
        data.AboveFloord("label"),
        data.RandBlockCropd((320, 96)),
    ]
    trainer = training.ConditionalTrainer(
        device=default_device(),
        max_epochs=options.steps // EPOCH,
        epoch_length=EPOCH,
        dataset=Dataset(Scenes(options.scenes), Compose(steps)),
        batch_size=12,
        network=network,
        inferer=SimpleInferer(),
        optimizer=training.Muon(network.parameters(), 2.5e-3, weight_decay=0.05),
        losses=training.RESTORER_LOSSES,
        schedule=training.warm_then_cosine,
        max_gradient_norm=1.0,
    )
    if options.state.exists():
        load_state(options.state, trainer)
    losses: list[float] = []
    trainer.on(Events.ITERATION_COMPLETED)(lambda: losses.append(trainer.state.output["loss"]))

    @trainer.on(Events.EPOCH_COMPLETED)
    def save() -> None:
        save_state(options.state, trainer, {}, {})
        left = trainer.seconds_left / 60
        print(
            f"step {trainer.state.iteration}: loss {np.mean(losses[-EPOCH:]):.4f}, "
            f"{left:.0f} min to go",
            flush=True,
        )

    if trainer.progress < 1:
        trainer.run()
    card = ModelCard(
        method="restorer",
        network="restorer",
        arguments=ARGUMENTS,
        bits=sorted(set(BITS)),
        data={"source": "procedural simulation", "scenes": options.scenes, "steps": options.steps},
    )
    save_model(options.out, card, network.state_dict())


if __name__ == "__main__":
    main()
