"""Writing a model as a MONAI bundle of its own."""

import io
import itertools
import json
import math
import platform
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from torch import Tensor

from octmonai.errors import InputError
from octmonai.io.atomic import atomic, staging
from octmonai.io.overwriting import overwriting
from octmonai.io.tensors import save_tensors
from octmonai.locations import bundle_path
from octmonai.models.card import CARD, WEIGHTS, ModelCard, public_card
from octmonai.models.model import Model, load_model, model_of
from octmonai.models.registry import NETWORKS
from octmonai.tracking import Run

MLFLOW_FILES = ("MLmodel", "requirements.txt")
TORCH_WEIGHTS = Path("models/model.pt")  # for MONAI's tools; we never read it
_README = """# A trained {card.method} model, for {card.subject}

Made by octmonai {card.octmonai_version} from {card.data[bscans]} {origin} B-scans
(split: {card.data[split]}). Its {score}.
`models/model.json` describes it and its data.

    octmonai {command}

It suits the scanner and the kind of sample that it was trained on. It is for research, and is not
a medical device.
"""
_SCORES = {"psnr": "PSNR {:.2f} dB", "ssim": "SSIM {:.3f}", "likelihood": "log-likelihood {:.3f}"}


def save_model(folder: Path, card: ModelCard, weights: Mapping[str, Tensor]) -> None:
    """The card and the weights, in place of any that `folder` holds."""
    with overwriting(), atomic(folder / CARD) as target:
        target.write_text(card.model_dump_json(indent=1, exclude_none=True) + "\n", "utf-8")
        save_tensors(folder / WEIGHTS, {name: w.numpy(force=True) for name, w in weights.items()})
        _save_for_monai(folder, weights)


def save_bundle(folder: Path, card: ModelCard, weights: Mapping[str, Tensor]) -> None:
    """The model, a description of it, and the configs to run it with."""
    save_model(folder, card, weights)
    model = model_of(card, folder)
    text = _README.format(
        card=card,
        origin=_origin(card),
        score=describe_score(card.validation),
        command=model.command,
    )
    with overwriting(), staging(folder) as stage:
        (stage / "docs").mkdir()
        (stage / "docs/README.md").write_text(text, "utf-8")
        _write_configs(stage, model)


def upgrade_bundle(folder: Path) -> Path:
    """Give a trained folder this release's configs. Returns where its earlier ones are kept."""
    model = load_model(folder, "cpu")
    if folder.resolve() == bundle_path(model.bundle):
        raise InputError(f"{folder} is a shipped bundle, and up to date. Name a trained folder.")
    kept = next(p for n in itertools.count(1) if not (p := folder / f"configs_old_{n}").exists())
    with overwriting(), staging(folder) as stage:
        _write_configs(stage, model)
        _save_for_monai(stage, model.network.state_dict())
        if (folder / "configs").is_dir():
            (folder / "configs").rename(kept)
    return kept


def inference_json(config: Path) -> str:
    """`monai.bundle.load` looks for this form alone."""
    return json.dumps(yaml.safe_load(config.read_bytes()), indent=1) + "\n"


def write_mlmodel(folder: Path, model: Model) -> None:
    """The files with which MLflow takes a folder that holds `models/` for a model of its own."""
    import octmonai.tracking  # which turns MLflow's telemetry off  # noqa: I001
    import mlflow.models
    from mlflow.types import ParamSchema, ParamSpec, Schema, TensorSpec

    own = model.signature
    parameters: Any = [ParamSpec(*parameter) for parameter in own.parameters]
    signature = mlflow.models.ModelSignature(
        Schema([TensorSpec(np.dtype(own.dtype), own.shape)]),
        Schema([TensorSpec(np.dtype("float32"), own.output_shape, name) for name in own.outputs]),
        ParamSchema(parameters) if parameters else None,  # type: ignore[arg-type]
    )
    described = mlflow.models.Model(signature=signature)
    described.add_flavor(
        "python_function",
        loader_module="octmonai.inference.pyfunc",
        data="models",
        python_version=platform.python_version(),
    )
    described.save(str(folder / "MLmodel"))
    (folder / "requirements.txt").write_text(f"octmonai>={octmonai.__version__}\n", "utf-8")


def log_bundle(run: Run, folder: Path) -> None:
    """As the run's `model`, which MLflow can load and register."""
    for part in ("configs", "docs", "models"):
        run.log_folder(folder / part, f"model/{part}")
    names = (*MLFLOW_FILES, "LICENSE")
    run.log_files({f"model/{name}": (folder / name).read_bytes() for name in names})


def describe_score(scores: dict[str, float]) -> str:
    """
    >>> describe_score({"psnr": 25.123, "step": 400})
    'validation PSNR 25.12 dB'
    """
    name, value = next(iter(scores.items()))
    return "validation " + _SCORES.get(name, name + " {:.3f}").format(value)


def _save_for_monai(folder: Path, weights: Mapping[str, Tensor]) -> None:
    content = io.BytesIO()  # torch would hide a full disk behind an error of its own
    torch.save({name: value.cpu() for name, value in weights.items()}, content)
    with atomic(folder / TORCH_WEIGHTS) as target:
        target.write_bytes(content.getbuffer())


def _origin(card: ModelCard) -> str:
    simulated = card.data.get("simulated") or (card.scanner and card.scanner.simulated)
    return "simulated" if simulated else "recorded"


def _write_configs(folder: Path, model: Model) -> None:
    source, configs, card = bundle_path(model.bundle), folder / "configs", model.card
    write_mlmodel(folder, model)
    # Not `copytree`, which would make the copy of a read-only install read-only.
    for file in (source / "LICENSE", *filter(Path.is_file, (source / "configs").rglob("*"))):
        (folder / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / file.relative_to(source))

    def definition(match: re.Match[str]) -> str:
        name, stated = match.groups()
        target = NETWORKS.get(card.network, card.network)
        if name == "choroid_def":
            if card.network != "segmenter":  # no other has a second network
                return ""
            target = yaml.safe_load(stated)["_target_"]
        network = {"_target_": target} | card.arguments
        return f"{name}: " + yaml.safe_dump(network, default_flow_style=True, width=math.inf)

    text = (configs / f"{model.inference_config}.yaml").read_text("utf-8")
    text = re.sub(r"(?m)^(network_def|choroid_def): (.*)\n", definition, text)
    (configs / "inference.yaml").write_text(text, "utf-8")
    (configs / "inference.json").write_text(inference_json(configs / "inference.yaml"), "utf-8")

    metadata = json.loads((configs / "metadata.json").read_bytes())
    metadata["data_source"] = f"a user's {_origin(card)} data; see models/model.json"
    metadata["model_card"] = public_card(card)
    formats = metadata["network_data_format"]
    sides = formats["inputs"]["image"], formats["outputs"]["pred"]
    for side, names in zip(sides, model.network_channels(), strict=True):
        side |= {"num_channels": len(names), "channel_def": dict(enumerate(names))}
        if card.picture_size:
            side["spatial_shape"] = card.picture_size
    (configs / "metadata.json").write_text(json.dumps(metadata, indent=2) + "\n", "utf-8")
