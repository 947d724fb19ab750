"""The networks, by the names that a stored model may use."""

from octmonai.networks.pix2pix import PatchGAN, UNetGenerator
from octmonai.networks.registry import build_network

__all__ = ["PatchGAN", "UNetGenerator", "build_network"]
