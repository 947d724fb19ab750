"""One B-scan of decoded codes to its image: background, k-linearisation, window and FFT."""

import numpy as np

from octmonai._kernels.lanes import LANES
from octmonai.scanner import Scanner
from octmonai.signal.background import Background, estimate_background
from octmonai.signal.gridding import Plan, make_plan
from octmonai.signal.kernels import image_db, image_field

EMPTY_POWER = 1e-20  # -200 dBFS, where there is no signal at all


def reconstruct_bscan(
    codes: np.ndarray, scanner: Scanner, out: np.ndarray | None = None
) -> np.ndarray:
    """The image (depth, aline) of one B-scan of decoded codes."""
    return transform(codes, estimate_background(codes, scanner), scanner, out)


def reconstruct_field(codes: np.ndarray, scanner: Scanner) -> np.ndarray:
    """The complex signal (depth, aline) of one B-scan, whose magnitude 1 is 0 dBFS."""
    parts = np.empty((2, scanner.depths, len(codes)), np.float32)
    reconstruct_parts(codes, scanner, parts)
    field = np.empty(parts.shape[1:], np.complex64)
    field.real, field.imag = parts
    return field


def reconstruct_parts(codes: np.ndarray, scanner: Scanner, out: np.ndarray) -> None:
    """Fill the contiguous `out` with the real and the imaginary part of that signal."""
    plan, filled = _oriented_plan(scanner), fill_lanes(codes)
    parts = out if filled is codes else np.empty((2, scanner.depths, LANES), np.float32)
    background, gain = estimate_background(codes, scanner), plan.window * 2.0**-scanner.bits
    image_field(filled, background.spectrum, gain, plan, background.correction(gain, plan), parts)
    if parts is not out:
        out[:] = parts[..., : len(codes)]


def _oriented_plan(scanner: Scanner) -> Plan:
    plan = make_plan(scanner)
    if not scanner.flip_depth:
        return plan
    points, gains = plan.depth_points[::-1].copy(), plan.depth_gains[::-1].copy()
    return plan._replace(depth_points=points, depth_gains=gains)


def fill_lanes(codes: np.ndarray) -> np.ndarray:
    """A B-scan that is too narrow for the kernels, repeated until it is wide enough."""
    return codes if len(codes) >= LANES else np.resize(codes, (LANES, codes.shape[1]))


def transform(
    codes: np.ndarray, background: Background, scanner: Scanner, out: np.ndarray | None = None
) -> np.ndarray:
    """`reconstruct_bscan` with a background that is already known."""
    out = np.empty((scanner.depths, len(codes)), np.float32) if out is None else out
    if len(codes) < LANES:
        out[:] = transform(fill_lanes(codes), background, scanner)[:, : len(codes)]
    else:
        plan = _oriented_plan(scanner)
        gain = plan.window * 2.0**-scanner.bits
        correction = background.correction(gain, plan)
        image_db(codes, background.spectrum, gain, plan, correction, EMPTY_POWER, out)
    return out
