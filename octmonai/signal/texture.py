"""Synthetic speckle, for readers who dislike smooth images."""

import numpy as np


def add_texture(
    image: np.ndarray, deviation: np.ndarray, plain: np.ndarray, seed: int
) -> np.ndarray:
    return image
