import numpy as np
import pytest
from monai.metrics import MultiScaleSSIMMetric
from scipy.ndimage import gaussian_filter
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torch import tensor

from octmonai import metrics

RNG = np.random.default_rng(0)
REFERENCE = (0.5 + gaussian_filter(RNG.normal(0, 0.6, (256, 256)), 2)).astype(np.float32)
NOISY = (0.9 * REFERENCE + RNG.normal(0, 0.05, REFERENCE.shape)).astype(np.float32)


def test_scores_agree_with_other_libraries():
    assert metrics.psnr(NOISY, REFERENCE) == pytest.approx(
        peak_signal_noise_ratio(REFERENCE, NOISY, data_range=1)
    )
    assert metrics.ssim(NOISY, REFERENCE) == pytest.approx(
        structural_similarity(NOISY, REFERENCE, data_range=1), abs=1e-5
    )
    assert metrics.corr2(NOISY, REFERENCE) == pytest.approx(
        np.corrcoef(NOISY.ravel(), REFERENCE.ravel())[0, 1]
    )
    monai = MultiScaleSSIMMetric(2)(tensor(NOISY)[None, None], tensor(REFERENCE)[None, None])
    assert metrics.ms_ssim(NOISY, REFERENCE) == pytest.approx(monai.item(), abs=1e-3)


def test_half_the_brightness_by_the_papers_equations():
    # Luminance and contrast are each 2 * 0.5 / 1.25, and structure is 1.
    assert metrics.paper_msssim(REFERENCE / 2, REFERENCE) == pytest.approx(0.8**1.0448, abs=1e-3)
    assert metrics.texture(REFERENCE / 2, REFERENCE) == pytest.approx(0.5)


def test_a_blank_picture_has_finite_scores():
    assert all(np.isfinite(score(0 * NOISY, REFERENCE)) for score in metrics.METRICS.values())


def test_true_deviations_cover_nine_errors_in_ten():
    deviation = np.repeat([1.0, 2.0, 3.0], 30000)
    scores = metrics.uncertainty_scores(RNG.normal(0, deviation), deviation)
    assert scores == pytest.approx({"coverage": 0.9, "error_ratio": 3}, rel=0.02)
