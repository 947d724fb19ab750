"""The one profile that some files are read by, and whether their values fit it."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from octmonai.errors import InputError, naming_file, note
from octmonai.io.fringes import FringeFile
from octmonai.io.fringes.file import MAX_BSCANS
from octmonai.io.fringes.headerless import FORMAT as HEADERLESS
from octmonai.scanner import Scanner
from octmonai.scanner.layout import SCALE_KEYS, code_scale
from octmonai.scanner.profile import HISTORY_KEYS
from octmonai.signal.contradictions import FEWEST_SAMPLES, check_axis, sampled
from octmonai.signal.decoding import (
    Extent,
    check_bscan,
    check_extent,
    doubts_on_codes,
    measure,
    resolve_defaults,
)
from octmonai.signal.picking import evenly
from octmonai.threads import in_order


def checked_layout(
    files: Sequence[FringeFile], given: Scanner | None, strict: bool, quick: bool = False
) -> Scanner:
    """The user's profile, completed by what the files state and by what their values show.

    Unless `strict`, values that seem misread get a note in place of a refusal.
    """
    layout = _with_files_own_keys(given, files)
    probed, values = _middle_bscan(files)
    try:
        found = _check_reading(probed, values, layout)
    except InputError as error:
        if strict:
            raise InputError(f"{probed.path}: {error}") from None
        found = [str(error)]
    extents = [
        _extent(file, layout, max(64 // len(files), 1) if quick else MAX_BSCANS) for file in files
    ]
    whole = reduce(Extent.joined, extents)
    with naming_file(files[0].path):
        layout = resolve_defaults(layout, whole)
    for file, extent in zip(files, extents, strict=True):
        with naming_file(file.path):
            check_extent(extent, layout)
    if probed.profile:  # a packed file's range is not measured again
        whole = measure(values, layout)
    for doubt in (*found, *doubts_on_codes(values, whole, layout)):
        note(f"{probed.path}: {doubt}")
    return layout


def _middle_bscan(files: Sequence[FringeFile]) -> tuple[FringeFile, np.ndarray]:
    """Its file and stored values: the sample by which a whole recording is judged."""
    usable = [file for file in files if len(file.lost) < file.shape[0]]
    if not usable:
        raise InputError(f"{files[0].path} has no intact B-scan. Send it again.")
    file = usable[len(usable) // 2]
    intact = [index for index in range(file.shape[0]) if index not in file.lost]
    return file, file.read(intact[len(intact) // 2])


def _check_reading(file: FringeFile, values: np.ndarray, layout: Scanner) -> list[str]:
    headerless, (bscans, alines, samples) = file.format == HEADERLESS, file.shape
    found = check_bscan(values, layout, headerless)
    if bscans >= FEWEST_SAMPLES and bscans > samples and not (headerless or file.profile):
        places = np.linspace(0, bscans - 1, 32).astype(int)
        across = np.array([file.read(int(at))[alines // 2, sampled(samples)] for at in places]).T
        if across.dtype.kind in "uif" and np.isfinite(across).all():
            found += filter(None, [check_axis(across.astype(float), bscans, "B-scans", samples)])
    return found


def blank_layout(file: FringeFile, layout: Scanner) -> Scanner:
    """`layout` for a recording without the sample, which may be short and have little range."""
    _check_samples(file, layout)
    layout = layout.replace(repeats=1, reference=None)
    if layout.keep_alines and layout.keep_alines[1] > file.shape[1]:
        layout = layout.without("keep_alines")
    extent = _extent(file, layout)
    with naming_file(file.path):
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
    elif "axial_um" in own and "axial_um" not in keys and "refractive_index" not in own:
        keys.pop("refractive_index", None)  # a vendor's size is not corrected twice
    if first.reference and "background" not in keys:
        own["reference"] = first.reference(0)
    keys = {key: value for key, value in (own | keys).items() if key not in HISTORY_KEYS}
    if noises := [file.packing_noise_db for file in files if file.packing_noise_db is not None]:
        keys["packing_noise_db"] = max(noises)
    with naming_file(first.path):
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


def _extent(file: FringeFile, layout: Scanner, most: int = MAX_BSCANS) -> Extent:
    if file.profile and all(getattr(file.profile, k) == getattr(layout, k) for k in SCALE_KEYS):
        zero = code_scale(layout)[0]
        return Extent(zero, zero, True)  # it was checked when it was packed

    def of_bscan(index: int) -> Extent:
        values = file.read(index)
        with naming_file(file.path):
            return measure(values, layout)

    intact = [index for index in range(file.shape[0]) if index not in file.lost]
    return reduce(
        Extent.joined, in_order(of_bscan, (intact[at] for at in evenly(len(intact), most)))
    )
