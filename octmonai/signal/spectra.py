"""Measures of whether some lines of values, with axes (line, sample), are spectra."""

import numpy as np

SHORTEST, LONGEST = 100, 16384  # the lengths of an A-line that are searched


def shared_variance(lines: np.ndarray) -> float:
    """The share of the variance that lies in the mean line: near 1 if every line is the same.

    >>> shared_variance(np.array([[0.0, 2.0], [0.0, 2.0]]))
    1.0
    """
    return float(lines.mean(axis=0).var() / (lines.var() + 1e-30))


def likeness(lines: np.ndarray) -> float:
    """`shared_variance` whatever each line's offset and gain, which a drifting source changes."""
    centred = lines - lines.mean(axis=1, keepdims=True)
    return shared_variance(centred / (centred.std(axis=1, keepdims=True) + 1e-30))


def envelopes(lines: np.ndarray, points: int = 16) -> np.ndarray:
    """Each line as the means of equal parts, which keep the source's spectrum but no fringes."""
    whole = lines.shape[1] // points * points
    return lines[:, :whole].reshape(len(lines), points, -1).mean(axis=2)


def oscillates(lines: np.ndarray) -> bool:
    """Whether lines differ by fringes: swings to both sides, within a band of frequencies.

    An image's lines differ by bright, broad structure and by speckle, which has all frequencies.
    """
    rest = lines - lines.mean(axis=0)
    rest -= rest.mean(axis=1, keepdims=True)
    skew = np.mean(rest**3) / (rest.var() + 1e-30) ** 1.5
    power = np.mean(np.abs(np.fft.rfft(rest * np.hanning(rest.shape[1]))) ** 2, axis=0) + 1e-30
    broad, fine = power[1:9], power[9:]
    flatness = np.exp(np.log(fine).mean()) / fine.mean()
    return bool(abs(skew) < 0.7 and broad.sum() < fine.sum() / 2 and flatness < 0.3)


def spectrum_period(values: np.ndarray) -> tuple[int, float]:
    """After how many values a run of them repeats best, and its lines' `shared_variance`."""
    longest, size = min(LONGEST, len(values) // 8), 1 << len(values).bit_length()
    if longest <= SHORTEST:
        return 0, 0.0
    first = size // longest
    power = np.abs(np.fft.rfft(values - values.mean(), size)[first : size // SHORTEST])
    peak = first + int(power.argmax())
    best = 0, 0.0
    for harmonic in (1, 2, 3):  # a spectrum with two humps is strongest at half of its length
        low, high = (harmonic * size // (peak + side) for side in (1, -1))
        periods = range(low, min(high + 1, longest) + 1)
        fits = [(period, shared_variance(folded(values, period))) for period in periods]
        found = max(fits, key=lambda fit: fit[1], default=best)
        best = found if found[1] > 1.1 * best[1] else best
    return best


def folded(values: np.ndarray, period: int) -> np.ndarray:
    return values[: len(values) // period * period].reshape(-1, period)
