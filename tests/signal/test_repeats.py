import numpy as np
import pytest

from octmonai import Scanner, reconstruct
from octmonai.signal.repeats import average_repeats


def test_drifting_repeats_keep_the_sample_and_lose_noise():
    rng, scanner = np.random.default_rng(0), Scanner(samples=512, bit_depth=6)
    turns = 2 * np.pi * (90 * np.arange(512) / 512 + rng.random((9, 64, 1)))
    repeats = (32 + 8 * np.cos(turns) + rng.normal(0, 1, turns.shape)).astype(np.uint16)
    single, mean = (
        reconstruct(c, scanner) for c in (repeats[0], average_repeats(repeats, scanner))
    )
    assert mean[90].mean() == pytest.approx(-12.04, abs=0.3)
    assert np.median(single) - np.median(mean) == pytest.approx(10 * np.log10(9), abs=0.5)
