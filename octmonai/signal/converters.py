"""What other designs of a cheap converter would have recorded, from a full-depth recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from octmonai.scanner import Scanner
from octmonai.scanner.profile import check_bits
from octmonai.signal.background import background
from octmonai.signal.display import to_picture
from octmonai.signal.reconstruction import reconstruct_bscan


class Design(NamedTuple):
    subtraction: bool = False  # of the background, before the converter
    gain: bool = False  # one for the whole recording, which lets the signal fill the range
    dither: bool = (
        False  # a known noise of one step, added before the converter and taken off after
    )


DESIGNS = {
    "truncation": Design(),
    "dither": Design(dither=True),
    "gain": Design(gain=True),
    "subtraction": Design(subtraction=True),
    "subtraction+gain": Design(subtraction=True, gain=True),
    "subtraction+gain+dither": Design(subtraction=True, gain=True, dither=True),
}


@dataclass(frozen=True)
class Converter:
    """Takes the decoded codes of `source`, and gives codes of `scanner`."""

    source: Scanner
    bits: int
    design: Design
    centre: float  # the source's code that goes to mid-range, where there is no subtraction
    gain: float = 1.0

    @property
    def gain_db(self) -> float:
        """By how much its images' dBFS exceed the source's."""
        return float(20 * np.log10(self.gain))

    @property
    def scanner(self) -> Scanner:
        source, keys = self.source, {}
        if source.reference:
            reference = np.array(source.reference)
            keys["reference"] = self._in_steps(reference, reference) - 0.5
        if source.noise_db is not None:
            keys["noise_db"] = source.noise_db + self.gain_db
        if source.display_db:
            keys["display_db"] = np.add(source.display_db, self.gain_db).tolist()
        return source.replace(bit_depth=self.bits, **keys)

    def __call__(self, codes: np.ndarray, seed: int = 0) -> np.ndarray:
        """One B-scan (aline, sample). With dither the result holds fractions."""
        signal, top = self._in_steps(codes, background(codes, self.source)), 2**self.bits - 1
        if not self.design.dither:
            return signal.clip(0, top).astype(np.uint16)
        noise = np.random.default_rng(seed).random(codes.shape, np.float32) - np.float32(0.5)
        return np.floor(signal + noise).clip(0, top) - noise

    def _in_steps(self, codes: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
        centre = spectrum if self.design.subtraction else np.float32(self.centre)
        scale = np.float32(self.gain * 2.0 ** (self.bits - self.source.bits))
        return (codes - centre) * scale + np.float32(2 ** (self.bits - 1))


def fit_converter(
    examples: Sequence[np.ndarray], scanner: Scanner, bits: int, design: Design
) -> Converter:
    """A gain is the one with which the B-scans in `examples` give the truest pictures.

    That lets the largest fringes clip a little, in exchange for finer steps for all the rest.
    """
    check_bits(bits, scanner.bits)
    converter = Converter(scanner, bits, design, centre=2 ** (scanner.bits - 1) - 0.5)
    if not design.gain:
        return converter
    spectra = [background(codes, scanner) for codes in examples]
    converter = replace(converter, centre=float(np.min(spectra) + np.max(spectra)) / 2)
    truths = [to_picture(reconstruct_bscan(codes, scanner), scanner) for codes in examples]

    def error(octaves: float) -> float:
        candidate = replace(converter, gain=float(2**octaves))
        own = candidate.scanner
        pictures = (to_picture(reconstruct_bscan(candidate(codes), own), own) for codes in examples)
        return sum(float(np.mean((a - b) ** 2)) for a, b in zip(pictures, truths, strict=True))

    # Past this, the noise alone would fill the range.
    most = max(min(-((scanner.noise_db or -80) + 20) / 6.02, 10), 0)
    best = min(np.arange(0, most + 0.01, 0.75), key=error)
    return replace(converter, gain=float(2 ** min(best + np.linspace(-0.5, 0.5, 5), key=error)))
