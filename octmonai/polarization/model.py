"""Estimating polarization contrast from intensity images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from octmonai.errors import InputError, note
from octmonai.io.images.dicom import as_measured
from octmonai.io.metadata import IntensityScale
from octmonai.io.recordings import Images
from octmonai.io.recordings.cases import Range
from octmonai.locations import SYNTHESIS
from octmonai.models.model import Model, Prediction, Signature, Source
from octmonai.polarization.cohorts import (
    intensity_levels,
    optics_of,
    remembered_levels,
    stated_levels,
)
from octmonai.signal.contrasts import CONTRASTS, intensity_picture, tissue_mask, without_margins
from octmonai.threads import in_order, stacked

MARK = "SYNTHETIC"  # on every picture, and at the start of every file's description
_TOLERANCES = {"depth_um": 0.1, "aline_um": 0.1, "wavelength_nm": 0.05}


class Estimate(NamedTuple):
    """One contrast, on a scale of 0 to 1."""

    value: np.ndarray
    deviation: np.ndarray | None = None


class SynthesisModel(Model):
    """It sees a whole B-scan at once."""

    title, bundle = "a model of polarization", SYNTHESIS
    command = "synthesize IMAGES --model THIS_FOLDER --out synthetic"

    def estimate(self, picture: np.ndarray) -> dict[str, Estimate]:
        """The contrasts for an intensity picture (depth, aline) without its upper margin."""
        names, output = self.card.contrasts, self._output(picture)
        deviations = output[len(names) :] if len(output) > len(names) else [None] * len(names)
        return dict(zip(names, map(Estimate, output.clip(0, 1), deviations), strict=False))

    def _output(self, picture: np.ndarray) -> np.ndarray:
        return self.predict(picture[None])

    @property
    def outputs(self) -> list[str]:
        """The names of its images, but for the mask."""
        names = self.card.contrasts
        channels = self.card.arguments.get("out_channels", 0)
        uncertain = self.card.network == "synthesizer" or channels >= 2 * len(names)
        return [*names, *(f"{name}_uncertainty" for name in names if uncertain)]

    @property
    def takes_pictures(self) -> bool:
        return bool(self.card.intensity and self.card.intensity.scale == "display")

    def infer(self, scans: Images, **options: Any) -> Prediction:
        return Synthesizers([self]).infer(scans, **options)

    @property
    def signature(self) -> Signature:
        return Signature(outputs=["mask", *self.outputs])

    def serve(self, data: np.ndarray, **_: Any) -> dict[str, np.ndarray]:
        shown = IntensityScale(scale="display", range=(0, 1))
        levels = shown if self.takes_pictures else IntensityScale(scale="dbfs")
        found = [contrasts_of(intensity_picture(image, levels), [self]) for image in data]
        return {key: np.array([one[key] for one in found], np.float32) for key in found[0]}

    def network_channels(self) -> tuple[list[str], list[str]]:
        return ["intensity picture, 0 to 1"], [f"synthetic {name}" for name in self.outputs]


class TiledSynthesisModel(SynthesisModel):
    """The second paper's, which instance norm ties to the size that it learnt at."""

    def _output(self, picture: np.ndarray) -> np.ndarray:
        import torch
        from monai.inferers import sliding_window_inference

        from octmonai.models.torch_networks import run_network

        size, network = self.card.picture_size or picture.shape, partial(run_network, self.network)
        padded = np.pad(picture, [(0, n) for n in np.maximum(np.subtract(size, picture.shape), 0)])
        with torch.inference_mode():
            batch = torch.from_numpy(padded)[None, None].to(self.device)
            output: Any = sliding_window_inference(batch, size, 1, network, overlap=0.1)
        return output[0, :, : picture.shape[0], : picture.shape[1]].cpu().numpy()


@dataclass(frozen=True)
class Synthesizers:
    """One model, or one for each contrast."""

    models: list[SynthesisModel]

    @classmethod
    def load(cls, sources: Source | Sequence[Source], device: Any = None) -> Self:
        listed = sources if isinstance(sources, list | tuple) and sources else [sources]
        return cls([SynthesisModel.load(source, device) for source in listed])  # type: ignore[arg-type]

    def infer(
        self,
        scans: Images,
        intensity_scale: str | None = None,
        intensity_range: Range = None,
        pixel_um: Range = None,
        wavelength_nm: float | None = None,
    ) -> Prediction:
        """Each B-scan has `synthesize`'s images, and the intensity `"picture"`."""
        stated = stated_levels(intensity_scale, intensity_range)
        pictures = pictures_for(scans, self.models, stated, pixel_um, wavelength_nm)
        found = in_order(lambda one: contrasts_of(one, self.models) | {"picture": one}, pictures)
        return Prediction(scans, found, self.models)


def synthesize(images: np.ndarray, model: Source | Sequence[Source]) -> dict[str, np.ndarray]:
    """SYNTHETIC contrasts of images in dB, with axes (bscan, depth, aline) or (depth, aline).

    The result has `"mask"`, and `"dopu"`, `"retardation"` in degrees and their `"..._uncertainty"`
    as far as the models give them. All are 0 outside the mask.
    """
    models, levels = Synthesizers.load(model).models, IntensityScale(scale="dbfs")
    if np.ndim(images) not in (2, 3) or not np.size(images) or not np.isfinite(images).all():
        raise InputError("the images are empty, hold NaN, or are not (bscan, depth, aline).")
    for each in models:
        check_scale(each, levels, "the array")
    volume = np.reshape(images, (-1, *np.shape(images)[-2:]))
    found = stacked(
        lambda at: contrasts_of(intensity_picture(volume[at], levels), models), len(volume)
    )
    return {name: stack.reshape(np.shape(images)) for name, stack in found.items()}


def contrasts_of(picture: np.ndarray, models: Sequence[SynthesisModel]) -> dict[str, np.ndarray]:
    mask = tissue_mask(picture)
    if not mask.any():
        note("A B-scan shows no tissue above its noise, so its contrast is blank. Check its scale.")
    top = without_margins(mask)[0].start  # where the training squares start too
    mask[:top] = False
    found, above = {"mask": mask}, ((top, 0), (0, 0))
    for model in models:
        for name, (value, deviation) in model.estimate(picture[top:]).items():
            if name in found:
                raise InputError(f"{model.folder} is a second model of {name}. Give only one.")
            weight = mask * np.float32(CONTRASTS[name].range[1])
            found[name] = weight * np.pad(value, above)
            if deviation is not None:
                found[f"{name}_uncertainty"] = weight * np.pad(deviation, above)
    return found


def pictures_for(
    images: Images,
    models: Sequence[SynthesisModel],
    stated: IntensityScale | None = None,
    pixel_um: Range = None,
    wavelength_nm: float | None = None,
) -> Iterator[np.ndarray]:
    """Each B-scan's intensity picture, once the images are known to suit the models."""
    images = on_scale_of(models[0], images)
    card, first = models[0].card, images.files[0]
    levels = intensity_levels(first, stated or remembered_levels(card, first))
    for model in models:
        check_scale(model, levels, images)
    check_optics(card.data.get("optics", {}), optics_of(first, pixel_um, wavelength_nm), images)
    return (intensity_picture(image, levels) for image in images)


def provenance(models: Sequence[SynthesisModel]) -> str:
    """What every synthetic file says of itself."""
    simulated = any(model.card.data.get("simulated") for model in models)
    return "estimated from intensity" + " by a model of simulated tissue" * simulated


def on_scale_of(model: SynthesisModel, images: Images) -> Images:
    """For a model of decibels or linear intensities, octmonai's own DICOM as those again."""
    if model.takes_pictures or images.files[0].format != "DICOM":
        return images
    measured = Images([as_measured(file) for file in images.files])
    levels = measured.files[0].metadata.levels
    emptiest = (np.percentile(np.median(measured[at], axis=1), 3) for at in measured.spread())
    if levels.scale == "dbfs" and max(emptiest) < levels.range[0] + 0.01:
        raise InputError(
            f"{images} shows its noise as black, but {model.folder} counts decibels from the "
            "noise. Make it again with a display_db that starts below noise_db."
        )
    return measured


def check_scale(model: SynthesisModel, levels: IntensityScale, source: object) -> None:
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
