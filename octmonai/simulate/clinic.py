"""Eyes as varied as a clinic's, and pictures of them as varied as its instruments'.

These teach the segmenter. Averaged and display-scaled pictures are drawn directly, without fringes.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from octmonai.simulate.choroid import vary_choroid
from octmonai.simulate.eye import Dome, Tissue, illuminate, random_eye, slice_eye
from octmonai.simulate.materials import with_tail
from octmonai.simulate.scene import Scene, below, blotches, log_uniform, wander


def clinical_scene(
    rng: np.random.Generator, shape: tuple[int, int], axial_um: float, lateral_um: float
) -> Scene:
    """A healthy or diseased eye with any choroid, at any tilt. Its brightest layers are near 1."""
    eye = random_eye(rng, drusen=rng.random() < 0.25, fluid=rng.random() < 0.25)
    centre = rng.normal(0, 1000) + eye.disc_x * rng.choice([0, 0, 0.5, 0.9])
    y = rng.normal(0, 150 if rng.random() < 0.6 else 1200)
    if rng.random() < 0.25:  # a detached pigment epithelium
        radius = log_uniform(rng, 250, 2600)
        middle, height = centre + rng.normal(0, 900), radius * log_uniform(rng, 0.03, 0.6)
        detachment = Dome(middle, y, radius, min(height, 380))
        eye = replace(eye, drusen=(*eye.drusen, detachment))
    eye = replace(eye, vessels=eye.vessels[: rng.integers(19)])
    tilt, curvature = rng.normal() * rng.choice([0.03, 0.12]), rng.normal(0.8e-5, 1.2e-5)
    depth = rng.uniform(430, max(0.8 * shape[0] * axial_um - 200, 500))
    tilt += 2 * curvature * centre
    depth += curvature * (centre**2 + y**2) - tilt * centre
    eye = replace(eye, tilt=tilt, curvature=curvature, bm_depth=depth, scale=rng.uniform(0.65, 1.2))

    x = centre + (np.arange(shape[1]) - shape[1] / 2) * lateral_um
    rows, pitch = np.arange(shape[0], dtype=np.float32)[:, None], (axial_um, lateral_um)
    tissue = _vary_retina(rng, slice_eye(eye, x, y, shape[0], axial_um), rows, pitch)
    tissue = vary_choroid(rng, tissue, rows, pitch, np.hypot(x - eye.disc_x, y))
    scene = illuminate(tissue, x, axial_um)
    tail = with_tail(rng, scene.diffuse) - scene.diffuse
    diffuse = np.maximum(scene.diffuse + tail * np.float32(log_uniform(rng, 0.02, 0.6)), 0)
    # Eyes are not smooth: the whole B-scan undulates a little.
    lift = wander(rng, shape[1], rng.uniform(500, 2000) / lateral_um)
    lift = lift * rng.uniform(0, 25) / axial_um
    upper = np.clip(np.floor(rows - lift), 0, shape[0] - 2).astype(np.intp)
    share, columns = np.clip(rows - lift - upper, 0, 1, dtype=np.float32), np.arange(shape[1])
    diffuse = diffuse[upper, columns] * (1 - share) + diffuse[upper + 1, columns] * share
    shine = log_uniform(rng, 0.02, 2)
    return Scene(
        diffuse,
        [(depth + lift, shine * power) for depth, power in scene.glints],
        {name: depth + lift for name, depth in scene.boundaries.items()},
    )


def clinical_picture(rng: np.random.Generator, scene: Scene) -> np.ndarray:
    """What some instrument would export: blurred, noisy, averaged, clipped, with blank margins."""
    shape, power = scene.diffuse.shape, scene.diffuse.copy()
    rows, columns = np.arange(shape[0], dtype=np.float32)[:, None], np.arange(shape[1])
    for depth, strength in scene.glints:
        seen = (depth >= 0) & (depth < shape[0] - 1)
        power[depth[seen].round().astype(int), columns[seen]] += strength[seen]
    if rng.random() < 0.25:  # a reflection in the optics repeats the retina, faint and deeper
        delay = rng.integers(60, 190)
        power[delay:] += power[:-delay] * np.float32(log_uniform(rng, 5e-5, 1e-3))
    power = gaussian_filter(power, (rng.uniform(0.5, 1.3), rng.uniform(0.2, 0.9)))
    fading = rows / shape[0] * rng.normal(-0.7, 1)
    power *= np.exp(fading + wander(rng, shape[1], shape[1] / 3) * rng.uniform(0, 0.6))
    noise = np.percentile(power[::2, ::4], 99) * 10 ** (-rng.triangular(11, 27, 42) / 10) + 1e-12
    noise = noise * np.exp(rows / shape[0] * rng.normal(-0.1, 0.4))
    looks, grain = log_uniform(rng, 0.7, 80), (rng.uniform(0.3, 1.3), rng.uniform(0, 0.6))

    def speckle(looks: float) -> np.ndarray:  # log-normal, which a gamma's ranks hardly differ from
        field = gaussian_filter(rng.standard_normal(shape, np.float32), grain)
        return np.exp(field * np.float32(np.sqrt(np.log1p(1.5 / looks)) / field.std()))

    picture = power * speckle(min(looks, log_uniform(rng, 3, 60))) + noise * speckle(looks)
    if rng.random() < 0.4:  # light and noise beat together, so faint tissue is noisier than none
        picture += np.sqrt(power * noise) * np.log(speckle(looks))
        picture = np.maximum(picture, noise / 30)
    if rng.random() < 0.6:  # the noise's mean is subtracted, so that much of the vitreous is 0
        picture = np.maximum(picture - noise * rng.uniform(0.6, 1.2), noise / 100)
    picture = np.log(picture)
    if rng.random() < 0.5:
        percents = [rng.uniform(0, 55), rng.uniform(98.5, 100)]
        black, white = np.percentile(picture[::2, ::4], percents)
        picture = np.round(255 * np.clip((picture - black) / (white - black + 1e-6), 0, 1))
    if rng.random() < 0.35:  # where alignment has left no data
        slant = (columns / shape[1] - 0.5) * rng.normal(0, 0.1)
        blank = rows / shape[0] < slant + rng.uniform(-0.1, 0.3)
        blank &= rows < np.nan_to_num(scene.boundaries.get("ilm", np.inf), nan=np.inf) - 8
        picture[blank | (rows / shape[0] > slant + rng.uniform(0.85, 1.2))] = picture.min()
    return picture.astype(np.float32)


def _vary_retina(
    rng: np.random.Generator, tissue: Tissue, rows: np.ndarray, pitch: tuple[float, float]
) -> Tissue:
    (axial, lateral), shape = pitch, tissue.backscatter.shape

    def between(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
        return np.maximum(below(rows, top / axial) - below(rows, bottom / axial), 0)

    def patches(cover: float, um: float) -> np.ndarray:
        return np.clip(4 * (wander(rng, shape[1], um / lateral) - 2.2 * (1 - 2 * cover)), 0, 1)

    def share(low: float, high: float) -> np.float32:
        return np.float32(rng.uniform(low, high))

    base, outside = tissue.epithelium, tissue.outside.astype(np.float32)
    scatter, loss = tissue.backscatter ** share(0.7, 1.7), tissue.loss.copy()
    # Where cones meet the epithelium there is often a third bright band.
    tips = base - rng.uniform(13, 24)
    scatter *= 1 - between(tips - 5, tips) * outside * share(0, 0.85)
    scatter += between(tips - 14, tips - 5) * outside * share(-0.3, 1.1).clip(0)
    # What lies under a lifted epithelium, and Bruch's membrane where that bares it.
    level = log_uniform(rng, 0.004, 0.5)
    filling = level * np.exp(blotches(rng, shape, (4, 8)) * rng.uniform(0, 1))
    bared = between(tissue.bm - 6, tissue.bm) * outside * share(0, 0.3)
    scatter += between(base, tissue.bm) * (filling - scatter) + bared
    if rng.random() < 0.25:  # atrophy, which lets light through, or a lost ellipsoid zone
        layers = between(base - 80, base - (5 if rng.random() < 0.6 else 26))
        gone = layers * patches(rng.uniform(0.1, 0.5), log_uniform(rng, 80, 1200))
        scatter *= 1 - 0.85 * gone
        loss *= 1 - 0.9 * gone
    epithelium, retina = between(base - 26, base), between(tissue.ilm, base)
    if rng.random() < 0.3:  # an aged epithelium is mottled, and streaks the tissue under it
        spots = blotches(rng, shape, (3, log_uniform(rng, 1.2, 5)))
        mottle = np.exp(spots * rng.uniform(0.2, 1) - rng.uniform(0, 0.8))
        scatter *= 1 + between(base - 70, base) * (mottle - 1)
        pigment = epithelium * share(0, 0.03)
        loss += pigment * np.abs(wander(rng, shape[1], log_uniform(rng, 1.2, 8)))
    grain = blotches(rng, shape, (log_uniform(rng, 2, 8), log_uniform(rng, 1.5, 12)))
    scatter *= np.exp(retina * grain * rng.uniform(0, 0.4))
    if rng.random() < 0.2:  # bright foci and exudates
        scatter += retina * np.clip(blotches(rng, shape, (4, 2)) - 2.3, 0, 1) * 2
    loss += epithelium * outside * share(0, 0.05)
    if rng.random() < 0.3:  # the back of the vitreous, and the haze above it
        height = rng.uniform(0, 200) + rng.uniform(20, 150) * wander(rng, shape[1], 2000 / lateral)
        back = tissue.ilm - np.maximum(height, 0)
        membrane = between(back - rng.uniform(5, 14), back)
        scatter += membrane * np.float32(log_uniform(rng, 5e-4, 0.05))
        haze = (1 - below(rows, back / axial)) * np.exp(blotches(rng, shape, (25, 25)))
        scatter += haze * log_uniform(rng, 3e-5, 2e-3)
    return tissue._replace(backscatter=scatter.astype(np.float32), loss=loss)
