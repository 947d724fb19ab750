"""The profile keys that say how values are stored, and the profile that is left without them."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from octmonai.scanner.profile import Scanner

# Those that say where in a file the values lie, and with them those that say what they stand for.
FILE_KEYS = (
    *("dtype", "alines", "byte_order", "header_bytes", "frame_header_bytes"),
    *("frame_footer_bytes", "variable", "axes"),
)
LAYOUT_KEYS = frozenset(FILE_KEYS) | {
    *("channels", "channel", "signed", "shift", "full_scale"),
    *("crop", "keep_alines", "bidirectional"),
}
# Those that decide whether a file's values are in range.
SCALE_KEYS = ("bit_depth", "signed", "shift", "full_scale", "channel", "crop", "keep_alines")


def code_scale(scanner: "Scanner") -> tuple[float, float]:
    """The stored value of code 0, and the stored size of one step."""
    if scanner.full_scale:
        low, high = scanner.full_scale
        return low, (high - low) / 2**scanner.bits
    step = 2.0**scanner.shift
    return (-step * 2 ** (scanner.bits - 1) if scanner.signed else 0.0), step


@lru_cache(maxsize=64)
def without_layout(scanner: "Scanner") -> "Scanner":
    keys: dict[str, Any] = {k: v for k, v in scanner.given().items() if k not in LAYOUT_KEYS}
    if scanner.reference:
        zero, step = code_scale(scanner)
        keys["reference"] = (np.array(scanner.reference) - zero) / step
    if scanner.crop:
        # Tables of the whole sweep are cut to the part that is kept.
        first, end = scanner.crop
        whole = {k for k, v in keys.items() if np.ndim(v) and len(v) == scanner.samples}
        keys |= {key: keys[key][first:end] for key in whole & {"wavelengths", "reference"}}
        if regridded := whole & {"resample", "phase"}:
            places = scanner.places()
            grid = np.linspace(places[first], places[end - 1], end - first)
            for key in regridded:
                table = np.interp(grid, np.arange(scanner.samples), keys[key])
                keys[key] = table - first if key == "resample" else table
        keys["samples"] = end - first
    return type(scanner)(**keys)
