"""Builds a network from a name and plain arguments, so that a model file never holds code."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from octmonai.errors import InputError, suggestion
from octmonai.networks.autoencoder import PictureVAE
from octmonai.networks.classifier import Classifier
from octmonai.networks.denoiser import Denoiser
from octmonai.networks.pix2pix import UNetGenerator
from octmonai.networks.restorer import ImageRestorer, Restorer
from octmonai.networks.segmenter import Segmenter
from octmonai.networks.synthesizer import Synthesizer

NETWORKS: dict[str, type[nn.Module]] = {
    "restorer": Restorer,
    "image_restorer": ImageRestorer,
    "segmenter": Segmenter,
    "unet_generator": UNetGenerator,
    "vae": PictureVAE,
    "denoiser": Denoiser,
    "synthesizer": Synthesizer,
    "classifier": Classifier,
}


def build_network(name: str, arguments: dict[str, Any]) -> nn.Module:
    if name not in NETWORKS:
        raise InputError(f"no network is called {name!r}. {suggestion(name, NETWORKS)}")
    try:
        return NETWORKS[name](**arguments)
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
    pictures = isinstance(network, UNetGenerator | PictureVAE)
    layout = torch.contiguous_format if pictures else torch.channels_last
    network.to("cpu", torch.float32, memory_format=layout)  # type: ignore[call-overload]
    return network.eval().requires_grad_(False)
