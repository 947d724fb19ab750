"""Builds a network from a name and plain arguments, so that a model file never holds code."""

from typing import Any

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
