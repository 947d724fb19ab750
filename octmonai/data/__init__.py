"""MONAI transforms, data sets and splits."""

from octmonai.data.datasets import BScans
from octmonai.data.splits import split_recording
from octmonai.data.transforms import (
    Displayd,
    Quantize,
    Quantized,
    Reconstruct,
    Reconstructd,
    ResizePictured,
)

__all__ = [
    "BScans",
    "Displayd",
    "Quantize",
    "Quantized",
    "Reconstruct",
    "Reconstructd",
    "ResizePictured",
    "split_recording",
]
