"""Builds a network from a name and plain arguments, so that a model file never holds code."""

from typing import Any

from torch import nn

from octmonai.errors import InputError, suggestion
from octmonai.networks.pix2pix import UNetGenerator
from octmonai.networks.restorer import ImageRestorer, Restorer
from octmonai.networks.segmenter import Segmenter

NETWORKS: dict[str, type[nn.Module]] = {
    "restorer": Restorer,
    "image_restorer": ImageRestorer,
    "segmenter": Segmenter,
    "unet_generator": UNetGenerator,
}


def build_network(name: str, arguments: dict[str, Any]) -> nn.Module:
    if name not in NETWORKS:
        raise InputError(f"no network is called {name!r}. {suggestion(name, NETWORKS)}")
    try:
        return NETWORKS[name](**arguments)
    except TypeError as error:
        raise InputError(f"the {name} network cannot be built: {error}. Correct that.") from None
