"""Training a classical method: fit it, and choose its settings on validation data."""

import time
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import Dataset
from monai.utils import convert_to_numpy

from octmonai import workers
from octmonai.errors import InputError, note
from octmonai.metrics import psnr
from octmonai.models.card import CARD, ModelCard, read_card
from octmonai.models.saving import log_bundle, save_bundle
from octmonai.restoration.classical.network import ClassicalNetwork
from octmonai.signal.picking import evenly
from octmonai.tracking import tracked
from octmonai.training.checkpoints import check_free

_CLEAN, _FITTED, _SCORED = 24, 3, 3  # pictures for each purpose
_IDENTITY = {"method", "bits", "data"}


def tune(
    card: ModelCard,
    choices: Mapping[str, Sequence[Any]],
    train: Dataset,
    validation: Dataset,
    output_dir: str | PathLike[str],
    settings: dict[str, Any],
) -> None:
    """Try each of a setting's `choices` in turn, keeping the best before going on to the next."""
    if not workers.rank_zero_only():
        return
    folder, began = Path(output_dir), time.monotonic()
    if (folder / CARD).exists() and read_card(folder).model_dump(
        include=_IDENTITY
    ) == card.model_dump(include=_IDENTITY):
        note(f"{folder} is already tuned. Choose another output folder to tune again.")
        return
    if not settings["overwrite"]:
        check_free(folder)
    if not len(train) or not len(validation):
        raise InputError("the training or validation set is empty. Give more B-scans.")
    with tracked("lowbit_restoration", f"tune {card.method}, {card.subject}", settings) as run:
        start = ClassicalNetwork(**card.arguments)
        start.learn_atoms(_pictures(train, _CLEAN)[1], settings["seed"])
        fitted, (noisy, clean) = _pictures(train, _FITTED), _pictures(validation, _SCORED)
        tried: dict[str, tuple[float, dict[str, Any], ClassicalNetwork]] = {}
        best = card.arguments
        for name, values in choices.items():
            for arguments in (best | {name: value} for value in values):
                if repr(arguments) not in tried:
                    network = ClassicalNetwork(**arguments)
                    network.load_state_dict(start.state_dict())
                    network.fit_curve(*fitted)
                    restored = network(torch.from_numpy(noisy[:, None]))[:, 0].numpy()
                    score = float(np.mean(list(map(psnr, restored, clean))))
                    tried[repr(arguments)] = score, arguments, network
                    run.log_metrics({"validation_psnr": score}, len(tried))
            score, best, network = max(tried.values(), key=lambda each: each[0])
        seconds = round(time.monotonic() - began)
        found = {"arguments": best, "validation": {"psnr": score}, "seconds": seconds}
        save_bundle(folder, card.model_copy(update=found), network.state_dict())
        run.log_metrics({"best_validation_psnr": score, "training_seconds": seconds})
        log_bundle(run, folder)
    print(f"{folder} holds {best}: validation PSNR {score:.2f} dB.")


def _pictures(dataset: Dataset, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Some items' low-bit pictures, and their references."""
    items = [dataset[at] for at in evenly(len(dataset), count)]
    noisy, clean = (
        np.array([convert_to_numpy(i[key])[0] for i in items]) for key in ("image", "label")
    )
    return noisy, clean
