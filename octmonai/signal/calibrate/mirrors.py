"""Calibration from a mirror at several depths.

A mirror at depth z gives the phase z k(p) + d(p) at camera pixel p. Across depths that is a
straight line in z at every pixel: its slope is the wavenumber, and its intercept the dispersion.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.fft import dct, idct
from scipy.ndimage import gaussian_filter1d

from octmonai.errors import InputError, note
from octmonai.scanner import Scanner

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

    bands: np.ndarray = np.zeros(spectra.shape)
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


def without_source(fringes: np.ndarray) -> np.ndarray:
    """Less the source's hump near zero delay, which A-lines share wherever their mirror lies."""
    samples = fringes.shape[1]
    power = np.abs(np.fft.rfft(fringes * np.hanning(samples))) ** 2
    power = gaussian_filter1d(power, samples / 800, axis=1)
    shared = np.percentile(power, 10, axis=0)
    own = power - 4 * shared
    heights, depths = own.max(axis=1), own.argmax(axis=1)
    mirrors = heights > np.maximum(1e-3 * heights.max(), 100 * np.median(power, axis=1))
    if mirrors.mean() < 0.25:  # one depth, so that the mirror is shared too
        return fringes
    before = shared[: int(0.7 * depths[mirrors].min())]
    end = np.flatnonzero(before > heights[mirrors].min() / 1000).max(initial=0)
    spectra = dct(fringes)  # whose even ends do not ring; it has two bins to a depth
    spectra[:, : 2 * end] = 0
    return idct(spectra)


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
        if (best := np.percentile(mirrors.shares, 75)) <= CLEAR:
            raise InputError(
                f"one sharp reflector explains only {best:.0%} of the fringe, so these are not a "
                "mirror, or a faint one. Give single-arm recordings as --background, crop the "
                "sweep's dead ends in the profile, or use --from sample for the dispersion alone."
            )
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
    weights = np.abs(fields).mean(axis=0)
    if (np.diff(wavenumber) <= 0).any():  # perhaps only in a sweep's dead ends, where no fit holds
        first, last = np.flatnonzero(weights > 0.12 * weights.max())[[0, -1]]
        wavenumber, phase = (_straight_beyond(own, first, last) for own in (wavenumber, phase))
    if (np.diff(wavenumber) <= 0).any():
        raise InputError(
            "the mirrors fit no one scanner. Record them all on one side of zero delay, within "
            "the depth range and without saturation."
        )
    # A part of the phase that is linear in wavenumber would only move the image in depth.
    phase -= np.polyval(np.polyfit(wavenumber, phase, 1, w=weights), wavenumber)
    even = np.linspace(wavenumber[0], wavenumber[-1], scanner.samples)
    return scanner.replace(
        resample=np.interp(even, wavenumber, np.arange(scanner.samples)),
        phase=np.interp(even, wavenumber, phase),
        wavelengths=None,
        dispersion=(),
        axial_um=scanner.spacing_um[1] and scanner.spacing_um[1] * scanner.refractive_index,
    )


def _straight_beyond(curve: np.ndarray, first: int, last: int) -> np.ndarray:
    steps = np.diff(curve)[np.arange(len(curve) - 1).clip(first, last - 1)]
    line = np.r_[0, steps.cumsum()]
    return line + curve[first] - line[first]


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
