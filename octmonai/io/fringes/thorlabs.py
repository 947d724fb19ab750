"""Thorlabs recordings, with their own chirp and reference spectra."""

import struct
import zipfile
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any
from xml.etree import ElementTree

import numpy as np
from natsort import natsorted

from octmonai.errors import InputError, reading
from octmonai.io.fringes.file import MAX_BSCAN_SAMPLES, FringeFile, resample_from_chirp
from octmonai.io.stored import read_at

RAW_MAGIC = b"SD01RAW"
_HEADER_BYTES, _MAX_XML_BYTES = 552, 2**26
_REMEDY = "It is cut off or damaged. Copy it again."
_ONE_READER = Lock()  # an archive stays open


def open_raw(path: Path, _channel: int = 0) -> FringeFile:
    """The older format: a header, reference spectra, A-lines, an offset table and the chirp."""
    with reading(path, _REMEDY):
        header = read_at(path, 0, np.uint8, _HEADER_BYTES).tobytes()
        frames, alines, samples, references = struct.unpack_from("<II12xI44xH", header, 16)
        size, line = path.stat().st_size, 2 * samples
        lines, rest = divmod(size - _HEADER_BYTES - 8 * samples, max(line, 1))
        each = lines == frames * (references + alines)  # else one set of references serves all
        if rest or not (each or lines == references + frames * alines) or samples < 16:
            raise ValueError(f"its {size:,} bytes are not {frames} B-scans of {alines} × {samples}")
        resample = resample_from_chirp(read_at(path, size - 4 * samples, "<f4", samples))

    def start(index: int) -> int:
        return _HEADER_BYTES + line * index * (alines + references * each)

    def read(index: int) -> np.ndarray:
        return read_at(path, start(index) + line * references, "<u2", alines, samples)

    def reference(index: int) -> np.ndarray:
        return read_at(path, start(index * each), "<u2", references, samples).mean(axis=0)

    keys = {"bit_depth": 16, "resample": resample}
    shape = (frames, alines, samples)
    return FringeFile(
        path, "Thorlabs SD01RAW", shape, read, keys, reference if references else None
    )


def open_oct(path: Path, channel: int = 0) -> FringeFile:
    """ThorImage's format: a zip of `Header.xml`, a file for each B-scan, and the chirp.

    A polarization-sensitive instrument has a second camera, whose files are channel 1.
    """
    camera = "_Cam1" * bool(channel)
    with reading(path, _REMEDY):
        status = path.stat()
        identity = path, status.st_mtime_ns, status.st_size
        header = ElementTree.fromstring(_member(identity, "Header.xml", _MAX_XML_BYTES))
        entries = natsorted(
            header.iterfind(".//DataFile[@Type='Raw']"), key=lambda entry: entry.text
        )
        second = [entry for entry in entries if "_Cam1" in (entry.text or "")]
        if channel > bool(second):
            raise InputError(f"{path} has no channel {channel}. Correct it in the profile.")
        entries = [entry for entry in entries if ("_Cam1" in (entry.text or "")) == bool(channel)]
        scans = [entry for entry in entries if _region(entry, "Scan")]
        if not scans:
            raise InputError(f"{path} holds processed images only. Save raw spectra in ThorImage.")
        samples, alines = int(scans[0].attrib["SizeZ"]), len(_region(scans[0], "Scan"))
        signed = header.findtext("Instrument/RawDataIsSigned", "").strip().lower() == "true"
        chirp = np.frombuffer(_member(identity, f"data/Chirp{camera}.data", 2**18), "<f4", samples)
        keys = {"resample": resample_from_chirp(chirp)} | _settings(header, alines, len(scans))
        keys |= {"channels": 2} if second else {}
        stored_reference = _apodization(identity, header, camera, samples)
    # Some scans record the reference once, in a first file of its own.
    shared = next((entry for entry in entries if _region(entry, "Apo")), None)

    def lines(entry: ElementTree.Element, region: str) -> np.ndarray:
        with reading(path, _REMEDY):
            dtype = np.dtype(f"<{'i' if signed else 'u'}{int(entry.attrib['BytesPerPixel'])}")
            data = _member(identity, entry.text or "", 2 * dtype.itemsize * MAX_BSCAN_SAMPLES)
            rows = _region(entry, region)
            found = np.frombuffer(data, dtype, rows.stop * samples)[rows.start * samples :]
            return found.reshape(alines if region == "Scan" else len(rows), samples)

    def reference(index: int) -> np.ndarray:
        if shared is None:
            return np.asarray(stored_reference)
        with reading(path, _REMEDY):
            entry = scans[index] if _region(scans[index], "Apo") else shared
        return lines(entry, "Apo").mean(axis=0)

    return FringeFile(
        path,
        "Thorlabs .oct",
        (len(scans), alines, samples),
        lambda index: lines(scans[index], "Scan"),
        keys,
        None if shared is None and stored_reference is None else reference,
    )


def _region(entry: ElementTree.Element, name: str) -> range:
    first, end = (int(entry.get(f"{name}Region{edge}0", 0)) for edge in ("Start", "End"))
    if name == "Scan" and not end:  # older files name the reference's lines alone
        first, end = _region(entry, "Apo").stop, int(entry.attrib["SizeX"])
    return range(first, end)


def _settings(header: ElementTree.Element, alines: int, bscans: int) -> dict[str, Any]:
    def number(name: str) -> float:
        return float(header.findtext(name) or 0)

    def spacing_um(axis: str) -> float:
        place = "Image/PixelSpacing/"
        return 1000 * (number(f"{place}Spacing{axis}") or number(f"{place}Size{axis}"))

    repeats, places = int(number("Acquisition/SpeckleAveraging/SlowAxis")), bscans
    if averaged := repeats > 1 and bscans % repeats == 0:
        places //= repeats
    keys = {
        "axial_um": spacing_um("Z"),  # in air
        "refractive_index": number("Acquisition/RefractiveIndex"),
        # Counted from our own lines, since the vendor's image may average several into one.
        "lateral_um": spacing_um("X") * (number("Image/SizePixel/SizeX") or alines) / alines,
        "bscan_um": spacing_um("Y") * (1 < places == number("Image/SizePixel/SizeY")),
        "repeats": repeats * averaged,
        "bit_depth": int(number("Instrument/BitDepth")),
    }
    return {key: value for key, value in keys.items() if value > 0}


def _apodization(
    identity: tuple[Path, int, int], header: ElementTree.Element, camera: str, samples: int
) -> np.ndarray | None:
    """The reference spectrum that is stored in electrons, as codes."""
    name = f"data/ApodizationSpectrum{camera}.data"
    if name not in _archive(identity)[1]:
        return None
    electrons = float(header.findtext("Instrument/BinaryToElectronCountScaling") or 1)
    return np.frombuffer(_member(identity, name, 2**18), "<f4", samples).astype(float) / electrons


@lru_cache(maxsize=2)
def _archive(identity: tuple[Path, int, int]) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    archive = zipfile.ZipFile(identity[0])
    return archive, {entry.filename.replace("\\", "/"): entry for entry in archive.infolist()}


def _member(identity: tuple[Path, int, int], name: str, limit: int) -> bytes:
    with _ONE_READER:
        archive, entries = _archive(identity)
        entry = entries.get(name.strip().replace("\\", "/"))
        if entry is None or entry.file_size > limit or entry.compress_size > identity[2]:
            raise ValueError(f"its part {name} is missing or too large")
        return archive.read(entry)
