"""Each step's batch, which follows from the seed and the step's number alone."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from monai.data import Dataset
from monai.transforms import Randomizable
from monai.utils import convert_to_tensor
from torch.utils.data import DataLoader

Batch = dict[str, Any]  # an `"image"`, a `"label"`, and the `"seed"` for the step


def batches(
    dataset: Dataset, size: int, seed: int, steps: Iterator[int], processes: int = 0
) -> Generator[Batch]:
    """The batches of `steps`, which `processes` make ahead of time so that a GPU need not wait."""
    every: Any = _Steps(dataset, size, seed)
    if not processes:
        yield from map(every.__getitem__, steps)
        return
    yield from DataLoader(
        every,
        None,
        sampler=steps,
        num_workers=processes,
        pin_memory=torch.cuda.is_available(),
        multiprocessing_context="fork",
    )


@dataclass(frozen=True)
class _Steps:
    dataset: Dataset
    size: int
    seed: int

    def __getitem__(self, step: int) -> Batch:
        return _batch(self.dataset, self.size, self.seed, step)


def _batch(dataset: Dataset, size: int, seed: int, step: int) -> Batch:
    own_seed = int(np.random.SeedSequence([seed, step]).generate_state(1)[0])
    if isinstance(dataset.transform, Randomizable):
        dataset.transform.set_random_state(own_seed)
    places = (divmod(at, len(dataset)) for at in range(step * size, (step + 1) * size))
    items = [dataset[int(_shuffled(len(dataset), seed, lap)[at])] for lap, at in places]
    return {"seed": own_seed} | {
        key: torch.stack([convert_to_tensor(item[key]) for item in items])
        for key in ("image", "label")
    }


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, lap: int) -> np.ndarray:
    return np.random.default_rng([seed, lap]).permutation(count)
