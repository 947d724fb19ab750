"""From a scene to the codes that a scanner would record of it."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft
from scipy.ndimage import convolve1d, gaussian_filter1d

from octmonai.scanner import Scanner
from octmonai.signal.display import BLACK_BELOW_NOISE_DB
from octmonai.signal.gridding import make_grid, window_weights
from octmonai.simulate.scene import Scene, wander


@dataclass(frozen=True)
class Instrument:
    """A `Scanner`, and the physics that its profile leaves out.

    Levels are shares of the converter's range, and arrays have a value for each camera
    pixel.
    """

    scanner: Scanner
    background: np.ndarray  # with the sample arm blocked, fixed patterns included
    envelope: np.ndarray  # of the fringe, at most 1
    noise: np.ndarray  # standard deviation of shot and read noise
    roll_off_db: float = 8.0  # sensitivity lost at the deepest bin
    beam_alines: float = 0.5  # the beam's standard deviation; 0 makes A-lines independent
    intensity_noise: float = 0.0  # of the source's power, from one A-line to the next
    self_interference: float = 1.0  # of the sample's light; 0 with balanced detection
    drift: float = 0.0  # of the same, slowly along the B-scan
    trigger_jitter: float = 0.0  # of a sweep's start, in samples
    crosstalk: float = 0.0  # share of a pixel's noise that reaches each neighbour
    nonlinearity: float = 0.0  # of the detector, as a share of its range

    def roll_off(self) -> np.ndarray:
        """The share of the fringe's amplitude that is left at each depth."""
        return 10 ** (-self.roll_off_db / 20 * np.linspace(0, 1, self.scanner.depths) ** 2)

    def noise_db(self) -> float:
        """The median level of empty depths, with the full-depth converter's own noise."""
        # Crosstalk tilts the floor. This is its level nine tenths of the way down.
        response = 1 - 2 * self.crosstalk * (1 - np.cos(0.9 * np.pi))
        variance = (self.noise * response) ** 2 + 4.0**-self.scanner.bits / 12
        return float(10 * np.log10(np.log(2) * window_weights(self.scanner) ** 2 @ variance))

    def with_levels(self, white_db: float) -> "Instrument":
        """With its own noise floor in its profile, and a display range from there to `white_db`."""
        noise_db = round(self.noise_db(), 1)
        display_db = (noise_db - BLACK_BELOW_NOISE_DB, white_db)
        return replace(self, scanner=self.scanner.replace(noise_db=noise_db, display_db=display_db))


def record(
    scene: Scene, instrument: Instrument, level_db: float, rng: np.random.Generator
) -> np.ndarray:
    """Codes (aline, sample) in which a diffuse power of 1 near zero delay reads `level_db` dBFS."""
    signal = detect(interfere(scene, instrument, rng), instrument, level_db, rng)
    return digitise(signal, instrument.scanner.bits)


def interfere(scene: Scene, instrument: Instrument, rng: np.random.Generator) -> np.ndarray:
    """The sample's complex field at each camera pixel, axes (aline, sample)."""
    field = focus(scatter(scene.diffuse, rng), instrument)
    for depth, power in scene.glints:
        _add_glint(field, depth, power, rng)
    if instrument.beam_alines < 0.2 or rng.random() < 0.5:  # the sample moves between A-lines
        field *= np.exp(1j * np.cumsum(rng.normal(0, 0.5, field.shape[1]))).astype(np.complex64)
    return to_spectrum(field, instrument)


def scatter(power: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random complex amplitude (depth, aline) of that mean power: speckle."""
    field = rng.standard_normal((len(power), 2 * power.shape[1]), np.float32).view(np.complex64)
    field *= np.sqrt(power / 2)
    return field


def focus(field: np.ndarray, instrument: Instrument) -> np.ndarray:
    """Blur a field across A-lines by the beam, keeping the power of its speckle."""
    if (beam := instrument.beam_alines) <= 0.2:
        return field
    pairs = field.view(np.float32).reshape(*field.shape, 2)
    kept = np.linalg.norm(gaussian_filter1d(np.eye(1, 65, 32)[0], beam))
    return (gaussian_filter1d(pairs, beam, axis=1) / np.float32(kept)).view(np.complex64)[..., 0]


def to_spectrum(field: np.ndarray, instrument: Instrument) -> np.ndarray:
    """From (depth, aline) to (aline, sample): the reconstruction's transform, run backward."""
    (depths, alines), grid = field.shape, make_grid(instrument.scanner)
    gains = (instrument.roll_off() / grid.taper).astype(np.float32)
    spectrum = np.zeros((grid.size, alines), np.complex64)
    spectrum[grid.frequencies[:depths]] = field * gains[:depths, None]
    even = scipy.fft.ifft(spectrum, axis=0, norm="forward", overwrite_x=True)
    return (grid.matrix().conj() @ even).T


def detect(
    field: np.ndarray, instrument: Instrument, level_db: float, rng: np.random.Generator
) -> np.ndarray:
    """The detector's signal, as a share of the converter's range."""
    background, envelope = np.array([instrument.background, instrument.envelope], np.float32)
    weights = window_weights(instrument.scanner)
    passed = np.linalg.norm(weights * envelope) * len(envelope) ** 0.5 / 2
    field = field * (envelope * np.float32(10 ** (level_db / 20) / passed))
    # S |1 + a|^2 is the background S, the fringe 2 S Re(a), and the sample's own S |a|^2.
    own = np.abs(field) ** 2 / (4 * np.maximum(background, envelope * background.max() / 2) + 1e-3)
    signal = background + field.real + np.minimum(np.float32(instrument.self_interference) * own, 1)
    lines = (len(field), 1)
    signal *= 1 + np.float32(instrument.intensity_noise) * rng.standard_normal(lines, np.float32)
    if instrument.drift:
        signal *= (
            1 + np.float32(instrument.drift) * wander(rng, len(field), len(field) / 2)[:, None]
        )
    jitter = np.float32(instrument.trigger_jitter) * rng.standard_normal(lines, np.float32)
    signal += jitter * np.gradient(background)
    noise = rng.standard_normal(signal.shape, np.float32) * instrument.noise.astype(np.float32)
    if share := instrument.crosstalk:
        noise = convolve1d(noise, [share, 1 - 2 * share, share], axis=1)
    signal += noise
    return signal - np.float32(instrument.nonlinearity) * signal * (signal - 1)


def digitise(signal: np.ndarray, bits: int) -> np.ndarray:
    """The codes of an ideal converter, which saturates at both ends."""
    return np.ascontiguousarray(np.clip(signal * 2**bits, 0, 2**bits - 1), np.uint16)


def _add_glint(
    field: np.ndarray, depth: np.ndarray, power: np.ndarray, rng: np.random.Generator
) -> None:
    """A reflector between two depth bins: a windowed sinc about the middle wavenumber."""
    rows = np.floor(depth).astype(int) + np.arange(-5, 7)[:, None]
    offset = depth - rows
    # A bin is some waves deep, so the phase turns quickly along a tilted interface.
    phase = 2 * np.pi * (rng.uniform(4, 16) * depth + rng.random()) + np.pi * offset
    value = np.sqrt(power) * np.sinc(offset) * np.cos(np.pi * offset / 12) ** 2 * np.exp(1j * phase)
    seen = (rows >= 0) & (rows < len(field))
    field[rows[seen], np.nonzero(seen)[1]] += value[seen]
