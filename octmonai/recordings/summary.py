"""What a file is and what is in it, in words. No patient detail is among them."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.containers import SUFFIXES, open_stored
from octmonai.io.fringes import describes_itself, open_fringes
from octmonai.io.fringes.guessing import guess_layout
from octmonai.io.images import IMAGE_SUFFIXES
from octmonai.io.images.dicom import is_dicom
from octmonai.io.octz import is_packed
from octmonai.recordings.images import Images, describe_series, find_series
from octmonai.recordings.opening import load_profile, open_recording
from octmonai.recordings.recording import Recording
from octmonai.recordings.sidecars import profile_beside
from octmonai.scanner import Scanner
from octmonai.signal.background import mean_aline

Lines = dict[str, str]
_LISTED = 8


def summarise(path: Path, scanner: Path | None) -> tuple[list[Lines], Scanner | None, bool]:
    """A description of each series; the profile, for fringes; and whether that is a guess."""
    name = path.name.lower()
    is_array = name.endswith(SUFFIXES)
    described = scanner or profile_beside(path).is_file()
    if is_dicom(path) or (
        name.endswith(IMAGE_SUFFIXES) and not (is_array and (described or _holds_fringes(path)))
    ):
        found = find_series(path)
        numbers = range(1, len(found) + 1) if len(found) > 1 else [None]
        return list(map(_images, found, numbers)), None, False
    profile, _ = load_profile(scanner, path)
    if guessed := profile is None and not (is_packed(path) or describes_itself(path)):
        keys = _guess_axes(path) if is_array else guess_layout(path)
        profile = _with_code_range(path, Scanner(**keys))
    recording = open_recording(path, profile, warn=False, salvage=True)
    own = {"reference": None} if recording.files[0].reference else {}
    return [_fringes(recording)], recording.layout.replace(**own), guessed


def _holds_fringes(path: Path) -> bool:
    """Spectra repeat: A-lines from all over a scan are far more alike than any tissue's are."""
    with suppress(InputError):
        facts = find_series(path)[0].files[0].facts
        if facts.description:  # we wrote it
            return False
    with suppress(InputError):
        return len(open_stored(path).shape) == 1 or _spectral_axis(path)[1] > 0.85
    return False


def _spectral_axis(path: Path) -> tuple[int, float]:
    """The length of the axis along which a spread of lines repeats best, and how well."""
    stored, found = open_stored(path), [(0, 0.0)]
    spread = [slice(None, None, n // 24 + 1) for n in stored.shape]
    for axis, size in enumerate(stored.shape):
        if 256 <= size <= 65536:
            values = stored.fetch((*spread[:axis], slice(None), *spread[axis + 1 :]))
            in_decibels = values.dtype.kind == "f" and np.median(values) < -20
            if values.dtype.kind in "uif" and values.size > size and not in_decibels:
                lines = np.moveaxis(values.astype(float), axis, -1).reshape(-1, size)
                found.append((size, lines.mean(axis=0).var() / (lines.var() + 1e-30)))
    return max(found, key=lambda pair: pair[1])


def _guess_axes(path: Path) -> dict[str, int]:
    return {"samples": _spectral_axis(path)[0] or max(open_stored(path).shape)}


def _with_code_range(path: Path, scanner: Scanner) -> Scanner:
    """Adds the bit depth, and the shift if the lowest bits of every word are unused."""
    file = open_fringes(path, scanner)
    values = file.read(file.shape[0] // 2)
    used = int(np.bitwise_or.reduce(values, axis=None)) if values.dtype.kind in "ui" else 0
    if used and used % 2 == 0:
        scanner = scanner.replace(shift=(used & -used).bit_length() - 1)
    return open_recording(path, scanner, warn=False).layout


def _fringes(recording: Recording) -> Lines:
    scanner, file = recording.scanner, recording.files[0]
    counts, junk, clipped_lines = np.zeros(2**scanner.bits, np.int64), [], 0
    for index in recording.intact:
        codes = recording[index]
        bad = mean_aline(codes, scanner)[1] | (np.ptp(codes, axis=1) == 0)
        junk += [f"{index}:{aline}" for aline in np.flatnonzero(bad)]
        counts += np.bincount(codes[~bad].astype(np.intp).ravel(), minlength=len(counts))
        clipped_lines += int((codes[~bad] == len(counts) - 1).any(axis=1).sum())
    bscans, alines, samples = file.shape
    lines = {
        "kind": f"raw fringes, {file.format}",
        "shape": f"{bscans} B-scans × {alines} A-lines × {samples} samples",
        "stored as": file.read(recording.intact[0]).dtype.name,
    }
    if len(used := np.flatnonzero(counts)):
        step = max(int(np.gcd.reduce(used - used[0])), 1)
        in_use = np.log2((used[-1] - used[0]) / step + 1)
        lines["codes"] = f"{used[0]} to {used[-1]}" + (f", in steps of {step}" if step > 1 else "")
        lines["bits in use"] = f"{in_use:.1f} of {scanner.bits}"
        top, bottom = counts[[-1, 0]] / counts.sum()
        lines["clipping"] = (
            f"{top:.3%} of samples at the top, in {clipped_lines} A-lines; "
            f"{bottom:.3%} at the bottom"
        )
    places = f" (B-scan:A-line {', '.join(junk[:_LISTED])}{', ...' * (len(junk) > _LISTED)})"
    lines["junk A-lines"] = f"{len(junk)}{places * bool(junk)}"
    own = [
        name
        for name, has in (("chirp", "resample" in file.keys), ("reference", file.reference))
        if has
    ]
    own = ["scanner profile"] if file.profile else own
    more = {
        "in the file": ", ".join(own),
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
        for size, name in zip(file.facts.spacing_um, names, strict=True)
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
    return lines | ({"made as": file.facts.description} if file.facts.description else {})
