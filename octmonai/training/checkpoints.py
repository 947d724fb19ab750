"""Keeps the best weights as the model, and the last state to resume from."""

import json
import math
import signal
import threading
import time
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from ignite.engine import Events
from monai.engines import Evaluator
from torch import Tensor

from octmonai import workers
from octmonai.errors import InputError, note
from octmonai.models.card import CARD, ModelCard
from octmonai.models.model import load_model
from octmonai.models.saving import MLFLOW_FILES, save_bundle
from octmonai.scanner import Scanner
from octmonai.training.parallel import largest
from octmonai.training.state import load_state, read_facts, save_state
from octmonai.training.trainer import ConditionalTrainer

LAST = Path("checkpoints/last.safetensors")
# Settings that may differ between the launches of one run. The card recognises the data.
_FREE = (
    "max_minutes",
    "output_dir",
    "dataset_dir",
    "scanner",
    "background",
    "reference",
    "truth",
    "weights",
    "device",
    "bundle_root",
    "overwrite",
    "compile",
    "epochs",
)


def scanner_of_run(identity: dict[str, str]) -> Scanner | None:
    keys = json.loads(identity["scanner"])["scanner"]
    return keys and Scanner(**keys)


def check_free(folder: Path) -> None:
    """Refuse a folder in which a new bundle would replace something."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, but a folder is needed. Choose another.")
    for name in ("configs", "docs/README.md", "LICENSE", "models/model.pt", CARD, *MLFLOW_FILES):
        if (folder / name).exists():
            raise InputError(f"{folder} already holds {name}. Choose another, or give --overwrite.")


class Checkpoints:
    """Makes `output_dir` a bundle that holds the best model, and resumes the run found there.

    Ctrl-C and SIGTERM finish the step and save it. With `keep_start` the starting weights
    compete too, so that training never leaves a model worse on the validation part.
    """

    def __init__(
        self,
        output_dir: str | PathLike[str],
        card: ModelCard,
        settings: dict[str, Any],
        validator: Evaluator,
        keep_start: bool = False,
        overwrite: bool = False,
        every_seconds: float = 120,
    ) -> None:
        if not validator.state.epoch_length:
            raise InputError("the validation set is empty. Give more B-scans.")
        self.folder, self.card, self.overwrite = Path(output_dir), card, overwrite
        self.validator, self.keep_start, self.every_seconds = validator, keep_start, every_seconds
        self.identity = {key: str(value) for key, value in settings.items() if key not in _FREE}
        self.identity |= {
            "data": str(card.data),
            "network_def": str((card.network, card.arguments)),
            "the number of workers": str(workers.count()),
            "scanner": card.model_dump_json(include={"scanner"}),
        }
        self.best: dict[str, float] = {}
        self.run_id: str | None = None  # of the MLflow run, which a resumed launch continues
        self._weights: dict[str, Tensor] = {}
        self._validated_step, self._interrupted = -1, False

    def attach(self, trainer: ConditionalTrainer) -> None:
        self.trainer = trainer
        self.identity |= {key: str(value) for key, value in trainer.settings.items()}
        self.validator.logger.disabled = True
        self.validator.add_event_handler(Events.COMPLETED, self._keep_if_best)
        trainer.add_event_handler(Events.GET_BATCH_STARTED, self._between_steps)
        trainer.add_event_handler(Events.COMPLETED, self._complete)

    def open(self, cleanup: ExitStack) -> bool:
        """Take the folder and resume from it. Returns whether any training is left."""
        if not (last := self.folder / LAST).exists() and not self.overwrite:
            check_free(self.folder)
        last.parent.mkdir(parents=True, exist_ok=True)
        try:
            if workers.is_rank_zero():
                cleanup.enter_context(FileLock(last.parent / "lock", timeout=0))
        except Timeout:
            raise InputError(f"{self.folder} is in use by another run. Choose another.") from None
        if len(set(workers.gathered(last.exists()))) > 1:
            raise InputError(
                f"not every worker sees {last}. Choose a folder that all machines share."
            )
        if last.exists() and not self._resume(last):
            return False
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                cleanup.callback(signal.signal, number, signal.signal(number, self._interrupt))
        self._saved_at = time.monotonic()
        return True

    def _resume(self, last: Path) -> bool:
        facts = read_facts(last)
        # Written anew, since profiles may have gained keys.
        card = self.card.model_copy(update={"scanner": scanner_of_run(facts["identity"])})
        earlier = facts["identity"] | {"scanner": card.model_dump_json(include={"scanner"})}
        if facts["version"] == 1:  # whose configs were laid out differently below the top level
            earlier = {k: v for k, v in earlier.items() if "." not in k and "octmonai." not in v}
            earlier.pop("network_def", None)
        if changed := [k for k, value in self.identity.items() if earlier.get(k, value) != value]:
            if self.overwrite:
                return True
            raise InputError(
                f"{self.folder} holds a run that differs in {changed[0]}. Choose another output "
                "folder, or repeat that run's command to resume it."
            )
        self.best, self.run_id, trainer = facts["best"], facts["run_id"], self.trainer
        steps = trainer.state.max_epochs * trainer.state.epoch_length
        if not trainer.fit_to_minutes:  # the schedule may have been given more epochs
            facts["done"] = facts["step"] / steps
        if facts["done"] >= 1:
            note(
                f"{self.folder} is already trained. Give more --epochs to go on, or another --out."
            )
            return False
        self._weights = load_state(last, trainer)
        if self.best and not self._weights:  # a finished run keeps them in its model alone
            self._weights = load_model(self.folder, "cpu").network.state_dict()
        trainer.progress = facts["done"]
        note(f"Resuming {self.folder} at {facts['done']:.0%} of the schedule.")
        return True

    def _interrupt(self, *_: object) -> None:
        if self._interrupted:  # asked twice: stop now, and resume from the checkpoint before
            raise KeyboardInterrupt
        self._interrupted = True

    def _between_steps(self) -> None:
        if self.keep_start and not self.best:
            self.validator.run()
        interrupted = largest(self._interrupted)
        if interrupted or time.monotonic() - self._saved_at > self.every_seconds:
            self._save_state()
            self._save_model()
        if interrupted:
            raise KeyboardInterrupt

    def _keep_if_best(self) -> None:
        name = self.validator.state.key_metric_name
        score = self.validator.state.metrics[name]
        self._validated_step = self.trainer.state.iteration
        if not math.isfinite(score):
            raise InputError(f"the validation score became {score}. Lower learning_rate.")
        if not self.best or score > self.best[name]:
            self.best = {name: score, "step": self._validated_step}
            weights = self.trainer.network.state_dict()
            self._weights = {
                name: value.detach().to("cpu", copy=True) for name, value in weights.items()
            }

    def _complete(self) -> None:
        finished = self.trainer.progress >= 1
        if not finished:
            # Before the extra validation below, which an unbroken run would not have made.
            self._save_state()
        if self._validated_step != self.trainer.state.iteration:
            self.validator.run()
        self._save_model()
        if finished:
            self._save_state()

    def _save_state(self) -> None:
        facts = {"identity": self.identity, "best": self.best, "run_id": self.run_id}
        if workers.is_rank_zero():
            save_state(self.folder / LAST, self.trainer, self._weights, facts)
        self._saved_at = time.monotonic()

    def _save_model(self) -> None:
        if self.best and workers.is_rank_zero():
            seconds = round(self.trainer.seconds_spent)
            card = self.card.model_copy(update={"validation": self.best, "seconds": seconds})
            save_bundle(self.folder, card, self._weights)
