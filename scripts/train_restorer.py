"""Remakes the shipped restorer from procedural simulation alone.

    python scripts/train_restorer.py --out bundles/lowbit_restoration

It holds about 5 GB of scenes in memory.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from monai.transforms import Compose
from shipping import fit, parse_options

from octmonai import data
from octmonai.data.transforms import CHECKED
from octmonai.models.card import ModelCard
from octmonai.models.saving import save_model
from octmonai.models.torch_networks import build_network
from octmonai.restoration.augmentation import RandBlockCropd, RandRequantized
from octmonai.restoration.compiled import WIDTHS
from octmonai.restoration.losses import gaussian_nll, log_squared_error
from octmonai.restoration.transforms import RestorerInputd, SubtractNoiseFloord
from octmonai.scanner import Scanner
from octmonai.simulate.variety import random_bscan, random_scanner

ARGUMENTS = {"widths": list(WIDTHS)}
BITS = [2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 5, 6, 6, 7, 7, 8, 8, 9, 10, 11]
SCANNERS = 400
RESTORER_LOSSES = [
    {"name": "log_squared_error", "loss": log_squared_error, "weight": 1.0},
    {"name": "uncertainty", "loss": gaussian_nll, "weight": 0.15},
]


@cache
def scanner(number: int) -> Scanner:
    return random_scanner(np.random.default_rng([1, number]))


@cache
def scene(number: int) -> dict[str, Any]:
    rng = np.random.default_rng([2, number])
    alines = int(rng.choice([96, 96, 96, 128, 128, 256]))
    codes, profile = random_bscan(rng, scanner(number % SCANNERS), alines)
    return {"image": codes[None], "label": codes[None], "scanner": profile, CHECKED: number}


def main() -> None:
    options = parse_options(__doc__, steps=24000, scenes=12000)
    torch.manual_seed(0)
    network = build_network("restorer", ARGUMENTS)
    steps = [
        scene,
        RandRequantized(BITS),
        data.Quantized("image"),
        RestorerInputd("image"),
        data.Reconstructd("label"),
        SubtractNoiseFloord("label"),
        RandBlockCropd((320, 96)),
    ]
    # A quarter as many steps again follow on new scenes, at a lower rate.
    count, pipeline = options.scenes, Compose(steps)
    for stage, scenes, length, rate in (
        ("first", range(count), options.steps, 2.5e-3),
        ("second", range(count, count + count // 2), options.steps // 4, 1e-3),
    ):
        state = options.state / f"restorer_{stage}.safetensors"
        fit(network, scenes, pipeline, RESTORER_LOSSES, length, state, rate)
        scene.cache_clear()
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
