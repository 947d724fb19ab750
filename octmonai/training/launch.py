"""One launch of a training run, recorded in MLflow."""

from collections import defaultdict
from contextlib import ExitStack
from typing import Any

import numpy as np
from ignite.engine import Events

from octmonai.signal.display import resize
from octmonai.tracking import Run, tracked
from octmonai.training.checkpoints import Checkpoints
from octmonai.training.trainer import ConditionalTrainer
from octmonai.training.validation import MeanPSNR

_SAMPLE_PICTURES = 20


def launch(
    trainer: ConditionalTrainer,
    checkpoints: Checkpoints,
    score: MeanPSNR,
    experiment: str,
    settings: dict[str, Any],
) -> None:
    """Train, or go on training, with the parameters, curves, pictures and model in one run."""
    with ExitStack() as cleanup:
        if not checkpoints.open(cleanup):
            return
        card = checkpoints.card
        name = f"train {card.method}, {'/'.join(map(str, card.bits))} bits"
        if card.scanner:
            settings = settings | {"scanner_profile": repr(card.scanner)}
        run = cleanup.enter_context(tracked(experiment, name, settings, checkpoints.run_id))
        checkpoints.run_id = run.id
        _record_curves(run, trainer, checkpoints, score)
        trainer.run()
        run.log_metrics({"best_validation_psnr": checkpoints.best["psnr"]}, trainer.state.iteration)
        run.tag("schedule_done", f"{trainer.progress:.0%}")
        for part in ("configs", "docs", "models"):
            run.log_folder(checkpoints.folder / part, f"model/{part}")


def _record_curves(
    run: Run, trainer: ConditionalTrainer, checkpoints: Checkpoints, score: MeanPSNR
) -> None:
    losses: dict[str, list[float]] = defaultdict(list)
    shown: set[int] = set()

    @trainer.on(Events.ITERATION_COMPLETED)
    def gather() -> None:
        for name, value in trainer.state.output.items():
            losses[name].append(value)

    @checkpoints.validator.on(Events.COMPLETED)
    def record() -> None:
        step = trainer.state.iteration
        metrics = {f"train_{name}": float(np.mean(values)) for name, values in losses.items()}
        rate = trainer.optimizers["generator"].param_groups[0]["lr"]
        run.log_metrics(metrics | {"validation_psnr": score.compute(), "learning_rate": rate}, step)
        losses.clear()
        if (stage := int(trainer.progress * _SAMPLE_PICTURES)) not in shown:
            shown.add(stage)
            row = np.hstack([resize(picture) for picture in score.example])
            run.log_picture(row, f"samples/input_restored_reference_{step:07d}.png")
