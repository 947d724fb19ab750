"""Polarization contrast from the complex signals of two channels, for circular input light.

Channel 0 is the one in which a mirror is bright. Fields have axes (channel, repeat, depth, aline).
"""

from typing import Any, NamedTuple

import numpy as np

from octmonai._kernels.lanes import inline, kernel
from octmonai.errors import InputError, note
from octmonai.scanner import Scanner
from octmonai.scanner.profile import as_scanner
from octmonai.signal.bscan import EMPTY_POWER, reconstruct_field
from octmonai.signal.decoding import measure, resolve_defaults
from octmonai.signal.display import with_levels
from octmonai.signal.picking import evenly
from octmonai.signal.reconstruction import reconstruct_volume, validate_codes
from octmonai.signal.smoothing import window_mean
from octmonai.threads import stacked

DOPU_WINDOW = (5, 7)  # depths, A-lines


class Polarization(NamedTuple):
    """Images with axes (depth, aline), after any for B-scans."""

    stokes: np.ndarray  # I, Q, U and V, on an axis before the depths; I is 1 at 0 dBFS
    intensity: np.ndarray  # dBFS, of both channels together
    retardation: np.ndarray  # degrees: cumulative, single-pass, folding at 0 and 90
    dopu: np.ndarray  # degree of polarization uniformity, 0 to 1
    axis: np.ndarray  # degrees, -90 to 90; it jumps by 90 where the retardation folds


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
        sample = first[evenly(len(first), 8)]
        images = reconstruct_volume(sample, scanner)
        scanner = with_levels(scanner.replace(display_db=(-1, 0)), images, noise=True)

    def place(at: int) -> dict[str, np.ndarray]:
        return measure_place([each[at] for each in channels], (scanner, scanner), window)._asdict()

    return Polarization(**stacked(place, len(channels[0])))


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
    codes: Any, scanners: tuple[Scanner, Scanner], window: tuple[int, int] = DOPU_WINDOW
) -> Polarization:
    """One place, from decoded codes (channel, repeat, aline, sample) and each channel's scanner."""
    first = scanners[0]
    assert first.noise_db is not None
    fields = np.array(
        [[reconstruct_field(c, s) for c in own] for own, s in zip(codes, scanners, strict=True)]
    )
    if fields.shape[1] > 1:
        from octmonai.signal.registration import rigid_shift, shifted

        images = 10 * np.log10((np.abs(fields) ** 2).sum(axis=0) + EMPTY_POWER)
        for at in range(1, len(images)):
            fields[:, at] = shifted(fields[:, at], rigid_shift(images[0], images[at]), fields[:, 0])
    fields[1] *= np.complex64(np.exp(-1j * first.channel_phase) / first.channel_gain)
    noise = 10 ** (first.noise_db / 10) / np.log(2) * (1 + first.channel_gain**-2)
    return from_fields(fields, float(noise), window)


def from_fields(fields: np.ndarray, noise: float, window: tuple[int, int]) -> Polarization:
    """`noise` is the mean power of empty space, in both channels together."""
    parts = np.ascontiguousarray(fields, np.complex64).view(np.float32).reshape(2, -1)
    each, units = (own.reshape(-1, *fields.shape[1:]) for own in _stokes(parts))
    stokes = _over_repeats(each)
    retardation, axis = _angles(stokes.reshape(4, -1)).reshape(2, *stokes.shape[1:])
    intensity = np.log(stokes[0] + np.float32(EMPTY_POWER))
    intensity *= np.float32(10 / np.log(10))
    return Polarization(stokes, intensity, retardation, _dopu(each[0], units, noise, window), axis)


@kernel
def _stokes(parts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From both channels' real and imaginary parts in turn: I, Q, U and V, and the last three
    over I."""
    count = parts.shape[1] // 2
    stokes, units = np.empty((4, count), np.float32), np.empty((3, count), np.float32)
    first, second, two = parts[0], parts[1], np.float32(2)
    total, difference, real, imaginary = stokes[0], stokes[1], stokes[2], stokes[3]
    for at in range(count):
        a, b, c, d = first[2 * at], first[2 * at + 1], second[2 * at], second[2 * at + 1]
        total[at], difference[at] = a * a + b * b + (c * c + d * d), a * a + b * b - (c * c + d * d)
        real[at], imaginary[at] = two * (a * c + b * d), two * (a * d - b * c)
    for part in range(3):
        source, target = stokes[part + 1], units[part]
        for at in range(count):
            target[at] = source[at] / (total[at] + np.float32(EMPTY_POWER))
    return stokes, units


@kernel
def _angles(stokes: np.ndarray) -> np.ndarray:
    """The retardation and the axis, in degrees."""
    angles, zero = np.empty((2, stokes.shape[1]), np.float32), np.float32(0)
    total, difference, real, imaginary = stokes[0], stokes[1], stokes[2], stokes[3]
    retardation, axis = angles[0], angles[1]
    for at in range(len(total)):
        weak, strong = total[at] - difference[at], total[at] + difference[at]
        retardation[at] = _degrees(np.sqrt(max(weak, zero)), np.sqrt(max(strong, zero)))
    for at in range(len(total)):
        axis[at] = np.float32(0.5) * _degrees(imaginary[at], real[at])
    return angles


@inline
def _degrees(y: Any, x: Any) -> Any:
    """`arctan2` within 0.001°, by Abramowitz and Stegun's 4.4.47, which a compiler can
    vectorise."""
    f32 = np.float32
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + f32(1e-37))
    square = ratio * ratio
    series = f32(0.1801410) + square * (f32(-0.0851330) + square * f32(0.0208351))
    angle = (
        f32(180 / np.pi) * ratio * (f32(0.9998660) + square * (f32(-0.3302995) + square * series))
    )
    angle = f32(90) - angle if abs(y) > abs(x) else angle
    angle = f32(180) - angle if x < 0 else angle
    return -angle if y < 0 else angle


def _over_repeats(values: np.ndarray) -> np.ndarray:
    return values[..., 0, :, :] if values.shape[-3] == 1 else values.mean(axis=-3)


def _dopu(
    power: np.ndarray, units: np.ndarray, noise: float, window: tuple[int, int]
) -> np.ndarray:
    """The length of the mean normalised Stokes vector, over what noise alone would leave of it.

    In speckle of one state, a pixel of power I keeps on average L(k I / noise) of its unit vector,
    where L is Langevin's function and k the share of that state's power which is not noise.
    """

    def local(values: np.ndarray) -> np.ndarray:
        return window_mean(_over_repeats(values), window)

    length = np.sqrt(sum(local(unit) ** 2 for unit in units))
    ratio = power * np.float32(1 / noise)
    mean = np.maximum(local(ratio), 1.5)  # fainter than that, there is only noise to correct
    x = np.maximum(ratio * (mean - 1) / (mean - 0.5), 0.02)
    return np.minimum(length / local(1 / np.tanh(x) - 1 / x), 1)
