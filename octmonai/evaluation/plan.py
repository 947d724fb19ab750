"""What an evaluation compares, on which B-scans and at which bit depths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike

import numpy as np
import torch
from monai.utils import ensure_tuple

from octmonai.data.splits import split_recording
from octmonai.errors import InputError, concerning, without_notes
from octmonai.evaluation.held_out import held_out
from octmonai.evaluation.summary import PAPER_BITS
from octmonai.inference.model import Model, load_model
from octmonai.inference.restoration import (
    Restored,
    check_restores_fringes,
    match,
    prepare,
    restore_bscan,
)
from octmonai.locations import bundle_path
from octmonai.recordings import Recording
from octmonai.scanner import Scanner
from octmonai.signal.noise import with_measured_floor
from octmonai.signal.quantisation import truncate


@dataclass(frozen=True)
class Entry:
    """One row of the results: a model at one bit depth."""

    name: str
    model: Model
    scanner: Scanner
    texture_seed: int | None = None

    def restore(self, codes: np.ndarray) -> Restored:
        return restore_bscan(codes, self.scanner, self.model, self.texture_seed)


@dataclass(frozen=True)
class Plan:
    recording: Recording
    scanner: Scanner  # at full depth, with its levels
    fitted_on: list[int]
    scored: list[int]
    description: str  # of the scored B-scans
    entries: dict[int, list[Entry]]  # by bit depth

    @property
    def bits(self) -> list[int]:
        return list(self.entries)


def plan_evaluation(
    recording: Recording,
    models: str | PathLike[str] | Sequence[str | PathLike[str]] | None = None,
    bits: int | Sequence[int] | None = None,
    part: str = "test",
    split: str = "auto",
    texture_seed: int | None = None,
    device: torch.device | str | None = None,
) -> Plan:
    """Each model is scored at those of `bits` that it was trained for."""
    loaded = [load_model(folder, device) for folder in ensure_tuple(models or bundle_path())]
    for model in loaded:
        check_restores_fringes(model)
    split_by = partial(split_recording, recording)
    fitted_on, scored, description = held_out(recording, loaded, part, split, split_by)

    # As `restore` measures it. Coarse codes with repeats show it only in their average.
    recording.measure_floor()
    scanner = recording.scanner_with_levels(fitted_on, noise=True)
    default = [depth for depth in PAPER_BITS if depth < scanner.bits] or [2]
    default += [b for m in loaded if not set(m.card.bits) & set(default) for b in m.card.bits]
    default = [scanner.bits] if recording.averages_reference else default
    depths = sorted(set(default if bits is None else ensure_tuple(bits)))
    recording.check_reference_for(depths[-1])
    with concerning(recording):
        examples = list(recording.examples())
        entries = {
            depth: _entries(loaded, scanner, depth, examples, texture_seed) for depth in depths
        }
    for model in loaded:
        if not set(model.card.bits) & set(depths):
            raise InputError(f"{model.folder} restores {model.card.bits} bits. Add one to --bits.")
    return Plan(recording, scanner, fitted_on, scored, description, entries)


def _entries(
    models: list[Model],
    full: Scanner,
    bits: int,
    examples: list[np.ndarray],
    texture_seed: int | None,
) -> list[Entry]:
    scanner = full.at_bits(bits)
    entries: list[Entry] = []
    names: list[str] = []
    for model in (model for model in models if scanner.bits in model.card.bits):
        card = model.card
        names.append(card.method + "_adapted" * bool(card.scanner and not card.picture_size))
        name = names[-1] + (f"_{count}" if (count := names.count(names[-1])) > 1 else "")
        entries.append(Entry(name, *match(model, scanner)))
        if texture_seed is not None and not card.picture_size:
            textured = f"{name}_synthetic_texture"
            entries.append(replace(entries[-1], name=textured, texture_seed=texture_seed))
        if not card.scanner:  # an adapted model brings the floor that it was trained with
            coarse = [truncate(codes, full.bits, bits) for codes in examples]
            with without_notes():
                alone = with_measured_floor(scanner.without("noise_db"), coarse)
                unknown = prepare(model, alone, None, coarse)
            entries.append(Entry(f"{name}_floor_unknown", *unknown))
    return entries
