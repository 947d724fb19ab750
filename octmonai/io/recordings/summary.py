"""What a file is and what is in it, in words. No patient detail is among them."""

import math
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from octmonai.errors import InputError
from octmonai.io.containers import SUFFIXES, open_stored
from octmonai.io.fringes import describes_itself
from octmonai.io.fringes.arrays import PICTURE_SUFFIXES
from octmonai.io.images import IMAGE_SUFFIXES, vendor_reader
from octmonai.io.images.dicom_header import is_dicom
from octmonai.io.octz import is_packed
from octmonai.io.recordings.either import holds_fringes
from octmonai.io.recordings.images import Images, describe_series, find_series
from octmonai.io.recordings.opening import load_profile, open_recording
from octmonai.io.recordings.proposals import (
    array_content,
    open_by_guess,
    recording_content,
    rows_are_spectra,
)
from octmonai.io.recordings.recording import Recording
from octmonai.io.recordings.sidecars import profile_beside
from octmonai.io.unread import unread_format
from octmonai.scanner import Scanner
from octmonai.scanner.layout import code_scale
from octmonai.signal.background import mean_aline
from octmonai.threads import in_order

Lines = dict[str, str]
_LISTED = 8


class Summary(NamedTuple):
    series: list[Lines]  # a description of each
    profile: Scanner | None = None  # of fringes
    guessed: bool = False


def summarise(path: Path, scanner: Path | None) -> Summary:
    name = path.name.lower()
    is_array, is_image = name.endswith(SUFFIXES), name.endswith(IMAGE_SUFFIXES)
    raw_frame = name.endswith(PICTURE_SUFFIXES) and (
        holds_fringes(path, scanner) or rows_are_spectra(path)
    )
    if is_dicom(path) or vendor_reader(path) or (is_image and not (is_array or raw_frame)):
        return _of_images(path)
    self_described = is_packed(path) or describes_itself(path)
    if not (is_array or raw_frame or self_described) and (known := unread_format(path)):
        raise InputError(f"{path} is {known[0]}, which is not read. {known[1]}")
    if is_array and not (scanner or profile_beside(path).is_file()):
        content = array_content(path)
        if content == "unknown":
            stored = open_stored(path)
            shape = stored.shape[::-1] if stored.transposed else stored.shape
            kind = f"unknown, {stored.format}: it may hold images, or fringes that need --scanner"
            return Summary([{"kind": kind, "shape": " × ".join(map(str, shape))}])
        if content == "images" and is_image:
            return _of_images(path)
        if content == "images":
            raise InputError(
                f"{path} seems to hold finished images, which are not read from this format. Save "
                "them as .npy, TIFF or NIfTI. If they are fringes, give --scanner."
            )
    profile, _ = load_profile(scanner, path)
    if guessed := profile is None and not self_described:
        recording = open_by_guess(path)
        if not (is_array or raw_frame) and recording_content(recording) != "fringes":
            raise InputError(
                f"{path} is of no known format, and its values are not like spectra. If it holds "
                "fringes, write samples, dtype and alines in a scanner profile."
            )
    else:
        recording = open_recording(path, profile, warn=False, salvage=True)
    own = {"reference": None} if recording.files[0].reference else {}
    return Summary([_fringes(recording)], recording.layout.replace(**own), guessed)


def _of_images(path: Path) -> Summary:
    found = find_series(path)
    numbers = range(1, len(found) + 1) if len(found) > 1 else [None]
    return Summary(list(map(_images, found, numbers)))


class _Tally(NamedTuple):
    """One B-scan's invalid A-lines, and the codes of its others."""

    invalid: list[str]
    valid: int
    ends: list[int]
    at_top: np.ndarray  # a count for each A-line that has any
    at_bottom: int
    step: int


def _tally(recording: Recording, index: int) -> _Tally:
    codes, top = recording[index], 2**recording.scanner.bits - 1
    invalid = mean_aline(codes, recording.scanner)[1]
    codes = codes.astype(np.uint16, copy=False)
    lows, highs = codes.min(axis=1), codes.max(axis=1)
    valid = ~invalid & (lows < highs)
    ends = [int(lows[valid].min()), int(highs[valid].max())] if valid.any() else []
    step = 0
    for aline in np.flatnonzero(valid):
        if (step := int(np.gcd.reduce(codes[aline] - ends[0], initial=step))) == 1:
            break
    return _Tally(
        [f"{index}:{aline}" for aline in np.flatnonzero(~valid)],
        int(valid.sum()),
        ends,
        (codes[valid & (highs == top)] == top).sum(axis=1),
        int((codes[valid & (lows == 0)] == 0).sum()),
        step,
    )


def _codes(recording: Recording) -> Lines:
    tallies = list(in_order(partial(_tally, recording), recording.intact))
    lines = {}
    if ends := [end for tally in tallies for end in tally.ends]:
        low, high, bits = min(ends), max(ends), recording.scanner.bits
        step = math.gcd(*(end - low for end in ends), *(tally.step for tally in tallies))
        lines["codes"] = f"{low} to {high}" + f", in steps of {step}" * (step > 1)
        if recording.layout.full_scale:
            zero, size = code_scale(recording.layout)
            lines["codes"] += (
                f", for values from {zero + size * low:.4g} to {zero + size * high:.4g}"
            )
        lines["bits in use"] = f"{math.log2((high - low) / step + 1):.1f} of {bits}"
        samples = recording.scanner.samples * sum(tally.valid for tally in tallies)
        at_top = np.concatenate([tally.at_top for tally in tallies])
        lines["clipping"] = (
            f"{at_top.sum() / samples:.3%} of samples at the top, in "
            f"{_counted(len(at_top), 'A-line')}; "
            f"{sum(tally.at_bottom for tally in tallies) / samples:.3%} at the bottom"
        )
    invalid = [place for tally in tallies for place in tally.invalid]
    places = f" (B-scan:A-line {', '.join(invalid[:_LISTED])}{', ...' * (len(invalid) > _LISTED)})"
    return lines | {"invalid A-lines": f"{len(invalid)}{places * bool(invalid)}"}


def _counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def _fringes(recording: Recording) -> Lines:
    scanner, file = recording.scanner, recording.files[0]
    lines = {
        "kind": f"raw fringes, {file.format}",
        "shape": " × ".join(map(_counted, file.shape, ("B-scan", "A-line", "sample"))),
        "stored as": file.read(recording.intact[0]).dtype.name,
    } | _codes(recording)
    own = ["chirp"] * ("resample" in file.keys) + ["reference"] * bool(file.reference)
    more = {
        "in the file": "scanner profile" if file.profile else ", ".join(own),
        "lossy": recording.packing_noise * scanner.lossy,
        "damage": file.damage,
    }
    return lines | {name: text for name, text in more.items() if text}


def _images(images: Images, series: int | None) -> Lines:
    file = images.files[0]
    sample = np.array([images[index] for index in images.spread()])
    names = ("between B-scans", "in depth", "between A-lines")
    sizes = (
        f"{size:.4g} µm {name}"
        for size, name in zip(file.metadata.spacing_um, names, strict=True)
        if size
    )
    white = np.mean(images.levels.to_picture(sample) >= 1)
    lines = {
        "kind": f"images, {file.format}" + (f", series {series}" if series else ""),
        "shape": f"{describe_series(images)}, {sample.dtype.name}",
        "values": f"{sample.min():g} to {sample.max():g}, {images.levels.scale} scale",
        "bits in use": f"{np.log2(len(np.unique(sample))):.1f}",
        "clipping": f"{white:.3%} of pixels at white",
        "pixel size": ", ".join(sizes) or "unknown",
    }
    if length := file.metadata.eye_length_mm:
        lines["pixel size"] += f"; the lateral sizes are estimates for an eye of {length:g} mm"
    if file.lines:
        lines["in the file"] = "the instrument's ILM and BM"
    return lines | ({"made as": file.metadata.description} if file.metadata.description else {})
