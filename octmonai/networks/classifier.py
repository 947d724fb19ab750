"""The second paper's classifier: ResNet-18, and a new last layer."""

import os
from collections.abc import Iterable
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate

from octmonai.errors import InputError, reading
from octmonai.networks.hardware import mixed_precision
from octmonai.networks.resnet import FEATURES, ResNet18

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

    def __init__(self, classes: int = 2) -> None:
        super().__init__()
        self.resnet, self.head = ResNet18(), Head(classes)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.resnet.eval()  # batch norm keeps ImageNet's statistics
        return self

    def features(self, pictures: Tensor) -> Tensor:
        # ImageNet's mean and deviation, as numbers: tensors of them would be copied to a GPU anew
        # for each batch, which a recorded CUDA graph does not allow.
        red, green, blue = pictures[:, 0], pictures[:, 1], pictures[:, 2]
        channels = [(red - 0.485) / 0.229, (green - 0.456) / 0.224, (blue - 0.406) / 0.225]
        return self.resnet(torch.stack(channels, dim=3).permute(0, 3, 1, 2))  # channels last

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.features(pictures))


def pretrained_classifier(
    classes: int, weights: str | PathLike[str] | None = None, device: torch.device | str = "cpu"
) -> Classifier:
    """With ImageNet's weights, from a safetensors file or else from Hugging Face."""
    path, network = Path(weights or _download()), Classifier(classes)
    if not path.is_file() or path.suffix.lower() in (".pt", ".pth", ".bin", ".ckpt"):
        raise InputError(f"{path} is no safetensors file, and pickles are never read. {_GET}")
    with reading(path, _GET):
        tensors = {name: value for name, value in load_file(path).items() if name[:3] != "fc."}
        network.resnet.load_state_dict(tensors)
    return network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def _download() -> str:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the library is imported
    from huggingface_hub import hf_hub_download

    try:
        return hf_hub_download(REPOSITORY, "model.safetensors")
    except Exception as error:
        raise InputError(
            f"ResNet-18's weights could not be fetched ({type(error).__name__}). {_GET}"
        ) from None


def as_input(picture: Any) -> Tensor:
    """A picture (1 or 3, row, column) of any size, as the network takes it."""
    batch = torch.as_tensor(picture, dtype=torch.float32)[None]
    return interpolate(batch, (SIZE, SIZE), mode="bilinear", antialias=True)[0].expand(3, -1, -1)


@torch.no_grad()
def extract_features(network: Classifier, pictures: Iterable[Any]) -> Tensor:
    """The 512 features of each picture, on the CPU."""
    device, inputs, found = network.head.weight.device, map(as_input, pictures), []
    with mixed_precision(device):
        while some := list(islice(inputs, BATCH)):
            found.append(network.features(torch.stack(some).to(device)).float().cpu())
    return torch.cat([torch.empty(0, FEATURES), *found])
