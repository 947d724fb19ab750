"""Scenes that are not eyes: films, turbid solids, porous tissue, particles and bare surfaces."""

import numpy as np
from scipy.signal import lfilter

from octmonai.simulate.scene import Scene, attenuated, below, blotches, log_uniform, wander

Shape = tuple[int, int]


def turbid(rng: np.random.Generator, shape: Shape) -> Scene:
    """Skin, paper, paint or stone: a rough surface, then light that dies away in a few layers."""
    depths, top = _depths(shape), _surface(rng, shape, roughness=log_uniform(rng, 0.2, 10))
    inside = below(depths, top)
    backscatter = inside * _texture(rng, shape)
    for _ in range(rng.integers(3)):
        boundary = top + log_uniform(rng, 5, 200) * (1 + 0.2 * wander(rng, shape[1], 25))
        backscatter *= 1 + below(depths, boundary) * np.float32(10 ** rng.normal(0, 0.5) - 1)
    if rng.random() < 0.3:  # pores, vessels or fat cells
        size = log_uniform(rng, 3, 30)
        holes = blotches(rng, shape, (size, size * log_uniform(rng, 0.4, 2)))
        holes = holes - rng.uniform(-0.7, 1.3)
        backscatter *= 1 - 0.98 * np.clip(4 * holes, 0, 1)
    loss = (inside + np.minimum(backscatter, 3)) / np.float32(2 * log_uniform(rng, 4, 120))
    glints = [(top, _sparkle(rng, shape) * log_uniform(rng, 1, 100))] if rng.random() < 0.4 else []
    return Scene(with_tail(rng, attenuated(backscatter, loss)), glints)


def films(rng: np.random.Generator, shape: Shape) -> Scene:
    """A laminate, coating, cornea or stack of slides: shiny interfaces, and haze between them."""
    depths, top = _depths(shape), _surface(rng, shape, roughness=log_uniform(rng, 0.02, 0.7))
    count, pitch = rng.integers(1, 16), log_uniform(rng, 5, 80)
    hazes, periodic = 10 ** rng.uniform(-4, -0.7, 2), rng.random() < 0.5
    backscatter, glints = np.zeros(shape, np.float32), []
    shares, fading = rng.uniform(0.4, 1.6, 2), rng.uniform(0.65, 1)
    shine = log_uniform(rng, 0.003, 1)
    boundary, haze = top, 0.0
    for layer in range(count + 1):
        outer = layer in (0, count)
        power = fading**layer * (log_uniform(rng, 0.1, 10) if outer else shine)
        glints.append((boundary, power * _sparkle(rng, shape)))
        following = (hazes[layer % 2] if periodic else 10 ** rng.uniform(-4, -0.7)) * fading**layer
        following *= layer < count or rng.random() < 0.3
        backscatter += below(depths, boundary) * np.float32(following - haze)
        thickness = pitch * (shares[layer % 2] if periodic else log_uniform(rng, 0.3, 2))
        boundary, haze = boundary + thickness + 0.5 * wander(rng, shape[1], 40), following
    backscatter = np.maximum(backscatter, 0) * _texture(rng, shape)
    loss = below(depths, boundary) * np.float32(0.03)
    for _ in range(rng.integers(0, 12) if rng.random() < 0.6 else 0):  # bubbles and flaws
        depth, _ = glints[rng.integers(len(glints))]
        across = _bump(rng, shape[1], log_uniform(rng, 0.7, 6))
        glints.append((depth + rng.normal(0, 3), across * log_uniform(rng, 0.05, 10)))
        loss[int(np.clip(depth.mean() + 4, 0, shape[0] - 1))] += rng.uniform(0, 2) * across
    return Scene(with_tail(rng, attenuated(backscatter, loss)), glints)


def particles(rng: np.random.Generator, shape: Shape) -> Scene:
    """Beads or cells in a gel or a liquid."""
    depths, top = _depths(shape), _surface(rng, shape, roughness=0.1)
    inside = below(depths, top) - below(depths, top + log_uniform(rng, 40, 2 * shape[0]))
    size = log_uniform(rng, 1.5, 10)
    specks = np.clip(blotches(rng, shape, (size, size)) - rng.uniform(1.2, 2.8), 0, 1)
    backscatter = inside * (specks + np.float32(10 ** rng.uniform(-5, -1.5)))
    glints = [(top, _sparkle(rng, shape))] if rng.random() < 0.5 else []
    return Scene(attenuated(backscatter, inside / np.float32(log_uniform(rng, 40, 600))), glints)


def surface(rng: np.random.Generator, shape: Shape) -> Scene:
    """Metal or glass: one bright interface, whose ghosts coarse quantising makes."""
    top = _surface(rng, shape, roughness=log_uniform(rng, 0.02, 2))
    haze = below(_depths(shape), top) * np.float32(10 ** rng.uniform(-7, -2))
    return Scene(attenuated(haze, (haze > 0) / np.float32(40)), [(top, _sparkle(rng, shape))])


def _depths(shape: Shape) -> np.ndarray:
    return np.arange(shape[0], dtype=np.float32)[:, None]


def _surface(rng: np.random.Generator, shape: Shape, roughness: float) -> np.ndarray:
    across = np.linspace(-0.5, 0.5, shape[1])
    top = shape[0] * log_uniform(rng, 0.04, 0.6) + across * rng.normal() * log_uniform(rng, 4, 60)
    top += wander(rng, shape[1], log_uniform(rng, 20, 200)) * log_uniform(rng, 0.5, 15)
    top += wander(rng, shape[1], log_uniform(rng, 1, 8)) * roughness
    if rng.random() < 0.1:  # a step, or the sample's edge
        top += (across > rng.uniform(-0.4, 0.4)) * log_uniform(rng, 10, 2 * shape[0])
    return top


def _texture(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    scales = log_uniform(rng, 2, 40), log_uniform(rng, 1.5, 40)
    shading = wander(rng, shape[1], log_uniform(rng, 1, 30)) * rng.uniform(0, 0.5)
    return np.exp(blotches(rng, shape, scales) * rng.uniform(0, 1) + shading)


def _sparkle(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    return np.exp(wander(rng, shape[1], log_uniform(rng, 1, 40)) * rng.uniform(0.1, 1.5))


def _bump(rng: np.random.Generator, length: int, width: float) -> np.ndarray:
    distance = (np.arange(length) - rng.uniform(0, length)) / width
    return np.exp(-np.minimum(distance**2, 30))


def with_tail(rng: np.random.Generator, power: np.ndarray) -> np.ndarray:
    """Light that scattered more than once took a longer path, and so seems to come from deeper."""
    for share, length in ((0.5, log_uniform(rng, 4, 30)), (0.2, log_uniform(rng, 20, 120))):
        keep = np.exp(-1 / length)
        gain = share * log_uniform(rng, 0.02, 2) * (1 - keep)
        power = power + lfilter([gain], [1, -keep], power + 1e-20, axis=0)
    return power.astype(np.float32)
