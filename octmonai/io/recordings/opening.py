"""From files and a profile to a checked recording."""

from os import PathLike
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, naming_file, note
from octmonai.io.fringes import FRINGE_SUFFIXES, FringeFile, describes_itself, open_fringes
from octmonai.io.fringes.headerless import with_own_alines
from octmonai.io.octz import is_packed
from octmonai.io.recordings.blanks import partners
from octmonai.io.recordings.checking import blank_layout, checked_layout
from octmonai.io.recordings.finding import Paths, find_files
from octmonai.io.recordings.packed import PackedFile
from octmonai.io.recordings.recording import Recording
from octmonai.io.recordings.sidecars import (
    check_one_profile,
    profile_beside,
    references_beside,
    with_history,
)
from octmonai.scanner import Scanner
from octmonai.scanner.layout import code_scale
from octmonai.scanner.profile import HISTORY_KEYS
from octmonai.signal.background import mean_aline
from octmonai.signal.reconstruction import warn_if_erased

Profile = Scanner | str | PathLike[str] | None


def open_recording(
    paths: Paths | None,
    scanner: Profile = None,
    background: Paths = (),
    warn: bool = True,
    salvage: bool = False,
    any_alines: bool = False,
    strict: bool = True,
    quick: bool = False,
) -> Recording:
    """Open a file, several files or a folder, and check every code before any work starts.

    Without `scanner`, the `scanner.yaml` beside the input is used, if there is one. The
    `background` recordings of each kind are averaged, and the kinds' sum is subtracted in place of
    each B-scan's mean A-line. `warn` says so if that subtraction would erase the sample.

    A packed file brings its own profile. If it has lost B-scans it is refused, unless `salvage` is
    set: then `recording.lost` names them, and the others can be read.

    `any_alines` lets headerless files be shorter or longer than a B-scan, as a mirror's often are.

    Values that plainly contradict the profile are refused, or only noted if `strict` is off.
    `quick` checks only some B-scans, for a look at a large recording.
    """
    found = find_files(paths or (), FRINGE_SUFFIXES)
    if not found:
        raise InputError("no input is given. Name the fringes: --dataset_dir PATH in a bundle.")
    given, profile_files = load_profile(scanner, found[0])
    blanks = find_files(background, FRINGE_SUFFIXES)
    others = {path.resolve() for path in (*profile_files, *blanks)}  # which a folder may hold too
    found = [path for path in found if path.resolve() not in others] or found
    if len(kinds := {is_packed(path): path for path in found}) > 1:
        raise InputError(
            f"{kinds[True]} is packed and {kinds[False]} is not, so they may be one recording "
            "twice. Name the files that you mean."
        )
    files = [
        open_file(path, with_own_alines(path, given) if any_alines and given else given, quick)
        for path in found
    ]
    check_one_profile(files, None if scanner is None else given)
    for file in files:
        if file.lost and not salvage:
            raise InputError(
                f"{file.path} is damaged: {file.damage}. Send it again; `octmonai unpack`, "
                "`reconstruct` and `restore` still give the intact B-scans."
            )
        if file.damage and not salvage:
            note(f"{file.path} is damaged: {file.damage}.")
    return check_recording(files, given, profile_files, blanks, warn, strict, quick)


def open_file(path: Path, given: Scanner | None, quick: bool = False) -> FringeFile:
    if is_packed(path):
        return PackedFile(path, quick).as_fringes(given)
    return with_history(open_fringes(path, given), given)


def check_recording(
    files: list[FringeFile],
    given: Scanner | None,
    profile_files: list[Path],
    blanks: list[Path],
    warn: bool,
    strict: bool,
    quick: bool = False,
) -> Recording:
    """`open_recording` for files that are open."""
    recording = Recording(
        files, checked_layout(files, given, strict, quick), [*profile_files, *blanks]
    )
    if blanks:
        _use_blanks(recording, blanks)
    if recording.scanner.lossy:
        note(f"{recording} is LOSSY: {recording.packing_noise}.")
    if warn:
        intact = recording.intact
        codes = recording[middle := intact[len(intact) // 2]]
        with naming_file(recording.locate(middle)[0].path):
            warn_if_erased(codes, recording.scanner)
    return recording


def load_profile(scanner: Profile, beside: Path) -> tuple[Scanner | None, list[Path]]:
    """The profile that is given, or else the one beside an input, and its files."""
    if isinstance(scanner, Scanner):
        return scanner, []
    if not (files := profile_files_of(scanner, beside)):
        return None, []
    path = files[0]
    if scanner is None:
        note(f"Using the scanner profile {path}.")
    if is_packed(beside):
        return Scanner.load(path, samples=PackedFile(beside, quick=True).form.samples), files
    reader = describes_itself(beside)
    return Scanner.load(path, samples=reader(beside, 0).shape[2] if reader else None), files


def profile_files_of(scanner: str | PathLike[str] | None, beside: Path) -> list[Path]:
    if scanner is not None:
        return Scanner.files(Path(scanner))
    if beside.is_file() and is_packed(beside):
        return []  # a profile that lies where it arrived is some other scanner's
    if (own := profile_beside(beside)).is_file():
        return [*Scanner.files(own), *filter(Path.is_file, [references_beside(beside)])]
    path = beside.parent / "scanner.yaml"
    return Scanner.files(path) if path.is_file() else []


def _use_blanks(recording: Recording, blanks: list[Path]) -> None:
    layout, own = recording.layout, recording.files[0].path if len(recording.files) == 1 else None
    opened = [[open_blank(path, layout) for path in kind] for kind in partners(own, blanks)]
    kinds = [np.mean([mean_spectrum(blank) for blank in kind], 0) for kind in opened]
    zero, step = code_scale(layout)
    total = np.sum(kinds, axis=0) + (len(kinds) - 1) * min(zero / step, 0)  # count mid-scale once
    if len(kinds) > 1 and total.mean() > 1.5 * recording[recording.intact[0]].mean():
        raise InputError(
            f"{blanks[0]} and the other backgrounds add up to far more than {recording}. Give one "
            "for each arm, or name repeats alike but for a trailing number."
        )
    recording.use_reference(total)
    recording.blanks = [kind[0][0] for kind in opened]


def open_blank(path: Path, layout: Scanner) -> Recording:
    """A recording without the sample, of any number of A-lines."""
    file = open_file(path, with_own_alines(path, layout.without(*HISTORY_KEYS)))
    if file.lost:
        raise InputError(f"{path} is damaged: {file.damage}. Send it again.")
    return Recording([file], blank_layout(file, layout))


def mean_spectrum(blank: Recording) -> np.ndarray:
    """The mean A-line, in codes."""
    return np.mean([mean_aline(codes, blank.scanner)[0] for codes in blank], axis=0, dtype=float)
