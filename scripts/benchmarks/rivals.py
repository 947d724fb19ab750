"""The usual ways to do each job. A slow one does a part of it, and its time is scaled up."""

import lzma
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import scipy.fft

import octmonai


class Rival(NamedTuple):
    name: str
    job: Callable[[], object]
    times: float = 1  # that the job would have to run


def scipy_chain(codes: np.ndarray, scanner: octmonai.Scanner) -> Rival:
    """The quickest other reconstruction that we know of, on every core."""
    below = np.minimum(np.array(scanner.resample).astype(int), scanner.samples - 2)
    fraction = (scanner.resample - below).astype(np.float32)
    window = (np.hanning(scanner.samples) * np.exp(-1j * np.array(scanner.phase))).astype(
        np.complex64
    )

    def bscan(source: np.ndarray, target: np.ndarray) -> None:
        mean = source.mean(axis=0, dtype=np.float32)
        for rows in (slice(first, first + 64) for first in range(0, len(source), 64)):  # cached
            lines = source[rows] - mean
            even = lines.take(below, axis=1)
            even += (lines.take(below + 1, axis=1) - even) * fraction
            signal = scipy.fft.fft(even * window, overwrite_x=True)
            np.log10(np.abs(signal[:, : scanner.depths]), out=target[rows])
            target[rows] *= 20

    def job() -> np.ndarray:
        result = np.empty((*codes.shape[:2], scanner.depths), np.float32)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(bscan, codes, result))
        return result.transpose(0, 2, 1)

    return Rival("linear interpolation and SciPy's FFT", job)


def generators(pictures: float) -> Rival:
    import torch

    from octmonai.models.hardware import keep_freed_memory
    from octmonai.models.pix2pix import UNetGenerator

    keep_freed_memory()  # else it would spend nearly half its time in page faults
    generator, picture = UNetGenerator().eval().requires_grad_(False), torch.rand(1, 1, 256, 256)
    return Rival(
        "the papers' U-Net, float32", lambda: [generator(picture) for _ in range(4)], pictures / 4
    )


def resnet(pictures: np.ndarray) -> Rival:
    import torch

    from octmonai.classification.networks import Classifier

    network = Classifier().resnet.eval().requires_grad_(False)
    network.to(memory_format=torch.contiguous_format)
    batch = torch.from_numpy(pictures[:16, None])

    def job() -> object:
        small = torch.nn.functional.interpolate(batch, 224, mode="bilinear", antialias=True)
        return network(small.repeat(1, 3, 1, 1))

    return Rival("ResNet-18, float32", job, len(pictures) / len(batch))


def xz(codes: np.ndarray) -> Rival:
    start = codes.ravel()[: 2**22]  # enough to fill its dictionary, after which it keeps its pace
    return Rival("xz -6", lambda: lzma.compress(start.data, preset=6), codes.size / start.size)


def dijkstra_searches(images: np.ndarray, spacing_um: Any) -> Rival:
    """The three searches alone, through graphs of the costs that our networks found."""
    from scipy.sparse import diags_array
    from scipy.sparse.csgraph import dijkstra

    from octmonai.segment import boundaries

    with mock.patch.object(boundaries, "cheapest_path", wraps=boundaries.cheapest_path) as searches:
        octmonai.find_boundaries(images[0], spacing_um)

    def graph(costs: np.ndarray, steps: np.ndarray) -> object:
        """A node for each pixel, and an edge to each that it may step to in the next A-line."""
        depths, moves = costs.shape[1], range(1 - len(steps), len(steps))
        rows, entering = np.arange(costs.size) % depths, costs.ravel() + 1.0  # 0 would be no edge
        edges = [
            ((entering + steps[abs(m)]) * ((rows - m >= 0) & (rows - m < depths)))[depths + m :]
            for m in moves
        ]
        return diags_array(edges, offsets=[depths + move for move in moves], format="csr")

    def job() -> None:
        for (costs, steps), _ in searches.call_args_list:
            starts = range(costs.shape[1])
            dijkstra(graph(costs, steps), indices=starts, min_only=True, return_predecessors=True)

    return Rival("three graphs and SciPy's Dijkstra", job, len(images))


def non_local_means(images: np.ndarray) -> Rival:
    from skimage.restoration import denoise_nl_means

    return Rival(
        "scikit-image's non-local means",
        lambda: denoise_nl_means(images[0], h=5, sigma=5.6),
        len(images),
    )
