"""Pictures: the shown depths of an image, from 0 (black) to 1 (white)."""

import numpy as np
from PIL import Image

from octmonai.errors import note
from octmonai.scanner import Scanner

PAPER_SIZE = (256, 256)
BLACK_BELOW_NOISE_DB = 3.0


def to_picture(image: np.ndarray, scanner: Scanner) -> np.ndarray:
    """dBFS images (..., depth, aline) as pictures."""
    black, white = scanner.display
    return np.clip((image[..., scanner.shown, :] - black) / (white - black), 0, 1)


def from_picture(picture: np.ndarray, plain: np.ndarray, scanner: Scanner) -> np.ndarray:
    """The dBFS image `plain`, with its shown depths replaced by a picture of any size."""
    black, white = scanner.display
    image = plain.copy()
    shown = image[..., scanner.shown, :]
    shown[:] = black + (white - black) * resize(picture, shown.shape[-2:])
    return image


def resize(pictures: np.ndarray, size: tuple[int, ...] = PAPER_SIZE) -> np.ndarray:
    """Bilinear, and anti-aliased when shrinking, over the last two axes."""
    flat = np.asarray(pictures, np.float32).reshape(-1, *pictures.shape[-2:])
    resized = [
        Image.fromarray(p).resize((size[1], size[0]), Image.Resampling.BILINEAR) for p in flat
    ]
    return np.array(resized).reshape(*pictures.shape[:-2], *size)


def measure_noise_db(images: np.ndarray) -> float:
    """The median level of the emptiest depths of dBFS images (bscan, depth, aline)."""
    profile = np.median(images, axis=(0, 2))
    return max(float(np.percentile(profile, 10)), -150.0)


def with_levels(scanner: Scanner, images: np.ndarray, noise: bool = False) -> Scanner:
    """Fill in `display_db`, and `noise_db` if asked, from some of the scanner's own images."""
    shown = images[:, scanner.shown]
    floor = round(measure_noise_db(shown), 1) if scanner.noise_db is None else scanner.noise_db
    if noise and scanner.noise_db is None:
        note(f"noise_db is not set; using {floor}, estimated from the recording.")
        scanner = scanner.replace(noise_db=floor)
    if scanner.display_db is None:
        black = round(floor - BLACK_BELOW_NOISE_DB, 1)
        white = round(max(float(np.percentile(shown, 99.9)), black + 20), 1)
        note(f"display_db is not set; using [{black}, {white}], estimated from the recording.")
        scanner = scanner.replace(display_db=(black, white))
    return scanner


def looks_linear(image: np.ndarray) -> bool:
    """Linear intensities crowd near 0, as decibels and pictures do not."""
    if image.dtype == np.uint8 or image[::4, ::4].min() < 0:
        return False
    low, middle, high = np.percentile(image[::4, ::4], [0, 60, 100])
    return bool(middle - low < (high - low) / 100)
