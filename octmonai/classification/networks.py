"""The second paper's classifier: ResNet-18, and a new last layer."""

import os
from collections.abc import Iterable
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate

from octmonai.classification.resnet import FEATURES, ResNet18
from octmonai.errors import InputError, reading
from octmonai.models.hardware import mixed_precision
from octmonai.models.torch_networks import run_network

REPOSITORY, SIZE, BATCH = "timm/resnet18.a1_in1k", 224, 16
_GET = f"Download model.safetensors from huggingface.co/{REPOSITORY}, and give it as --weights."


class Head(nn.Linear):
    """The last layer. Features are first standardised, so that few steps of training suffice."""

    centre: Tensor
    spread: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__(FEATURES, classes)
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)
        self.register_buffer("centre", torch.zeros(FEATURES))
        self.register_buffer("spread", torch.ones(FEATURES))

    def standardise(self, features: Tensor) -> None:
        spread = features.std(dim=0, correction=0)
        self.centre.copy_(features.mean(dim=0))
        self.spread.copy_(spread + spread.mean() / 2 + 1e-6)  # rare features are not blown up

    def forward(self, input: Tensor) -> Tensor:
        # Not a matrix product, which mixed precision would round to bfloat16.
        standard = (input.float() - self.centre) / self.spread
        return (standard[:, None] * self.weight).sum(dim=2) + self.bias


class Classifier(nn.Module):
    """Pictures (batch, 3, row, column) in 0..1 to the logit of each class."""

    __jit_unused_properties__ = ["memory_format"]  # noqa: RUF012

    @property
    def memory_format(self) -> torch.memory_format:
        return torch.channels_last

    def __init__(self, classes: int = 2) -> None:
        super().__init__()
        self.resnet, self.head = ResNet18(), Head(classes)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.resnet.eval()  # batch norm keeps ImageNet's statistics
        return self

    def features(self, pictures: Tensor) -> Tensor:
        # Standardised by ImageNet's mean and deviation.
        red, green, blue = pictures[:, 0], pictures[:, 1], pictures[:, 2]
        channels = [(red - 0.485) / 0.229, (green - 0.456) / 0.224, (blue - 0.406) / 0.225]
        return self.resnet(torch.stack(channels, dim=3).permute(0, 3, 1, 2))  # channels last

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.features(pictures))


def load_imagenet(network: Classifier, weights: str | PathLike[str] | None = None) -> Classifier:
    """Give it ImageNet's weights, from a safetensors file or else from Hugging Face."""
    path = Path(weights or _download())
    if not path.is_file() or path.suffix.lower() in (".pt", ".pth", ".bin", ".ckpt"):
        raise InputError(f"{path} is no safetensors file, and pickles are never read. {_GET}")
    with reading(path, _GET):
        tensors = {name: value for name, value in load_file(path).items() if name[:3] != "fc."}
        network.resnet.load_state_dict(tensors)
    return network.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def _download() -> str:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library is imported
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, "model.safetensors"), str):
        return cached  # the hub need not be asked again
    try:
        return hf_hub_download(REPOSITORY, "model.safetensors")
    except Exception as error:
        raise InputError(
            f"ResNet-18's weights could not be fetched ({type(error).__name__}). {_GET}"
        ) from None


def input_channels(arguments: dict[str, Any]) -> int:
    """Those of a network that is built with these arguments."""
    return arguments.get("in_channels") or arguments.get("n_input_channels") or 3


def as_input(picture: Any, channels: int = 3) -> Tensor:
    """A picture (1 or 3, row, column) of any size, as a network of 1 or 3 `channels` takes it."""
    batch = torch.as_tensor(picture, dtype=torch.float32)[None]
    resized = interpolate(batch, (SIZE, SIZE), mode="bilinear", antialias=True)[0]
    return resized.expand(3, -1, -1) if channels == 3 else resized.mean(dim=0, keepdim=True)


@torch.no_grad()
def extract_features(network: Any, pictures: Iterable[Any], channels: int = 3) -> Tensor:
    """What our classifier's last layer sees of each picture; or another network's logits."""
    device, found = next(network.parameters()).device, []
    run = network.features if isinstance(network, Classifier) else partial(run_network, network)
    inputs = (as_input(picture, channels) for picture in pictures)
    with mixed_precision(device):
        while some := list(islice(inputs, BATCH)):
            found.append(run(torch.stack(some).to(device)).float().cpu())
    return torch.cat(found or [torch.empty(0, FEATURES)])
