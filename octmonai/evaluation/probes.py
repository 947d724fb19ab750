"""Faint reflectors and thin shadows, put into a user's own fringes to see what survives."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter, uniform_filter1d

from octmonai.scanner import Scanner
from octmonai.signal.background import background
from octmonai.signal.display import BLACK_BELOW_NOISE_DB
from octmonai.signal.gridding import dispersion_phase, window_weights
from octmonai.signal.reconstruction import reconstruct_bscan

Imager = Callable[[np.ndarray], np.ndarray]  # from full-depth codes to an image in their dBFS
WIDTH, FEWEST_ALINES = 3, 24
_PITCH, _SHADOW_PITCH = 8, 24  # A-lines
_LADDER_DB = np.arange(-9, 55, 3)  # above the noise floor
_AMPLITUDES = np.r_[10 ** (_LADDER_DB / 20), np.zeros(10)]  # the last are the empty places
_REFLECTORS, _FALSE_ALARMS = 24 * len(_AMPLITUDES), 0.05


class _Trial(NamedTuple):
    codes: np.ndarray
    rows: np.ndarray  # of each reflector
    columns: np.ndarray  # (reflector, A-line)
    rungs: np.ndarray


class Probes:
    """Some full-depth `bscans` of a scanner whose levels are known, with and without probes."""

    def __init__(self, bscans: Sequence[np.ndarray], scanner: Scanner, seed: int = 0) -> None:
        assert scanner.noise_db is not None
        self.bscans, self.scanner, self.floor = bscans, scanner, scanner.noise_db
        self.images = [reconstruct_bscan(codes, scanner) for codes in bscans]
        rng, self.trials, placed = np.random.default_rng(seed), list[_Trial](), 0
        while placed < _REFLECTORS:
            self.trials.append(self._with_reflectors(len(self.trials) % len(bscans), placed, rng))
            placed += len(self.trials[-1].rows)
        self.shadowed = [self._with_shadows(codes) for codes in bscans]

    def measure(self, imager: Imager) -> tuple[float, float]:
        """The level in dBFS at which half of the reflectors stand out from 95% of the empty
        places, and how many decibels darker the shadows are in bright tissue."""
        black = self.floor - BLACK_BELOW_NOISE_DB
        plain = [np.maximum(imager(codes), black) for codes in self.bscans]
        found = np.concatenate(
            [
                np.maximum(imager(t.codes)[t.rows[:, None], t.columns], black).mean(axis=1)
                for t in self.trials
            ]
        )
        rungs = np.concatenate([trial.rungs for trial in self.trials])
        # The empty places lie among the reflectors, which may sway a restorer for all alike.
        seen = found > np.quantile(found[rungs >= len(_LADDER_DB)], 1 - _FALSE_ALARMS)
        hits = (np.bincount(rungs, seen) / np.bincount(rungs))[: len(_LADDER_DB)]
        shares = (hits - _FALSE_ALARMS) / (1 - _FALSE_ALARMS)
        # Spearman and Kärber's estimate of where a rising curve passes a half.
        threshold = self.floor + _LADDER_DB[-1] + 3 * (0.5 - shares.sum())

        darkening = []
        for before, (codes, columns), full in zip(plain, self.shadowed, self.images, strict=True):
            level = uniform_filter(full, 5)[self.scanner.shown][:, columns]
            change = (before - np.maximum(imager(codes), black))[self.scanner.shown][:, columns]
            darkening.append(change[level >= min(self.floor + 10, np.quantile(level, 0.99))])
        return float(threshold), float(np.concatenate(darkening).mean())

    def _with_reflectors(self, bscan: int, placed: int, rng: np.random.Generator) -> _Trial:
        codes, scanner = self.bscans[bscan], self.scanner
        columns = np.arange(rng.integers(_PITCH), len(codes) - WIDTH, _PITCH)[:, None] + range(
            WIDTH
        )
        shown = np.arange(scanner.depths)[scanner.shown]
        levels = uniform_filter1d(self.images[bscan][shown].mean(axis=1), 9)
        rows = rng.choice(shown[levels <= np.quantile(levels, 0.2)], len(columns))
        rungs = rng.permutation((placed + np.arange(len(columns))) % len(_AMPLITUDES))

        # A real reflector's fringe has the envelope of the sample's.
        envelope = np.sqrt(uniform_filter1d(codes.var(axis=0), scanner.samples // 16).clip(1e-9))
        envelope *= 2 ** (scanner.bits + 1) / (window_weights(scanner) @ envelope)
        depths = scanner.depths - 1 - rows if scanner.flip_depth else rows
        phase = np.outer(depths, 2 * np.pi * scanner.places() / scanner.samples) + dispersion_phase(
            scanner
        )
        waves = np.cos(phase[:, None] + rng.uniform(0, 2 * np.pi, (*columns.shape, 1))) * envelope
        probed = codes.astype(np.float32)
        probed[columns] += 10 ** (self.floor / 20) * _AMPLITUDES[rungs, None, None] * waves
        return _Trial(probed.clip(0, 2**scanner.bits - 1), rows, columns, rungs)

    def _with_shadows(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts = np.arange(_SHADOW_PITCH // 2, len(codes) - WIDTH, _SHADOW_PITCH)
        columns, shadowed = (starts[:, None] + range(WIDTH)).ravel(), codes.astype(np.float32)
        shadowed[columns] = (shadowed[columns] + background(codes, self.scanner)) / 2  # 6 dB less
        return shadowed, columns
