"""One launch of a training run, recorded in MLflow."""

from collections import defaultdict
from contextlib import ExitStack
from typing import Any

import numpy as np
from ignite.engine import Events
from monai.utils import convert_to_numpy

from octmonai import workers
from octmonai.signal.display import resize, to_picture
from octmonai.tracking import Run, tracked
from octmonai.training.checkpoints import Checkpoints
from octmonai.training.packaging import log_bundle
from octmonai.training.trainer import ConditionalTrainer

_SAMPLE_PICTURES = 20


def launch(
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
        _record_curves(run, trainer, checkpoints)
        trainer.run()
        key, score = next(iter(checkpoints.best.items()))
        totals = {f"best_validation_{key}": score, "training_seconds": trainer.seconds_spent}
        run.log_metrics(totals, trainer.state.iteration)
        run.tag("schedule_done", f"{trainer.progress:.0%}")
        if workers.is_first():
            log_bundle(run, checkpoints.folder)


def _record_curves(run: Run, trainer: ConditionalTrainer, checkpoints: Checkpoints) -> None:
    losses: dict[str, list[float]] = defaultdict(list)
    shown: set[int] = set()
    validator, scanner = checkpoints.validator, checkpoints.card.scanner

    @trainer.on(Events.ITERATION_COMPLETED)
    def gather() -> None:
        for name, value in trainer.state.output.items():
            losses[name].append(value)

    @validator.on(Events.ITERATION_COMPLETED(event_filter=lambda _, step: step == 1))
    def show() -> None:
        stage = int(trainer.progress * _SAMPLE_PICTURES)
        if stage not in shown and not checkpoints.card.classes:
            shown.add(stage)
            item = validator.state.batch[0] | validator.state.output[0]
            plain = (
                to_picture(convert_to_numpy(item["plain"]), scanner) if scanner else item["image"]
            )
            pictures = [resize(convert_to_numpy(p)) for p in (plain, item["pred"], item["label"])]
            name = f"samples/input_result_reference_{trainer.state.iteration:07d}.png"
            run.log_picture(np.hstack([picture[0] for picture in pictures]), name)

    @validator.on(Events.COMPLETED)
    def record() -> None:
        step = trainer.state.iteration
        metrics = {f"train_{name}": float(np.mean(values)) for name, values in losses.items()}
        rate = float(trainer.optimizers["generator"].param_groups[0]["lr"])
        metrics |= {f"validation_{key}": value for key, value in validator.state.metrics.items()}
        run.log_metrics(metrics | {"learning_rate": rate}, step)
        losses.clear()
