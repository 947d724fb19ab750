"""Decoding DICOM frames. This is also a pydicom plugin, for the compressions that Pillow lacks."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import pydicom.pixels
from pydicom import uid

from octmonai.errors import InputError

_PLUGIN = "octmonai"
_JPEG = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_HTJ2K = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)
DECODER_DEPENDENCIES = dict.fromkeys((*_JPEG, *_HTJ2K), ("imagecodecs",))


def frame_decoder(path: Path, syntax: uid.UID) -> Callable[[int], np.ndarray]:
    """A function from a frame's index in the file to its pixels."""
    try:
        pydicom.pixels.get_decoder(syntax)
    except NotImplementedError:
        raise InputError(
            f"{path} has a compression that is not read ({syntax.name}). Export it uncompressed."
        ) from None
    return partial(_read_frame, path, syntax)


def _read_frame(path: Path, syntax: uid.UID, index: int) -> np.ndarray:
    _register()
    # A deflated file is one stream, in which no frame can be sought.
    source = pydicom.dcmread(path) if syntax.is_deflated else path
    plugin = _PLUGIN if is_available(syntax) else ""
    return pydicom.pixels.pixel_array(source, index=index, decoding_plugin=plugin)


@cache
def _register() -> None:
    for syntax in DECODER_DEPENDENCIES:
        pydicom.pixels.get_decoder(syntax).add_plugin(_PLUGIN, (__name__, "decode_frame"))


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode_frame(stream: bytes, runner: Any) -> bytes:
    if b"\xff\xd9" not in stream[-16:]:  # the decoders would make up the rest
        raise ValueError("the frame has no end marker")
    if runner.transfer_syntax in _HTJ2K:
        pixels = imagecodecs.jpeg2k_decode(stream)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    else:
        # With one colour space in and out, colours stay as stored, for pydicom to convert.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        pixels = imagecodecs.jpeg_decode(stream, colorspace=space, outcolorspace=space)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
    return pixels.astype(runner.pixel_dtype).tobytes()
