"""Calibration from a mirror at several depths.

A mirror at depth z gives the phase z k(p) + d(p) at camera pixel p. Across depths that is a
straight line in z at every pixel: its slope is the wavenumber, and its intercept the dispersion.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.ndimage import gaussian_filter1d

from octmonai.errors import InputError, note
from octmonai.scanner import Scanner
from octmonai.signal.gridding import dispersion_phase, window_weights

_DEGREE = 4
CLEAR = 0.75  # the share at which an A-line is a mirror's
_LEAST_SPREAD = 0.06  # of the depth range, between the shallowest mirror and the deepest


class Mirrors(NamedTuple):
    fields: np.ndarray  # (aline, sample): each reflector's complex fringe, alone
    terms: np.ndarray  # (aline, degree): of the Legendre series of its phase
    shares: np.ndarray  # of each A-line's fringe power that one sharp reflector explains

    @property
    def depths(self) -> np.ndarray:
        return self.terms[:, 1] / np.pi


def isolate(fringes: np.ndarray) -> Mirrors:
    """The one strong reflector in each A-line, however much chirp has smeared it."""
    samples = fringes.shape[1]
    u, first = np.linspace(-1, 1, samples), samples // 64 + 2  # the source's shape lies before
    edges = np.clip((1 - np.abs(u)) / 0.06, 0, 1)
    spectra = np.fft.fft((fringes - gaussian_filter1d(fringes, samples / 64, axis=1)) * edges)
    power = np.abs(spectra[:, : samples // 2]) ** 2
    power[:, :first] = 0
    power = np.maximum(power - np.median(power, axis=1, keepdims=True) / np.log(2), 0)
    smooth = gaussian_filter1d(power, samples / 800, axis=1)

    bands = np.zeros(spectra.shape)
    for band, line in zip(bands, smooth, strict=True):
        peak = int(line.argmax())
        faint = np.flatnonzero(line < line[peak] / 100)
        low = faint[faint < peak].max(initial=first)
        high = faint[faint > peak].min(initial=len(line))
        margin = (high - low) // 3 + 2
        band[max(low - margin, first) : min(high + margin, len(line))] = 1
    shares = (power * bands[:, : samples // 2]).sum(axis=1) / (power.sum(axis=1) + 1e-30)
    fields, basis = np.fft.ifft(spectra * bands), legendre.legvander(u, _DEGREE)
    terms = np.array([_fit_phase(field, basis) for field in fields])
    strength = np.abs(fields) * np.hanning(samples)
    focused = np.abs((strength * fields * np.exp(-1j * (terms @ basis.T))).sum(axis=1))
    coherence = focused / ((strength * np.abs(fields)).sum(axis=1) + 1e-30)
    return Mirrors(fields, terms, shares * coherence**2)


def are_at_several_depths(mirrors: Mirrors) -> bool:
    clear = mirrors.depths[mirrors.shares > CLEAR]
    # A folder of mirrors often holds the single-arm recordings too, two for each mirror.
    if len(clear) < 2 or (
        np.mean(mirrors.shares > CLEAR) < 0.7 and np.mean(mirrors.shares > 0.95) < 0.25
    ):
        return False
    return bool(np.ptp(np.percentile(clear, [5, 95])) > _LEAST_SPREAD * mirrors.fields.shape[1] / 2)


def calibrate_from_mirrors(mirrors: Mirrors, scanner: Scanner) -> Scanner:
    """The scanner with new `resample` and `phase`, from mirrors on one side of zero delay."""
    if not are_at_several_depths(mirrors):
        raise InputError(
            "these are not a mirror at two or more depths, at least 6% of the range apart. "
            "Record such, or use --from sample to find the dispersion alone."
        )
    fields, terms, _ = (part[mirrors.shares > CLEAR] for part in mirrors)
    places = (terms[:, 1] - terms[:, 1].min()) / np.ptp(terms[:, 1])
    if (np.abs(places - 0.5) > 0.4).all():
        note(
            "Two mirrors always come out sharp, even from opposite sides of zero delay, where the "
            "calibration is wrong. Record a third depth between them to check it."
        )
    u = np.linspace(-1, 1, scanner.samples)
    basis = legendre.legvander(u, _DEGREE)
    # A median of slopes, since a mirror that is too deep aliases and a saturated one distorts.
    lines = np.array([_robust_line(terms[:, 1], terms[:, n]) for n in range(2, _DEGREE + 1)])
    wavenumber, phase = u + basis[:, 2:] @ lines[:, 0], basis[:, 2:] @ lines[:, 1]
    if (np.diff(wavenumber) <= 0).any():
        raise InputError(
            "the mirrors fit no one scanner. Record them all on one side of zero delay, within "
            "the depth range and without saturation."
        )
    # A part of the phase that is linear in wavenumber would only move the image in depth.
    weights = np.abs(fields).mean(axis=0)
    phase -= np.polyval(np.polyfit(wavenumber, phase, 1, w=weights), wavenumber)
    even = np.linspace(wavenumber[0], wavenumber[-1], scanner.samples)
    return scanner.replace(
        resample=np.interp(even, wavenumber, np.arange(scanner.samples)),
        phase=np.interp(even, wavenumber, phase),
        wavelengths=None,
        dispersion=(),
        axial_um=scanner.spacing_um[1] and scanner.spacing_um[1] * scanner.refractive_index,
    )


def peaks(fringes: np.ndarray, scanner: Scanner) -> np.ndarray:
    """Each A-line's (depth, width at half amplitude, height in dBFS), to a fraction of a bin."""
    places, first = scanner.places(), scanner.samples // 64 + 2
    weighted = fringes * window_weights(scanner) * np.exp(-1j * dispersion_phase(scanner))
    order, pixels = np.argsort(places), np.arange(len(places))
    rough = np.abs(np.fft.fft([np.interp(pixels, places[order], w[order]) for w in weighted]))
    offsets = np.linspace(-1, 1, 801) * max(scanner.samples / 32, 24)
    waves = np.exp(-2j * np.pi * np.outer(places, offsets) / scanner.samples).astype(np.complex64)
    centres = first + rough[:, first : scanner.depths].argmax(axis=1)
    centred = weighted * np.exp(-2j * np.pi * np.outer(centres, places) / scanner.samples)
    found = []
    for centre, shape in zip(centres, np.abs(centred.astype(np.complex64) @ waves), strict=True):
        half = shape.max() / 2
        left, right = np.clip(np.flatnonzero(shape >= half)[[0, -1]], 1, len(shape) - 2)
        edges = [
            np.interp(half, shape[[at + out, at]], offsets[[at + out, at]])
            for at, out in ((left, -1), (right, 1))
        ]
        height = 20 * np.log10(shape.max() / 2**scanner.bits + 1e-12)
        found.append((centre + offsets[shape.argmax()], edges[1] - edges[0], height))
    return np.array(found)


def _fit_phase(field: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The polynomial that the fringe's phase follows, weighted as the image will weigh it."""
    amplitude = np.abs(field) * np.hanning(len(field))
    weights = np.sqrt(amplitude) * (np.abs(field) > 0.12 * np.abs(field).max())
    solve = np.linalg.pinv(basis * weights[:, None]) * weights
    # The turn from pixel to pixel needs no unwrapping, so a gap in the spectrum does no harm.
    turns = field[1:] * field[:-1].conj()
    slopes = np.diff(basis[:, 1:], axis=0) * np.abs(turns)[:, None]
    terms = np.r_[0, np.linalg.lstsq(slopes, np.angle(turns) % (2 * np.pi) * np.abs(turns))[0]]
    for unwrap in (True, False, False):
        left = field * np.exp(-1j * (basis @ terms))
        if unwrap:
            smooth = gaussian_filter1d(left, len(field) / 200)
            terms += solve @ np.unwrap(np.angle(smooth))
        else:
            terms += solve @ np.angle(left)
    return terms


def _robust_line(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    apart = np.abs(x[:, None] - x) > np.ptp(x) / 4
    slope = np.median((y[:, None] - y)[apart] / (x[:, None] - x)[apart])
    misses = np.abs(y - slope * x - np.median(y - slope * x))
    near = misses <= max(5 * np.median(misses), 0.3)
    kept = near if np.ptp(x[near]) > np.ptp(x) / 4 else slice(None)
    return np.polyfit(x[kept], y[kept], 1)
