"""Eyes as varied as a clinic's, and pictures of them as varied as its instruments'.

These teach the segmenter. Averaged and display-scaled pictures are drawn directly, without fringes.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from octmonai.simulate.choroid import vary_choroid
from octmonai.simulate.eye import Dome, Tissue, Vessel, illuminate, random_eye, slice_eye
from octmonai.simulate.materials import with_tail
from octmonai.simulate.scene import Scene, below, blotches, log_uniform, wander

_LEVEL_BM_UM, _LEVEL_DEPTH_UM = 800, 1900


def clinical_scene(
    rng: np.random.Generator, shape: tuple[int, int], axial_um: float, lateral_um: float
) -> Scene:
    """A healthy or diseased eye with any choroid, at any tilt. Its brightest layers are near 1."""
    myopic, (depths, alines) = rng.random() < 0.45, shape
    eye = random_eye(rng, drusen=rng.random() < 0.2, fluid=rng.random() < 0.2)
    centre = rng.normal(0, 1000) + eye.disc_x * rng.choice([0, 0, 0.5, 0.9, 1, 1.5][2 * myopic :])
    y = rng.normal(0, 150 if rng.random() < 0.6 else 1200)
    if rng.random() < 0.2:  # a detached pigment epithelium
        radius = log_uniform(rng, 250, 2600)
        middle, height = rng.normal(0, 900), radius * log_uniform(rng, 0.03, 0.6)
        eye = replace(eye, drusen=(*eye.drusen, Dome(middle, y, radius, min(height, 380))))
    wide = (Vessel(centre + x, 0, rng.uniform(20, 70)) for x in rng.normal(0, 1500, 3 * myopic))
    eye = replace(
        eye,
        vessels=(*eye.vessels[: rng.integers(19)], *wide),
        scale=rng.uniform(0.5, 1.05) if myopic else rng.uniform(0.65, 1.2),
        pit_radius=eye.pit_radius * (1 if abs(centre) < 3000 or rng.random() < 0.5 else 0.01),
        disc_radius=rng.uniform(400, 1100),
        cup_depth=rng.uniform(50, 700),
        nerve_fibres=rng.uniform(60, 300),
        tilt=0,
        curvature=0,
        bm_depth=_LEVEL_BM_UM,
    )
    # The eye is drawn level, and its A-lines are then moved to where they lie.
    x = centre + (np.arange(alines) - alines / 2) * lateral_um
    bm = _course(rng, x - centre, eye.disc_x - centre, depths * axial_um, myopic)
    slope, own = np.abs(np.gradient(bm, x)), round(_LEVEL_DEPTH_UM / axial_um)
    rows, pitch = np.arange(own, dtype=np.float32)[:, None], (axial_um, lateral_um)
    from_disc = np.hypot(x - eye.disc_x, y) + 750 - eye.disc_radius
    tissue = _vary_retina(rng, slice_eye(eye, x, y, own, axial_um), rows, pitch, slope)
    tissue = vary_choroid(rng, tissue, rows, pitch, from_disc, myopic)
    scene = illuminate(tissue, x, axial_um)
    if rng.random() < 0.15 + 0.35 * myopic:
        scene = _with_crescent(
            rng, scene, tissue, from_disc * (1 + 0.3 * np.sign(x - eye.disc_x)), axial_um
        )
    tail = with_tail(rng, scene.diffuse) - scene.diffuse
    diffuse = np.maximum(
        scene.diffuse + tail * np.float32(log_uniform(rng, 0.02, 0.2 if myopic else 0.6)), 0
    )
    diffuse *= np.clip((own - 1 - rows) / (0.2 * own), 0, 1) ** 3
    diffuse[:2] = diffuse[:2].min()
    lift = (bm - _LEVEL_BM_UM) / axial_um

    def moved(depth: np.ndarray) -> np.ndarray:
        upper = np.clip(np.floor(depth - lift), 0, own - 2).astype(np.intp)
        share, columns = np.clip(depth - lift - upper, 0, 1, dtype=np.float32), np.arange(alines)
        return diffuse[upper, columns] * (1 - share) + diffuse[upper + 1, columns] * share

    image = moved(seen := np.arange(depths, dtype=np.float32)[:, None])
    if lift.min() < -200 / axial_um:  # what lies above zero delay folds over, blurred by dispersion
        image += gaussian_filter(moved(-seen), (rng.uniform(0.5, 9), 0)) * log_uniform(rng, 0.05, 1)
    image *= np.exp(-slope * rng.uniform(0, 3)).astype(np.float32)
    shine = log_uniform(rng, 0.02, 2) * np.exp(-10 * slope)
    return Scene(
        image,
        [(depth + lift, shine * power) for depth, power in scene.glints],
        {name: depth + lift for name, depth in scene.boundaries.items()},
    )


def _course(
    rng: np.random.Generator, x: np.ndarray, disc: float, depth_um: float, myopic: bool
) -> np.ndarray:
    """The depth of Bruch's membrane. A long eye is steep, and deepest near its disc."""
    pitch = x[1] - x[0]
    tilt = rng.normal() * (0.17 if myopic else rng.choice([0.03, 0.12]))
    curvature = rng.normal(2.5e-5, 2e-5) if myopic else rng.normal(0.8e-5, 1.2e-5)
    course = tilt * x - curvature * x**2 - np.hypot(x - disc, 300) * rng.uniform(0, 0.12) * myopic
    course += wander(rng, len(x), rng.uniform(500, 2000) / pitch) * rng.uniform(0, 25 + 25 * myopic)
    return course - np.percentile(course, 65) + rng.uniform(430, max(0.8 * depth_um - 200, 500))


def _with_crescent(
    rng: np.random.Generator, scene: Scene, tissue: Tissue, from_disc: np.ndarray, axial_um: float
) -> Scene:
    """Beside the disc the outer retina and the choroid may be gone, which bares the sclera."""
    bare = np.clip((rng.uniform(800, 1500) - from_disc) / 80, 0, 1) * tissue.outside
    rows = np.arange(len(scene.diffuse), dtype=np.float32)[:, None]
    under = (rows * axial_um - tissue.bm).astype(np.float32)
    sclera = np.exp(-under.clip(0) * rng.uniform(0.006, 0.02)) * log_uniform(rng, 0.3, 1.5)
    outer = np.minimum(scene.diffuse, np.float32(log_uniform(rng, 0.02, 0.2)))
    changed = np.where(under > 0, sclera, np.where(under > -90, outer, scene.diffuse))
    lost = {name: np.where(bare > 0.5, np.nan, scene.boundaries[name]) for name in ("bm", "csi")}
    diffuse = (scene.diffuse + bare * (changed - scene.diffuse)).astype(np.float32)
    return Scene(diffuse, scene.glints, scene.boundaries | lost)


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
    noise = np.percentile(power[::2, ::4], 99) * 10 ** (-rng.triangular(8, 27, 42) / 10) + 1e-12
    noise = noise * np.exp(rows / shape[0] * rng.normal(-0.1, 0.4))
    looks, grain = log_uniform(rng, 0.7, 80), (rng.uniform(0.3, 1.3), rng.uniform(0, 0.6))

    def speckle(looks: float) -> np.ndarray:  # log-normal, which a gamma's ranks hardly differ from
        field = gaussian_filter(rng.standard_normal(shape, np.float32), grain)
        return np.exp(field * np.float32(np.sqrt(np.log1p(1.5 / looks)) / field.std()))

    picture = power * speckle(min(looks, log_uniform(rng, 3, 60))) + noise * speckle(looks)
    if rng.random() < 0.2:  # a single frame, whose speckle is fully developed
        picture, looks = (
            (power + noise) * rng.standard_exponential(shape, np.float32) + noise / 50,
            1,
        )
    elif rng.random() < 0.3:  # frames averaged in place, which leaves the tissue its speckle
        picture = power * speckle(log_uniform(rng, 3, 15)) + noise * speckle(
            log_uniform(rng, 10, 80)
        )
    elif rng.random() < 0.4:  # light and noise beat together, so faint tissue is noisier than none
        picture += np.sqrt(power * noise) * np.log(speckle(looks))
        picture = np.maximum(picture, noise / 30)
    if rng.random() < 0.5:  # the noise's mean is subtracted, so that much of the vitreous is 0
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
    rng: np.random.Generator,
    tissue: Tissue,
    rows: np.ndarray,
    pitch: tuple[float, float],
    slope: np.ndarray,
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
    # Photoreceptors shine only straight back, so on a slope the epithelium is left alone.
    dimmed = np.exp(-slope * rng.uniform(0, 7) - rng.uniform(0, 0.7)).astype(np.float32)
    scatter *= 1 + between(base - 85, base - 22) * (dimmed - 1)
    if rng.random() < 0.6:  # nerve fibres, thick and bright far from the disc too
        fibres = rng.uniform(15, 70) * np.exp(0.3 * wander(rng, shape[1], 2500 / lateral))
        fibres = between(tissue.ilm, np.minimum(tissue.ilm + fibres, (tissue.ilm + base) / 2))
        scatter += (
            fibres * (np.float32(log_uniform(rng, 0.1, 0.9)) - scatter) * (base - tissue.ilm > 170)
        )
    if rng.random() < 0.08:  # the retina splits into cavities
        split = between(tissue.ilm + 25, base - rng.uniform(70, 130)) * patches(0.4, 1500)
        scatter *= 1 - 0.97 * split * np.clip(
            2 * blotches(rng, shape, (12, 50 / lateral + 1)) + 1, 0, 1
        )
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
