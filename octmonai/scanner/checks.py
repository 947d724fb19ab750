"""Whether a profile's keys and tables agree with each other."""

from typing import TYPE_CHECKING

import numpy as np

from octmonai.errors import InputError, note

if TYPE_CHECKING:
    from octmonai.scanner.profile import Scanner

TABLES = ("resample", "wavelengths", "phase", "reference")


def check_ranges(scanner: "Scanner") -> None:
    for key in ("display_db", "full_scale", "crop", "keep_alines", "depth_range"):
        if (pair := getattr(scanner, key)) and pair[0] >= pair[1]:
            raise ValueError(f"{key} is {list(pair)}, but the lower must come first. Swap them.")
    if scanner.crop and not scanner.crop[0] + 16 <= scanner.crop[1] <= scanner.samples:
        raise ValueError(f"crop must keep 16 samples or more, within [0, {scanner.samples}].")
    if scanner.depth_range and scanner.depth_range[1] > scanner.depths:
        raise ValueError(f"depth_range must be [first, end] within [0, {scanner.depths}].")
    if scanner.channel >= scanner.channels:
        raise ValueError(f"channel counts from 0, and must be below channels ({scanner.channels}).")
    if scanner.axes and (
        "sample" not in scanner.axes or len(set(scanner.axes)) < len(scanner.axes)
    ):
        raise ValueError("axes must name sample, and no axis twice. Correct it.")


def check_tables(scanner: "Scanner") -> None:
    lengths = {key: len(table) for key in TABLES if (table := getattr(scanner, key)) is not None}
    for key, length in lengths.items():
        if length not in (scanner.samples, len(range(*scanner.crop or [scanner.samples]))):
            raise ValueError(
                f"{key} has {length} values, but samples is {scanner.samples}. "
                "Correct samples, or give one value for each."
            )
    if len({length for key, length in lengths.items() if key != "reference"}) > 1:
        raise ValueError("one table covers the whole sweep and one its crop. Make them alike.")
    for key in ("resample", "wavelengths"):
        if (table := getattr(scanner, key)) is not None:
            steps = np.diff(table) * np.sign(table[-1] - table[0])
            if (steps < 0).any() or np.median(steps) <= 0:
                raise ValueError(f"{key} must rise or fall throughout. Check that table.")
    if scanner.resample and scanner.wavelengths:
        raise ValueError("resample and wavelengths say the same thing. Keep one of them.")
    if scanner.wavelengths and not 200 < scanner.wavelengths[0] < 15000:
        raise ValueError(
            f"wavelengths start at {scanner.wavelengths[0]:g}. Give them in nanometres."
        )
    if (
        scanner.resample
        and np.ptp(np.clip(scanner.resample, 0, scanner.samples)) < len(scanner.resample) / 4
    ):
        raise ValueError(
            f"resample runs from {scanner.resample[0]:g} to {scanner.resample[-1]:g}, not over the "
            f"camera's {scanner.samples} pixels. Name a table of nanometres under wavelengths."
        )


def counts_from_one(resample: tuple[float, ...], origin: object) -> bool:
    """By `resample_origin` if that is set, and else by the table's own ends."""
    first, last = min(resample), max(resample)
    if origin not in (None, 0, 1):
        raise InputError("resample_origin must be 0 or 1.")
    if origin is not None or first <= 0.99:
        return bool(origin)
    if first < 1.01 and abs(last - len(resample)) < 0.01:
        return True
    if first < 2:
        raise InputError(
            f"resample runs from {first:g} to {last:g}, so it may count pixels from 0 or from 1. "
            "Set resample_origin to 0 or 1 (MATLAB counts from 1)."
        )
    note("resample is taken to count from 0. If it counts from 1, set resample_origin.")
    return False
