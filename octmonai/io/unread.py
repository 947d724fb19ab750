"""Formats that can be recognised but are not read."""

import re
from pathlib import Path

_EXPORT = "Export the B-scans from the instrument's software as DICOM, TIFF or PNG."
_UNPACK = "Unpack it, and name the files inside."
_NAME = "Name a recording or an image."
_BY_START = {
    b"PK\3\4": ("a ZIP archive", _UNPACK),
    b"\x1f\x8b\x08": ("a gzip archive", _UNPACK),
    b"7z\xbc\xaf\x27\x1c": ("a 7-Zip archive", _UNPACK),
    b"Rar!\x1a\x07": ("a RAR archive", _UNPACK),
    b"%PDF-": ("a PDF document", _NAME),
    b"TDSm": ("a LabVIEW TDMS file", "Save its spectra as .npy, .mat or HDF5."),
    b"NRRD000": ("an NRRD file", "Save it as NIfTI or TIFF."),
    b"RIFF": ("an AVI or other RIFF file", "Save its frames as a TIFF stack."),
    b"GIF8": ("a GIF picture", "Save it as PNG."),
}
# A Cirrus export has no header, but its name gives the scan pattern or the kind of volume.
_CIRRUS = re.compile(r"(cube[ _]\d+x\d+|_cube_(z|raw)|_hidef|_lslo|line[ _]raster).*\.img$", re.I)
_BY_SUFFIX = {
    ".sdb": "a part of Heidelberg's database",
    ".edb": "a part of Heidelberg's database",
    ".pdb": "a part of Heidelberg's database",
    ".opt": "an Optopol export",
}
_TEXT = re.compile(rb"[^\x00-\x08\x0b\x0e-\x1f\x7f]+")


def unread_format(path: Path) -> tuple[str, str] | None:
    """What the file is and what to do with it, if its first bytes or its name tell."""
    with path.open("rb") as file:
        start = file.read(2**16)
    if not start:
        return "an empty file", "Copy it again."
    if known := [words for magic, words in _BY_START.items() if start.startswith(magic)]:
        return known[0]
    if _CIRRUS.search(path.name):
        return (
            "a Zeiss Cirrus export of another kind than a cube",
            "Export the macular or optic disc cube, and keep its name, which ends in cube_z.img.",
        )
    if vendor := _BY_SUFFIX.get(path.suffix.lower()):
        return f"by its suffix {vendor}", _EXPORT
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", "replace").encode()
    # 8-bit spectra can lack control codes too, but then they have no line ends.
    if _TEXT.fullmatch(start) and (
        re.search(b"[\r\n]", start) or re.fullmatch(b"[ -9;Ee]+", start)
    ):
        return "a text file", f"{_NAME} Save spectra that are written as text as .npy."
    return None
