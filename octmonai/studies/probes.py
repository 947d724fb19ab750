"""Faint reflectors and thin shadows, put into a user's own fringes to see what survives."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter, uniform_filter1d

from octmonai.scanner import Scanner
from octmonai.signal.background import background
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import BLACK_BELOW_NOISE_DB
from octmonai.signal.gridding import dispersion_phase, window_weights

Imager = Callable[[np.ndarray], np.ndarray]  # from full-depth codes to an image in their dBFS
WIDTH, FEWEST_ALINES = 3, 24
_PITCH, _SHADOW_PITCH = 8, 24  # A-lines
_RUNG_DB = 5
_LADDER_DB = np.arange(-15, 60, _RUNG_DB)  # above the noise floor
_PLACES = 40  # at least, for each level


class _Trial(NamedTuple):
    """One B-scan twice, with reflectors of one level at every other place and then at the rest."""

    codes: np.ndarray
    rows: np.ndarray  # of each place
    columns: np.ndarray  # (place, A-line)


class Measured(NamedTuple):
    threshold: float
    darkening: float
    threshold_error: float  # standard errors
    darkening_error: float


def standard_error(values: Sequence[float]) -> float:
    return float(np.std(values, ddof=1) / len(values) ** 0.5) if len(values) > 1 else 0.0


class Probes:
    """Some full-depth `bscans` of a scanner whose levels are known, with and without probes."""

    def __init__(self, bscans: Sequence[np.ndarray], scanner: Scanner, seed: int = 0) -> None:
        assert scanner.noise_db is not None
        self.bscans, self.scanner, self.floor = bscans, scanner, scanner.noise_db
        self.images = [reconstruct_bscan(codes, scanner) for codes in bscans]
        rng, count = np.random.default_rng(seed), -(-_PLACES * _PITCH // len(bscans[0]))
        self.rungs = [
            [
                self._with_reflectors(int(rng.integers(len(bscans))), level, rng)
                for _ in range(count)
            ]
            for level in _LADDER_DB.tolist()
        ]
        self.shadowed = [self._with_shadows(codes) for codes in bscans]

    def measure(self, imager: Imager) -> Measured:
        """The level in dBFS at which a reflector outshines an empty place three times in four, and
        how many decibels darker the shadows are in bright tissue."""
        black = self.floor - BLACK_BELOW_NOISE_DB
        shares = [self._seen(imager, trials, black) for trials in self.rungs]
        # Spearman and Kärber's estimate of where a rising curve passes a half.
        threshold = self.floor + _LADDER_DB[-1] + _RUNG_DB * (0.5 - sum(shares))

        plain = [np.maximum(imager(codes), black) for codes in self.bscans]
        darkening = []
        for before, (codes, columns), full in zip(plain, self.shadowed, self.images, strict=True):
            level = uniform_filter(full, 5)[self.scanner.shown][:, columns]
            change = (before - np.maximum(imager(codes), black))[self.scanner.shown][:, columns]
            darkening.append(change[level >= min(self.floor + 10, np.quantile(level, 0.99))])
        # A rung's share compares so many reflectors with as many empty places.
        counts = [sum(len(rows) for _, rows, _ in trials) for trials in self.rungs]
        variance = sum(2 * (1 - s**2) / (3 * n) for s, n in zip(shares, counts, strict=True))
        means = [float(own.mean()) for own in darkening if own.size]
        return Measured(
            float(threshold),
            float(np.concatenate(darkening).mean()),
            _RUNG_DB * variance**0.5,
            standard_error(means),
        )

    @staticmethod
    def _seen(imager: Imager, trials: list[_Trial], black: float) -> float:
        """From 0, if reflectors look like empty places, to 1. Both lie among other reflectors,
        which may sway a restorer."""
        present, absent = [], []
        for codes, rows, columns in trials:
            for side in (0, 1):
                found = np.maximum(imager(codes[side])[rows[:, None], columns], black).mean(axis=1)
                present.append(found[side::2])
                absent.append(found[1 - side :: 2])
        return float(np.sign(np.concatenate(present)[:, None] - np.concatenate(absent)).mean())

    def _with_reflectors(self, bscan: int, level_db: float, rng: np.random.Generator) -> _Trial:
        codes, scanner = self.bscans[bscan], self.scanner
        starts = np.arange(rng.integers(_PITCH), len(codes) - WIDTH, _PITCH)
        columns = starts[:, None] + range(WIDTH)
        shown = np.arange(scanner.depths)[scanner.shown]
        levels = uniform_filter1d(self.images[bscan][shown].mean(axis=1), 9)
        rows = rng.choice(shown[levels <= np.quantile(levels, 0.2)], len(columns))

        # A real reflector's fringe has the envelope of the sample's.
        envelope = np.sqrt(uniform_filter1d(codes.var(axis=0), scanner.samples // 16).clip(1e-9))
        envelope *= 2 ** (scanner.bits + 1) / (window_weights(scanner) @ envelope)
        depths = scanner.depths - 1 - rows if scanner.flip_depth else rows
        phase = np.outer(depths, 2 * np.pi * scanner.places() / scanner.samples)
        phase += dispersion_phase(scanner)
        waves = np.cos(phase[:, None] + rng.uniform(0, 2 * np.pi, (*columns.shape, 1))) * envelope
        # Spread over their steps, since a faint reflector would move no whole number to the next.
        probed = np.array([codes + rng.uniform(-0.5, 0.5, codes.shape)] * 2, np.float32)
        for side in (0, 1):
            probed[side, columns[side::2]] += 10 ** ((self.floor + level_db) / 20) * waves[side::2]
        return _Trial(probed.clip(0, 2**scanner.bits - 1), rows, columns)

    def _with_shadows(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts = np.arange(_SHADOW_PITCH // 2, len(codes) - WIDTH, _SHADOW_PITCH)
        columns, shadowed = (starts[:, None] + range(WIDTH)).ravel(), codes.astype(np.float32)
        shadowed[columns] = (shadowed[columns] + background(codes, self.scanner)) / 2  # 6 dB less
        return shadowed, columns
