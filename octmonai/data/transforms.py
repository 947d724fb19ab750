"""Quantise, reconstruct, display and resize, for any MONAI `Compose`.

Fringes have axes (channel or bscan, aline, sample) and images (channel or bscan, depth, aline);
the first axis may be missing. Arrays stay arrays and tensors stay tensors. `scanner` is a
`Scanner` or the path of a profile; an item's own `"scanner"` outranks it.
"""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection, NdarrayOrTensor
from monai.data import MetaTensor
from monai.transforms import MapTransform, Transform
from monai.utils import convert_to_dst_type, convert_to_numpy

from octmonai.scanner import Scanner
from octmonai.scanner.profile import as_scanner
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.decoding import decode, to_codes
from octmonai.signal.display import PAPER_SIZE, resize, to_picture
from octmonai.signal.quantisation import scanner_of, truncate, with_bit_depth
from octmonai.signal.reconstruction import reconstruct

Profile = Scanner | str | PathLike[str]
Item = Mapping[Hashable, Any]
CHECKED = "recording_index"


def on_array(function: Callable[[np.ndarray], np.ndarray], data: Any) -> NdarrayOrTensor:
    """Apply an array function, and give a tensor back for a tensor."""
    result = function(np.asarray(convert_to_numpy(data)))
    if not isinstance(data, torch.Tensor):
        return result
    dtype = torch.float32 if result.dtype.kind == "f" else torch.int32  # uint16 lacks most ops
    return convert_to_dst_type(result.astype(np.float32), data, dtype)[0]


def recorded_by(scanner: Any, item: Item, key: Hashable) -> Scanner:
    """The scanner of `item[key]`: the item's own if it has one, and as `Quantized` left it."""
    scanner = item.get("scanner", scanner)
    if f"{key}_bits" not in item:
        return scanner_of(item.get(key), scanner)
    return scanner.decoded().at_bits(int(item[f"{key}_bits"]))


def codes_of(array: np.ndarray, scanner: Scanner, item: Item) -> np.ndarray:
    """An item's fringes as a volume of codes. A recording's were checked when it was opened."""
    return decode(array, scanner) if CHECKED in item else to_codes(array, scanner)[0]


class Quantize(Transform):
    """Keep the top `bits` bits of each code (the first paper's equation 1).

    The result carries its new bit depth: a tensor in its `meta`, and an array as `bit_depth`.
    """

    def __init__(self, scanner: Profile, bits: int) -> None:
        self.scanner, self.bits = as_scanner(scanner), bits

    def __call__(self, data: NdarrayOrTensor) -> NdarrayOrTensor:
        def quantize(values: np.ndarray) -> np.ndarray:
            codes, scanner = to_codes(values, scanner_of(data, self.scanner))
            return truncate(codes if values.ndim == 3 else codes[0], scanner.bits, self.bits)

        result = on_array(quantize, data)
        if isinstance(result, np.ndarray):
            return with_bit_depth(result, self.bits, decoded=True)
        marked = result if isinstance(result, MetaTensor) else MetaTensor(result)
        marked.meta = marked.meta | {"bit_depth": self.bits}
        return marked


class Reconstruct(Transform):
    """Codes to dBFS images. `bits` is for truncated codes that do not carry their bit depth."""

    def __init__(self, scanner: Profile, bits: int | None = None) -> None:
        self.scanner = (
            as_scanner(scanner) if bits is None else as_scanner(scanner).decoded().at_bits(bits)
        )

    def __call__(self, data: NdarrayOrTensor) -> NdarrayOrTensor:
        return on_array(partial(reconstruct, scanner=scanner_of(data, self.scanner)), data)


class Quantized(MapTransform):
    """`Quantize` for dictionaries. It leaves the new bit depth under `{key}_bits`.

    Without `bits`, it takes the item's own `"bits"`, and failing that keeps every bit.
    """

    def __init__(
        self,
        keys: KeysCollection,
        scanner: Profile | None = None,
        bits: int | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.scanner, self.bits = as_scanner(scanner), bits

    def __call__(self, data: Item) -> Item:
        item = dict(data)
        for key in self.key_iterator(item):
            scanner = recorded_by(self.scanner, item, key)
            bits = item.get("bits", scanner.bits) if self.bits is None else self.bits
            item[key], item[f"{key}_bits"] = Quantize(scanner, bits)(item[key]), bits
        return item


class ScannerMapTransform(MapTransform):
    """Applies `convert` to each key, with the scanner that recorded it."""

    def __init__(
        self, keys: KeysCollection, scanner: Profile | None = None, allow_missing_keys: bool = False
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.scanner = as_scanner(scanner)

    def __call__(self, data: Item) -> Item:
        item = dict(data)
        for key in self.key_iterator(item):
            scanner = recorded_by(self.scanner, item, key)
            convert = partial(self.convert, scanner=scanner, item=item, key=key)
            item[key] = on_array(convert, item[key])
        return item

    @abstractmethod
    def convert(self, array: np.ndarray, scanner: Scanner, item: dict, key: Hashable) -> np.ndarray:
        """The new `item[key]`. It may leave other entries in `item`."""


class Reconstructd(ScannerMapTransform):
    """Codes to dBFS images, each at the bit depth that `Quantized` left it with."""

    def convert(self, array: np.ndarray, scanner: Scanner, item: dict, key: Hashable) -> np.ndarray:
        if CHECKED in item:  # from a recording, which was checked when it was opened
            return reconstruct_bscan(decode(array, scanner)[0], scanner)[None]
        return reconstruct(array, scanner)


class Displayd(ScannerMapTransform):
    """dBFS images to pictures: the scanner's `depth_range`, with `display_db` from 0 to 1."""

    def convert(self, array: np.ndarray, scanner: Scanner, item: dict, key: Hashable) -> np.ndarray:
        return to_picture(array, scanner)


class ResizePictured(MapTransform):
    """Resize with Pillow's bilinear filter, the one that scores are taken with.

    MONAI's `Resized` smooths differently, so a network trained on it would score lower.
    """

    def __init__(
        self,
        keys: KeysCollection,
        spatial_size: Sequence[int] = PAPER_SIZE,
        allow_missing_keys: bool = False,
    ) -> None:
        super().__init__(keys, allow_missing_keys)
        self.size = tuple(spatial_size)

    def __call__(self, data: Item) -> Item:
        item = dict(data)
        for key in self.key_iterator(item):
            item[key] = on_array(lambda picture: resize(picture, self.size), item[key])
        return item
