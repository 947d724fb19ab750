"""Opening the two polarization channels of a recording."""

from os import PathLike

import numpy as np

from octmonai.errors import InputError, naming_file
from octmonai.io.containers import SUFFIXES, open_stored
from octmonai.io.fringes import FRINGE_SUFFIXES, describes_itself
from octmonai.io.octz import is_packed
from octmonai.io.recordings.finding import Paths, find_files
from octmonai.io.recordings.opening import load_profile, open_recording
from octmonai.io.recordings.packed import PackedFile
from octmonai.io.recordings.recording import Recording
from octmonai.scanner import Scanner
from octmonai.signal.bscan import reconstruct_field
from octmonai.signal.polarimetry import check_channels


def open_channels(
    paths: Paths, scanner: Scanner | str | PathLike[str] | None, background: Paths = ()
) -> tuple[Recording, Recording]:
    """Channel 0 and channel 1, from an array's first axis or from interleaved samples."""
    first = find_files(paths, FRINGE_SUFFIXES)[0]
    profile, profile_files = load_profile(scanner, first)
    reader = describes_itself(first)
    if is_packed(first):
        profile = profile or Scanner(samples=PackedFile(first).form.samples)
    elif reader and "channels" in (own := reader(first, 0)).keys:
        profile = (profile or Scanner(samples=own.shape[2])).replace(channels=2)
    elif reader or profile is None:
        raise InputError(
            f"{first} needs a scanner profile and two channels. Give --scanner, and an array with "
            "axes (channel, bscan, aline, sample) or a headerless file of interleaved samples."
        )
    stated = "channels" in profile.given()
    # With three axes the first could as well count two B-scans.
    shaped = is_packed(first) or (
        first.name.lower().endswith(SUFFIXES)
        and len(open_stored(first, profile.variable).shape) > 3
    )
    if profile.given().get("channels", 2 if shaped else 1) != 2:
        raise InputError(f"{first} has no two channels. If it has, set channels: 2 in its profile.")

    def both(**keys: int) -> list[Recording]:
        layouts = (profile.replace(channels=2, channel=n, **keys) for n in (0, 1))
        return [open_recording(paths, layout, background, not layout.channel) for layout in layouts]

    channels = both()
    depths = {recording.scanner.bits for recording in channels}
    if len(depths) > 1:  # each was estimated from its own codes
        channels = both(bit_depth=max(depths))
    channels[0].inputs += profile_files
    middle = len(channels[0]) // 2
    with naming_file(first):
        fields = [reconstruct_field(each[middle], each.scanner) for each in channels]
        check_channels(np.array(fields), stated, strict=True)
    return channels[0], channels[1]
