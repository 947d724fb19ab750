"""The simulated examples that the shipped segmenter learns from."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from octmonai.locations import bundle_path
from octmonai.models.card import ModelCard
from octmonai.models.model import load_model
from octmonai.segment import views
from octmonai.segment.training import segmenter_card, validation_views
from octmonai.segment.transforms import RandViewsd, as_example
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import resize
from octmonai.signal.quantisation import truncate
from octmonai.simulate import materials
from octmonai.simulate.clinic import clinical_picture, clinical_scene
from octmonai.simulate.eye import random_eye, section
from octmonai.simulate.instrument import Instrument, record
from octmonai.simulate.scene import Scene, blotches, log_uniform
from octmonai.simulate.volumes import retinal_scanner
from octmonai.threads import in_processes

_COLUMNS = 384  # of a grid
_NO_RETINA = (materials.turbid, materials.films, materials.films, materials.particles)


def simulated_example(number: int) -> dict[str, np.ndarray]:
    """One in 16 shows no retina."""
    rng = np.random.default_rng([4, number])
    # Pixel sizes that are only guessed are often far off.
    axial, lateral = 4 * np.exp(rng.normal(0, 0.17)), 11.5 * np.exp(rng.normal(0, 0.33))
    shape = int(rng.choice([384, 480, 480, 640])), _COLUMNS
    fringes = rng.random() < 0.15
    shape = (min(shape[0], 480), _COLUMNS // int(rng.choice([1, 2]))) if fringes else shape
    lateral *= _COLUMNS / shape[1]
    if number % 16 == 0:
        scales = log_uniform(rng, 2, 100), log_uniform(rng, 2, 100)
        scene = Scene(np.exp(blotches(rng, shape, scales) * rng.uniform(0, 3)))
        scene = _NO_RETINA[rng.integers(4)](rng, shape) if rng.random() < 0.8 else scene
    elif fringes and rng.random() < 0.25:
        x = rng.normal(0, 800) + (np.arange(shape[1]) - shape[1] / 2) * lateral
        scene = section(random_eye(rng), x, rng.normal(0, 700), shape[0], axial)
    else:
        scene = clinical_scene(rng, shape, axial, lateral)
    if scene.boundaries and rng.random() < 0.05:
        scene = _without_choroid(rng, scene)
    picture = (_through_fringes if fringes else clinical_picture)(rng, scene)
    unknown = np.full(shape[1], np.nan)
    rows = np.array([scene.boundaries.get(name, unknown) for name in ("ilm", "bm", "csi")])
    rows[0] -= 0.7  # instruments and graders draw the ILM where the bright edge begins
    if rng.random() < 0.15:  # a blank margin at one side
        edge = rng.integers(3, shape[1] // 4)
        picture[:, :edge], rows[:, :edge] = picture.min(), np.nan
    if shape[1] < _COLUMNS:
        rows = np.array([views.doubled(line) for line in rows])
    return as_example(resize(views.ranks(picture), (shape[0], _COLUMNS)), rows)


@cache
def _instrument() -> Instrument:
    return retinal_scanner()


def _through_fringes(rng: np.random.Generator, scene: Scene) -> np.ndarray:
    """A single frame of any bit depth, restored or not."""
    instrument = replace(
        _instrument(), beam_alines=0.4, noise=_instrument().noise * log_uniform(rng, 0.25, 1.5)
    )
    bits = int(rng.choice([3, 4, 5, 6, 7, 8, 12, 12]))
    codes = truncate(record(scene, instrument, rng.uniform(-40, -19), rng), 12, bits)
    scanner = instrument.scanner.replace(noise_db=instrument.noise_db()).at_bits(bits)
    if rng.random() < 0.7:
        return _restorer().restore_bscan(codes, scanner, None).image[: len(scene.diffuse)]
    return reconstruct_bscan(codes, scanner)[: len(scene.diffuse)]


def _without_choroid(rng: np.random.Generator, scene: Scene) -> Scene:
    """Under blood or dense pigment, along part or all of the scan, no CSI is there to see."""
    depths, alines = scene.diffuse.shape
    dark = np.abs(np.arange(alines) - rng.uniform(0, alines)) < alines * rng.uniform(0.2, 1.5)
    deep = np.arange(depths)[:, None] - np.nan_to_num(scene.boundaries["bm"], nan=depths)
    fading = np.exp(-np.clip((deep - rng.uniform(0, 12)) / rng.uniform(0.3, 2), 0, 14) * dark)
    lost = np.where(dark, np.nan, scene.boundaries["csi"])
    return Scene(
        (scene.diffuse * fading).astype(np.float32), scene.glints, scene.boundaries | {"csi": lost}
    )


@cache
def _restorer() -> Any:
    return load_model(bundle_path(), "cpu")


class SimulatedExamples:
    """So many scenes to train on, and others to validate on."""

    def __init__(self, scenes: int, views: Callable[..., RandViewsd]) -> None:
        self.train = in_processes(simulated_example, range(scenes))
        self.validation = validation_views(
            in_processes(simulated_example, range(scenes, scenes + 48)), views
        )

    def card(self, network: dict[str, Any]) -> ModelCard:
        data = {
            "source": "procedural simulation",
            "simulated": True,
            "bscans": len(self.train),
            "split": "scene",
        }
        return segmenter_card(network, data)
