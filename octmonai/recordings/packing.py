"""Writing a recording and its scanner profile as one small `.octz` file."""

import math
import shutil
import zlib
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from octmonai.codec.lossless import encode_lossless
from octmonai.codec.lossy import lossy_encoder
from octmonai.codec.payloads import decode_bscan, encode_bscan, encode_profile
from octmonai.codec.quality import Quality, measure_quality
from octmonai.codec.rate import Fit, fit_step
from octmonai.codec.workers import in_order
from octmonai.errors import InputError, note
from octmonai.io.atomic import atomic, protect
from octmonai.io.octz import HEAD_BYTES, PROFILE, SUFFIX, is_packed, make_record
from octmonai.recordings.finding import Paths
from octmonai.recordings.opening import Profile
from octmonai.recordings.sources import Source, open_source
from octmonai.scanner import Scanner
from octmonai.signal.evidence import FULL_BITS

RATES = (0.1, 16)
_AIM, _PROMISE = 0.015, 0.03  # how near the rate a file is meant to come, and must come

Encoder = Callable[[np.ndarray], list[np.ndarray]]


@dataclass(frozen=True)
class Packed:
    """What `pack` wrote. `quality` is None for a lossless file."""

    path: Path
    size: int  # in bytes
    rate: float  # in bits per sample, of the whole file
    quality: Quality | None

    def __str__(self) -> str:
        size = f"{self.path}: {self.size:,} bytes, {self.rate:.2f} bits per sample"
        if not (quality := self.quality):
            return f"{size}, lossless"
        return (
            f"{size}, LOSSY\nagainst the original's images: PSNR {quality.psnr:.1f} dB, SSIM "
            f"{quality.ssim:.3f}, added noise {quality.noise_db} dBFS ({quality.bscans} measured)"
        )


def pack(
    fringes: np.ndarray | Paths,
    scanner: Profile,
    out: str | PathLike[str],
    rate: float | None = None,
    background: Paths = (),
) -> Packed:
    """Write an array (bscan, aline, sample), or whatever `open_recording` opens, to `out`.

    Without `rate`, every value is kept bit for bit. With it, the whole file takes that many bits
    per sample, or fewer if that is enough to lose nothing.
    """
    out = Path(out)
    if out.suffix.lower() != SUFFIX:
        raise InputError(f"{out} is to be a packed file. End it in {SUFFIX}.")
    if rate is not None and not RATES[0] <= rate <= RATES[1]:
        raise InputError(f"{rate} is no rate. Give {RATES[0]} to {RATES[1]} bits per sample.")
    source = open_source(fringes, scanner, background, warn=rate is not None)
    recording = source.recording
    protect(recording.inputs, out)
    if rate is None and recording.scanner.lossy and any(map(is_packed, recording.inputs)):
        raise InputError(
            f"{recording} is lossy already, and would only grow. Send it as it is, or give --rate."
        )
    with atomic(out) as target:
        body, quality = _Body(source, target.with_name("body")), None
        if rate is None:
            body.write(encode_lossless)
        elif not body.fits_losslessly(rate):
            quality = body.write_lossy(rate)
        body.save(target, quality)
    return Packed(out, out.stat().st_size, 8 * out.stat().st_size / body.samples, quality)


class _Body:
    """The B-scans' records, in a file of their own until the profile's noise level is known."""

    def __init__(self, source: Source, path: Path) -> None:
        self.source, self.path, self.profile = source, path, source.profile
        self.form = form = source.form
        self.samples = form.bscans * form.alines * form.samples * form.channels
        self._profile_bytes = 2 * (HEAD_BYTES + len(encode_profile(self.profile)))
        self._probed = source.recording.spread()

    def write(self, encode: Encoder) -> None:
        with self.path.open("wb") as file:
            for index, payload in enumerate(self._payloads(range(self.form.bscans), encode)):
                if index == 0:
                    self.form = self.form._replace(identity=zlib.crc32(payload))
                file.write(make_record(self.form, index, payload))

    def fits_losslessly(self, rate: float) -> bool:
        """Write it so, if that stays within `rate`."""
        if self._estimate(encode_lossless) > 1.25 * rate or self._written(encode_lossless) > rate:
            return False
        note(f"{self.source.recording} needs under {rate:g} bits per sample with nothing lost.")
        return True

    def write_lossy(self, rate: float) -> Quality:
        """One step serves all B-scans, so that all have the same noise."""
        self.form = self.form._replace(lossy=True, dtype=b"<f4 ")
        deep = self.profile.bits >= FULL_BITS
        levels = self.source.recording.scanner_with_levels(noise=deep)
        if deep:  # coarse steps can erase the floor, so the receiver could not estimate it
            self.profile = self.profile.replace(noise_db=levels.noise_db)
        at, start = lossy_encoder(self.profile), Fit(self.profile.bits - 10.0, 0, 0.8)
        fit = fit_step(lambda octave: self._estimate(at(octave)), rate, _AIM, start)
        fit = fit_step(lambda octave: self._written(at(octave)), rate, _AIM, fit)
        if fit.rate > (1 + _PROMISE) * rate:
            raise InputError(
                f"{self.source.recording} is too small for {rate:g} bits per sample: its profile "
                f"and tables alone take about {fit.rate:.2f}. Give a higher --rate."
            )
        quality = self._quality(at(fit.octave), levels)
        if levels.noise_db is not None and quality.noise_db > levels.noise_db:
            note(
                f"At {rate:g} bits per sample the error is above the scanner's own noise, so faint "
                "signal is erased or streaked. Give a higher --rate if that matters."
            )
        return quality

    def save(self, target: Path, quality: Quality | None) -> None:
        profile = self.profile
        if quality:  # the noise of an earlier packing stays, and the new adds to it
            levels = [quality.noise_db, *[profile.packing_noise_db] * profile.lossy]
            total = 10 * math.log10(np.sum(10 ** (np.array(levels) / 10)))
            profile = profile.replace(packing_noise_db=round(total, 1))
        record = make_record(self.form, PROFILE, encode_profile(profile))
        with target.open("wb") as file, self.path.open("rb") as body:
            file.write(record)
            shutil.copyfileobj(body, file, 2**20)
            file.write(record)
        self.path.unlink()

    def _payloads(self, indices: Sequence[int], encode: Encoder) -> Iterator[bytes]:
        return in_order(
            lambda bscan: encode_bscan(map(encode, bscan[0]), bscan[1]),
            map(self.source.read, indices),
        )

    def _estimate(self, encode: Encoder) -> float:
        sizes = [HEAD_BYTES + len(payload) for payload in self._payloads(self._probed, encode)]
        return 8 * (self._profile_bytes + self.form.bscans * float(np.mean(sizes))) / self.samples

    def _written(self, encode: Encoder) -> float:
        self.write(encode)
        return 8 * (self._profile_bytes + self.path.stat().st_size) / self.samples

    def _quality(self, encode: Encoder, levels: Scanner) -> Quality:
        form, original = self.form._replace(references=False), self.source.recording

        def as_received(read: Callable[[int], np.ndarray]) -> Callable[[int], np.ndarray]:
            return lambda at: decode_bscan(encode_bscan([encode(read(at))], None), form, 1)[0]

        received = copy(original)
        received.files = [replace(file, read=as_received(file.read)) for file in original.files]
        pairs = ((received[index], original[index]) for index in self._probed)
        return measure_quality(pairs, levels)
