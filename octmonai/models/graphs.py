"""A model's networks as ONNX or TorchScript files, for images of any size."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from octmonai.errors import InputError
from octmonai.io.atomic import staging
from octmonai.io.overwriting import Kind
from octmonai.models.card import public_card
from octmonai.models.model import Model

SUFFIXES = {"onnx": (".onnx",), "torchscript": (".ts", ".pt")}


def save_graphs(model: Model, out: Path, kind: str) -> list[Path]:
    """`model` must be in float32 and on the CPU. Its card travels inside each file."""
    if out.suffix.lower() not in SUFFIXES[kind]:
        raise InputError(f"{out} is no name for a {kind} file. End it in {SUFFIXES[kind][0]}.")
    card = json.dumps(public_card(model.card))
    files = {out.with_stem(out.stem + part): pair for part, pair in model.graphs().items()}
    with (
        staging(out.parent, Kind("exported network")) as stage,
        warnings.catch_warnings(action="ignore"),
    ):
        for path, (network, shape) in files.items():
            example = torch.rand(2, *getattr(network, "fixed_shape", shape))
            if kind == "onnx":
                _save_onnx(network, example, card, stage / path.name)
            else:
                torch.jit.save(_scripted(network, example), stage / path.name, {"model.json": card})
    return list(files)


def _scripted(network: nn.Module, example: Tensor) -> Any:
    try:
        return torch.jit.script(network)
    except Exception:  # not all of Python can be scripted, but any run can be traced
        return torch.jit.trace(network, example)


def _save_onnx(network: nn.Module, example: Tensor, card: str, path: Path) -> None:
    if not find_spec("onnxscript"):
        raise InputError(
            "ONNX export needs more packages. Install them: pip install onnx onnxscript."
        )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    free = dict.fromkeys(
        [0] if hasattr(network, "fixed_shape") else [0, 2, 3], torch.export.Dim.AUTO
    )
    names = {"input_names": ["image"], "output_names": ["pred"]}
    program = torch.onnx.export(network, (example,), dynamic_shapes=(free,), verbose=False, **names)  # type: ignore[arg-type]
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # tracebacks, with this machine's paths
    program.model.metadata_props["model.json"] = card
    program.save(path, external_data=False)
