"""A polarization-sensitive scanner, by Jones matrices, and an ordinary one to compare it with."""

from dataclasses import dataclass

import numpy as np

from octmonai.scanner import Scanner
from octmonai.simulate.instrument import Instrument, detect, digitise, focus, scatter, to_spectrum

LEVEL_DB = -38.0  # of a diffuse power of 1
_WHITE_DB = LEVEL_DB + 3
CIRCULAR = np.array([1, 1j]) / np.sqrt(2)


@dataclass(frozen=True)
class Specimen:
    """One B-scan of birefringent tissue. Every map has axes (depth, aline)."""

    diffuse: np.ndarray  # mean returned power
    birefringence: np.ndarray  # the difference of the two refractive indices
    axis: np.ndarray  # of the fast one, in radians
    scrambled: np.ndarray  # the share of the returned power that has lost its polarization
    tissue: np.ndarray  # numbered as in `tissues.NAMES`


def polarization_scanner(samples: int = 512) -> Instrument:
    """A 1310 nm spectral-domain scanner with two channels that differ in gain and phase."""
    u = np.linspace(-1, 1, samples)
    scanner = Scanner(
        samples=samples,
        bit_depth=12,
        dispersion=[9.0],
        axial_um=7.0,
        lateral_um=8.0,
        refractive_index=1.4,
        wavelength_nm=1310,
        channel_gain=0.92,
        channel_phase=0.4,
        simulated=True,
    )
    source = np.exp(-((u / 0.8) ** 2))
    return Instrument(
        scanner,
        background=0.02 + 0.6 * source,
        envelope=source,
        noise=2.2e-3 * np.sqrt(source + 0.15),
        beam_alines=0.6,
        self_interference=0.1,
    ).with_levels(_WHITE_DB)


def ordinary_scanner(samples: int = 512) -> Instrument:
    """A swept source with one channel: narrower in band, wider in beam, and noisier."""
    return Instrument(
        polarization_scanner(samples).scanner.replace(wavelength_nm=1300, dispersion=[-4.0]),
        background=np.full(samples, 0.5),
        envelope=np.exp(-((np.linspace(-1, 1, samples) / 0.6) ** 2)),
        noise=np.full(samples, 2.4e-3),
        roll_off_db=3,
        beam_alines=0.85,
        self_interference=0,
    ).with_levels(_WHITE_DB)


def round_trip(specimen: Specimen, scanner: Scanner) -> np.ndarray:
    """The Jones matrix (2, 2, depth, aline) of the way to the middle of each pixel and back."""
    _, depth_um, _ = scanner.spacing_um
    assert depth_um and scanner.centre_nm
    # Half a pixel is the retarder [[a, b], [-b*, a*]], and so is any product of them.
    half = np.float32(500 * np.pi * depth_um / scanner.centre_nm) * specimen.birefringence
    turn = 2 * specimen.axis
    steps_a = np.cos(half) + 1j * np.sin(half) * np.cos(turn)
    steps_b = 1j * np.sin(half) * np.sin(turn)
    a, b = np.ones_like(steps_a[0]), np.zeros_like(steps_a[0])
    down = np.empty((2, *half.shape), np.complex64)
    for row, (c, d) in enumerate(zip(steps_a, steps_b, strict=True)):
        down[:, row] = a, b = c * a - d * b.conj(), c * b + d * a.conj()
        a, b = c * a - d * b.conj(), c * b + d * a.conj()
    a, b = down
    cross = a * b - (a * b).conj()  # the way back is the way down, transposed
    return np.array([[a * a + b.conj() ** 2, cross], [cross, b * b + a.conj() ** 2]])


def record_channels(
    specimen: Specimen, instrument: Instrument, rng: np.random.Generator, level_db: float = LEVEL_DB
) -> np.ndarray:
    """Codes (channel, aline, sample), with circular light on the sample."""
    scanner = instrument.scanner
    second = -1j * scanner.channel_gain * np.exp(1j * scanner.channel_phase) * CIRCULAR
    return _record(specimen, instrument, CIRCULAR, [CIRCULAR.conj(), second], rng, level_db)


def record_one_state(
    specimen: Specimen, instrument: Instrument, rng: np.random.Generator
) -> np.ndarray:
    """Codes (aline, sample) of an ordinary scanner, in which birefringence shows as banding.

    Its light has whatever state the fibre left it in, and its reference is matched to a mirror.
    """
    state = rng.standard_normal(4).view(complex)
    state /= np.linalg.norm(state)
    return _record(specimen, instrument, state, [state.conj()], rng, LEVEL_DB)[0]


def _record(
    specimen: Specimen,
    instrument: Instrument,
    state: np.ndarray,
    analysers: list[np.ndarray],
    rng: np.random.Generator,
    level_db: float,
) -> np.ndarray:
    jones = round_trip(specimen, instrument.scanner)
    returned = np.einsum("ijda,j->ida", jones, state.astype(np.complex64))
    returned *= scatter(specimen.diffuse * (1 - specimen.scrambled), rng)
    returned += [scatter(specimen.diffuse * specimen.scrambled / 2, rng) for _ in range(2)]
    channels = []
    for analyser in analysers:
        field = focus(np.tensordot(analyser.astype(np.complex64), returned, 1), instrument)
        signal = detect(to_spectrum(field, instrument), instrument, level_db, rng)
        channels.append(digitise(signal, instrument.scanner.bits))
    return np.array(channels)
