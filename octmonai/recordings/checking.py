"""The one profile that some files are read by, and whether their values fit it."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from octmonai.errors import InputError, concerning
from octmonai.io.fringes import FringeFile
from octmonai.scanner import Scanner
from octmonai.scanner.layout import SCALE_KEYS, code_scale
from octmonai.scanner.profile import HISTORY_KEYS
from octmonai.signal.decoding import Extent, check_extent, measure, settle
from octmonai.threads import in_order


def checked_layout(files: Sequence[FringeFile], given: Scanner | None) -> Scanner:
    """The user's profile, completed by what the files state and by what their values show."""
    layout = _with_files_own_keys(given, files)
    extents = [_extent(file, layout) for file in files]
    with concerning(files[0].path):
        layout = settle(layout, reduce(Extent.joined, extents))
    for file, extent in zip(files, extents, strict=True):
        with concerning(file.path):
            check_extent(extent, layout)
    return layout


def blank_layout(file: FringeFile, layout: Scanner) -> Scanner:
    """`layout` for a recording without the sample, which may be short and have little range."""
    _check_samples(file, layout)
    layout = layout.replace(repeats=1, reference=None)
    if layout.keep_alines and layout.keep_alines[1] > file.shape[1]:
        layout = layout.without("keep_alines")
    extent = _extent(file, layout)
    with concerning(file.path):
        check_extent(extent._replace(whole=True), layout)
    return layout


def _with_files_own_keys(given: Scanner | None, files: Sequence[FringeFile]) -> Scanner:
    """The user's keys outrank the file's."""
    first, keys = files[0], given.given() if given else {}
    own: dict[str, Any] = {"samples": first.shape[2], **first.keys}
    if "wavelengths" in keys:
        own.pop("resample", None)
    if "resample" in keys:
        own.pop("wavelengths", None)
    if "background" in keys:
        own.pop("reference", None)
    if first.profile:  # its channels lie apart now, whatever the original's profile says
        keys.pop("channels", None)
    elif "axial_um" in own and "axial_um" not in keys:
        keys.pop("refractive_index", None)  # a vendor's size is not corrected twice
    if first.reference and "background" not in keys:
        own["reference"] = first.reference(0)
    keys = {key: value for key, value in (own | keys).items() if key not in HISTORY_KEYS}
    if noises := [file.packing_noise_db for file in files if file.packing_noise_db is not None]:
        keys["packing_noise_db"] = max(noises)
    with concerning(first.path):
        layout = Scanner(**keys)
    for file in files:
        _check_samples(file, layout)
        chirps = [each.keys.get("resample", ()) for each in (file, first)]
        if not (given and given.resample) and not np.array_equal(chirps[0], chirps[1]):
            raise InputError(
                f"{file.path} is from another scanner than {first.path}. Give it apart."
            )
    return layout


def _check_samples(file: FringeFile, layout: Scanner) -> None:
    if file.shape[2] != layout.samples:
        raise InputError(
            f"{file.path} has {file.shape[2]} samples per A-line, not {layout.samples}. "
            "Correct samples in the scanner profile."
        )


def _extent(file: FringeFile, layout: Scanner) -> Extent:
    if file.profile and all(getattr(file.profile, k) == getattr(layout, k) for k in SCALE_KEYS):
        zero = code_scale(layout)[0]
        return Extent(zero, zero, True)  # it was checked when it was packed

    def of_bscan(index: int) -> Extent:
        values = file.read(index)
        with concerning(file.path):
            return measure(values, layout)

    intact = (index for index in range(file.shape[0]) if index not in file.lost)
    return reduce(Extent.joined, in_order(of_bscan, intact))
