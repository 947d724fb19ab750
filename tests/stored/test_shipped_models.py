"""The shipped models give the first release's numbers. Only new weights may change these."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import octmonai

pytestmark = pytest.mark.usefixtures("stored")


def test_the_restorer_gives_the_same_image_and_uncertainty(expected):
    scanner = octmonai.Scanner.load("scanner.yaml")
    found = octmonai.restore_with_uncertainty(np.load("fringes.npy")[-1], scanner, 4)
    for name, values in zip(("restored", "deviation"), found, strict=True):
        error = abs(values[::4] - expected[f"shipped/{name}"])
        assert error.mean() < 0.01 and error.max() < 0.3


def test_the_segmenter_gives_the_same_boundaries(expected):
    with Image.open("retina.png") as picture:
        spacing_um = (None, *expected["shipped/spacing_um"])
        found = octmonai.find_boundaries(np.asarray(picture), spacing_um)
    assert np.isfinite(expected["shipped/boundaries"]).mean() > 0.9
    assert_allclose(found, expected["shipped/boundaries"], atol=0.25)
