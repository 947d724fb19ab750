"""Fits the regression of `octmonai.signal.floor` to simulated scanners, in about five minutes."""

from functools import cache
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from octmonai.io.tensors import save_tensors
from octmonai.scanner.profile import Scanner
from octmonai.signal.floor import QUANTILES, WEIGHTS_FILE, floor_clues
from octmonai.signal.quantisation import truncate
from octmonai.simulate.variety import random_bscan, random_scanner
from octmonai.threads import in_processes


def examples(number: int) -> list[np.ndarray]:
    """One scene's features at several bit depths, each followed by its floor in tens of
    decibels."""
    rng = np.random.default_rng([7, number])
    codes, scanner, _ = random_bscan(
        rng, scanner_number(number % 60), int(rng.choice([24, 64, 100, 200]))
    )
    found = []
    for bits in rng.choice([2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 10], 4, replace=False):
        features, total_db, _ = floor_clues(
            truncate(codes, scanner.bits, bits), scanner.at_bits(int(bits))
        )
        found.append(np.r_[features, np.clip((scanner.noise_db - total_db) / 10, -5, 5)])
    return found


@cache
def scanner_number(number: int) -> Scanner:
    return random_scanner(np.random.default_rng([1, number]))


def fit(table: np.ndarray) -> dict[str, np.ndarray]:
    torch.manual_seed(0)
    features, floors = torch.from_numpy(table).float().tensor_split([-1], dim=1)
    centre, spread = features.mean(dim=0), features.std(dim=0) + 0.05
    layers = nn.ModuleList(
        nn.Linear(*pair) for pair in pairwise([len(centre), 48, 48, len(QUANTILES)])
    )
    optimizer, steps = torch.optim.AdamW(layers.parameters(), 3e-3, weight_decay=0.1), 12000
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps)
    for _ in range(steps):
        batch = torch.randint(len(features), (256,))
        values = (features[batch] - centre) / spread
        for layer in layers[:-1]:
            values = layer(values).tanh()
        error = floors[batch] - layers[-1](values)
        optimizer.zero_grad()
        (error * (torch.tensor(QUANTILES) - (error < 0).float())).mean().backward()
        optimizer.step()
        schedule.step()
    weights = layers.state_dict()
    weights["0.weight"] = weights["0.weight"] / spread
    weights["0.bias"] = weights["0.bias"] - weights["0.weight"] @ centre
    return {name: value.numpy() for name, value in weights.items()}


if __name__ == "__main__":
    table = np.concatenate(in_processes(examples, range(8000)))
    save_tensors(WEIGHTS_FILE, fit(table))
