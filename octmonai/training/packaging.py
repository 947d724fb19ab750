"""Turns a run's output folder into a bundle of its own."""

import json
import shutil
from pathlib import Path
from typing import Any

from torch import Tensor

from octmonai.inference.model import ModelCard, save_model
from octmonai.inference.pyfunc import MLFLOW_FILES, write_mlmodel
from octmonai.io.atomic import atomic, staging
from octmonai.tracking import Run
from octmonai.training.validation import describe_score

_README = """# A trained {card.method} model, for {card.subject}

Made by octmonai {card.octmonai_version} from {card.data[bscans]} {origin} B-scans
(split: {card.data[split]}). Its {score}.
`models/model.json` describes it and its data.

    octmonai {command}

It suits the scanner and the kind of sample that it was trained on. It is for research, and is not
a medical device.
"""


def save_bundle(folder: Path, source: Path, card: ModelCard, weights: dict[str, Tensor]) -> None:
    """The model, a description of it, and the configs of the bundle `source` to run it with."""
    save_model(folder, card, weights)
    simulated = card.data.get("simulated") or (card.scanner and card.scanner.simulated)
    origin, score = "simulated" if simulated else "recorded", describe_score(card.validation)
    with atomic(folder / "docs/README.md") as readme:
        text = _README.format(card=card, origin=origin, score=score, command=_command(card))
        readme.write_text(text, "utf-8")
    with staging(folder) as stage:
        write_mlmodel(stage, card)
    with staging(folder / "configs") as stage:
        # Not `copytree`, which would make the copy of a read-only install read-only.
        for file in (path for path in (source / "configs").rglob("*") if path.is_file()):
            target = stage / file.relative_to(source / "configs")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
        metadata = json.loads((stage / "metadata.json").read_bytes())
        metadata["data_source"] = f"a user's {origin} data; see models/model.json"
        if card.images:
            shutil.copyfile(stage / "inference_images.yaml", stage / "inference.yaml")
        formats = metadata["network_data_format"]
        _describe_channels(card, formats["inputs"]["image"], formats["outputs"]["pred"])
        (stage / "metadata.json").write_text(json.dumps(metadata, indent=2) + "\n", "utf-8")


def log_bundle(run: Run, folder: Path) -> None:
    """As the run's `model`, which MLflow can load and register."""
    for part in ("configs", "docs", "models"):
        run.log_folder(folder / part, f"model/{part}")
    run.log_files({f"model/{name}": (folder / name).read_bytes() for name in MLFLOW_FILES})


def _command(card: ModelCard) -> str:
    if card.classes:
        return "classify IMAGES --model THIS_FOLDER --out classes.csv"
    if card.contrasts:
        return "synthesize IMAGES --model THIS_FOLDER --out synthetic"
    return "restore INPUT --model THIS_FOLDER --out restored.nii"


def _describe_channels(card: ModelCard, given: dict[str, Any], output: dict[str, Any]) -> None:
    """Correct the shipped bundle's description where this model's network differs."""

    def channels(names: list[str]) -> dict[str, Any]:
        return {"num_channels": len(names), "channel_def": dict(enumerate(names))}

    if card.classes:
        output |= channels([f"logit of {name}" for name in card.classes])
    elif card.contrasts:
        kinds = ["synthetic"] if card.picture_size else ["synthetic", "standard deviation of"]
        output |= channels([f"{kind} {name}" for kind in kinds for name in card.contrasts])
    elif card.picture_size or card.images:
        for side in (given, output):
            side |= channels(["picture of the display range"])
            side |= {"spatial_shape": card.picture_size or ["*", "*"], "value_range": [0, 1]}
