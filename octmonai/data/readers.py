"""Lets MONAI's `LoadImage` open OCT images. Importing `octmonai.data` registers the reader."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from monai.config import KeysCollection, PathLike
from monai.data import ImageReader
from monai.transforms import MapTransform
from monai.transforms.io.array import SUPPORTED_READERS
from monai.utils import MetaKeys, SpaceKeys, ensure_tuple

from octmonai.data.transforms import Item
from octmonai.errors import InputError
from octmonai.io.fringes import describes_itself
from octmonai.io.images.arrays import nifti_comment
from octmonai.io.images.dicom import open_dicom
from octmonai.io.images.dicom_header import is_dicom
from octmonai.io.octz import is_packed
from octmonai.io.recordings import Images, Recording, open_images, open_recording
from octmonai.io.recordings.either import open_scans
from octmonai.io.recordings.finding import Paths
from octmonai.io.recordings.opening import Profile


class OCTImageReader(ImageReader):
    """Any image that octmonai reads, with axes (bscan, depth, aline) and an affine to match.

    By itself it takes only what MONAI lacks or misreads: Heidelberg files, TIFF, and DICOM
    ophthalmic tomography. Name it as `reader` for the rest. The metadata has no patient detail.
    """

    def __init__(self, series: int | None = None) -> None:
        self.series = series

    def verify_suffix(self, filename: Sequence[PathLike] | PathLike) -> bool:
        path = Path(ensure_tuple(filename)[0])
        if path.is_file() and is_dicom(path):
            try:
                return bool(open_dicom(path))
            except InputError:
                return False
        return path.suffix.lower() in (".vol", ".e2e", ".tif", ".tiff")

    def read(self, data: Sequence[PathLike] | PathLike, **kwargs: Any) -> Images:
        return open_images(data, self.series)

    def get_data(self, img: Images) -> tuple[np.ndarray, dict]:
        metadata = img.metadata
        meta = {
            MetaKeys.AFFINE: metadata.affine(),
            MetaKeys.ORIGINAL_AFFINE: metadata.affine(),
            MetaKeys.SPACE: SpaceKeys.RAS,
        }
        known = {
            "laterality": metadata.laterality,
            "pattern": metadata.pattern,
            "scale": img.levels.scale,
        }
        return _volume(img, meta | {key: value or "unknown" for key, value in known.items()})


class FringeReader(ImageReader):
    """Raw fringes as codes, with axes (bscan, aline, sample), for `scanner.decoded()`.

    By itself it takes packed and vendors' files. Else give `LoadImage(FringeReader(scanner))`.
    """

    def __init__(self, scanner: Profile = None) -> None:
        self.scanner = scanner

    def verify_suffix(self, filename: Sequence[PathLike] | PathLike) -> bool:
        path = Path(ensure_tuple(filename)[0])
        known = path.is_file() and (is_packed(path) or describes_itself(path) is not None)
        return self.scanner is not None or known

    def read(self, data: Sequence[PathLike] | PathLike, **kwargs: Any) -> Recording:
        return open_recording(data, self.scanner)

    def get_data(self, img: Recording) -> tuple[np.ndarray, dict]:
        img.check_one_size()
        return _volume(img, {"bit_depth": img.scanner.bits})


class LabelReader(OCTImageReader):
    """The label maps of `octmonai segment`, with the axes that `LoadImage` gives their images."""

    def verify_suffix(self, filename: Sequence[PathLike] | PathLike) -> bool:
        path = Path(ensure_tuple(filename)[0])
        with suppress(InputError, OSError):
            ours = path.name.endswith(".nii.gz") and nifti_comment(path)
            return bool(ours and ours.label_of not in (None, "NIfTI"))
        return False

    def get_data(self, img: Images) -> tuple[np.ndarray, dict]:
        values, meta = super().get_data(img)
        if img.metadata.label_of in ("PNG", "JPEG"):  # which MONAI turns to (aline, depth)
            values = values[0].T
            meta[MetaKeys.SPATIAL_SHAPE] = np.array(values.shape)
        if img.metadata.label_of in ("PNG", "JPEG", "NumPy"):  # and gives no pixel size
            meta |= dict.fromkeys((MetaKeys.AFFINE, MetaKeys.ORIGINAL_AFFINE), np.eye(4))
        return values, meta


class _Opend(MapTransform):
    """Replaces each key's paths with what `opener` makes of them."""

    def __init__(self, keys: KeysCollection, opener: Callable[[Paths], Any]) -> None:
        super().__init__(keys)
        self.opener = opener

    def __call__(self, data: Item) -> Item:
        return {**data, **{key: self.opener(data[key]) for key in self.keys}}


class LoadImagesd(_Opend):
    """Opens each key's paths as one volume, whose B-scans are read only when they are needed."""

    def __init__(
        self,
        keys: KeysCollection,
        series: int | None = None,
        eye_length_mm: float | None = None,
        variable: str | None = None,
    ) -> None:
        super().__init__(
            keys,
            partial(open_images, series=series, eye_length_mm=eye_length_mm, variable=variable),
        )


class LoadFringesd(_Opend):
    """The same for raw fringes."""

    def __init__(
        self, keys: KeysCollection, scanner: Profile = None, background: Paths = ()
    ) -> None:
        super().__init__(keys, partial(open_recording, scanner=scanner, background=background))


class LoadScansd(_Opend):
    """The same for whichever of the two the paths hold."""

    def __init__(self, keys: KeysCollection, **options: Any) -> None:
        super().__init__(keys, partial(open_scans, **options))


def _volume(scans: Images | Recording, meta: dict) -> tuple[np.ndarray, dict]:
    values = np.array(list(scans))
    return values, meta | {
        MetaKeys.SPATIAL_SHAPE: np.array(values.shape),
        MetaKeys.ORIGINAL_CHANNEL_DIM: float("nan"),
    }


SUPPORTED_READERS.update(
    octimagereader=OCTImageReader, fringereader=FringeReader, labelreader=LabelReader
)  # type: ignore[arg-type]
