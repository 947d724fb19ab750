"""What synthetic contrast is worth: how like the measured it is, and how well it classifies."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from octmonai.classification.networks import BATCH, Classifier, extract_features
from octmonai.classification.roc import (
    draw_curves,
    draw_embeddings,
    resampled_auc,
    subject_auc,
    with_interval,
)
from octmonai.classification.training import cross_validate
from octmonai.data.subjects import rotations, subjects_per_class
from octmonai.evaluation.rendering import encode, origin
from octmonai.io.recordings.scans import Split
from octmonai.polarization.scores import (
    LOOKUP,
    Method,
    draw_gallery,
    score_square,
    summarise_squares,
)
from octmonai.polarization.transforms import SquareCrops
from octmonai.signal.contrasts import CONTRASTS

PAPER_GAPS = {"dopu": 0.015, "retardation": 0.023}
INTENSITY, MEASURED = "plain intensity", "measured"


def assess(
    squares: SquareCrops, methods: Mapping[str, Method], network: Classifier, embed: bool = True
) -> dict[str, Any]:
    """Similarity, speed and pictures; and with two classes, their ROC curves and t-SNE."""
    data, rows = squares.data, list[dict[str, Any]]()
    counts = subjects_per_class(data, squares.indices)
    classify = len(counts) == 2 and "" not in counts and min(counts.values()) >= 3
    features: dict[tuple[str, str], list[torch.Tensor]] = defaultdict(list)
    seconds: dict[str, list[float]] = defaultdict(list)
    for start in range(0, len(squares), BATCH):
        pictures = defaultdict(list)
        for item in squares[start : start + BATCH]:
            results, mask = {}, item["label"][-1:]
            for name, method in methods.items():
                began = time.perf_counter()
                results[name] = method(item)
                seconds[name].append(time.perf_counter() - began)
            rows += score_square(data, item, results)
            pictures[INTENSITY, ""].append(item["image"])
            for contrast, truth in zip(data.contrasts, item["label"], strict=False):
                pictures[MEASURED, contrast].append(truth * mask)
                for name in (name for name in methods if name != LOOKUP):
                    pictures[name, contrast].append(results[name][contrast].value * mask)
        for key, own in pictures.items() if classify else ():
            features[key].append(extract_features(network, own))
    found = {
        "origin": origin(data.simulated),
        "similarity": summarise_squares(rows),
        "seconds": {name: float(np.median(own)) for name, own in seconds.items() if name != LOOKUP},
        "gallery": draw_gallery(squares, methods),
        "areas": [],
    }
    joined = {key: torch.cat(own) for key, own in features.items()}
    return found | (_classification(squares, joined, embed) if classify else {})


def _classification(
    squares: SquareCrops, features: dict[tuple[str, str], torch.Tensor], embed: bool
) -> dict[str, Any]:
    data, bscans = squares.data, np.repeat(squares.indices, 2)
    cases = [data.case_of[index] for index in bscans]
    labels, subjects = [case.label for case in cases], [case.subject for case in cases]
    truth = np.array(labels) == min(labels)
    folds = [
        Split(fold.by, *(np.flatnonzero(np.isin(bscans, part)).tolist() for part in fold[1:]))
        for fold in rotations(data, squares.indices, 3)
    ]
    scores = {
        key: cross_validate(own, truth.tolist(), folds).diff()[:, 0].numpy()
        for key, own in features.items()
    }
    areas = {key: resampled_auc(truth, own, subjects) for key, own in scores.items()}
    rows: list[dict[str, Any]] = []
    for (name, contrast), own in areas.items():
        rows.append({"input": f"{contrast}, {name}" if contrast else name})
        rows[-1] |= with_interval("auc", own) | subject_auc(truth, scores[name, contrast], subjects)
        if name not in (INTENSITY, MEASURED):
            rows[-1] |= with_interval("gap", areas[MEASURED, contrast] - own)
            rows[-1]["margin"] = PAPER_GAPS[contrast]

    titles = {
        c: f"{CONTRASTS[c].title}: {origin(data.simulated).lower()} images" for c in data.contrasts
    }
    curves = {
        title: {name: (truth, own) for (name, c), own in scores.items() if c in ("", contrast)}
        for contrast, title in titles.items()
    }
    together = {
        f"{name}, {titles[c]}": {MEASURED: features[MEASURED, c].numpy(), "synthetic": own.numpy()}
        for (name, c), own in features.items()
        if name not in (INTENSITY, MEASURED)
    }
    embedding = draw_embeddings(together, labels) if embed else None
    return {"areas": rows, "curves": draw_curves(curves), "embedding": embedding}


def draw_dial(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """The AUC of each input against `foretold`, with a panel for each contrast."""
    figure = Figure(figsize=(9, 3.9), layout="constrained")
    figure.suptitle(
        "Simulated breast tissue: cancer or normal, on held-out subjects, with 95% intervals"
    )
    for axes, contrast in zip(figure.subplots(1, 2, sharey=True), CONTRASTS, strict=True):
        inputs = {
            MEASURED: f"{contrast}, {MEASURED}",
            "synthetic": f"{contrast}, synthesizer",
            INTENSITY: INTENSITY,
        }
        for number, (title, name) in enumerate(inputs.items()):
            own = [row for row in rows if row["input"] == name]
            places = [row["foretold"] + 0.015 * (number - 1) for row in own]
            axes.plot(places, [row["auc"] for row in own], "o-", label=title)
            ends = ([row.get(key, row["auc"]) for row in own] for key in ("auc_low", "auc_high"))
            axes.vlines(places, *ends, f"C{number}")
        axes.axhline(0.5, color="black", linestyle=":", linewidth=0.8)
        axes.set(
            title=CONTRASTS[contrast].title,
            xlabel="share of polarization that structure foretells",
            ylabel="AUC",
        )
        axes.legend(loc="lower right")
    return encode(figure, "png")
