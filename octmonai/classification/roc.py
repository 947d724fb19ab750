"""Areas under ROC curves, with intervals from resampling subjects."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from sklearn.manifold import TSNE
from sklearn.metrics import roc_curve

from octmonai.evaluation.rendering import encode, plain
from octmonai.signal.picking import evenly

_MOST_EMBEDDED = 500


def resampled_auc(
    truth: np.ndarray, scores: np.ndarray, subjects: Sequence[str], resamples: int = 2000
) -> np.ndarray:
    """The AUC, and then that of each resample; NaN where a class is missing. A class of one
    subject has no resamples, since they would all be alike.

    The resamples depend on `subjects` alone, so the difference of two results is paired.
    """
    names, owners = np.unique(subjects, return_inverse=True)
    ranks = np.unique(scores, return_inverse=True)[1]
    rng, counts, areas = np.random.default_rng(0), np.ones(len(names), int), []
    for _ in range(1 + resamples):
        positive, negative = (np.bincount(ranks, counts[owners] * side) for side in (truth, ~truth))
        pairs = positive.sum() * negative.sum()
        areas.append(positive @ (negative.cumsum() - negative / 2) / pairs if pairs else np.nan)
        counts = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
    alone = min(len(set(owners[side])) for side in (truth, ~truth)) < 2
    return np.array(areas[: 1 if alone else None])


def with_interval(name: str, resampled: np.ndarray) -> dict[str, float]:
    """The value, if there is one, and its 95% interval, if the resamples differ."""
    if np.isnan(resampled[0]):
        return {}
    low, high = np.nanpercentile(resampled, [2.5, 97.5])
    ends = {f"{name}_low": float(low), f"{name}_high": float(high)}
    return {name: float(resampled[0])} | (ends if low < high else {})


def subject_auc(truth: np.ndarray, scores: np.ndarray, subjects: Sequence[str]) -> dict[str, float]:
    """`subject_auc`, the AUC of each subject's mean score, with its interval."""
    owners = np.unique(subjects, return_inverse=True)[1]
    units, members, counts = np.unique(2 * owners + truth, return_inverse=True, return_counts=True)
    by_subject = resampled_auc(
        units % 2 == 1, np.bincount(members, scores) / counts, list(map(str, units // 2))
    )
    return with_interval("subject_auc", by_subject)


def draw_curves(panels: Mapping[str, Mapping[str, tuple[np.ndarray, np.ndarray]]]) -> bytes:
    """For each panel's title, each curve's truth and scores by name."""
    figure = Figure(figsize=(5.2 * len(panels), 4.8), layout="constrained")
    line = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, curves) in zip(line, panels.items(), strict=True):
        axes.plot([0, 1], [0, 1], "k:", linewidth=0.8)
        drawn = {name: pair for name, pair in curves.items() if 0 < pair[0].mean() < 1}
        for name, (truth, scores) in drawn.items():
            axes.plot(*roc_curve(truth, scores)[:2], label=plain(name))
        axes.set(title=title, xlabel="false positive rate", ylabel="true positive rate")
        if drawn:
            axes.legend(loc="lower right")
    return encode(figure, "png")


def draw_embeddings(panels: Mapping[str, Mapping[str, np.ndarray]], labels: Sequence[str]) -> bytes:
    """For each panel's title, sets of features of the same images, which are embedded together."""
    lines, across = (len(panels) + 1) // 2, min(len(panels), 2)
    figure = Figure(figsize=(5.6 * across, 4.8 * lines), layout="constrained")
    chosen = evenly(len(labels), _MOST_EMBEDDED)
    classes = np.array(labels)[chosen]
    for number, (title, sets) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(lines, across, number)
        axes.set(title=title, xticks=[], yticks=[])
        features = np.concatenate([own[chosen] for own in sets.values()])
        if len(features) < 4:
            continue
        tsne = TSNE(perplexity=min(30, (len(features) - 1) / 3), init="random", random_state=0)
        places = np.split(tsne.fit_transform(features), len(sets))
        for name, points, marker in zip(sets, places, "ox", strict=False):
            for colour, label in enumerate(np.unique(classes)):
                text = plain(f"{label}, {name}" if len(sets) > 1 else label)
                x, y = points[classes == label].T
                axes.scatter(x, y, 12, f"C{colour % 10}", marker=marker, alpha=0.6, label=text)
        axes.legend(fontsize=8)
    return encode(figure, "png")
