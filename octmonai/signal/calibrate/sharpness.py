"""Dispersion from any sample: the phase at which its image is sharpest."""

import numpy as np
import scipy.fft
from scipy.optimize import minimize

from octmonai.errors import InputError
from octmonai.scanner import Scanner
from octmonai.signal.gridding import make_grid, window_weights


def calibrate_from_sharpness(fringes: np.ndarray, scanner: Scanner) -> tuple[Scanner, np.ndarray]:
    """The scanner with a new `dispersion`, and (quadratic term, sharpness) along the search.

    A `phase` table is kept, and turned over if the other side of zero delay fits better.
    """
    scanner = scanner.replace(dispersion=())
    options = (
        [scanner, scanner.replace(phase=np.negative(scanner.phase))] if scanner.phase else [scanner]
    )
    searches = [_search(fringes, option) for option in options]
    # With either sign the polynomial can make up much of the table, so prefer the smaller one.
    best = max(sharpness for _, sharpness, _ in searches)
    close = [n for n, (_, sharpness, _) in enumerate(searches) if sharpness >= 0.97 * best]
    chosen = min(close, key=lambda n: np.abs(searches[n][0]).sum())
    terms, sharpness, curve = searches[chosen]
    if sharpness <= 1.08 * np.median(curve[:, 1]):
        raise InputError(
            "no dispersion makes this sample sharper than another. Record one with clear "
            "interfaces, such as tape, away from zero delay."
        )
    return options[chosen].replace(dispersion=terms.round(3)), curve


def _search(fringes: np.ndarray, scanner: Scanner) -> tuple[np.ndarray, float, np.ndarray]:
    grid, u = make_grid(scanner), 2 * scanner.places() / (scanner.samples - 1) - 1
    spread = grid.matrix().T
    weighted = np.ascontiguousarray((fringes * window_weights(scanner)).T, np.float32)
    weighted /= np.linalg.norm(weighted, axis=0) + 1e-20
    # Near zero delay lies the sample's interference with itself, which is sharp with no correction.
    deep = slice(scanner.depths // 20, None)

    def sharpness(terms: np.ndarray) -> float:
        turn = np.exp(-1j * u**2 * (terms[0] + terms[1] * u)).astype(np.complex64)
        field = scipy.fft.fft(spread @ (weighted * turn[:, None]), axis=0)[grid.frequencies[deep]]
        power = (np.abs(field) / grid.taper[deep, None].astype(np.float32)) ** 2
        return float(np.mean((power**2).sum(axis=0) / (power.sum(axis=0) ** 2 + 1e-30)))

    reach = scanner.samples / 6
    quadratics = np.linspace(-reach, reach, 2 * min(int(reach / 3), 200) + 1)
    curve = np.array([(a, sharpness(np.array([a, 0]))) for a in quadratics])
    quadratic = quadratics[curve[:, 1].argmax()]
    start = max((np.array([quadratic, cubic]) for cubic in range(-60, 61, 5)), key=sharpness)
    options = {
        "initial_simplex": start + np.array([[0, 0], [2, 0], [0, 3]]),
        "xatol": 0.02,
        "fatol": 1,
    }
    found = minimize(lambda terms: -sharpness(terms), start, method="Nelder-Mead", options=options)
    return found.x, -found.fun, curve
