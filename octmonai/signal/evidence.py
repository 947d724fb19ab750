"""What a low-bit B-scan says about its full-depth image: the restorer's input.

Each 2 x 2 block of the image has one vector of `CHANNELS` values. Powers are measured against
the B-scan's own noise (quantiser plus detector) as ln(1 + power / noise) / 2. That is nearly
linear for faint pixels, where averaging power beats averaging decibels, and logarithmic above.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtri

from octmonai.scanner import Scanner
from octmonai.signal.background import chosen_background, mean_aline
from octmonai.signal.gridding import Plan, make_plan
from octmonai.signal.kernels import image_db
from octmonai.signal.lanes import kernel
from octmonai.signal.quantisation import FULL_BITS, HARMLESS_DB
from octmonai.signal.reconstruction import fill_lanes

CHANNELS = (
    *(f"plain image, pixel {n} of the block" for n in range(4)),
    *(f"image weighted for detection, pixel {n} of the block" for n in range(4)),
    "image at half this depth, where a second-order ghost comes from",
    "image at a third of this depth",
    "mean of this depth over all A-lines",
    "mean of this A-line over all depths",
    "variance of this A-line's codes",
    "nearness to zero delay, over 6 depths",
    "nearness to zero delay, over 60 depths",
    "depth as a share of the range",
    "noise over the full-depth floor",
    "uniform quantisation noise over the noise",
    "the fringe's true power over the noise",
    "steps that the background spans",
    "unevenness of the codes' variance along the spectrum",
    "share of the sample that went with the background",
    "faint excess of this depth over the emptiest ones",
    "share of that excess which lies above this depth",
)
EXCESS = CHANNELS.index("noise over the full-depth floor")
NEPERS_PER_DB = math.log(10) / 10
_TYPICAL_NOISE = 1e-3  # of the range, per sample: a shot-noise-limited camera's
_TYPICAL_FRINGE = 150  # times the noise, in power
# The restorer learnt from converters, which only add noise; packing also zeroes some. It then errs
# about as much as the plain image but in other places, so a blend is better than either.
_PACKED_TRUST = 0.4
_CONVERTER_WEIGHT = 4  # packing noise has to be this much above a coarse converter's to count half

# A Gaussian fringe of deviation `_SIGMA` steps, on a background that lies anywhere between two
# thresholds, gives codes of variance `_SIGMA**2 + _DISTORTION`. That is half the mean square
# difference of two codes, which exceeds that of their values by f (1 - f) for its fraction f.
_SIGMA = np.geomspace(1e-4, 1, 80)
_FRACTIONS = np.sqrt(2) * _SIGMA * ndtri(np.arange(2000.5, 4000) / 4000)[:, None] % 1
_DISTORTION = (_FRACTIONS * (1 - _FRACTIONS)).mean(axis=0) / 2


class Evidence(NamedTuple):
    features: np.ndarray  # (channel, depth / 2, aline / 2), with channels last in memory
    noise_db: float  # the full-depth floor that the restorer's output counts from
    trust: np.ndarray  # in the restorer, for each A-line: 0 where the plain image stands


def gather_evidence(codes: np.ndarray, scanner: Scanner) -> Evidence:
    """The evidence of one B-scan of decoded codes. A missing `noise_db` is estimated from it."""
    mean, junk = mean_aline(codes, scanner)
    offset, plan, alines = chosen_background(mean, scanner), make_plan(scanner), len(codes)
    if junk.any():  # shown their nearest sound neighbours, so that they spoil nothing around them
        sound = np.flatnonzero(~junk)
        codes = codes[sound[np.searchsorted(sound, np.arange(alines)).clip(max=len(sound) - 1)]]
    codes = fill_lanes(codes)
    weights = plan.window**2
    variance, line_power = _variances(codes, offset, weights)

    # Powers from here on are per pixel of the image, with amplitudes in steps.
    local = uniform_filter1d(variance, scanner.samples // 8)
    distortion = np.minimum(np.interp(local, _SIGMA**2 + _DISTORTION, _DISTORTION), local)
    if scanner.dithered:  # then the noise is that of a uniform quantiser, however faint the fringe
        distortion = np.minimum(local, 1 / 12)
    coarse, uniform = float(weights @ distortion), float(weights.sum()) / 12
    total = float(weights @ variance) + 1e-12
    to_dbfs = math.log(2) * 4.0**-scanner.bits
    if scanner.noise_db is None:
        typical = _typical_floor(total - coarse, uniform, scanner.bits)
        floor = max(_emptiest_power(codes, offset, plan) - 1.1 * coarse, typical)
    else:
        floor = 10 ** (scanner.noise_db / 10) / to_dbfs
    worth = _worth(floor, uniform) * (scanner.bits < FULL_BITS)
    span = float(mean.std())
    if scanner.packing_noise_db is not None:
        # Lossy packing counts as one more quantiser, whose noise was measured.
        packed = 10 ** (scanner.packing_noise_db / 10) / to_dbfs
        # Of a coarse converter's codes it mostly takes noise away, so then it hardly counts.
        share = packed / (packed + _CONVERTER_WEIGHT * uniform * worth)
        worth += share * (_PACKED_TRUST * _worth(floor, packed + uniform) - worth)
        span /= math.sqrt(1 + share * packed / uniform)
        coarse, uniform = coarse + share * packed, uniform + share * packed
    noise = floor + coarse

    looks = np.empty((2, scanner.depths, len(codes)), np.float32)
    detection = _detection_weights(mean, variance, local - distortion)
    detection *= np.sqrt(weights @ (distortion + 1e-9) / (detection**2 @ (distortion + 1e-9)))
    for look, gain in zip(looks, (plan.window, detection), strict=True):
        image_db(codes, offset, (gain / math.sqrt(noise)).astype(np.float32), plan, 1.0, look)

    overall = (
        math.log(noise / floor) / 4,
        math.log(uniform / noise) / 4,
        math.log1p(max(total - coarse, 0) / noise) / 2,
        math.log(span + 0.02) / 2,
        math.log1p(float(np.sqrt(weights @ variance**2 * weights.sum())) / total) - 1,
        -1 if scanner.reference or scanner.background != "mean" else min(math.sqrt(64 / alines), 1),
    )
    features = np.empty(((scanner.depths + 1) // 2, (alines + 1) // 2, len(CHANNELS)), np.float32)
    _pack(looks, np.log1p(line_power / noise) / 2, np.array(overall, np.float32), features)
    trust = np.float32(worth) * ~junk
    return Evidence(features.transpose(2, 0, 1), 10 * math.log10(floor * to_dbfs), trust)


def _worth(floor: float, added: float) -> float:
    """How far the restorer is worth following, from 1 to 0 as the added noise becomes harmless."""
    return float(np.interp(10 * math.log10(floor / added), (HARMLESS_DB / 2, HARMLESS_DB), (1, 0)))


def _detection_weights(mean: np.ndarray, variance: np.ndarray, fringe: np.ndarray) -> np.ndarray:
    """A matched filter: follow the fringe's envelope, and trust a rare change of code more.

    A pixel far from a threshold changes its code only for a large fringe, so a change says more.
    """
    share = np.clip(np.abs(mean - np.round(mean)), 0.005, 0.5)
    rarity = np.exp(-(ndtri(share) ** 2) / 2) / (4 * share * (1 - share))
    two_codes = variance < 1.3 * share * (1 - share)
    edges = np.sin(np.linspace(0.02, np.pi - 0.02, len(mean), dtype=np.float32)) ** 0.5
    return np.where(two_codes, rarity, 1) * edges * (fringe + 0.1 * fringe.mean() + 1e-12) ** 0.25


def _emptiest_power(codes: np.ndarray, offset: np.ndarray, plan: Plan) -> float:
    image = np.empty((len(plan.depth_points), len(codes)), np.float32)
    image_db(codes, offset, plan.window, plan, 1e-20, image)
    # The mean of a Rayleigh variable's decibels lies 2.51 dB below its mean power.
    return 10 ** ((float(np.percentile(image.mean(axis=1), 15)) + 2.51) / 10)


def _typical_floor(fringe: float, uniform: float, bits: int) -> float:
    """For a floor that the quantiser hides: between a usual level and a usual ratio."""
    camera = 12 * uniform * (_TYPICAL_NOISE * 2**bits) ** 2
    return min(math.sqrt(camera * max(fringe, camera) / _TYPICAL_FRINGE), uniform / 4)


@kernel
def _variances(
    codes: np.ndarray, offset: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean square fringe of each camera pixel, and its weighted sum along each A-line."""
    alines, samples = codes.shape
    pixels, lines = np.zeros(samples, np.float32), np.empty(alines, np.float32)
    squares = np.empty(samples, np.float32)
    for aline in range(alines):
        for sample in range(samples):
            fringe = np.float32(codes[aline, sample]) - offset[sample]
            squares[sample] = fringe * fringe
            pixels[sample] += fringe * fringe
        lines[aline] = np.dot(squares, weights)
    return pixels / np.float32(alines), lines


@kernel
def _pack(looks: np.ndarray, lines: np.ndarray, overall: np.ndarray, out: np.ndarray) -> None:
    rows, columns, _ = out.shape
    _, depths, alines = looks.shape
    scale = np.float32(NEPERS_PER_DB / 2)
    peaks = np.empty((rows, columns), np.float32)
    row_means, column_means = np.zeros(rows, np.float32), np.zeros(columns, np.float32)
    for row in range(rows):
        upper, lower = 2 * row, min(2 * row + 1, depths - 1)
        for column in range(columns):
            left, right = 2 * column, min(2 * column + 1, alines - 1)
            block, peak, total = out[row, column], np.float32(0), np.float32(0)
            for look in range(2):
                a, b = looks[look, upper, left] * scale, looks[look, upper, right] * scale
                c, d = looks[look, lower, left] * scale, looks[look, lower, right] * scale
                block[4 * look], block[4 * look + 1] = a, b
                block[4 * look + 2], block[4 * look + 3] = c, d
                peak, total = max(max(a, b), max(c, d)), a + b + c + d
            peaks[row, column] = peak
            row_means[row] += total / np.float32(4 * columns)
            column_means[column] += total / np.float32(4 * rows)
    faint, above = _excess(row_means)
    for row in range(rows):
        near, far = np.float32(math.exp(-row / 3)), np.float32(math.exp(-row / 30))
        # A ghost beyond the deepest bin folds back, so each order has several sources.
        last, fold = rows - 1, 2 * rows
        second = peaks[row // 2], peaks[min((fold - row) // 2, last)]
        third = (
            peaks[row // 3],
            peaks[min((fold - row) // 3, last)],
            peaks[min((fold + row) // 3, last)],
        )
        for column in range(columns):
            block = out[row, column]
            block[8] = max(second[0][column], second[1][column])
            block[9] = max(third[0][column], max(third[1][column], third[2][column]))
            block[10], block[11] = 3 * row_means[row] - 1, 3 * column_means[column] - 1
            block[12] = (lines[2 * column] + lines[min(2 * column + 1, alines - 1)]) / 2
            block[13], block[14], block[15] = near, far, row / rows
            for index in range(6):
                block[16 + index] = overall[index]
            block[22], block[23] = faint[row], above[row]


@kernel
def _excess(profile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Magnifies tissue 10 dB under the noise, which shows only in a mean of many pixels."""
    smooth = np.empty_like(profile)
    for row in range(len(profile)):
        smooth[row] = profile[max(row - 3, 0) : row + 4].mean()
    emptiest = np.sort(smooth)[len(smooth) // 6] + 0.01
    faint = np.arcsinh(20 * (smooth + 0.01 - emptiest) / emptiest) / 2
    above = np.cumsum(np.maximum(faint - 0.3, 0))
    return faint, above / (above[-1] + 1)
