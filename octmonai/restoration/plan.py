"""What an evaluation compares, on which B-scans and at which bit depths."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.utils import ensure_tuple

from octmonai.data.splits import split_recording
from octmonai.errors import InputError, naming_file, without_notes
from octmonai.evaluation.held_out import choose_scored, model_names
from octmonai.evaluation.summary import BASELINES, PAPER_BITS
from octmonai.io.images import IMAGE_SUFFIXES
from octmonai.io.recordings import Recording
from octmonai.io.recordings.finding import Paths, as_paths, find_files
from octmonai.io.recordings.images import Images, open_images
from octmonai.io.tables import as_text
from octmonai.restoration.model import FringeModel, Restoration, Restored
from octmonai.scanner import Scanner
from octmonai.signal.noise import with_measured_floor
from octmonai.signal.quantisation import truncate


@dataclass(frozen=True)
class Entry:
    """One row of the results: a method at one bit depth."""

    name: str
    restore: Callable[[np.ndarray, int], Restored]  # from a B-scan's codes and its index
    scanner: Scanner
    training_seconds: float | None = None
    textured: bool = False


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
    texture: bool = False,
    seed: int = 0,
    device: torch.device | str | None = None,
    results: Paths | None = None,
    functions: Mapping[str, Callable[[np.ndarray, Scanner], np.ndarray]] | None = None,
) -> Plan:
    """Each model is scored at those of `bits` that it was trained for.

    Beside them stand other programs' `results`, and `functions` from a B-scan's codes and their
    scanner to its dBFS image.
    """
    loaded = [FringeModel.load(folder, device) for folder in ensure_tuple(models or None)]
    split_by = partial(split_recording, recording)
    fitted_on, scored, description = choose_scored(recording, loaded, part, split, split_by)

    # As `restore` measures it. Coarse codes with repeats show it only in their average.
    recording.measure_floor()
    scanner = recording.scanner_with_levels(fitted_on, noise=True)
    default = [depth for depth in PAPER_BITS if depth < scanner.bits] or [2]
    default += [b for m in loaded if not set(m.card.bits) & set(default) for b in m.card.bits]
    default = [scanner.bits] if recording.averages_reference else default
    depths = sorted(set(default if bits is None else ensure_tuple(bits)))
    recording.check_reference_for(depths[-1])
    with naming_file(recording):
        examples = list(recording.examples())
        entries = {
            depth: _entries(loaded, scanner, depth, examples, seed if texture else None)
            for depth in depths
        }
    for folder in as_paths(results or []):
        for depth, read in stored_results(folder, recording, scored, depths).items():
            name = as_text(folder.resolve().name)
            entries[depth].append(Entry(name, partial(_stored, read), scanner.at_bits(depth)))
    for (name, function), depth in itertools.product((functions or {}).items(), depths):
        coarse = scanner.at_bits(depth)
        entries[depth].append(Entry(name, partial(_called, function, coarse), coarse))
    for own in entries.values():
        names = Counter([*BASELINES, *(entry.name for entry in own)])
        if (commonest := names.most_common(1)[0])[1] > 1:
            raise InputError(f"two methods are called {commonest[0]}. Rename one's folder.")
    for model in loaded:
        if not set(model.card.bits) & set(depths):
            raise InputError(f"{model.folder} restores {model.card.bits} bits. Add one to --bits.")
    return Plan(recording, scanner, fitted_on, scored, description, entries)


def _entries(
    models: list[FringeModel],
    full: Scanner,
    bits: int,
    examples: list[np.ndarray],
    texture_seed: int | None,
) -> list[Entry]:
    scanner, entries = full.at_bits(bits), []
    for model, name in zip(models, model_names(models, BASELINES), strict=True):
        if bits not in model.card.bits:
            continue
        with without_notes():
            ways = {name: model.prepare(scanner)}
            if texture_seed is not None and model.has_uncertainty:
                ways[f"{name}_synthetic_texture"] = model.prepare(
                    scanner, texture_seed=texture_seed
                )
            if not model.card.scanner:  # an adapted model brings the floor that it was trained with
                coarse = [truncate(codes, full.bits, bits) for codes in examples]
                alone = with_measured_floor(scanner.without("noise_db"), coarse)
                ways[f"{name}_floor_unknown"] = model.prepare(alone, None, coarse)
        for own, way in ways.items():
            textured = way.texture_seed is not None
            entries.append(
                Entry(own, partial(_restored, way), way.scanner, model.card.seconds, textured)
            )
    return entries


def _restored(restoration: Restoration, codes: np.ndarray, _index: int) -> Restored:
    return restoration(codes)


def _stored(read: Callable[[int], np.ndarray], _codes: np.ndarray, index: int) -> Restored:
    return Restored(read(index))


def _called(function: Any, scanner: Scanner, codes: np.ndarray, _index: int) -> Restored:
    image = np.asarray(function(codes, scanner), np.float32)
    if image.shape != (wanted := (scanner.depths, len(codes))):
        raise InputError(f"a method gave shape {image.shape}. Return a dBFS image of {wanted}.")
    return Restored(image)


def stored_results(
    folder: Path, recording: Recording, scored: list[int], depths: list[int]
) -> dict[int, Callable[[int], np.ndarray]]:
    """By bit depth, which is the last number in each file's name: the image of a B-scan."""
    found: dict[int, Callable[[int], np.ndarray]] = {}
    for path in find_files(folder, IMAGE_SUFFIXES):
        numbers = re.findall(r"\d+", path.name) or depths * (len(depths) == 1)
        if not numbers or (bits := int(numbers[-1])) not in depths:
            continue
        images, (count, *size) = open_images(path), recording.image_shape
        if list(images.shape[1:]) != size or len(images) not in (count, len(scored)):
            raise InputError(
                f"{path} has shape {images.shape}. Give {size[0]} × {size[1]} images of all "
                f"{count} "
                f"B-scans, or of the {len(scored)} that are scored."
            )
        if bits in found or images.levels.scale != "dbfs":
            raise InputError(f"{path} is not the one dBFS volume for {bits} bits. Give only that.")
        own = range(count) if len(images) == count else scored
        found[bits] = partial(_image_at, images, {index: at for at, index in enumerate(own)})
    if not found:
        raise InputError(f"{folder} has no results for {depths} bits. Name them like 4.npy.")
    return found


def _image_at(images: Images, places: dict[int, int], index: int) -> np.ndarray:
    return images[places[index]].astype(np.float32)
