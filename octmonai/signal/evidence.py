"""What a low-bit B-scan says about its full-depth image: the restorer's input.

Each 2 x 2 block of the image has one vector of `CHANNELS` values. Powers are measured against
the B-scan's own noise (quantiser plus detector) as ln(1 + power / noise) / 2. That is nearly
linear for faint pixels, where averaging power beats averaging decibels, and logarithmic above.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from octmonai._kernels.lanes import kernel
from octmonai.scanner import Scanner
from octmonai.signal.background import estimate_background
from octmonai.signal.bscan import fill_lanes
from octmonai.signal.code_power import code_power
from octmonai.signal.floor import infer_floor
from octmonai.signal.gridding import make_plan
from octmonai.signal.kernels import image_db
from octmonai.signal.quantisation import FULL_BITS, HARMLESS_DB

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
DETECTION = CHANNELS.index("image weighted for detection, pixel 0 of the block")
EXCESS = CHANNELS.index("noise over the full-depth floor")
NEPERS_PER_DB = math.log(10) / 10
# The restorer learnt from converters, which only add noise; packing also zeroes some. It then errs
# about as much as the plain image but in other places, so a blend is better than either.
_PACKED_TRUST = 0.4
_CONVERTER_WEIGHT = 4  # packing noise has to be this much above a coarse converter's to count half


class Evidence(NamedTuple):
    features: np.ndarray  # (channel, depth / 2, aline / 2), with channels last in memory
    noise_db: float  # the full-depth floor that the restorer's output counts from
    trust: np.ndarray  # in the restorer, for each A-line: 0 where the plain image stands


def gather_evidence(codes: np.ndarray, scanner: Scanner) -> Evidence:
    """The evidence of one B-scan of decoded codes. A missing `noise_db` is estimated from it."""
    background, plan, alines = estimate_background(codes, scanner), make_plan(scanner), len(codes)
    offset, mean, invalid = background.spectrum, background.mean, background.saturated
    if (
        invalid.any()
    ):  # shown their nearest valid neighbours, so that they spoil nothing around them
        valid = np.flatnonzero(~invalid)
        codes = codes[valid[np.searchsorted(valid, np.arange(alines)).clip(max=len(valid) - 1)]]
    codes = fill_lanes(codes)
    power = code_power(codes, offset, scanner)
    variance, line_power, local, distortion, total, coarse, uniform = power
    weights, noise_db = plan.window**2, scanner.noise_db
    if noise_db is None:
        noise_db = infer_floor([codes], scanner).level_db
    to_dbfs = math.log(2) * 4.0**-scanner.bits
    floor = 10 ** (noise_db / 10) / to_dbfs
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
        scaled = (gain / math.sqrt(noise)).astype(np.float32)
        image_db(codes, offset, scaled, plan, background.correction(scaled, plan), 1.0, look)

    overall = (
        math.log(noise / floor) / 4,
        math.log(uniform / noise) / 4,
        math.log1p(max(total - coarse, 0) / noise) / 2,
        math.log(span + 0.02) / 2,
        math.log1p(float(np.sqrt(weights @ variance**2 * weights.sum())) / total) - 1,
        -1 if scanner.reference or scanner.background == "none" else min(math.sqrt(64 / alines), 1),
    )
    features = np.empty(((scanner.depths + 1) // 2, (alines + 1) // 2, len(CHANNELS)), np.float32)
    _pack(looks, np.log1p(line_power / noise) / 2, np.array(overall, np.float32), features)
    trust = np.float32(worth) * ~invalid
    return Evidence(features.transpose(2, 0, 1), noise_db, trust)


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
