"""Remakes a shipped model from procedural simulation alone.

    python scripts/train_shipped.py restorer --minutes 20 --out bundles/lowbit_restoration

It uses a GPU if there is one. The default number of scenes takes up to 20 GB of memory.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
from ignite.engine import Events
from monai.data import Dataset
from monai.inferers import SimpleInferer

from octmonai import training
from octmonai.denoising import simulated as denoising
from octmonai.denoising.compiled import DENOISER_WIDTHS
from octmonai.denoising.training import log_mean_squared_error
from octmonai.models.card import ModelCard
from octmonai.models.hardware import default_device
from octmonai.models.model import load_model
from octmonai.models.saving import save_model
from octmonai.models.torch_networks import build_network
from octmonai.restoration import simulated as restoration
from octmonai.restoration.compiled import WIDTHS
from octmonai.segment import simulated as segment
from octmonai.segment.training import two_stage_loss, two_stages
from octmonai.segment.transforms import RandViewsd
from octmonai.threads import in_processes


class Recipe(NamedTuple):
    card: dict[str, Any]
    scene: Callable[[int], dict[str, Any]]
    transform: Any
    losses: list[dict[str, Any]]
    inferer: Any = SimpleInferer()


RECIPES = {
    "restorer": Recipe(
        {
            "network": "restorer",
            "arguments": {"widths": list(WIDTHS)},
            "bits": sorted(set(restoration.BITS)),
        },
        restoration.simulated_scene,
        restoration.RandSimulatedExampled(),
        restoration.simulated_losses(),
    ),
    "denoiser": Recipe(
        {"network": "speckle_denoiser", "arguments": {"widths": list(DENOISER_WIDTHS)}},
        denoising.simulated_scene,
        denoising.RandFramesd(),
        [{"name": "error", "loss": log_mean_squared_error, "weight": 1.0}],
    ),
    "segmenter": Recipe(
        {
            "network": "segmenter",
            "arguments": {
                "retina": [16, 32, 48, 64, 96],
                "choroid": [32, 48, 64, 96, 96],
                "refines_bm": True,
            },
        },
        segment.simulated_example,
        RandViewsd(zoom=0.08),
        [{"name": "cross_entropy", "loss": two_stage_loss, "weight": 1.0}],
        two_stages,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=RECIPES)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, required=True, help="with the simulation")
    parser.add_argument("--scenes", type=int, default=12000)
    parser.add_argument("--first-scene", type=int, default=0)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--learning-rate", type=float, default=2.5e-3)
    parser.add_argument("--start", type=Path, help="a model to go on from")
    parser.add_argument(
        "--average", action="store_true", help="save the mean of those weights and the new"
    )
    options, began = parser.parse_args(), time.monotonic()
    recipe, numbers = (
        RECIPES[options.model],
        range(options.first_scene, options.first_scene + options.scenes),
    )

    recipe.transform(recipe.scene(0))  # compiles the kernels once for all processes
    scenes = in_processes(recipe.scene, numbers)
    torch.manual_seed(0)
    network, steps = build_network(recipe.card["network"], recipe.card["arguments"]), 0
    if options.start:
        start = load_model(options.start, "cpu")
        network.load_state_dict(start.network.state_dict())
        steps = start.card.data["steps"]
    first = {name: own.clone() for name, own in network.state_dict().items()}
    trainer = training.ConditionalTrainer(
        default_device(),
        None,
        Dataset(scenes, recipe.transform),
        network.to(default_device()),
        recipe.inferer,
        training.Muon(network.parameters(), options.learning_rate, weight_decay=0.05),
        recipe.losses,
        training.warm_then_cosine,
        options.batch_size,
        epoch_length=500,
        max_gradient_norm=1.0,
        max_minutes=options.minutes - (time.monotonic() - began) / 60,
    )
    seen: list[dict[str, float]] = []
    trainer.on(Events.ITERATION_COMPLETED)(lambda: seen.append(trainer.state.output[0]))

    @trainer.on(Events.EPOCH_COMPLETED(every=4) | Events.COMPLETED)
    def save() -> None:
        data = {"source": "procedural simulation", "steps": steps + trainer.state.iteration}
        card = ModelCard(method=options.model, kind=options.model, data=data, **recipe.card)
        weights = network.state_dict()
        if options.average:
            weights = {name: (own.cpu() + first[name]) / 2 for name, own in weights.items()}
        save_model(options.out, card, weights)
        means = {name: round(fmean(each[name] for each in seen[-500:]), 4) for name in seen[0]}
        print(
            f"{time.monotonic() - began:.0f} s, step {trainer.state.iteration}: {means}", flush=True
        )

    trainer.run()


if __name__ == "__main__":
    main()
