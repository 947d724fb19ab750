"""What other designs of a cheap converter would have recorded, from a full-depth recording."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.optimize import minimize_scalar

from octmonai.metrics import psnr
from octmonai.scanner import Scanner
from octmonai.scanner.profile import blank_alines, check_bits
from octmonai.signal.background import background
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import resize, to_picture
from octmonai.signal.gridding import window_weights

_SHAPED_BITS = 2  # more than the converter has, to hold its codes once their shaping is undone
_CAUTION = 1.15  # bright A-lines get coarser steps than the median one, and noise costs most there


class Design(NamedTuple):
    subtraction: bool = False  # of the background, before the converter
    gain: bool = False  # set once, so that the signal fills the range
    dither: bool = False  # a known noise of one step, added before the converter and removed after
    shaping: bool = False  # the gain follows the spectrum's envelope, and eases for large fringes


DESIGNS = {
    "truncation": Design(),
    "dither": Design(dither=True),
    "gain": Design(gain=True),
    "subtraction+gain": Design(subtraction=True, gain=True),
    "subtraction+gain+dither": Design(subtraction=True, gain=True, dither=True),
    "subtraction+shaped gain": Design(subtraction=True, gain=True, shaping=True),
}


@dataclass(frozen=True)
class Converter:
    """Takes the decoded codes of `source`, and gives codes of `scanner`."""

    source: Scanner
    bits: int
    design: Design
    centre: float  # the source's code that goes to mid-range, where there is no subtraction
    gain: float = 1.0  # of small signals
    envelope: Any = 1.0  # with shaping, what the signal is divided by at each sample
    coarseness: float = 1.0  # and its usual step, in units of its finest

    @property
    def gain_db(self) -> float:
        """By how much its images' dBFS exceed the source's."""
        return float(20 * np.log10(self.gain / self.coarseness / 2**self._extra_bits))

    @property
    def scanner(self) -> Scanner:
        source, bits = self.source, self.bits + self._extra_bits
        keys: dict[str, Any] = {"dithered": self.design.dither}
        if source.reference:  # which this converter would have recorded too
            blank = blank_alines(source.reference, source.noise_db, source.bits)
            keys["reference"] = self(blank.astype(np.float32)).mean(axis=0, dtype=float)
        if source.noise_db is not None:
            keys["noise_db"] = source.noise_db + self.gain_db
        if source.display_db:
            keys["display_db"] = np.add(source.display_db, self.gain_db).tolist()
        return source.replace(bit_depth=bits, **keys)

    def __call__(self, codes: np.ndarray, seed: int = 0) -> np.ndarray:
        """One B-scan (aline, sample). With dither or shaping, the result holds fractions."""
        digitised = self._digitised(self._in_steps(codes, background(codes, self.source)), seed)
        middle = 2 ** (self.bits + self._extra_bits - 1)
        result = digitised / np.float32(self.coarseness) + np.float32(middle - 0.5)
        return result if self.design.dither or self.design.shaping else result.astype(np.uint16)

    def measured(self, examples: Sequence[np.ndarray]) -> "Converter":
        """With its `coarseness` for these B-scans, so that the restorer knows its noise."""
        if not self.design.shaping:
            return self
        weights = window_weights(self.source) ** 2
        signals = (self._in_steps(codes, background(codes, self.source)) for codes in examples)
        errors = np.concatenate([(self._digitised(x, 0) - x) ** 2 @ weights for x in signals])
        usual = max(float(12 * np.median(errors) / weights.sum()), 1) ** 0.5
        return replace(self, coarseness=_CAUTION * usual)

    @property
    def _extra_bits(self) -> int:
        return _SHAPED_BITS * self.design.shaping

    def _in_steps(self, codes: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
        centre = spectrum if self.design.subtraction else np.float32(self.centre)
        return (codes - centre) * np.float32(self.gain * 2.0 ** (self.bits - self.source.bits))

    def _digitised(self, signal: np.ndarray, seed: int) -> np.ndarray:
        """What the converter's codes stand for, in the signal's own units."""
        half, noise = 2 ** (self.bits - 1), np.float32(0)
        knee = max(half / 2, 4)  # in steps: where a shaped gain starts to ease
        if self.design.dither:
            noise = np.random.default_rng(seed).random(signal.shape, np.float32) - np.float32(0.5)  # type: ignore[assignment]
        if self.design.shaping:
            signal = knee * np.arcsinh(signal / (knee * self.envelope))
        found = np.floor(signal + noise).clip(-half, half - 1) + 0.5 - noise
        return knee * self.envelope * np.sinh(found / knee) if self.design.shaping else found


def fit_converter(
    examples: Sequence[np.ndarray],
    scanner: Scanner,
    bits: int,
    design: Design,
    imager: Callable[[np.ndarray, Scanner], np.ndarray] = reconstruct_bscan,
) -> Converter:
    """A gain is the one with which `imager` gives the truest pictures of the B-scans `examples`.

    That lets the largest fringes clip a little, in exchange for finer steps for all the rest.
    Restoration removes a step's noise but not clipping, so it calls for less gain.
    """
    check_bits(bits, scanner.bits)
    converter = Converter(scanner, bits, design, centre=2 ** (scanner.bits - 1) - 0.5)
    if not design.gain:
        return converter
    if not design.subtraction:  # the background must stay in range, so there is little to choose
        low, high = np.percentile(examples, [0.01, 99.99])
        gain = 2**scanner.bits / max(high - low, 1)
        return replace(converter, centre=float(low + high) / 2, gain=float(gain))
    fringes = np.concatenate([codes - background(codes, scanner) for codes in examples])
    spread = fringes.std(axis=1, keepdims=True) + 1e-3
    if design.shaping:
        power = np.mean((fringes / spread) ** 2, axis=0)
        power = uniform_filter1d(power, scanner.samples // 32 + 1)
        converter = replace(converter, envelope=np.sqrt(power.clip(0.04, 4)))
    truths = [resize(to_picture(reconstruct_bscan(codes, scanner), scanner)) for codes in examples]

    def with_gain(octaves: float) -> Converter:
        return replace(converter, gain=float(2**octaves)).measured(examples)

    def error(octaves: float) -> float:
        candidate = with_gain(octaves)
        own = candidate.scanner
        pictures = (resize(to_picture(imager(candidate(codes), own), own)) for codes in examples)
        return -sum(map(psnr, pictures, truths))

    # At most, a usual fringe or the noise fills the range.
    most = min(scanner.bits - np.log2(2 * np.median(spread)), -((scanner.noise_db or -80) + 12) / 6)
    bounds = most - 4.5, most
    found = minimize_scalar(error, bounds=bounds, method="bounded", options={"xatol": 0.15})
    return with_gain(found.x)
