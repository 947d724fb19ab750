"""The classes that a stored model may name, so that its file never holds code."""

import re
from contextlib import suppress
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from octmonai.errors import InputError

# Ours have short names, which stay when the code moves.
NETWORKS = {
    "restorer": "octmonai.restoration.networks.Restorer",
    "image_restorer": "octmonai.restoration.networks.ImageRestorer",
    "vae": "octmonai.restoration.autoencoder.PictureVAE",
    "denoiser": "octmonai.restoration.classical.network.ClassicalNetwork",
    "speckle_denoiser": "octmonai.denoising.networks.Denoiser",
    "segmenter": "octmonai.segment.networks.Segmenter",
    "synthesizer": "octmonai.polarization.networks.Synthesizer",
    "classifier": "octmonai.classification.networks.Classifier",
    "unet_generator": "octmonai.models.pix2pix.UNetGenerator",
}
# Twins in Numba, which take the same weights and arguments and need no torch.
COMPILED = {
    "restorer": "octmonai.restoration.compiled:CompiledRestorer",
    "image_restorer": "octmonai.restoration.compiled:CompiledImageRestorer",
    "speckle_denoiser": "octmonai.denoising.compiled:CompiledDenoiser",
    "segmenter": "octmonai.segment.compiled:CompiledSegmenter",
    "synthesizer": "octmonai.polarization.compiled:CompiledSynthesizer",
}
ENTRY_POINTS = "octmonai.networks"
_registered: dict[str, type] = {}


def register_network[Network: type](network: Network) -> Network:
    """Let stored models name this `torch.nn.Module` class, in this program. It can decorate one.

    An installed package does the same for every program with an `octmonai.networks` entry point.
    """
    _registered[_path(network)] = network
    return network


def network_name(network: type) -> str:
    """The name under which a model of this class is stored. One that cannot be is refused."""
    path = _path(network)
    if path.startswith("monai.networks.nets."):
        path = f"monai.networks.nets.{network.__name__}"
    name = next((short for short, own in NETWORKS.items() if own == path), path)
    network_class(name)
    return name


def network_class(name: str) -> Any:
    from torch import nn

    path = NETWORKS.get(name, name)
    if path in _registered:
        return _registered[path]
    listed = (point.value.replace(":", ".") for point in entry_points(group=ENTRY_POINTS))
    ours = re.fullmatch(r"octmonai(\.[a-z]\w*)+\.[A-Z]\w*|monai\.networks\.nets\.\w+", path)
    with suppress(ImportError, AttributeError):
        found = resolve_name(path) if ours or path in listed else None
        if isinstance(found, type) and issubclass(found, nn.Module):
            return found
    raise InputError(
        f"no network is called {name!r}. Use a class of monai.networks.nets, or register yours "
        f"with "
        f"octmonai.register_network or an {ENTRY_POINTS} entry point."
    )


def _path(network: type) -> str:
    return f"{network.__module__}.{network.__qualname__}"
