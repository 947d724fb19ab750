"""`evaluate classification`: its tables, its report and its MLflow run."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from octmonai import workers
from octmonai.classification.images import LabelledImages
from octmonai.classification.model import ClassifierModel
from octmonai.classification.networks import BATCH
from octmonai.classification.roc import (
    draw_curves,
    draw_embeddings,
    resampled_auc,
    subject_auc,
    with_interval,
)
from octmonai.classification.training import cross_validate
from octmonai.data.subjects import rotations, split_cases, subjects_per_class
from octmonai.errors import InputError
from octmonai.evaluation.held_out import choose_scored
from octmonai.evaluation.rendering import REPORT, origin, write_report
from octmonai.evaluation.reporting import reporting
from octmonai.io.names import name_key
from octmonai.io.recordings.scans import Split
from octmonai.io.tables import as_text, write_csv
from octmonai.locations import CLASSIFICATION
from octmonai.models.model import Source


def evaluate_classifier(
    images: LabelledImages,
    model: Source,
    output_dir: str | PathLike[str],
    settings: dict[str, Any],
    part: str = "test",
    split: str = "auto",
    device: torch.device | str | None = None,
    folds: int | None = None,
) -> list[dict[str, Any]]:
    """Write `metrics.csv` (each class), `scores.csv` (each image) and `report.html`.

    With `folds`, every subject is tested once, by a last layer that was fitted without it.
    """
    folder, loaded = Path(output_dir), ClassifierModel.load(model, device)
    classes = loaded.card.classes
    by_key = {name_key(name): name for name in classes}
    class_of = {own: own if own in classes else by_key.get(name_key(own)) for own in images.classes}
    if unknown := [own for own, name in class_of.items() if not name]:
        raise InputError(f"{images} has the class {unknown[0]!r}. {loaded.folder} knows {classes}.")
    for file in images.files:
        loaded.check_scale(file)
    _check_testable(images)
    if folds is None:
        _, scored, description = choose_scored(
            images, [loaded], part, split, partial(split_cases, images, test=0.3)
        )
    else:
        turns, classes = _folds(images, loaded, folds), [str(class_of[c]) for c in images.classes]
        scored = sorted(index for turn in turns for index in turn.test)
        description = f"{len(scored)} B-scans, cross-validated by subject in {folds} folds"
    scored = [n for n in scored if images.case_of[n].subject not in images.seen_by_synthesizer]
    if not scored:
        raise InputError(
            f"all that {images} has in that part trained the synthesizer. Score the test part."
        )
    shown = range(len(images)) if folds else scored
    cases = [images.case_of[index] for index in scored]
    labels, subjects = np.array([class_of[c.label] for c in cases]), [c.subject for c in cases]

    def features_of(start: int) -> torch.Tensor:
        return loaded.features(map(images.picture, shown[start : start + BATCH]))

    run_name = f"evaluate {loaded.card.method}"
    with reporting(folder, images.inputs, CLASSIFICATION, run_name, settings) as (stage, run):
        features = torch.cat(workers.map_over_workers(features_of, range(0, len(shown), BATCH)))
        if folds:
            numbers = [images.classes.index(case.label) for case in images.case_of]
            found = cross_validate(features, numbers, turns)[scored].softmax(dim=1).numpy()
            features = features[scored]
        else:
            found = loaded.probabilities(features)
        curves = {name: (labels == name, own) for name, own in zip(classes, found.T, strict=True)}
        results: list[dict[str, Any]] = [
            {"class": as_text(name), "images": int(truth.sum())}
            | with_interval("auc", resampled_auc(truth, scores, subjects))
            | subject_auc(truth, scores, subjects)
            for name, (truth, scores) in curves.items()
        ]
        accuracy = float(np.mean(np.array(classes)[found.argmax(axis=1)] == labels))
        write_csv(stage / "metrics.csv", [row | {"accuracy": accuracy} for row in results])
        write_csv(
            stage / "scores.csv",
            [
                {
                    "file": as_text(case.paths[images.contrast or "image"].as_posix()),
                    "bscan": images.locate(index)[1],
                }
                | {"subject": as_text(case.subject), "label": as_text(case.label)}
                | {f"p_{name}": float(p) for name, p in zip(classes, own, strict=True)}
                for index, case, own in zip(scored, cases, found, strict=True)
            ],
        )
        title = f"{origin(images.simulated)} images"
        write_report(
            stage,
            "classification.html",
            origin=origin(images.simulated),
            description=description,
            subjects=len(set(subjects)),
            accuracy=accuracy,
            results=results,
            curves=draw_curves({title: curves}),
            embedding=draw_embeddings({title: {"": features.numpy()}}, labels.tolist()),
        )
        areas = [row["auc"] for row in results if "auc" in row]
        totals = {"accuracy": accuracy} | ({"mean_auc": float(np.mean(areas))} if areas else {})
        run.log_metrics(totals)
    workers.say(", ".join(f"{name} {value:.3f}" for name, value in totals.items()))
    workers.say(f"The report is {folder / REPORT}")
    return results


def _check_testable(images: LabelledImages) -> None:
    free = {case.label for case in images.cases if case.subject not in images.seen_by_synthesizer}
    if spent := sorted(set(images.classes) - free):
        raise InputError(
            f"every {spent[0]} subject of {images} trained the synthesizer, so none can test its "
            "contrast. Synthesize more subjects, or train the synthesizer on fewer."
        )


def _folds(images: LabelledImages, model: ClassifierModel, folds: int) -> list[Split]:
    if model.card.method != "resnet18":
        raise InputError(
            f"all of {model.folder} has learnt from its subjects, so it cannot be cross-validated. "
            "Train without --fine-tune, or leave out --folds."
        )
    fewest = min(subjects_per_class(images, range(len(images))).values())
    if not 3 <= folds <= fewest:
        raise InputError(
            f"{images} has a class of {fewest} subjects, and {folds} folds are asked for. "
            "Give 3 folds or more, and at most a class's subjects."
        )
    return rotations(images, range(len(images)), folds)
