"""A model's networks as ONNX or TorchScript files, for images of any size."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from octmonai.errors import InputError
from octmonai.inference.model import Model
from octmonai.io.atomic import staging
from octmonai.io.marks import Kind
from octmonai.signal.evidence import CHANNELS

SUFFIXES = {"onnx": (".onnx",), "torchscript": (".ts", ".pt")}
_CHANNELS = {"restorer": len(CHANNELS), "classifier": 3, "retina": 2, "choroid": 3}


def parts_of(model: Model) -> dict[str, tuple[nn.Module, Tensor]]:
    """Each network by what is added to the file's name, with an input that suits it."""
    name = model.card.network
    if name == "denoiser":
        raise InputError(
            f"{model.folder} is a classical method, not a network. Export it for MLflow."
        )
    parts = dict(model.network.named_children()) if name == "segmenter" else {name: model.network}
    size = model.card.picture_size if name == "vae" else None
    return {
        f"_{part}" * (len(parts) > 1): (
            network,
            torch.rand(2, _CHANNELS.get(part, 1), *size or (301, 275)),
        )
        for part, network in parts.items()
    }


def save_graphs(model: Model, out: Path, kind: str) -> list[Path]:
    """`model` must be in float32 and on the CPU. Its card travels inside each file."""
    if out.suffix.lower() not in SUFFIXES[kind]:
        raise InputError(f"{out} is no name for a {kind} file. End it in {SUFFIXES[kind][0]}.")
    # Less the checksums of the training images, which mean nothing elsewhere.
    card = model.card.model_dump_json(exclude_none=True, exclude={"data": {"trained_on"}})
    files = {out.with_stem(out.stem + part): pair for part, pair in parts_of(model).items()}
    with (
        staging(out.parent, Kind("exported network")) as stage,
        warnings.catch_warnings(action="ignore"),
    ):
        for path, (network, example) in files.items():
            if kind == "onnx":
                _save_onnx(network, example, card, stage / path.name, model.card.network != "vae")
            else:
                torch.jit.save(torch.jit.script(network), stage / path.name, {"model.json": card})
    return list(files)


def _save_onnx(network: nn.Module, example: Tensor, card: str, path: Path, any_size: bool) -> None:
    if not find_spec("onnxscript"):
        raise InputError(
            "ONNX export needs more packages. Install them: pip install onnx onnxscript."
        )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    free = dict.fromkeys([0, 2, 3] if any_size else [0], torch.export.Dim.DYNAMIC)
    names = {"input_names": ["image"], "output_names": ["pred"]}
    program = torch.onnx.export(network, (example,), dynamic_shapes=(free,), verbose=False, **names)  # type: ignore[arg-type]
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # tracebacks, with this machine's paths
    program.model.metadata_props["model.json"] = card
    program.save(path, external_data=False)
