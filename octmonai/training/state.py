"""The file that a run resumes from: tensors and JSON, with no pickle."""

import json
from pathlib import Path
from typing import Any

from torch import Tensor, from_numpy

from octmonai.errors import InputError, reading
from octmonai.io.tensors import load_tensors, save_tensors
from octmonai.training.trainer import ConditionalTrainer

VERSION = 2
_REMEDY = "Delete it to train from the start."


def save_state(
    path: Path, trainer: ConditionalTrainer, best: dict[str, Tensor], facts: dict[str, Any]
) -> None:
    finished = trainer.progress >= 1  # then only the last weights are of any use
    tensors = {} if finished else {f"best/{key}": value for key, value in best.items()}
    for name, network in trainer.networks.items():
        tensors |= {f"{name}/{key}": value for key, value in network.state_dict().items()}
    for name, optimizer in () if finished else trainer.optimizers.items():
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"{name}_optimizer/{index}/{key}": value for key, value in moments.items()}
    facts = facts | {"version": VERSION, "step": trainer.state.iteration, "done": trainer.progress}
    facts["seconds"] = trainer.seconds_spent
    arrays = {key: value.numpy(force=True) for key, value in tensors.items()}
    save_tensors(path, arrays, facts=json.dumps(facts))


def read_facts(path: Path) -> dict[str, Any]:
    return _read(path)[1]


def _read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    arrays, metadata = load_tensors(path, _REMEDY)
    with reading(path, _REMEDY):
        facts = json.loads(metadata["facts"])
        if facts["version"] > VERSION:
            raise InputError(f"{path} is from a later release. Upgrade octmonai.")
    return {key: from_numpy(value) for key, value in arrays.items()}, facts


def load_state(path: Path, trainer: ConditionalTrainer) -> dict[str, Tensor]:
    """Put the trainer back where it was, and return the best weights so far."""
    tensors, facts = _read(path)
    with reading(path, _REMEDY):

        def under(prefix: str) -> dict[str, Tensor]:
            return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

        for name, network in trainer.networks.items():
            network.load_state_dict(under(f"{name}/"))
        for name, optimizer in trainer.optimizers.items():
            state = {}
            parameters = (each for group in optimizer.param_groups for each in group["params"])
            for index, parameter in enumerate(parameters):
                if not under(f"{name}_optimizer/{index}/"):
                    continue  # a finished run keeps none
                # Fused optimisers need each moment laid out in memory like its parameter.
                state[index] = {
                    key: parameter.detach().clone().copy_(value) if value.dim() else value.clone()
                    for key, value in under(f"{name}_optimizer/{index}/").items()
                }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    trainer.resume_at(facts["step"], facts["done"], facts["seconds"])
    return {key: value.clone() for key, value in under("best/").items()}
