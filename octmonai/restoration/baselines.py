"""Two ways to score well without restoring anything. A method must beat both."""

from dataclasses import dataclass

import numpy as np

from octmonai.restoration.plan import Plan
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import resize, to_picture
from octmonai.signal.quantisation import truncate

_FITTED_BSCANS = 24


@dataclass(frozen=True)
class Baselines:
    profile: np.ndarray  # the mean picture at each depth
    lines: dict[int, np.ndarray]  # gain and offset at each bit depth

    def blind(self, shape: tuple[int, ...]) -> np.ndarray:
        """A picture that ignores the input."""
        return np.broadcast_to(self.profile[:, None], shape)

    def rescaled(self, picture: np.ndarray, bits: int) -> np.ndarray:
        """The unrestored picture with the gain and offset that fit best."""
        return np.clip(np.polyval(self.lines[bits], picture), 0, 1).astype(np.float32)


def fit_baselines(plan: Plan) -> Baselines:
    """Least squares on the training part, at the size that is scored."""
    scanner = plan.scanner
    profiles, references = [], []
    pictures: dict[int, list[np.ndarray]] = {bits: [] for bits in plan.bits}
    for index in plan.recording.spread(plan.fitted_on, _FITTED_BSCANS):
        codes = plan.recording[index]
        reference = to_picture(reconstruct_bscan(plan.recording.reference(index), scanner), scanner)
        profiles.append(reference.mean(axis=1))
        references.append(resize(reference))
        for bits in plan.bits:
            image = reconstruct_bscan(truncate(codes, scanner.bits, bits), scanner.at_bits(bits))
            pictures[bits].append(resize(to_picture(image, scanner)))
    lines = {bits: _line(np.ravel(found), np.ravel(references)) for bits, found in pictures.items()}
    return Baselines(np.mean(profiles, axis=0), lines)


def _line(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    gain = np.mean((x - x.mean()) * y, dtype=float) / (x.var(dtype=float) + 1e-12)
    return np.array([gain, y.mean() - gain * x.mean()])
