"""Synthesising contrast into DICOM, and classifying it into a report."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.classification.model import ClassifierModel, classify
from octmonai.classification.networks import BATCH
from octmonai.io.images.dicom_header import read_header
from octmonai.io.metadata import ImageMetadata, IntensityScale
from octmonai.io.recordings import Images
from octmonai.io.writers import Volume, Write
from octmonai.io.writers.contrasts import stamped
from octmonai.io.writers.dicom_parts import Frame, frames_of, in_a_study
from octmonai.io.writers.dicom_reports import save_class_report
from octmonai.io.writers.dicom_synthetic import synthetic_overlay, synthetic_values
from octmonai.models.model import Model
from octmonai.polarization.model import MARK, SynthesisModel, contrasts_of, pictures_for, provenance
from octmonai.signal.contrasts import CONTRASTS, overlay


def save_synthetic(
    images: Images,
    folder: Path,
    models: Sequence[Model],
    classified: str | None = None,
    **options: Any,
) -> None:
    """`folder` gets `synthetic_*.dcm`. If one of the models is a classifier, it is shown the
    `classified` one, and writes `report.dcm`. `options` are those of `pictures_for`."""
    synthesizers = [model for model in models if isinstance(model, SynthesisModel)]
    pictures = pictures_for(images, synthesizers, **options)
    sources = frames_of(images.identity)
    classifier, batches = (
        next((model for model in models if isinstance(model, ClassifierModel)), None),
        [],
    )
    with closing(_written(pictures, synthesizers, images, folder)) as made:
        shown = (_as_picture(classified, each[classified]) for each in made if classified)
        while batch := list(islice(shown, BATCH)):
            batches.append(classify(batch, classifier))
    if not (classified and classifier):
        return
    comment = (
        f"The classifier was shown {_title(classified)}, {provenance(synthesizers)}. "
        "No polarization was measured."
    )
    comment += " It was trained on simulated tissue." * bool(classifier.card.data.get("simulated"))
    shown_header = read_header(folder / f"synthetic_{classified}.dcm")
    save_class_report(
        folder / "report.dcm",
        {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]},
        [Frame(shown_header, number + 1) for number in range(len(images))],
        sources,
        comment,
    )


def _written(
    pictures: Iterable[np.ndarray],
    models: Sequence[SynthesisModel],
    images: Images,
    folder: Path,
) -> Generator[dict[str, np.ndarray]]:
    """Each B-scan's synthetic images by name, as they are written."""
    identity, writers = in_a_study(images.identity), dict[str, Write]()
    with ExitStack() as files:
        for picture in pictures:
            found = contrasts_of(picture, models)
            mask = found.pop("mask")
            for name in CONTRASTS.keys() & found.keys():
                drawn = stamped(overlay(picture, mask, found[name], CONTRASTS[name]), MARK)
                found[f"{name}_overlay"] = np.asarray(drawn)
            for name, image in found.items():
                if name not in writers:
                    volume = Volume(
                        images.shape, _metadata(images, name, models), identity=identity
                    )
                    writer = synthetic_overlay if image.ndim == 3 else synthetic_values
                    path = folder / f"synthetic_{name}.dcm"
                    writers[name] = files.enter_context(writer(path, volume))
                writers[name](image)
            yield found


def _as_picture(name: str, image: np.ndarray) -> np.ndarray:
    """As training reads the array or the overlay that `octmonai synthesize` writes."""
    if image.ndim == 3:
        return IntensityScale(scale="display", range=(0, 255)).to_picture(np.moveaxis(image, -1, 0))
    return _levels(name).to_picture(image)


def _metadata(images: Images, name: str, models: Sequence[SynthesisModel]) -> ImageMetadata:
    description = f"{_title(name)}, {provenance(models)}"
    return images.metadata.changed(description=description, levels=_levels(name))


def _levels(name: str) -> IntensityScale:
    return IntensityScale(scale="display", range=CONTRASTS[name.partition("_")[0]].range)


def _title(name: str) -> str:
    contrast, _, kind = name.partition("_")
    return f"{MARK} {CONTRASTS[contrast].title} {kind}".rstrip()
