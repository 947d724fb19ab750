"""Eyes as varied as a clinic's, and pictures of them as varied as its instruments'.

These teach the segmenter. Averaged and display-scaled pictures are drawn directly, without fringes.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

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
        detachment = Dome(
            centre + rng.normal(0, 900), y, radius, min(radius * log_uniform(rng, 0.03, 0.6), 380)
        )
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
    tissue = _vary_choroid(rng, tissue, rows, pitch, np.hypot(x - eye.disc_x, y))
    scene = illuminate(tissue, x, axial_um)
    tail = with_tail(rng, scene.diffuse) - scene.diffuse
    diffuse = np.maximum(scene.diffuse + tail * np.float32(log_uniform(rng, 0.02, 0.6)), 0)
    # Eyes are not smooth: the whole B-scan undulates a little.
    lift = (
        wander(rng, shape[1], rng.uniform(500, 2000) / lateral_um) * rng.uniform(0, 25) / axial_um
    )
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
    power *= np.exp(
        rows / shape[0] * rng.normal(-0.7, 1)
        + wander(rng, shape[1], shape[1] / 3) * rng.uniform(0, 0.6)
    )
    noise = np.percentile(power[::2, ::4], 99) * 10 ** (-rng.triangular(11, 27, 42) / 10) + 1e-12
    noise = noise * np.exp(rows / shape[0] * rng.normal(-0.1, 0.4))
    looks, grain = log_uniform(rng, 1, 80), (rng.uniform(0.3, 1.3), rng.uniform(0, 0.6))

    def speckle(looks: float) -> np.ndarray:  # log-normal, which a gamma's ranks hardly differ from
        field = gaussian_filter(rng.standard_normal(shape, np.float32), grain)
        return np.exp(field * np.float32(np.sqrt(np.log1p(1.5 / looks)) / field.std()))

    picture = power * speckle(min(looks, log_uniform(rng, 3, 60))) + noise * speckle(looks)
    if rng.random() < 0.4:  # light and noise beat together, so faint tissue is noisier than none
        picture += np.sqrt(power * noise) * np.log(speckle(looks))
        picture = np.maximum(picture, noise / 30)
    if rng.random() < 0.5:  # the noise's mean is subtracted, so that much of the vitreous is 0
        picture = np.maximum(picture - noise * rng.uniform(0.6, 1.2), noise / 100)
    picture = np.log(picture)
    if rng.random() < 0.5:
        black, white = np.percentile(
            picture[::2, ::4], [rng.uniform(0, 55), rng.uniform(98.5, 100)]
        )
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

    def patches(share: float, um: float) -> np.ndarray:
        return np.clip(4 * (wander(rng, shape[1], um / lateral) - 2.2 * (1 - 2 * share)), 0, 1)

    base, outside = tissue.epithelium, tissue.outside.astype(np.float32)
    scatter, loss = tissue.backscatter ** np.float32(rng.uniform(0.7, 1.7)), tissue.loss.copy()
    # Where cones meet the epithelium there is often a third bright band.
    gap = rng.uniform(13, 24)
    scatter *= 1 - between(base - gap - 5, base - gap) * outside * np.float32(rng.uniform(0, 0.85))
    scatter += (
        between(base - gap - 14, base - gap - 5)
        * outside
        * np.float32(rng.uniform(-0.3, 1.1)).clip(0)
    )
    lifted = between(base, tissue.bm)
    filling = log_uniform(rng, 0.004, 0.5) * np.exp(
        blotches(rng, shape, (4, 8)) * rng.uniform(0, 1)
    )
    scatter += lifted * (filling - scatter) + between(
        tissue.bm - 6, tissue.bm
    ) * outside * np.float32(rng.uniform(0, 0.3))
    if rng.random() < 0.25:  # atrophy, which lets light through, or a lost ellipsoid zone
        gone = between(base - 80, base - (5 if rng.random() < 0.6 else 26)) * patches(
            rng.uniform(0.1, 0.5), log_uniform(rng, 80, 1200)
        )
        scatter *= 1 - 0.85 * gone
        loss *= 1 - 0.9 * gone
    if rng.random() < 0.3:  # an aged epithelium is mottled, and streaks the tissue under it
        mottle = np.exp(
            blotches(rng, shape, (3, log_uniform(rng, 1.2, 5))) * rng.uniform(0.2, 1)
            - rng.uniform(0, 0.8)
        )
        scatter *= 1 + between(base - 70, base) * (mottle - 1)
        loss += (
            between(base - 26, base)
            * np.float32(rng.uniform(0, 0.03))
            * np.abs(wander(rng, shape[1], log_uniform(rng, 1.2, 8)))
        )
    retina = between(tissue.ilm, base)
    scatter *= np.exp(
        retina
        * blotches(rng, shape, (log_uniform(rng, 2, 8), log_uniform(rng, 1.5, 12)))
        * rng.uniform(0, 0.4)
    )
    if rng.random() < 0.2:  # bright foci and exudates
        scatter += retina * np.clip(blotches(rng, shape, (4, 2)) - 2.3, 0, 1) * 2
    loss += between(base - 26, base) * outside * np.float32(rng.uniform(0, 0.05))
    if rng.random() < 0.3:  # the back of the vitreous
        height = np.maximum(
            rng.uniform(0, 200) + rng.uniform(20, 150) * wander(rng, shape[1], 2000 / lateral), 0
        )
        membrane = tissue.ilm - height
        scatter += between(membrane - rng.uniform(5, 14), membrane) * np.float32(
            log_uniform(rng, 5e-4, 0.05)
        )
        scatter += (
            (1 - below(rows, membrane / axial))
            * np.exp(blotches(rng, shape, (25, 25)))
            * log_uniform(rng, 3e-5, 2e-3)
        )
    return tissue._replace(backscatter=scatter.astype(np.float32), loss=loss)


def _vary_choroid(
    rng: np.random.Generator,
    tissue: Tissue,
    rows: np.ndarray,
    pitch: tuple[float, float],
    from_disc: np.ndarray,
) -> Tissue:
    (axial, lateral), shape, bm = pitch, tissue.backscatter.shape, tissue.bm
    swell = wander(rng, shape[1], 3500 / lateral) * rng.uniform(0.05, 0.25) + wander(
        rng, shape[1], 600 / lateral
    ) * rng.uniform(0, 0.06)
    taper = np.clip((from_disc - rng.uniform(300, 700)) / rng.uniform(800, 3500), 0.05, 1) ** 0.7
    thickness = np.minimum(rng.triangular(25, 170, 600) * np.exp(swell) * taper, 640)
    csi = bm + thickness

    lumen, crowding = np.zeros(shape, np.float32), log_uniform(rng, 0.15, 3)
    column = 0.0
    while column < shape[1]:  # Haller's large vessels rest on the sclera
        here = int(column)
        radius = min(thickness[here] * rng.uniform(0.16, 0.4), rng.uniform(60, 150)) + 3
        width = radius * (1 + rng.exponential(0.9))
        _draw_vessel(
            lumen, csi - radius - rng.exponential(6), column, radius / axial, width / lateral, axial
        )
        column += (
            width * rng.uniform(1.3, 2.1) / lateral
            + rng.exponential(crowding * radius / lateral)
            + 0.5
        )
    in_choroid, in_sclera = below(rows, bm / axial), below(rows, csi / axial)
    height = np.clip((rows * axial - bm) / thickness, 0, 1).astype(np.float32)
    small = log_uniform(rng, 15, 45)
    for size, weight in ((small, 1 - height), (2 * small, 4 * height * (1 - height))):
        field = blotches(rng, shape, (size / axial, max(size * rng.uniform(1, 2.5) / lateral, 1.2)))
        lumen = np.maximum(
            lumen,
            np.clip(2.5 * (field * weight - rng.uniform(-0.1, 0.6)), 0, 1)
            * np.clip(10 * height, 0, 1),
        )

    stroma = log_uniform(rng, 0.04, 1.4)
    choroid = stroma * (1 - np.float32(rng.uniform(0.6, 0.95)) * lumen)
    if rng.random() < 0.35:  # the suprachoroid: a dark cleft, or a bright sheet of pigment
        choroid *= 1 + below(rows, (csi - rng.uniform(8, 30)) / axial) * np.float32(
            rng.uniform(-0.7, 1.2)
        )
    sclera = (
        stroma
        * log_uniform(rng, 0.35, 3.5)
        * np.exp(blotches(rng, shape, (log_uniform(rng, 3, 30), 20)) * rng.uniform(0, 0.2))
    )
    if rng.random() < 0.3:  # beyond the sclera lies lumpy fat
        beyond = below(
            rows, (csi + rng.uniform(220, 600) + 40 * wander(rng, shape[1], 1500 / lateral)) / axial
        )
        sclera *= 1 + beyond * (np.exp(blotches(rng, shape, (8, 12))) * rng.uniform(0.1, 1) - 1)
    pigment = log_uniform(rng, 0.003, 0.024)
    scatter = choroid * (1 - in_sclera) + sclera * in_sclera
    # Light that has scattered on its way blurs whatever lies deep.
    blurred = gaussian_filter(
        scatter, (log_uniform(rng, 4, 25) / axial, log_uniform(rng, 15, 70) / lateral)
    )
    scatter = scatter + (blurred - scatter) * np.minimum(height * rng.uniform(0, 3), 1)
    loss = (
        pigment * (1 - lumen * rng.uniform(0, 0.8)) * (1 - in_sclera)
        + log_uniform(rng, 0.002, 0.018) * in_sclera
    )
    mine = in_choroid * tissue.outside.astype(np.float32)
    # In the canal, bundles of nerve fibres run on downward.
    canal = in_choroid - mine
    streaks = np.exp(blotches(rng, shape, (40, 1.5)) * rng.uniform(0.2, 1)) * log_uniform(
        rng, 0.2, 1.5
    )
    scatter = tissue.backscatter * (1 - in_choroid + canal * streaks) + scatter * mine
    return tissue._replace(
        backscatter=scatter.astype(np.float32),
        loss=(tissue.loss * (1 - mine) + loss * mine).astype(np.float32),
        csi=csi,
    )


def _draw_vessel(
    lumen: np.ndarray,
    axis_um: np.ndarray,
    column: float,
    radius: float,
    width: float,
    axial_um: float,
) -> None:
    columns = np.arange(max(int(column - width), 0), min(int(column + width) + 2, lumen.shape[1]))
    half = radius * np.sqrt(np.maximum(1 - ((columns - column) / width) ** 2, 0))
    rows, middle = np.arange(len(lumen), dtype=np.float32)[:, None], axis_um[columns] / axial_um
    lumen[:, columns] = np.maximum(
        lumen[:, columns], below(rows, middle - half) - below(rows, middle + half)
    )
