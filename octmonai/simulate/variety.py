"""Random scanners looking at random scenes: what the shipped restorer learns from."""

from dataclasses import replace

import numpy as np

from octmonai.scanner import Scanner
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import measure_noise_db
from octmonai.simulate import materials
from octmonai.simulate.clinic import clinical_scene
from octmonai.simulate.eye import random_eye, section
from octmonai.simulate.instrument import Instrument, detect, digitise, interfere, to_spectrum
from octmonai.simulate.scene import Scene, log_uniform, wander

_SAMPLES = (1024, 1024, 1024, 1152, 1536, 2048, 2048)
_SCENES = {
    materials.turbid: 0.36,
    materials.films: 0.26,
    materials.particles: 0.05,
    materials.surface: 0.06,
}


def random_scanner(rng: np.random.Generator) -> Scanner:
    """Any length of spectrum, with or without chirp and dispersion."""
    samples = int(rng.choice(_SAMPLES))
    u = np.linspace(-1, 1, samples)
    warp = u + (rng.normal(0, 0.06) + rng.normal(0, 0.02) * u) * (u**2 - 1)
    strength = log_uniform(rng, 1, 120) * (rng.random() < 0.7)
    return Scanner(
        samples=samples,
        bit_depth=int(rng.choice([12, 12, 14])),
        resample=(warp + 1) / 2 * (samples - 1) if rng.random() < 0.7 else None,
        dispersion=[strength * rng.choice([-1, 1]), strength * rng.normal(0, 0.15)],
        window=rng.choice(["hann"] * 7 + ["hamming", "blackman", "none"]),
    )


def random_instrument(rng: np.random.Generator, scanner: Scanner, swept: bool) -> Instrument:
    """A spectral-domain scanner, or a swept source with balanced detection."""
    samples = scanner.samples
    source = _spectrum(rng, samples)
    # The arms differ in colour and polarisation, so the fringe does not quite follow the source.
    mismatch = wander(rng, samples, samples / rng.uniform(3, 14)) * rng.uniform(0, 0.4)
    envelope = source * np.exp(mismatch)
    patterns = rng.standard_normal(samples) * log_uniform(rng, 3e-4, 1e-2)
    for _ in range(rng.integers(4)):  # etalons in the source and the optics
        turns = 2 * np.pi * log_uniform(rng, 5, samples / 3) * np.linspace(0, 1, samples)
        patterns += log_uniform(rng, 3e-4, 6e-2) * np.cos(turns + rng.uniform(0, 7))
    # Ripple in the fringe's amplitude gives every bright reflector a skirt of side lobes.
    for finest in (samples / 25, samples / 150):
        envelope *= np.exp(wander(rng, samples, finest) * log_uniform(rng, 2e-3, 8e-2))
    sigma = log_uniform(rng, 1.5e-4, 5e-3) if rng.random() < 0.8 else log_uniform(rng, 3e-3, 2e-2)
    common = Instrument(
        scanner,
        background=source,
        envelope=envelope / envelope.max(),
        noise=sigma * np.sqrt(source + log_uniform(rng, 0.02, 1)),
        roll_off_db=rng.uniform(0, 18),
        beam_alines=0.0 if rng.random() < 0.3 else log_uniform(rng, 0.3, 2.5),
        crosstalk=rng.uniform(0, 0.08) * (rng.random() < 0.6),
        nonlinearity=rng.normal() * log_uniform(rng, 1e-3, 5e-2),
    )
    if swept:
        imbalance = source * (wander(rng, samples, samples / 3) + patterns)
        imbalance = imbalance * log_uniform(rng, 2e-4, 0.15)
        return replace(
            common,
            background=0.5 + rng.normal() * log_uniform(rng, 1e-3, 0.08) + imbalance,
            self_interference=log_uniform(rng, 0.003, 0.1),
            trigger_jitter=rng.uniform(0, 0.7),
            roll_off_db=rng.uniform(0, 6),
        )
    fill = rng.uniform(0.6, 1.0) if rng.random() < 0.75 else rng.uniform(0.2, 1.08)
    dark = rng.uniform(0, 0.06)
    if rng.random() < 0.12:  # a converter with far more range than the camera fills
        fill, dark = rng.uniform(0.08, 0.3), rng.uniform(0, 0.12)
        common = replace(common, noise=common.noise * fill)
    return replace(
        common,
        drift=log_uniform(rng, 1e-4, 1e-2) * (rng.random() < 0.4),
        background=dark + fill * source * (1 + patterns),
        intensity_noise=log_uniform(rng, 3e-5, 2e-2),
        # Above 1, for light that misses the reference's mode.
        self_interference=log_uniform(rng, 1, 40),
    )


def random_scene(rng: np.random.Generator, shape: tuple[int, int]) -> Scene:
    weights = list(_SCENES.values())
    kind = rng.choice(len(weights) + 1, p=[*weights, 1 - sum(weights)])
    if kind < len(weights):
        return list(_SCENES)[kind](rng, shape)
    if rng.random() < 0.4:  # with any choroid, so that no usual one is learnt
        return clinical_scene(rng, shape, log_uniform(rng, 2.5, 5), log_uniform(rng, 6, 30))
    eye = random_eye(rng, drusen=rng.random() < 0.35, fluid=rng.random() < 0.3)
    axial_um = log_uniform(rng, 1.8, 7)
    eye = replace(eye, bm_depth=rng.uniform(450, max(0.7 * shape[0] * axial_um, 500)))
    centre = rng.normal(0, 900) + eye.disc_x * (rng.random() < 0.25)
    x = centre + (np.arange(shape[1]) - shape[1] / 2) * log_uniform(rng, 4, 35)
    return section(eye, x, rng.normal(0, 600), shape[0], axial_um)


def random_bscan(
    rng: np.random.Generator, scanner: Scanner, alines: int, floor_error_db: float = 0
) -> tuple[np.ndarray, Scanner, np.ndarray]:
    """Full-depth codes of a random scene, their profile with its `noise_db`, and a reference.

    The profile's floor is `floor_error_db` too high, and the reference is the same recording with
    noise at that floor.

    The fringe runs from about the noise, far below a coarse step, to more than the whole range.
    """
    # A bright interface on a flat background makes the sharpest ghosts, and is rare by chance.
    ghostly = not any(scanner.dispersion) and rng.random() < 0.3
    instrument = random_instrument(rng, scanner, swept=ghostly or rng.random() < 0.15)
    shape = (scanner.depths if rng.random() < 0.4 else min(scanner.depths, 512), alines)
    draw = random_scene
    if ghostly:
        draw = materials.surface if rng.random() < 0.6 else materials.films
    scene = draw(rng, shape)
    field = interfere(scene, instrument, rng)
    if rng.random() < 0.08:  # a level, still reflector across a part of the B-scan
        level = np.zeros(shape, np.complex64)
        level[rng.integers(10, shape[0]), : int(alines * rng.uniform(0.1, 0.45))] = 1
        level = to_spectrum(level, instrument)
        field += level * (field.real.std() + 1e-9) * log_uniform(rng, 0.3, 10) / np.abs(level).max()
    sigma = float(np.sqrt(np.mean(instrument.noise**2)))
    fringe = min(sigma * 10 ** (rng.triangular(-14, 22, 42) / 20), 0.3)
    if ghostly:
        fringe = log_uniform(rng, 0.008, 0.15)
    elif rng.random() < 0.015:
        fringe = 1e-9  # nothing in view
    level_db = 20 * np.log10(2 * fringe / (field.real.std() + 1e-9))
    seed = rng.integers(2**31)

    def recorded(noise_gain: float) -> np.ndarray:
        own = replace(instrument, noise=instrument.noise * noise_gain)
        return digitise(detect(field, own, level_db, np.random.default_rng(seed)), scanner.bits)

    codes = recorded(1)
    reference = recorded(10 ** (floor_error_db / 20)) if floor_error_db else codes
    # Most users measure noise_db in the emptiest part of an image, which need not be empty.
    noise_db = instrument.noise_db()
    if rng.random() < 0.7:
        measured = measure_noise_db(reconstruct_bscan(codes, scanner)[None, :, ::2])
        noise_db = min(measured, noise_db + 10)
    keys: dict[str, object] = {"noise_db": noise_db + rng.normal(0.2, 0.3) + floor_error_db}
    if rng.random() < 0.06:
        blank = digitise(detect(np.zeros_like(field), instrument, 0, rng), scanner.bits)
        keys["reference"] = tuple(blank.mean(axis=0).tolist())
    return codes, scanner.model_copy(update=keys), reference


def _spectrum(rng: np.random.Generator, samples: int) -> np.ndarray:
    """One to four emitters, with a ripple, and edges that the spectrometer or sweep cuts off."""
    spare = rng.uniform(1, 2.8) if rng.random() < 0.25 else 1  # a camera wider than the source
    u = np.linspace(-1, 1, samples) * spare
    count = int(rng.integers(1, 5))
    power = np.zeros(samples)
    for centre in (np.arange(count) - (count - 1) / 2) * 1.5 / count + rng.normal(0, 0.1, count):
        width = rng.uniform(0.45, 1.1) / count**0.8
        power += rng.uniform(0.5, 1) * np.exp(-(np.abs((u - centre) / width) ** rng.uniform(2, 4)))
    power *= np.exp(wander(rng, samples, samples / rng.uniform(6, 30)) * rng.uniform(0, 0.12))
    return power / power.max() + 1e-6
