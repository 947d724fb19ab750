"""MONAI readers, transforms and splits that all tasks share."""

from octmonai.data.readers import (
    FringeReader,
    LoadFringesd,
    LoadImagesd,
    LoadScansd,
    OCTImageReader,
)
from octmonai.data.splits import split_recording
from octmonai.data.subjects import split_cases
from octmonai.data.transforms import (
    Displayd,
    Quantize,
    Quantized,
    Reconstruct,
    Reconstructd,
    ResizePictured,
)

__all__ = [
    "Displayd",
    "FringeReader",
    "LoadFringesd",
    "LoadImagesd",
    "LoadScansd",
    "OCTImageReader",
    "Quantize",
    "Quantized",
    "Reconstruct",
    "Reconstructd",
    "ResizePictured",
    "split_cases",
    "split_recording",
]
