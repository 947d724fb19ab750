"""What the scripts that remake the shipped weights share."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from monai.data import Dataset
from monai.inferers import SimpleInferer

from octmonai import training
from octmonai.models.hardware import default_device
from octmonai.training.state import load_state, save_state

EPOCH = 500


def parse_options(summary: str | None, steps: int, scenes: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=summary)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--state", type=Path, default=Path("run"), help="a folder to resume from")
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--scenes", type=int, default=scenes)
    return parser.parse_args()


def fit(
    network: torch.nn.Module,
    scenes: range,
    transform: Callable[[int], dict[str, Any]],
    losses: Sequence[dict[str, Any]],
    steps: int,
    state: Path,
    learning_rate: float = 2.5e-3,
) -> None:
    """Train on `transform(number)` for each number in `scenes`, resuming from the file `state`."""
    trainer = training.ConditionalTrainer(
        device=default_device(),
        max_epochs=steps // EPOCH,
        epoch_length=EPOCH,
        dataset=Dataset(scenes, transform),
        batch_size=12,
        network=network.to(default_device()),
        inferer=SimpleInferer(),
        optimizer=training.Muon(network.parameters(), learning_rate, weight_decay=0.05),
        losses=losses,
        schedule=training.warm_then_cosine,
        max_gradient_norm=1.0,
    )
    if state.exists():
        load_state(state, trainer)
    seen: list[float] = []
    trainer.on(Events.ITERATION_COMPLETED)(lambda: seen.append(trainer.state.output["loss"]))

    @trainer.on(Events.EPOCH_COMPLETED)
    def save() -> None:
        save_state(state, trainer, {}, {})
        done = f"{state.stem}, step {trainer.state.iteration}: loss {np.mean(seen[-EPOCH:]):.4f}"
        print(f"{done}, {trainer.seconds_left / 60:.0f} min to go", flush=True)

    if trainer.progress < 1:
        trainer.run()
