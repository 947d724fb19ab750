"""Where a B-scan's stored values contradict the profile that they were read by.

A refusal needs another reading of the same values that is far more like spectra. So blanks, noise
and codes of very few bits, which look like little in any reading, all pass.
"""

import numpy as np

from octmonai.errors import InputError
from octmonai.scanner import Scanner
from octmonai.scanner.layout import code_scale
from octmonai.signal.spectra import (
    SHORTEST,
    envelopes,
    folded,
    likeness,
    shared_variance,
    spectrum_period,
)

SAMPLED_ALINES = 16
FEWEST_SAMPLES = 256  # of another axis, for it to be taken for the spectrum
_SEARCHED_VALUES = 2**17


def sampled(count: int) -> np.ndarray:
    """Evenly spread indices, in pairs of neighbours so that no pattern can hide between them."""
    if count <= SAMPLED_ALINES:
        return np.arange(count)
    firsts = np.linspace(0, count - 2, SAMPLED_ALINES // 2).astype(int)
    return np.add.outer(firsts, [0, 1]).ravel()


def check_words(lines: np.ndarray, headerless: Scanner | None = None) -> None:
    """Refuse the wrong byte order or sign. `headerless` is the profile, if that chose them."""
    kind, size = lines.dtype.kind, lines.dtype.itemsize
    if kind not in "uif":
        return
    lines = lines.astype(lines.dtype.newbyteorder("="), copy=False)
    if size > 1 and (_floats_swapped(lines) if kind == "f" else _integers_swapped(lines)):
        remedy = "Swap them, as array.byteswap() does."
        if headerless:
            order = "big" if headerless.byte_order == "little" else "little"
            remedy = f"Set byte_order: {order} in the scanner profile."
        raise InputError(f"its values are spectra only with their bytes the other way. {remedy}")
    if kind != "f" and _wraps(lines, other := lines.view(f"{'i' if kind == 'u' else 'u'}{size}")):
        remedy = f"Convert them, as array.view('{other.dtype}') does."
        if headerless:
            remedy = f"Set dtype: {other.dtype} in the scanner profile."
        raise InputError(f"its values wrap around as {lines.dtype}, not as {other.dtype}. {remedy}")


def _floats_swapped(lines: np.ndarray) -> bool:
    def usual(values: np.ndarray) -> float:
        sizes = np.abs(values)
        return float(np.mean((sizes == 0) | ((sizes > 1e-15) & (sizes < 1e15))))

    if lines.dtype.itemsize == 2:  # whose every value is of a usual size
        return False
    with np.errstate(invalid="ignore"):
        return usual(lines) < 0.9 and usual(lines.byteswap()) == 1


def _integers_swapped(lines: np.ndarray) -> bool:
    swapped = lines.byteswap()
    # Codes in the top of each word are smaller when swapped, but no smoother.
    in_use = np.mean(lines & 255 == lines.flat[lines.size // 2] & 255) < 0.5
    in_use = in_use or _relative_steps(swapped) < _relative_steps(lines) / 2
    return bool(in_use and _steps(swapped) < _steps(lines) / 4)


def _wraps(lines: np.ndarray, other: np.ndarray) -> bool:
    """Whether the values leap from one end of their type's range to the other."""
    limits = np.iinfo(lines.dtype)
    if int(lines.max()) - int(lines.min()) < 0.9 * (limits.max - limits.min):
        return False
    # Clipped samples and dead pixels lie at the very ends, and prove nothing.
    inside, upper = (lines > limits.min) & (lines < limits.max), (lines < 0) | (other < 0)
    both_sides = min(np.mean(inside & upper), np.mean(inside & ~upper)) > 0.01
    return bool(both_sides and _steps(other) < _steps(lines) / 3)


def _steps(lines: np.ndarray) -> float:
    """The root mean square of the differences between neighbouring samples."""
    return float(np.sqrt(np.mean(np.diff(lines.astype(float)) ** 2)))


def _relative_steps(lines: np.ndarray) -> float:
    return _steps(lines) / (float(lines.std()) + 1e-30)


def other_period(values: np.ndarray) -> int | None:
    """The true length of an A-line, if a B-scan's spectra repeat at another than its own."""
    samples, lines = values.shape[1], values[sampled(len(values))].astype(float)
    if not np.isfinite(lines).all():
        return None
    if samples < 2 * SHORTEST or likeness(envelopes(lines)) < 0.7 or len(lines) == 1:
        run = values[: _SEARCHED_VALUES // samples + 1].astype(float).ravel()
        # Without the source's spectrum there are only fringes, which have periods of their own.
        if len(run) > 8 * SHORTEST and np.isfinite(run).all() and _varies_slowly(run):
            period, share = spectrum_period(run)
            own = shared_variance(folded(run, samples)) if len(values) > 1 else 0
            if period != samples and share > max(0.25, 2 * own) and len(run) >= 8 * samples:
                return period
    # Each line may also hold several spectra.
    mean = lines.mean(axis=0)
    for count in range(min(8, samples // FEWEST_SAMPLES), 1, -1):
        if samples % count == 0 and shared_variance(folded(mean, samples // count)) > 0.95:
            several = shared_variance(folded(lines.ravel(), samples // count)) > 0.25
            if several and _varies_slowly(mean) and not _is_one_tone(mean):
                return samples // count
    return None


def _varies_slowly(run: np.ndarray) -> bool:
    return bool(folded(run, 64).mean(axis=1).var() > 0.5 * run.var())


def _is_one_tone(line: np.ndarray) -> bool:
    power = np.abs(np.fft.rfft(line - line.mean())) ** 2
    return bool(power.max() > 0.995 * power.sum())


def check_axis(across: np.ndarray, length: int, name: str, samples: int) -> str | None:
    """Refuse samples that lie on another axis, or return a doubt if they may.

    `across` holds lines that run along that axis, which is `length` of what `name` says long.
    """
    along, own = shared_variance(across), shared_variance(across.T)
    if not along > 0.25:
        return None
    shape = envelopes(across).mean(axis=0)
    hump = min(shape.max() - shape[0], shape.max() - shape[-1]) > np.ptp(shape) / 4
    remedy = f"samples: {length} in the scanner profile, and any array's samples on its last axis."
    if hump and along > 0.5 and along > own * (5 if length > samples else 200):
        raise InputError(
            f"its spectra run along the {length} {name}, not the {samples} samples. Set {remedy}"
        )
    if length > samples and likeness(envelopes(across)) > 0.7:
        return f"its {length} {name} vary as a spectrum does. If they are the samples, set {remedy}"
    return None


def doubts(lines: np.ndarray, low: float, high: float, scanner: Scanner) -> list[str]:
    """What may spoil the image, going by some A-lines and by the whole recording's range."""
    top = lines.max()
    if low == high or (np.ptp(lines, axis=1) == 0).all():
        return [
            "its A-lines are constant, so they hold no fringes and the image is empty. Check the "
            "light, the trigger, and that the converter's range fits the signal."
        ]
    found = []
    if (clipped := _clipped(lines)) > 0.02:
        found.append(
            f"about {clipped:.0%} of its samples are clipped at {top:g}, which draws false "
            "reflectors and streaks. Lower the light or the exposure."
        )
    zero, step = code_scale(scanner)
    reach = max(high, -low - step) / step if scanner.signed else (high - zero) / step
    needed = max(int(reach).bit_length() + scanner.signed, 1)
    if not scanner.full_scale and (spare := scanner.bits - needed) >= 4:
        shift = f", or shift: {max(scanner.shift - spare, 0)}" * bool(scanner.shift)
        found.append(
            f"its codes fit in {needed} of the {scanner.bits} bits. Unless it is that dark, set "
            f"bit_depth: {needed}{shift}, or the image reads {6 * spare} dB too low."
        )
    return found


def _clipped(lines: np.ndarray) -> float:
    """The share of samples that pile up at the highest value, in A-lines that are not all there."""
    at_top = np.mean(lines == lines.max(), axis=1)
    valid = at_top < 0.95
    if not valid.any() or (share := float(at_top[valid].mean())) <= 0.02:
        return 0.0
    # With few bits every code is common, and so is a pure tone's crest.
    counts = np.unique(lines[valid], return_counts=True)[1]
    return share if len(counts) > 24 and counts[-1] > 2 * counts[-5:-1].sum() else 0.0
