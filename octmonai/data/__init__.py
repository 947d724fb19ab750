"""MONAI transforms, data sets and splits."""

from octmonai.data.augmentation import RandBlockCropd, RandFringed
from octmonai.data.classes import LabelledPictures, as_features
from octmonai.data.datasets import BScans, PairedPictures, Unpaired
from octmonai.data.evidence import AboveFloord, Evidenced, Restoredd
from octmonai.data.polarization import RandOneStated, Squares
from octmonai.data.readers import FringeReader, OCTImageReader
from octmonai.data.splits import split_recording
from octmonai.data.subjects import split_cases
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
    "LabelledPictures",
    "OCTImageReader",
    "PairedPictures",
    "Quantize",
    "Quantized",
    "RandBlockCropd",
    "RandFringed",
    "RandOneStated",
    "Reconstruct",
    "Reconstructd",
    "ResizePictured",
    "Restoredd",
    "Squares",
    "Unpaired",
    "as_features",
    "split_cases",
    "split_recording",
]
