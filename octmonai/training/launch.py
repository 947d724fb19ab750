"""One launch of a training run, recorded in MLflow."""

import time
from contextlib import ExitStack
from statistics import fmean
from typing import Any

import numpy as np
from ignite.engine import Events
from monai.engines import Evaluator
from monai.utils import convert_to_numpy

from octmonai import workers
from octmonai.models.saving import log_bundle
from octmonai.scanner import Scanner
from octmonai.signal.display import resize, to_picture
from octmonai.tracking import Run, tracked
from octmonai.training.checkpoints import Checkpoints
from octmonai.training.trainer import ConditionalTrainer

_SAMPLE_PICTURES = 20
_CURVE_POINTS = 200  # besides those at each validation, and no more than one a second


def train(
    trainer: ConditionalTrainer,
    checkpoints: Checkpoints,
    experiment: str,
    settings: dict[str, Any],
) -> None:
    """Train, or go on training, with the parameters, curves, pictures and model in one run."""
    with ExitStack() as cleanup:
        if not checkpoints.open(cleanup):
            return
        card = checkpoints.card
        name = f"train {card.method}, {card.subject}"
        settings = settings | trainer.settings | {"workers": workers.count()}
        if card.scanner:
            settings = settings | {"scanner_profile": repr(card.scanner)}
        run = cleanup.enter_context(tracked(experiment, name, settings, checkpoints.run_id))
        checkpoints.run_id = run.id
        _record_curves(run, trainer, checkpoints.validator)
        _record_pictures(run, trainer, checkpoints.validator, card.scanner)
        trainer.run()
        key, score = next(iter(checkpoints.best.items()))
        totals = {f"best_validation_{key}": score, "training_seconds": trainer.seconds_spent}
        run.log_metrics(totals, trainer.state.iteration)
        run.tag("schedule_done", f"{trainer.progress:.0%}")
        if workers.is_rank_zero():
            log_bundle(run, checkpoints.folder)


def _record_curves(run: Run, trainer: ConditionalTrainer, validator: Evaluator) -> None:
    steps: list[dict[str, float]] = []
    due_progress, due_time = 0.0, time.monotonic() + 1

    def record(scores: dict[str, float]) -> None:
        nonlocal due_progress, due_time
        metrics = {f"validation_{name}": value for name, value in scores.items()}
        if steps:
            metrics |= {f"train_{name}": fmean(each[name] for each in steps) for name in steps[0]}
            metrics["learning_rate"] = float(trainer.optimizers["generator"].param_groups[0]["lr"])
        run.log_metrics(metrics, trainer.state.iteration)
        steps.clear()
        due_progress, due_time = trainer.progress + 1 / _CURVE_POINTS, time.monotonic() + 1

    @trainer.on(Events.ITERATION_COMPLETED)
    def gather() -> None:
        steps.append(trainer.state.output[0])
        if trainer.progress >= due_progress and time.monotonic() >= due_time:
            record({})

    validator.add_event_handler(Events.COMPLETED, lambda: record(validator.state.metrics))


def _record_pictures(
    run: Run, trainer: ConditionalTrainer, validator: Evaluator, scanner: Scanner | None
) -> None:
    shown: set[int] = set()

    @validator.on(Events.ITERATION_COMPLETED(event_filter=lambda _, step: step == 1))
    def show() -> None:
        if (stage := int(trainer.progress * _SAMPLE_PICTURES)) in shown:
            return
        shown.add(stage)
        item = validator.state.batch[0] | validator.state.output[0]
        if np.shape(item["pred"])[1:] != np.shape(item["label"])[1:] or np.ndim(item["pred"]) < 3:
            return  # the task's results are no pictures
        plain = to_picture(convert_to_numpy(item["plain"]), scanner) if scanner else item["image"]
        pictures = [resize(convert_to_numpy(p))[0] for p in (plain, item["pred"], item["label"])]
        name = f"samples/{trainer.state.iteration:07d}_input_result_reference.png"
        run.log_picture(np.hstack(pictures), name)
