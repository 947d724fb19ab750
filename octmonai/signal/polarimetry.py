"""Polarization contrast from the complex signals of two channels, for circular input light.

Channel 0 is the one in which a mirror is bright. Fields have axes (channel, repeat, depth, aline).
"""

import cmath
import math
from typing import Any

import numpy as np

from octmonai.errors import InputError, note
from octmonai.scanner import Scanner
from octmonai.scanner.profile import as_scanner
from octmonai.signal.bscan import EMPTY_POWER, reconstruct_field, reconstruct_parts
from octmonai.signal.decoding import measure, resolve_defaults
from octmonai.signal.display import with_levels
from octmonai.signal.noise import EXAMPLES
from octmonai.signal.picking import evenly
from octmonai.signal.reconstruction import reconstruct_volume, validate_codes
from octmonai.signal.smoothing import window_mean
from octmonai.signal.stokes import Polarization, fill_contrasts
from octmonai.threads import in_parallel

DOPU_WINDOW = (5, 7)  # depths, A-lines


def polarimetry(
    codes: np.ndarray, scanner: Scanner, window: tuple[int, int] = DOPU_WINDOW
) -> Polarization:
    """The contrasts of codes with axes (channel, bscan, aline, sample)."""
    if np.ndim(codes) != 4 or len(codes) != 2:
        raise InputError(
            f"the fringes have shape {np.shape(codes)}, not (2, bscan, aline, sample). "
            "Put the two channels on the first axis."
        )
    check_polarimetry(scanner := as_scanner(scanner), window)
    if scanner.bit_depth is None:  # one estimate for both channels
        scanner = resolve_defaults(scanner, measure(np.asarray(codes), scanner))
    (first, decoded), (second, _) = (validate_codes(channel, scanner, None) for channel in codes)
    scanner = decoded
    channels = [each.reshape(-1, scanner.repeats, *first.shape[1:]) for each in (first, second)]
    check_channels(np.array([reconstruct_field(c[len(c) // 2, 0], scanner) for c in channels]))
    if scanner.noise_db is None:
        sample = first[evenly(len(first), EXAMPLES)]
        images = reconstruct_volume(sample, scanner)
        scanner = with_levels(scanner.replace(display_db=(-1, 0)), images, noise=True)

    found = Polarization.empty(len(channels[0]), scanner.depths, first.shape[1])

    def place(at: int) -> None:
        out = Polarization(*(images[at] for images in found))
        measure_place([each[at] for each in channels], (scanner, scanner), window, out)

    in_parallel(place, len(channels[0]))
    return found


def check_polarimetry(scanner: Scanner, window: tuple[int, int]) -> None:
    if len(window) != 2 or min(window) < 1 or not 2 <= window[0] * window[1] <= 10_000:
        raise InputError(f"a DOPU window of {window} is no use. Give 2 to 10,000 pixels in all.")
    if scanner.reference:
        raise InputError(
            "the profile's reference is one spectrum, but each channel has its own. Remove it, "
            "and give a two-channel recording without the sample as --background."
        )


def check_channels(fields: np.ndarray, stated: bool = True, strict: bool = False) -> None:
    """Refuse fields (channel, depth, aline) that are no two polarizations of the same light.

    Where the profile has `stated` two channels, fields that do not interfere get only a note.
    So does a constant channel, unless the check is `strict`.
    """
    powers = np.abs(fields[:, ::2]) ** 2
    floors = np.median(powers, axis=(1, 2))
    totals = powers.mean(axis=(1, 2))
    if totals.min() <= 1e-10 * totals.max():
        if strict:
            raise InputError(
                f"channel {totals.argmin()} holds no signal. Check its detector and cable."
            )
        note(
            f"Channel {totals.argmin()} holds no signal. Unless this is a mirror, check its "
            f"detector."
        )
        return
    local = [window_mean(power, DOPU_WINDOW) for power in powers]
    bright = np.maximum(*local) > 30 * floors.max()
    if bright.sum() < 500:
        return
    if any(np.median(own[bright]) < 2 * floor for own, floor in zip(local, floors, strict=True)):
        weak = np.argmin([np.median(own[bright]) for own in local])
        if np.percentile(local[weak][bright], 99) < 3 * floors[weak]:
            note(f"Channel {weak} holds only noise. Unless this is a mirror, check its detector.")
        return
    cross = (fields[0].conj() * fields[1])[::2]
    shared = np.hypot(*(window_mean(part, DOPU_WINDOW) for part in (cross.real, cross.imag)))
    if np.percentile((shared / np.sqrt(local[0] * local[1] + EMPTY_POWER**2))[bright], 75) < 0.45:
        doubt = "its two channels do not interfere, so they may be two B-scans"
        if not stated:
            raise InputError(f"{doubt}. If they are channels, set channels: 2 in its profile.")
        note(f"Check the recording: {doubt}.")


def measure_place(
    codes: Any,
    scanners: tuple[Scanner, Scanner],
    window: tuple[int, int] = DOPU_WINDOW,
    out: Polarization | None = None,
) -> Polarization:
    """One place, from decoded codes (channel, repeat, aline, sample) and each channel's scanner."""
    first, (repeats, alines, _) = scanners[0], codes[0].shape
    assert first.noise_db is not None
    signals = np.empty((2, repeats, 2, first.depths, alines), np.float32)
    for channel, repeat in np.ndindex(2, repeats):
        reconstruct_parts(codes[channel][repeat], scanners[channel], signals[channel, repeat])
    if repeats > 1:
        from octmonai.signal.registration import rigid_shift, shifted

        images = 10 * np.log10((signals**2).sum(axis=(0, 2)) + EMPTY_POWER)
        for at in range(1, repeats):
            shift = rigid_shift(images[0], images[at])
            signals[:, at] = shifted(signals[:, at], shift, signals[:, 0])
    noise = 10 ** (first.noise_db / 10) / math.log(2) * (1 + first.channel_gain**-2)
    factor = cmath.rect(1 / first.channel_gain, -first.channel_phase)
    out = out or Polarization.empty(first.depths, alines)
    return fill_contrasts(out, signals, noise, window, factor)
