"""A recording as `pack` sees it: the stored values of every channel, and the profile to send."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.fringes import FRINGE_SUFFIXES, FringeFile, describes_itself
from octmonai.io.fringes.file import MAX_BSCAN_SAMPLES, MAX_BSCANS
from octmonai.io.octz import Form
from octmonai.io.recordings.finding import Paths, find_files
from octmonai.io.recordings.opening import Profile, check_recording, open_file, open_recording
from octmonai.io.recordings.packed import TYPES
from octmonai.io.recordings.recording import Recording
from octmonai.io.recordings.scans import Scans
from octmonai.io.recordings.sidecars import marked
from octmonai.scanner import Scanner
from octmonai.scanner.layout import FILE_KEYS, code_scale
from octmonai.threads import in_order


@dataclass(frozen=True)
class Source:
    recording: Recording
    channels: Sequence[Scans]  # each gives stored values

    @property
    def profile(self) -> Scanner:
        recording, layout = self.recording, self.recording.layout
        # They describe a file that is not sent, and a variable's name could be a patient's.
        profile = layout.without(*FILE_KEYS)
        if len(self.channels) == 1:
            profile = profile.without("channels", "channel")
        if (reference := recording.scanner.reference) != layout.decoded().reference:
            zero, step = code_scale(layout)  # it is the mean of the --background recordings
            profile = profile.replace(reference=np.array(reference) * step + zero)
        noise = recording.scanner.packing_noise_db
        return profile if noise is None else profile.replace(packing_noise_db=noise)

    @property
    def form(self) -> Form:
        """That of a lossless file, but for its identity."""
        recording = self.recording
        recording.check_one_size()
        types = {file.read(0).dtype.str: file.path for file in recording.files}
        dtype, channels = f"{next(iter(types))} ".encode(), len(self.channels)
        if len(types) > 1 or not TYPES.fullmatch(dtype):
            raise InputError(
                f"{[*types.values()][-1]} holds {np.dtype([*types][-1])} values, and a packed "
                "file has one type, of up to 64 bits. Pack it apart, or convert it."
            )
        _, alines, samples = recording.files[0].shape
        if len(recording) > MAX_BSCANS or channels * alines * samples > MAX_BSCAN_SAMPLES:
            raise InputError(
                f"{recording} is too large for one packed file, whose limits are {MAX_BSCANS:,} "
                f"B-scans of {MAX_BSCAN_SAMPLES:,} samples in all channels. Split it."
            )
        references = recording.own_references
        return Form(False, references, channels, dtype, 0, len(recording), alines, samples)

    def checksum(self) -> str:
        """Of every stored value, which tells this recording from any other."""

        def of_bscan(index: int) -> list[int]:
            return [zlib.crc32(np.ascontiguousarray(each[index]).data) for each in self.channels]

        sums = np.array(list(in_order(of_bscan, range(len(self.recording)))), "<u4")
        return hashlib.sha256(sums.data).hexdigest()[:16]

    def read(self, index: int) -> tuple[list[np.ndarray], np.ndarray | None]:
        """A B-scan's channels, and its own reference spectrum if those are in use."""
        values = [channel[index] for channel in self.channels]
        if not self.recording.own_references:
            return values, None
        file, place = self.recording.locate(index)
        return values, np.array(file.reference(place) if file.reference else self.profile.reference)


def open_source(
    fringes: np.ndarray | Paths, scanner: Profile, background: Paths, warn: bool
) -> Source:
    if isinstance(fringes, np.ndarray):
        return _of_array(fringes, scanner, find_files(background, FRINGE_SUFFIXES), warn)
    recording = open_recording(fringes, scanner, background, warn, strict=warn)
    layout, files = recording.layout, recording.files
    if layout.channels > 1 and describes_itself(files[0].path) and "channel" not in layout.given():
        raise InputError(
            f"{recording} has two cameras, each with its own calibration. Pack them apart, with "
            "profiles that state channel: 0 and channel: 1."
        )
    if layout.channels == 1 or describes_itself(files[0].path):
        return Source(recording, [Scans(files)])
    layouts = (layout.replace(channel=channel) for channel in range(layout.channels))
    return Source(recording, [Scans([open_file(f.path, each) for f in files]) for each in layouts])


def _of_array(values: np.ndarray, scanner: Profile, blanks: list[Path], warn: bool) -> Source:
    if scanner is None:
        raise InputError("an array does not describe its scanner. Give a Scanner or its file.")
    inputs = [] if isinstance(scanner, Scanner) else Scanner.files(Path(scanner))
    scanner = scanner if isinstance(scanner, Scanner) else Scanner.load(scanner)
    if values.shape[-1:] == (scanner.samples,):
        scanner = scanner.without("channels", "channel")
    if values.ndim not in (2, 3) or values.shape[-1] != scanner.samples * scanner.channels:
        raise InputError(
            f"the fringes have shape {values.shape}, not (bscan, aline, {scanner.samples}). "
            "Correct samples in the scanner profile, or put the samples on the last axis."
        )
    if scanner.lost_bscans:
        raise InputError("the profile names lost_bscans, which hold no data. Leave those out.")
    volume = values if values.ndim == 3 else values[None]
    planes = (volume[..., first :: scanner.channels] for first in range(scanner.channels))
    files = [FringeFile(Path("the array"), "array", p.shape, p.__getitem__) for p in planes]
    chosen = marked(files[scanner.channel], scanner)
    recording = check_recording([chosen], scanner, inputs, blanks, warn, strict=warn)
    recording.inputs.remove(chosen.path)
    return Source(recording, [Scans([file]) for file in files])
