"""MONAI transforms, data sets and splits."""

from octmonai.data.augmentation import RandBlockCropd, RandFringed
from octmonai.data.datasets import BScans, PairedPictures
from octmonai.data.evidence import AboveFloord, Evidenced, Restoredd
from octmonai.data.readers import FringeReader, OCTImageReader
from octmonai.data.splits import split_recording
from octmonai.data.transforms import (
    Displayd,
    FromPictured,
    Quantize,
    Quantized,
    Reconstruct,
    Reconstructd,
    ResizePictured,
)

__all__ = [
    "AboveFloord",
    "BScans",
    "Displayd",
    "Evidenced",
    "FringeReader",
    "FromPictured",
    "OCTImageReader",
    "PairedPictures",
    "Quantize",
    "Quantized",
    "RandBlockCropd",
    "RandFringed",
    "Reconstruct",
    "Reconstructd",
    "ResizePictured",
    "Restoredd",
    "split_recording",
]
