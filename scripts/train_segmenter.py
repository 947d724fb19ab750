"""Remakes the shipped segmenter from procedural simulation alone.

    python scripts/train_segmenter.py --out bundles/csi_segmentation

It holds about 3 GB of pictures in memory, and uses the shipped restorer for some of them.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from monai.transforms import Randomizable, Transform
from shipping import fit, parse_options

from octmonai.models.card import ModelCard
from octmonai.models.saving import save_model
from octmonai.models.torch_networks import build_network
from octmonai.restoration.model import RestorerModel
from octmonai.segment import views
from octmonai.segment.training import boundary_cross_entropy
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.quantisation import truncate
from octmonai.simulate import materials
from octmonai.simulate.clinic import clinical_picture, clinical_scene
from octmonai.simulate.eye import random_eye, section
from octmonai.simulate.instrument import record
from octmonai.simulate.scene import Scene, blotches, log_uniform
from octmonai.simulate.volumes import retinal_scanner

INSTRUMENT = retinal_scanner()
ALINES = 224


def through_fringes(rng: np.random.Generator, scene: Scene) -> np.ndarray:
    """A single frame of any bit depth, restored or not."""
    instrument = replace(
        INSTRUMENT, beam_alines=0.4, noise=INSTRUMENT.noise * log_uniform(rng, 0.25, 1.5)
    )
    bits = int(rng.choice([3, 4, 5, 6, 7, 8, 12, 12]))
    codes = truncate(record(scene, instrument, rng.uniform(-40, -19), rng), 12, bits)
    scanner = instrument.scanner.replace(noise_db=instrument.noise_db()).at_bits(bits)
    if rng.random() < 0.7:
        return (
            RestorerModel.load(None).restore_bscan(codes, scanner, None).image[: len(scene.diffuse)]
        )
    return reconstruct_bscan(codes, scanner)[: len(scene.diffuse)]


def without_choroid(rng: np.random.Generator, scene: Scene) -> Scene:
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
def example(number: int) -> tuple[np.ndarray, np.ndarray]:
    """Ranks on the networks' grid, and the rows of the three boundaries. One in 14 is no retina."""
    rng = np.random.default_rng([3, number])
    fringes = rng.random() < 0.25
    # Pixel sizes that are only guessed are often somewhat off.
    axial, lateral = 4 * np.exp(rng.normal(0, 0.13)), 24 * np.exp(rng.normal(0, 0.3))
    shape, finer = (int(rng.choice([320, 384, 480])), ALINES), 1 + (fringes and rng.random() < 0.6)
    wide = (shape[0], finer * ALINES)
    if number % 14 == 0:
        draw = rng.choice(
            [materials.turbid, materials.films, materials.films, materials.particles, None]
        )
        scales = log_uniform(rng, 2, 100), log_uniform(rng, 2, 100)
        scene = (
            draw(rng, wide)
            if draw
            else Scene(np.exp(blotches(rng, wide, scales) * rng.uniform(0, 3)))
        )
    elif fringes and rng.random() < 0.25:
        x = rng.normal(0, 800) + (np.arange(wide[1]) - wide[1] / 2) * lateral / finer
        scene = section(random_eye(rng), x, rng.normal(0, 700), shape[0], axial)
    else:
        scene = clinical_scene(rng, wide, axial, lateral / finer)
    if scene.boundaries and rng.random() < 0.08:
        scene = without_choroid(rng, scene)
    picture = (through_fringes if fringes else clinical_picture)(rng, scene)
    rows = np.array(
        [scene.boundaries.get(name, np.full(wide[1], np.nan)) for name in ("ilm", "bm", "csi")]
    )
    rows = rows.reshape(3, ALINES, finer).mean(axis=2)
    rows[(rows < 0) | (rows > shape[0] - 1)] = np.nan
    if rng.random() < 0.2:  # a blank margin at one side
        edge = rng.integers(3, 70)
        picture[:, : finer * edge], rows[:, :edge] = picture.min(), np.nan
    grid = views.on_grid(views.ranks(picture), views.AXIAL_UM, views.LATERAL_UM / finer)
    return (grid * 65535).astype(np.uint16), rows.astype(np.float32)


class Crop(Randomizable, Transform):
    """A random part of an example, as one of the two networks sees it."""

    def __init__(self, part: str) -> None:
        self.part = part

    def __call__(self, number: int) -> dict[str, Any]:
        while self.part == "choroid" and np.isfinite(example(number)[1][1]).sum() < 30:
            number = max(number - 1, 0) or 1 + self.R.randint(100)
        direction = self.R.choice([-1, 1])
        grid, rows = (array[:, ::direction] for array in example(number))
        image, label = getattr(self, self.part)(grid / np.float32(65535), rows)
        return {"image": image.astype(np.float32), "label": label[:, None].astype(np.float32)}

    def retina(self, grid: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        left = self.R.randint(ALINES - 96 + 1)
        rows, depths = rows[:2, left : left + 96], 288
        middle = np.nanmean(rows) if np.isfinite(rows).any() else self.R.randint(len(grid))
        top = int(np.clip(middle - self.R.randint(60, depths - 60), 0, len(grid) - depths))
        return views.retina_view(grid[top : top + depths, left : left + 96]), rows - top

    def choroid(self, grid: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        bm = views.bridged(rows[1]) + self.R.normal(0, 1.2)
        left = self.R.randint(ALINES - 160 + 1)
        view = views.choroid_view(views.flatten(grid, bm))[..., left : left + 160]
        row = ((rows[2:] - bm) * views.AXIAL_UM - views.BAND_UM[0]) / views.BAND_STEP_UM
        return view, row[:, left : left + 160]


def main() -> None:
    options = parse_options(__doc__, steps=7000, scenes=8000)
    torch.manual_seed(0)
    network = build_network("segmenter", {})
    for part, blur, steps in (
        ("retina", 0.8, options.steps // 2),
        ("choroid", 1.5, options.steps),
    ):
        loss = {"name": "surprise", "loss": partial(boundary_cross_entropy, blur=blur), "weight": 1}
        state = options.state / f"{part}.safetensors"
        fit(getattr(network, part), range(options.scenes), Crop(part), [loss], steps, state)
    data = {"source": "procedural simulation", "scenes": options.scenes, "steps": options.steps}
    card = ModelCard(method="segmenter", network="segmenter", arguments={}, data=data)
    save_model(options.out, card, network.state_dict())


if __name__ == "__main__":
    main()
