"""A line that says how far training is, and how long it has to go."""

import sys
import time

from ignite.engine import Events
from tqdm import tqdm

from octmonai import workers
from octmonai.models.saving import describe_score
from octmonai.training.checkpoints import Checkpoints
from octmonai.training.trainer import ConditionalTrainer


class Progress:
    """Redrawn in place on a terminal, and a line each half minute in a log."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self.checkpoints, self.terminal = checkpoints, sys.stderr.isatty()
        self._due = 0.0

    def attach(self, trainer: ConditionalTrainer) -> None:
        if not workers.is_rank_zero():
            return
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._show)
        trainer.add_event_handler(Events.COMPLETED, self._conclude)

    def _show(self, trainer: ConditionalTrainer) -> None:
        self._due = self._due or time.monotonic() + 2  # the first steps are too slow to go by
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (0.5 if self.terminal else 30)
        best = self.checkpoints.best
        line = (
            f"{trainer.progress:4.0%}  epoch {trainer.state.epoch}  "
            f"loss {trainer.state.output[0]['loss']:.3f}  "
            + (f"best {describe_score(best)}  " if best else "")
            + f"{tqdm.format_interval(trainer.seconds_left)} remaining"
        )
        print(f"{line:<79}", end="\r" if self.terminal else "\n", file=sys.stderr, flush=True)

    def _conclude(self, trainer: ConditionalTrainer) -> None:
        best = self.checkpoints.best
        kept = (
            f"step {best['step']:.0f}" if best["step"] else "the start, which no step improved on"
        )
        print(
            f"{self.checkpoints.folder} holds the weights from {kept}: "
            f"{describe_score(best)}.".ljust(79),
            file=sys.stderr,
        )
        if trainer.progress < 1:
            done = f"Time ran out at {trainer.progress:.0%} of the schedule."
            print(done, "Run the same command to go on.", file=sys.stderr)
