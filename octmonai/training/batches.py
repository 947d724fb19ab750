"""Each step's batch, which follows from the seed and the step's number alone."""

import copy
import itertools
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from monai.data import Dataset
from monai.transforms import Randomizable
from monai.utils import convert_to_tensor

Batch = dict[str, Any]  # an `"image"`, a `"label"`, and the `"seed"` for the step


def batches(
    dataset: Dataset, size: int, seed: int, steps: Iterator[int], threads: int = 0
) -> Generator[Batch, None, None]:
    """The batches of `steps`, which `threads` make ahead of time so that a GPU need not wait."""
    for step in () if threads else steps:
        yield _batch(dataset, size, seed, step)
    own = threading.local()

    def make(step: int) -> Batch:
        if not hasattr(own, "dataset"):  # the same data, with random states of its own
            own.dataset = copy.copy(dataset)
            own.dataset.transform = copy.deepcopy(dataset.transform)
        return _batch(own.dataset, size, seed, step)

    with ThreadPoolExecutor(threads or 1) as pool:
        coming = deque(pool.submit(make, step) for step in itertools.islice(steps, threads))
        while coming:
            coming.extend(pool.submit(make, step) for step in itertools.islice(steps, 1))
            yield coming.popleft().result()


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
