"""Builds a network from a name and plain arguments, so that a model file never holds code."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from torch import nn

from octmonai.errors import InputError, suggestion

# Imported on use, because some need MONAI, which takes seconds to load.
NETWORKS = {
    "restorer": "restorer:Restorer",
    "image_restorer": "restorer:ImageRestorer",
    "segmenter": "segmenter:Segmenter",
    "unet_generator": "pix2pix:UNetGenerator",
    "vae": "autoencoder:PictureVAE",
    "denoiser": "denoiser:Denoiser",
    "synthesizer": "synthesizer:Synthesizer",
    "classifier": "classifier:Classifier",
}


def build_network(name: str, arguments: dict[str, Any]) -> nn.Module:
    if name not in NETWORKS:
        raise InputError(f"no network is called {name!r}. {suggestion(name, NETWORKS)}")
    try:
        return resolve_name(f"octmonai.networks.{NETWORKS[name]}")(**arguments)
    except TypeError as error:
        raise InputError(f"the {name} network cannot be built: {error}. Correct that.") from None


def stored_network(
    name: str, arguments: dict[str, Any], weights: Mapping[str, np.ndarray]
) -> nn.Module:
    """A network with its weights, on the CPU and ready for inference."""
    # Built without memory, so that a damaged card cannot ask for more than the weights hold.
    with torch.device("meta"):
        network = build_network(name, arguments)
    network.load_state_dict({key: torch.from_numpy(w) for key, w in weights.items()}, assign=True)
    pictures = name in ("unet_generator", "vae")
    layout = torch.contiguous_format if pictures else torch.channels_last
    network.to("cpu", torch.float32, memory_format=layout)  # type: ignore[call-overload]
    return network.eval().requires_grad_(False)
