"""Heidelberg Spectralis exports, by way of eyepy. Their intensities are linear, from 0 to 1."""

import logging
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.facts import Facts, Identity, Levels, from_fundus_lines
from octmonai.io.images.file import DAMAGED, ImageFile

_LINEAR = Levels(scale="linear", range=(0, 1))
_EYES = {"OD": "R", "OS": "L"}
_VOL_PATTERNS = {1: "line", 2: "circle", 3: "raster", 4: "raster", 5: "radial"}


def open_vol(path: Path) -> list[ImageFile]:
    status = path.stat()
    parsed = partial(_parse_vol, path, status.st_mtime_ns, status.st_size)
    with reading(path, DAMAGED, private=True):
        vol = parsed()
        pattern = _VOL_PATTERNS.get(vol.scan_pattern)
        lines = np.array([(b.start_x, b.start_y, b.end_x, b.end_y) for b in vol.bscans])
        step = vol.distance if pattern in ("raster", None) and vol.n_bscans > 1 else 0
        facts = Facts(
            levels=_LINEAR,
            spacing_um=(
                1000 * step or None,
                1000 * vol.scale_y or None,
                1000 * vol.scale_x or None,
            ),
            laterality=_EYES.get(vol.scan_position),  # type: ignore[arg-type]
            pattern=pattern,  # type: ignore[arg-type]
        ).changed(**{} if pattern == "circle" else from_fundus_lines(lines))
        known = {"PatientID": vol.patient_id, "StudyID": vol.visit_id[:16]}
        known |= {"PatientBirthDate": _date(vol.dob), "StudyDate": _date(vol.visit_date)}
    shape = (vol.n_bscans, vol.size_y, vol.size_x)

    def read(index: int) -> np.ndarray:
        return _valid(parsed().bscans[index].data)

    return [ImageFile(path, "Heidelberg .vol", shape, read, facts, Identity(known))]


def open_e2e(path: Path) -> list[ImageFile]:
    from eyepy.io.he.e2e_reader import HeE2eReader

    logging.getLogger("eyepy").setLevel(logging.ERROR)
    with reading(path, DAMAGED, private=True), HeE2eReader(path) as reader:
        found = [
            _series(path, patient, series)
            for patient in reader.patients
            for study in patient.studies.values()
            for series in study.series.values()
        ]
    if not any(found):
        raise InputError(f"{path} holds no OCT B-scans, or is cut off. Export it again.")
    return [file for file in found if file]


def _series(path: Path, patient: Any, series: Any) -> ImageFile | None:
    from eyepy.io.he.e2e_format import TypesEnum, datacontainer_format, type10004_format

    scans = []
    for part in series.slices.values():
        images = [f for f in part.folders.get(TypesEnum.image, []) if f.ind == 1]
        if images and (metas := part.folders.get(TypesEnum.bscanmeta)):
            scans.append((type10004_format.parse(metas[0].get_bytes()), part.id, images[0].start))
    if not scans:
        return None
    scans.sort(key=lambda scan: (scan[0].aktImage, scan[1]))
    first = scans[0][0]
    lines = np.array([(m.start_x, m.start_y, m.end_x, m.end_y) for m, _, _ in scans])

    def item(owner: Any, kind: Any) -> Any:
        return next((folder.data for folder in owner.folders.get(kind, [])), None)

    named = " ".join(getattr(item(series, TypesEnum.scanpattern), "text", [])).lower()
    parallel = np.allclose(lines[:, 2:] - lines[:, :2], lines[0, 2:] - lines[0, :2], atol=0.1)
    pattern = "line" if len(scans) == 1 else "raster" if parallel else "radial"
    pattern = "circle" if "circ" in named else pattern
    side = item(series, TypesEnum.laterality)
    # Across the eye the file gives degrees, which are no micrometres without the eye's length.
    facts = Facts(levels=_LINEAR, spacing_um=(None, 1000 * first.scale_y or None, None)).changed(
        laterality=side and _EYES.get(side.laterality.name),
        pattern=pattern,
        **{} if pattern == "circle" else from_fundus_lines(lines),
    )
    known = {}
    if person := item(patient, TypesEnum.patient):
        known = {
            "PatientName": f"{person.surname}^{person.firstname}",
            "PatientID": person.patient_id,
        }
        known["PatientSex"] = person.sex if person.sex in ("M", "F") else ""

    def read(index: int) -> np.ndarray:
        with reading(path, DAMAGED, private=True), path.open("rb") as file:
            file.seek(scans[index][2])
            return _valid(datacontainer_format.parse_stream(file).item.data.reshape(shape[1:]))

    shape, key = (len(scans), first.size_y, first.size_x), f"{path} {patient.id} {series.id}"
    return ImageFile(path, "Heidelberg .e2e", shape, read, facts, Identity(known), (key, 0))


@lru_cache(maxsize=2)
def _parse_vol(path: Path, *_version: int) -> Any:
    from eyepy.io.he.vol_reader import HeVolReader

    return HeVolReader(path).parsed_file


def _valid(image: np.ndarray) -> np.ndarray:
    """Where there is no scan, these files hold their type's largest number."""
    return np.where(image < 1.99, image, 0).astype(np.float32)


def _date(stamp: Any) -> str:
    """As DICOM writes it. An anonymised date reads as the year 1899."""
    day = str(stamp)[:10].replace("-", "")
    return day if day.isdigit() and day > "19000101" else ""
