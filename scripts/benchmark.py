"""Times octmonai against plain alternatives, in turns, and prints each ratio.

python scripts/benchmark.py [reconstruct] [restore] [segment] [train] [synthesize] [classify]
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import scipy.fft

import octmonai
from octmonai.simulate.eye import random_eye
from octmonai.simulate.instrument import record
from octmonai.simulate.volumes import RETINA_LEVEL_DB, retinal_scanner, scan


def race(jobs: dict[str, Callable[[], object]], rounds: int = 9) -> list[float]:
    """Each job's median time in ms. They take turns, so that a busy moment hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            times[name].append(1000 * (time.perf_counter() - started))
    return [float(np.median(found[1:])) for found in times.values()]


def alone(job: Callable[..., Any], *arguments: object) -> Any:
    """In a fresh process, because what ran before changes how memory is allocated."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def fringes(bscans: int, alines: int, samples: int) -> tuple[np.ndarray, octmonai.Scanner]:
    rng, instrument = np.random.default_rng(0), retinal_scanner(samples, alines)
    scene = scan(random_eye(rng), instrument.scanner, alines, 0)
    codes = [record(scene, instrument, RETINA_LEVEL_DB, rng) for _ in range(min(bscans, 4))]
    return np.resize(codes, (bscans, alines, samples)), instrument.scanner


def scipy_chain(codes: np.ndarray, scanner: octmonai.Scanner) -> np.ndarray:
    """The usual quick reconstruction: linear interpolation and SciPy's FFT, on every core."""
    below = np.minimum(np.array(scanner.resample).astype(int), scanner.samples - 2)
    fraction = (scanner.resample - below).astype(np.float32)
    window = (np.hanning(scanner.samples) * np.exp(-1j * np.array(scanner.phase))).astype(
        np.complex64
    )
    result = np.empty((*codes.shape[:2], scanner.depths), np.float32)

    def bscan(source: np.ndarray, target: np.ndarray) -> None:
        mean = source.mean(axis=0, dtype=np.float32)
        for rows in (slice(first, first + 64) for first in range(0, len(source), 64)):  # cached
            lines = source[rows] - mean
            even = lines.take(below, axis=1)
            even += (lines.take(below + 1, axis=1) - even) * fraction
            signal = scipy.fft.fft(even * window, overwrite_x=True)
            np.log10(np.abs(signal[:, : scanner.depths]), out=target[rows])
            target[rows] *= 20

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(bscan, codes, result))
    return result.transpose(0, 2, 1)


def reconstruct() -> None:
    for shape in (
        (64, 512, 1024),
        (64, 512, 2048),
        (64, 333, 1152),
        (64, 333, 1664),
        (1, 200, 1024),
    ):
        given = fringes(*shape)
        ours, theirs = race(
            {
                "ours": lambda given=given: octmonai.reconstruct(*given),
                "theirs": lambda given=given: scipy_chain(*given),
            }
        )
        print(f"reconstruct {shape}: {ours:.2f} ms, SciPy {theirs:.2f} ms: {theirs / ours:.1f}x")


def restore() -> None:
    import torch

    from octmonai.networks import UNetGenerator
    from octmonai.networks.hardware import keep_freed_memory

    generator, picture = UNetGenerator().eval().requires_grad_(False), torch.rand(1, 1, 256, 256)
    codes, scanner = fringes(32, 200, 1024)
    codes, scanner = octmonai.truncate(codes, 12, 5), scanner.at_bits(5)
    jobs = {
        "volume": lambda: octmonai.restore(codes, scanner),
        "singly": lambda: [octmonai.restore(bscan, scanner) for bscan in codes],
        "theirs": lambda: [generator(picture) for _ in range(4)],
    }
    # As it comes, the generator spends nearly half its time in page faults. Both are shown.
    for allocator in ("default", "tuned"):
        volume, singly, theirs = race(jobs)
        print(f"pix2pix generator, float32, 256 x 256, {allocator} allocator: {theirs / 4:.1f} ms")
        for name, ours in (("in a volume", volume / 32), ("one at a time", singly / 32)):
            print(f"  restore 200 x 1024, {name}: {ours:.2f} ms: {theirs / 4 / ours:.1f}x")
        keep_freed_memory()


def segment() -> None:
    from scipy.sparse import diags_array
    from scipy.sparse.csgraph import dijkstra

    from octmonai.segment import boundaries
    from octmonai.segment.search import cheapest_path
    from octmonai.simulate.clinic import clinical_picture, clinical_scene

    rng, spacing_um, searches = np.random.default_rng(1), (None, 3.87, 11.5), []
    picture = clinical_picture(rng, clinical_scene(rng, (496, 768), *spacing_um[1:]))

    def recorded(costs: np.ndarray, steps: np.ndarray) -> np.ndarray:
        searches.append((costs, steps))
        return cheapest_path(costs, steps)

    with mock.patch.object(boundaries, "cheapest_path", recorded):
        octmonai.find_boundaries(picture, spacing_um)

    def graph(costs: np.ndarray, steps: np.ndarray) -> object:
        """A node for each pixel, and an edge to each that it may step to in the next A-line."""
        depths, moves = costs.shape[1], range(1 - len(steps), len(steps))
        rows, entering = np.arange(costs.size) % depths, costs.ravel() + 1.0  # 0 would be no edge
        edges = [
            ((entering + steps[abs(m)]) * ((rows - m >= 0) & (rows - m < depths)))[depths + m :]
            for m in moves
        ]
        return diags_array(edges, offsets=[depths + move for move in moves], format="csr")

    def search(edges: object, depths: int) -> object:
        return dijkstra(edges, indices=range(depths), min_only=True, return_predecessors=True)

    graphs = [(graph(*given), given[0].shape[1]) for given in searches]
    whole, ours, theirs, built = race(
        {
            "whole": lambda: [octmonai.find_boundaries(picture, spacing_um) for _ in range(10)],
            "ours": lambda: [cheapest_path(*given) for given in searches],
            "theirs": lambda: [search(*given) for given in graphs],
            "built": lambda: [search(graph(*given), given[0].shape[1]) for given in searches],
        }
    )
    print(f"three searches: {ours:.2f} ms, Dijkstra {theirs:.0f} ms: {theirs / ours:.0f}x")
    print(
        f"segment 496 x 768, networks included: {whole / 10:.1f} ms, Dijkstra with its graphs "
        f"built {built:.0f} ms: {10 * built / whole:.1f}x"
    )


def train() -> None:
    times = [
        1000 * np.median(np.diff(alone(steps, 30))[10:]) for steps in (_plain_steps, _our_steps)
    ]
    print(
        f"pix2pix step: {times[1]:.0f} ms, plain float32 {times[0]:.0f} ms: "
        f"{times[0] / times[1]:.2f}x"
    )


def _plain_steps(count: int) -> list[float]:
    import torch
    from torch.nn.functional import binary_cross_entropy_with_logits as entropy
    from torch.nn.functional import l1_loss

    from octmonai.networks import PatchGAN, UNetGenerator
    from octmonai.networks.convolutions import Doubling, Halving

    Halving.forward, Doubling.forward = torch.nn.Conv2d.forward, torch.nn.ConvTranspose2d.forward
    generator, critic, (x, y) = UNetGenerator(), PatchGAN(), torch.rand(2, 1, 1, 256, 256)
    optimisers = [torch.optim.Adam(n.parameters(), 2e-4, (0.5, 0.999)) for n in (generator, critic)]
    ones, stamps = torch.ones(1, 1, 30, 30), []
    for _ in range(count):
        fake = generator(x)
        critic.requires_grad_(True).zero_grad()
        ((entropy(critic(x, y), ones) + entropy(critic(x, fake.detach()), 0 * ones)) / 2).backward()
        optimisers[1].step()
        critic.requires_grad_(False)
        generator.zero_grad()
        (entropy(critic(x, fake), ones) + 20 * l1_loss(fake, y)).backward()
        optimisers[0].step()
        stamps.append(time.perf_counter())
    return stamps


def _our_steps(count: int) -> list[float]:
    import torch
    from ignite.engine import Events
    from monai.data import Dataset
    from monai.inferers import SimpleInferer

    from octmonai.networks import PatchGAN, UNetGenerator
    from octmonai.training import ConditionalTrainer, constant_then_linear

    generator, critic, (x, y) = UNetGenerator(), PatchGAN(), torch.rand(2, 1, 256, 256)
    optimisers = [
        torch.optim.Adam(n.parameters(), 2e-4, (0.5, 0.999), fused=True)
        for n in (generator, critic)
    ]
    trainer = ConditionalTrainer(
        "cpu",
        count,
        Dataset([{"image": x, "label": y}]),
        generator,
        SimpleInferer(),
        optimisers[0],
        [{"name": "l1", "loss": torch.nn.L1Loss(), "weight": 20}],
        constant_then_linear,
        discriminator=critic,
        discriminator_optimizer=optimisers[1],
    )
    stamps = []
    trainer.on(Events.ITERATION_COMPLETED)(lambda: stamps.append(time.perf_counter()))
    trainer.run()
    return stamps


def synthesize() -> None:
    """Untrained networks, which take the same time as trained ones."""
    from octmonai.inference.model import ModelCard, load_model, save_model
    from octmonai.inference.synthesis import estimate
    from octmonai.networks import build_network
    from octmonai.networks.hardware import keep_freed_memory

    def model(folder: str, network: str, **facts: Any) -> Any:
        card = ModelCard(method="any", network=network, arguments={}, data={}, **facts)
        save_model(Path(folder, network), card, build_network(network, {}).state_dict())
        return load_model(Path(folder, network))

    keep_freed_memory()  # which helps the paper's networks most
    with tempfile.TemporaryDirectory() as folder:
        ours = model(folder, "synthesizer", contrasts=["dopu", "retardation"])
        paper = model(folder, "unet_generator", contrasts=["dopu"], picture_size=(202, 202))
        for shape in ((202, 202), (256, 512)):
            picture = np.random.default_rng(0).random(shape, np.float32)
            one, two = race(
                {
                    "ours": lambda picture=picture: estimate(ours, picture),
                    "theirs": lambda picture=picture: [estimate(paper, picture) for _ in range(2)],
                }
            )
            print(
                f"synthesize {shape}: {one:.1f} ms, the paper's two {two:.0f} ms: {two / one:.0f}x"
            )


def classify(count: int = 1000) -> None:
    """The bundle's whole training, against the same with the frozen network run in every epoch."""
    import torch
    from PIL import Image

    from octmonai.bundle import run_bundle
    from octmonai.locations import CLASSIFICATION, config_files
    from octmonai.networks.hardware import mixed_precision
    from octmonai.tracking import connect

    def whole_network(pictures: torch.Tensor, network: Any) -> torch.Tensor:
        with torch.no_grad(), mixed_precision(pictures.device):
            features = network.features(pictures)
        return network.head(features)

    every_epoch = {
        "inferer": whole_network,
        "train::dataset::data": "$@pictures(@parts.train)",
        "validate::dataset::data": "$@pictures(@parts.validation)",
    }
    rng, pictures, seconds, found = np.random.default_rng(0), [], [], []
    with tempfile.TemporaryDirectory() as name:
        folder, os.environ["OCTMONAI_HOME"] = Path(name), name
        for number in range(count):
            bands = np.sin(np.indices((202, 202))[number % 2] / rng.uniform(2, 9))
            pictures.append(
                (0.5 + rng.uniform(0, 0.05) * bands + rng.normal(0, 0.1, bands.shape)).clip(0, 1)
            )
            path = folder / f"data/class{number % 2}/subject{number % 100}/{number}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.uint8(255 * pictures[-1])).save(path)
        connect()  # making the run store is no part of either
        for out, overrides in (("once", {}), ("again", every_epoch)):
            started, given = (
                time.perf_counter(),
                {"dataset_dir": folder / "data", "output_dir": folder / out},
            )
            run_bundle(config_files(CLASSIFICATION, "train"), **given, **overrides)
            seconds.append(time.perf_counter() - started)
            found.append(octmonai.classify(pictures[:200], folder / out)["class0"])
    print(
        f"train on {count} images: {seconds[0]:.1f} s, with the network in every epoch "
        f"{seconds[1]:.0f} s: {seconds[1] / seconds[0]:.1f}x; probabilities differ by "
        f"{np.abs(found[0] - found[1]).max():.1g} at most"
    )


if __name__ == "__main__":
    benchmarks = {
        job.__name__: job for job in (reconstruct, restore, segment, train, synthesize, classify)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(benchmarks))
    for chosen in parser.parse_args().names:
        alone(benchmarks[chosen])
