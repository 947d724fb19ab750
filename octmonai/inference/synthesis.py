"""Estimating polarization contrast from intensity images."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from octmonai.errors import InputError, note
from octmonai.inference.model import Model, load_model
from octmonai.io.facts import Levels
from octmonai.io.images.dicom import as_measured
from octmonai.recordings import Images
from octmonai.recordings.polarization import Range, intensity_levels, optics_of
from octmonai.signal.contrasts import CONTRASTS, intensity_picture, tissue_mask, without_margins
from octmonai.threads import stacked

Source = Model | str | PathLike[str]
Sources = Source | Sequence[Source] | None
MARK = "SYNTHETIC"  # on every picture, and at the start of every file's description
_TOLERANCES = {"depth_um": 0.1, "aline_um": 0.1, "wavelength_nm": 0.05}


class Estimate(NamedTuple):
    """One contrast, on a scale of 0 to 1."""

    value: np.ndarray
    deviation: np.ndarray | None = None


def as_synthesizers(sources: Sources, device: Any = None) -> list[Model]:
    if not sources:
        raise InputError("no model is given. Train one on PS-OCT images, and name it with --model.")
    listed = [sources] if isinstance(sources, Model | str | PathLike) else sources
    models = [m if isinstance(m, Model) else load_model(m, device) for m in listed]
    for model in models:
        if not model.card.contrasts:
            raise InputError(f"{model.folder} is no model of polarization. Use another model.")
    return models


def estimate(model: Model, picture: np.ndarray) -> dict[str, Estimate]:
    """The model's contrasts for an intensity picture (depth, aline) without its upper margin."""
    names, size = model.card.contrasts, model.card.picture_size
    # Instance norm ties the paper's network to the size that it learnt at.
    output = _in_tiles(model, picture, size) if size else model.predict(picture[None])
    deviations = output[len(names) :] if len(output) > len(names) else [None] * len(names)
    return dict(zip(names, map(Estimate, output.clip(0, 1), deviations), strict=False))


def _in_tiles(model: Model, picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The mean of the outputs for tiles that overlap by a tenth, or more at the far edges."""
    padded = np.pad(picture, [(0, n) for n in np.maximum(np.subtract(size, picture.shape), 0)])
    tops, lefts = (
        [*range(0, side - tile, int(0.9 * tile)), side - tile]
        for side, tile in zip(padded.shape, size, strict=True)
    )
    tiles = [np.s_[..., y : y + size[0], x : x + size[1]] for y in tops for x in lefts]
    outputs = [model.predict(padded[tile][None]) for tile in tiles]
    total, count = np.zeros((2, len(outputs[0]), *padded.shape), np.float32)
    for tile, output in zip(tiles, outputs, strict=True):
        total[tile] += output
        count[tile] += 1
    return (total / count)[:, : picture.shape[0], : picture.shape[1]]


def synthesize(images: np.ndarray, model: Sources) -> dict[str, np.ndarray]:
    """SYNTHETIC contrasts of images in dB, with axes (bscan, depth, aline) or (depth, aline).

    The result has `"mask"`, and `"dopu"`, `"retardation"` in degrees and their `"..._uncertainty"`
    as far as the models give them. All are 0 outside the mask.
    """
    models, levels = as_synthesizers(model), Levels(scale="dbfs")
    if np.ndim(images) not in (2, 3) or not np.size(images) or not np.isfinite(images).all():
        raise InputError("the images are empty, hold NaN, or are not (bscan, depth, aline).")
    for each in models:
        check_scale(each, levels, "the array")
    volume = np.reshape(images, (-1, *np.shape(images)[-2:]))
    found = stacked(
        lambda at: contrasts_of(intensity_picture(volume[at], levels), models), len(volume)
    )
    return {name: stack.reshape(np.shape(images)) for name, stack in found.items()}


def contrasts_of(picture: np.ndarray, models: Sequence[Model]) -> dict[str, np.ndarray]:
    mask = tissue_mask(picture)
    if not mask.any():
        note("A B-scan shows no tissue above its noise, so its contrast is blank. Check its scale.")
    top = without_margins(mask)[0].start  # where the training squares start too
    mask[:top] = False
    found, above = {"mask": mask}, ((top, 0), (0, 0))
    for model in models:
        for name, (value, deviation) in estimate(model, picture[top:]).items():
            if name in found:
                raise InputError(f"{model.folder} is a second model of {name}. Give only one.")
            weight = mask * np.float32(CONTRASTS[name].range[1])
            found[name] = weight * np.pad(value, above)
            if deviation is not None:
                found[f"{name}_uncertainty"] = weight * np.pad(deviation, above)
    return found


def outputs_of(models: Sequence[Model]) -> list[str]:
    """The names of `contrasts_of`'s images, but for the mask."""
    uncertain = [model for model in models if model.card.network == "synthesizer"]
    names = [name for model in models for name in model.card.contrasts]
    return names + [f"{name}_uncertainty" for model in uncertain for name in model.card.contrasts]


def pictures_for(
    images: Images,
    models: Sequence[Model],
    stated: Levels | None = None,
    pixel_um: Range = None,
    wavelength_nm: float | None = None,
) -> Iterator[np.ndarray]:
    """Each B-scan's intensity picture, once the images are known to suit the models."""
    images = on_scale_of(models[0], images)
    card, first = models[0].card, images.files[0]
    own = first.facts.levels
    if (
        not stated
        and (not own or own.scale == "display")
        and card.data.get("stated_for") == first.read(0).dtype.name
    ):
        stated = card.intensity
        note(f"{images} is read on the intensity scale that was stated for the model's training.")
    levels = intensity_levels(first, stated)
    for model in models:
        check_scale(model, levels, images)
    check_optics(card.data.get("optics", {}), optics_of(first, pixel_um, wavelength_nm), images)
    return (intensity_picture(image, levels) for image in images)


def provenance(models: Sequence[Model]) -> str:
    """What every synthetic file says of itself."""
    simulated = any(model.card.data.get("simulated") for model in models)
    return "estimated from intensity" + " by a model of simulated tissue" * simulated


def takes_pictures(model: Model) -> bool:
    return bool(model.card.intensity and model.card.intensity.scale == "display")


def on_scale_of(model: Model, images: Images) -> Images:
    """For a model of decibels or linear intensities, octmonai's own DICOM as those again."""
    if takes_pictures(model) or images.files[0].format != "DICOM":
        return images
    measured = Images([as_measured(file) for file in images.files])
    levels = measured.files[0].facts.levels
    emptiest = (np.percentile(np.median(measured[at], axis=1), 3) for at in measured.spread())
    if levels.scale == "dbfs" and max(emptiest) < levels.range[0] + 0.01:
        raise InputError(
            f"{images} shows its noise as black, but {model.folder} counts decibels from the "
            "noise. Make it again with a display_db that starts below noise_db."
        )
    return measured


def check_scale(model: Model, levels: Levels, source: object) -> None:
    assert model.card.intensity
    kinds = [
        "pictures" if own.scale == "display" else "decibels or linear intensities"
        for own in (levels, model.card.intensity)
    ]
    if kinds[0] != kinds[1]:
        raise InputError(
            f"{source} holds {kinds[0]}, but {model.folder} was trained on {kinds[1]}. "
            "Export the images as for its training, or train a model on such images."
        )


def check_optics(trained: dict[str, float], optics: dict[str, float], source: object) -> None:
    for key, tolerance in _TOLERANCES.items():
        if key in trained and key in optics and abs(optics[key] / trained[key] - 1) > tolerance:
            note(
                f"{source} has {key} {optics[key]:.4g}, but the training data has "
                f"{trained[key]:.4g}. Synthetic contrast will be wrong to an unknown degree."
            )
    if unknown := [key for key in _TOLERANCES if key not in trained or key not in optics]:
        note(
            f"{', '.join(unknown)} of {source} and of the training data cannot be compared. "
            "State them with --pixel-um and --wavelength-nm."
        )
