"""Denoising arrays, images and fringes with a model."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any

import numpy as np

from octmonai.denoising.neighbours import REACH, Frame, windows, with_neighbours
from octmonai.denoising.standard import standard_scale, standardised
from octmonai.errors import InputError, without_notes
from octmonai.io.recordings.images import Images
from octmonai.io.recordings.recording import Recording
from octmonai.locations import DENOISING
from octmonai.models.model import Model, Prediction, Source
from octmonai.scanner.profile import Scanner
from octmonai.signal.display import looks_linear
from octmonai.threads import in_order


class DenoiserModel(Model):
    title, bundle, shipped = "a denoiser", DENOISING, True
    command = "denoise INPUT --model THIS_FOLDER --out denoised.nii"

    def frame(self, image: np.ndarray) -> Frame:
        """One B-scan in decibels or grey levels, by itself."""
        centre, spread = scale = standard_scale(image)
        result = self.predict(standardised(image, scale)[None])[0]
        result *= spread
        result += centre
        result = np.ascontiguousarray(result.clip(image.min(), image.max(), out=result))
        return Frame(result, float((image[::4, ::8] - result[::4, ::8]).std()))

    def bscans(
        self,
        images: Iterable[np.ndarray],
        linear: bool = False,
        before: int = REACH,
        after: int = REACH,
    ) -> Iterator[np.ndarray]:
        """Each image in turn, helped by that many neighbours. `linear` ones are seen as
        pictures."""
        each: Any = in_order if after else map  # threads would wait for the next B-scan
        frames = each(lambda image: self.frame(image.clip(0) ** 0.25 if linear else image), images)
        for image in each(lambda pair: with_neighbours(*pair), windows(frames, before, after)):
            yield image**4 if linear else image

    def infer(self, scans: Recording | Images, bits: int | None = None, **_: Any) -> Prediction:
        """Each B-scan has `"pred"`: on the images' own scale, or in dBFS."""
        if isinstance(scans, Recording):
            return Prediction(
                scans,
                (
                    {"pred": one}
                    for one in self.bscans(
                        images_of(scans, bits), after=0 if scans.is_live else REACH
                    )
                ),
                (self, bits),
            )
        if bits:
            raise InputError(f"{scans} holds images, which --bits cannot truncate. Drop it.")
        reach = REACH * (scans.files[0].metadata.pattern in (None, "raster", "line", "circle"))
        found = self.bscans(scans, is_linear(scans), reach, reach)
        return Prediction(scans, ({"pred": image} for image in found), self)

    def serve(self, data: np.ndarray, **_: Any) -> np.ndarray:
        return denoise(data, model=self)

    def network_channels(self) -> tuple[list[str], list[str]]:
        return ["image less its median, over its standard deviation"], ["the same, denoised"]


def denoise(
    data: np.ndarray,
    scanner: Scanner | str | PathLike[str] | None = None,
    bits: int | None = None,
    model: Source = None,
) -> np.ndarray:
    """Images (bscan, depth, aline) with less noise and speckle, on the same scale, as float32.

    With a `scanner`, `data` is fringes, which are first restored or reconstructed. One B-scan may
    be given without its first axis, and comes back so.
    """
    images = np.asarray(data if scanner is None else _of_codes(data, scanner, bits))
    if images.ndim not in (2, 3) or not images.size or images.dtype.kind not in "uif":
        raise InputError(f"the images have shape {images.shape}. Give real (bscan, depth, aline).")
    if images.dtype.kind == "f" and not np.isfinite(images).all():
        raise InputError("the images hold NaN or infinity. Replace those pixels.")
    loaded, volume = DenoiserModel.load(model), images.reshape(-1, *images.shape[-2:])
    linear = scanner is None and looks_linear(volume[len(volume) // 2])
    if len(volume) == 1 and not linear:
        return loaded.frame(volume[0]).image.reshape(images.shape)
    result = np.empty(volume.shape, np.float32)
    for index, image in enumerate(loaded.bscans(volume, linear)):
        result[index] = image
    return result.reshape(images.shape)


def images_of(recording: Recording, bits: int | None = None) -> Iterator[np.ndarray]:
    """Its dBFS images, restored where that helps."""
    from octmonai.restoration.model import FringeModel  # which images do not need, nor its SciPy

    with without_notes():
        found = FringeModel.load(None).infer(recording, bits)
    return (bscan["pred"] for bscan in found.bscans)


def is_linear(images: Images) -> bool:
    stated = images.files[0].metadata.levels
    return stated.scale == "linear" if stated else looks_linear(images[len(images) // 2])


def _of_codes(codes: np.ndarray, scanner: Any, bits: int | None) -> np.ndarray:
    from octmonai.restoration.model import restore

    with without_notes():
        return restore(codes, scanner, bits)
