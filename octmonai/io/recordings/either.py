"""Opening an input that may hold fringes or images."""

from typing import Any

from octmonai.errors import InputError, without_notes
from octmonai.io.containers import open_stored
from octmonai.io.fringes import FRINGE_SUFFIXES
from octmonai.io.fringes.arrays import open_values
from octmonai.io.images import IMAGE_SUFFIXES, vendor_reader
from octmonai.io.images.arrays import WITH_VARIABLES, variables
from octmonai.io.images.dicom_header import is_dicom
from octmonai.io.overwriting import is_image_result
from octmonai.io.recordings.finding import Paths, all_files, as_paths
from octmonai.io.recordings.images import Images, open_images
from octmonai.io.recordings.opening import Profile, load_profile, open_recording
from octmonai.io.recordings.recording import Recording


def holds_fringes(paths: Paths | None, scanner: Profile = None) -> bool:
    """By the profile that is given; else by the format; else by a profile beside an array."""
    if scanner is not None:
        return True
    first = all_files(paths or (), FRINGE_SUFFIXES + IMAGE_SUFFIXES)[:1]
    if not first or is_dicom(path := first[0]) or is_image_result(path) or vendor_reader(path):
        return False
    name = path.name.lower()
    if not (name.endswith(IMAGE_SUFFIXES) and name.endswith(FRINGE_SUFFIXES)):
        return not name.endswith(IMAGE_SUFFIXES)
    with without_notes():
        profile = load_profile(None, path)[0]
    if name.endswith(WITH_VARIABLES):  # a converter's codes are whole numbers
        if profile or (several := variables(path)):
            return bool(profile) or "intensity" not in several
        stored = open_stored(path)
        return stored.fetch((slice(0, 1),) * len(stored.shape)).dtype.kind != "f"
    return bool(
        profile and profile.samples * profile.channels in open_values(path, profile.variable).shape
    )


def open_scans(
    paths: Paths,
    scanner: Profile = None,
    background: Paths = (),
    series: int | None = None,
    **options: Any,
) -> Recording | Images:
    if holds_fringes(paths, scanner):
        return open_recording(paths, scanner, background, **options)
    if background:
        raise InputError(f"{as_paths(paths)[0]} holds images, which take no --background. Drop it.")
    return open_images(paths, series)
