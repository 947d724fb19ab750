"""Writing a recording and its scanner profile as one small `.octz` file."""

import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, note
from octmonai.io.atomic import atomic, protect
from octmonai.io.octz import HEAD_BYTES, PROFILE, check_suffix, is_packed, make_record
from octmonai.io.overwriting import Kind, overwriting
from octmonai.io.recordings.finding import Paths
from octmonai.io.recordings.opening import Profile
from octmonai.packing.codec.lossless import encode_lossless
from octmonai.packing.codec.lossy import lossy_encoder
from octmonai.packing.codec.payloads import decode_bscan, encode_bscan, encode_profile
from octmonai.packing.codec.quality import Quality, measure_quality, with_packing_noise
from octmonai.packing.codec.rate import OCTAVES, Fit, fit_step, runs, steer
from octmonai.packing.sources import Source, open_source
from octmonai.signal.quantisation import FULL_BITS
from octmonai.threads import in_order

RATES = (0.1, 16)
_AIM, _PROMISE = 0.015, 0.03  # how near the rate a file is meant to come, and must come

Coder = Callable[[np.ndarray], list[np.ndarray]]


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
    overwrite: bool = False,
) -> Packed:
    """Write an array (bscan, aline, sample), or whatever `open_recording` opens, to `out`.

    Without `rate`, every value is kept bit for bit. With it, the whole file takes that many bits
    per sample, or fewer if that is enough to lose nothing.
    """
    out = Path(out)
    check_suffix(out)
    check_rate(rate)
    source = open_source(fringes, scanner, background, warn=rate is not None)
    recording = source.recording
    protect(recording.inputs, out)
    if rate is None and recording.scanner.lossy and any(map(is_packed, recording.inputs)):
        raise InputError(
            f"{recording} is lossy already, and would only grow. Send it as it is, or give --rate."
        )
    kind = Kind("packed recording", source.checksum(), rank=1)
    with overwriting(overwrite), atomic(out, kind) as target:
        body, quality = _Body(source, target.with_name("body")), None
        if rate is None:
            body.write_all(encode_lossless)
        elif not body.fits_losslessly(rate):
            kind.rank = 0  # so that it replaces no lossless file
            quality = body.write_lossy(rate)
        body.save(target, quality)
    return Packed(out, out.stat().st_size, 8 * out.stat().st_size / body.samples, quality)


def check_rate(rate: float | None) -> None:
    if rate is not None and not RATES[0] <= rate <= RATES[1]:
        raise InputError(f"{rate} is no rate. Give {RATES[0]} to {RATES[1]} bits per sample.")


class _Body:
    """The B-scans' records, in a file of their own until the profile's noise level is known."""

    def __init__(self, source: Source, path: Path) -> None:
        self.source, self.path, self.profile = source, path, source.profile
        self.form = form = source.form
        self.samples = form.bscans * form.alines * form.samples * form.channels
        self._profile_rate = self._rate(2 * (HEAD_BYTES + len(encode_profile(self.profile, True))))
        self._probed = dict.fromkeys(source.recording.spread(), b"")  # their payloads, as written

    def write(self, indices: range, encode: Coder) -> float:
        """Returns what these B-scans add to the rate. B-scan 0 starts the file anew."""
        size = 0
        with self.path.open("ab" if indices[0] else "wb") as file:
            for index, payload in zip(indices, self._payloads(indices, encode), strict=True):
                if index == 0:
                    self.form = self.form._replace(identity=zlib.crc32(payload))
                if index in self._probed:
                    self._probed[index] = payload
                size += file.write(make_record(self.form, index, payload))
        return self._rate(size)

    def write_all(self, encode: Coder) -> float:
        """Returns the whole file's rate."""
        return self._profile_rate + self.write(range(self.form.bscans), encode)

    def fits_losslessly(self, rate: float) -> bool:
        """Write it so, if that stays within `rate`."""
        forecast, spent = self._forecast(encode_lossless), self._profile_rate
        for run in runs(self.form.bscans):
            if spent + 0.8 * forecast[run.start :].sum() > rate:
                return False
            spent += self.write(run, encode_lossless)
        if spent > rate:
            return False
        note(f"{self.source.recording} needs under {rate:g} bits per sample with nothing lost.")
        return True

    def write_lossy(self, rate: float) -> Quality:
        """Nearly one step serves all B-scans, so that all have the same noise."""
        self.form = self.form._replace(lossy=True, dtype=b"<f4 ")
        deep = self.profile.bits >= FULL_BITS
        levels = self.source.recording.scanner_with_levels(noise=deep)
        if deep:  # coarse steps can erase the floor, so the receiver could not estimate it
            self.profile = self.profile.replace(noise_db=levels.noise_db)
        if (reached := self._write_near(rate)) > (1 + _PROMISE) * rate:
            raise InputError(
                f"{self.source.recording} is too small for {rate:g} bits per sample: its profile "
                f"and tables alone take about {reached:.2f}. Give a higher --rate."
            )
        quality = measure_quality(self._received_and_sent, self._probed, levels)
        if levels.noise_db is not None and quality.noise_db > levels.noise_db:
            note(
                f"At {rate:g} bits per sample the error is above the scanner's own noise, so faint "
                "signal is erased or streaked. Give a higher --rate if that matters."
            )
        return quality

    def save(self, target: Path, quality: Quality | None) -> None:
        profile = self.profile
        profile = with_packing_noise(profile, quality) if quality else profile
        record = make_record(self.form, PROFILE, encode_profile(profile, self.form.lossy))
        with target.open("wb") as file, self.path.open("rb") as body:
            file.write(record)
            shutil.copyfileobj(body, file, 2**20)
            file.write(record)
        self.path.unlink()

    def _write_near(self, rate: float) -> float:
        """Fit the step to a few B-scans and steer it through the rest. Returns the file's rate."""
        at, own = lossy_encoder(self.profile), rate - self._profile_rate
        forecast = cache(lambda octave: self._forecast(at(octave)))
        start = Fit(self.profile.bits - 10.0, 0, 0.8)
        fit = fit_step(
            lambda octave: self._profile_rate + forecast(octave).sum(), rate, _AIM, start
        )
        octave = steer(
            lambda run, octave: self.write(run, at(octave)), forecast(fit.octave), own, fit
        )
        reached = self._profile_rate + self._rate(self.path.stat().st_size)
        if abs(reached - rate) <= _AIM * rate:
            return reached
        # Those few were unlike the rest, so only coding them all again can tell.
        start = fit._replace(octave=np.clip(octave + (reached - rate) / fit.slope, *OCTAVES))
        return fit_step(lambda octave: self.write_all(at(octave)), rate, _AIM, start).rate

    def _rate(self, size: int) -> float:
        return 8 * size / self.samples

    def _payloads(self, indices: Iterable[int], encode: Coder) -> Iterator[bytes]:
        def payload(index: int) -> bytes:
            channels, reference = self.source.read(index)
            return encode_bscan(map(encode, channels), reference)

        return in_order(payload, indices)

    def _forecast(self, encode: Coder) -> np.ndarray:
        """What each B-scan would add to the rate, going by the probed ones on either side."""
        rates = [self._rate(HEAD_BYTES + len(p)) for p in self._payloads(self._probed, encode)]
        return np.interp(np.arange(self.form.bscans), list(self._probed), rates)

    def _received_and_sent(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        recording = self.source.recording
        values = decode_bscan(self._probed[index], self.form, self.profile.channel + 1)[-1]
        return recording.decoded(values, index), recording[index]
