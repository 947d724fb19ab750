"""Building and running any network that a model may hold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from octmonai.errors import InputError
from octmonai.models.registry import NETWORKS, network_class

_STRIDE = 32  # most U-Nets take only multiples of their total stride
_FETCHING = ("pretrained", "pretrain", "pretrained_path", "pretrained_url")


def build_network(name: str, arguments: dict[str, Any]) -> nn.Module:
    # Stored weights follow, so nothing is downloaded, and no file that a card names is unpickled.
    plain = arguments | {key: False for key in _FETCHING if key in arguments}
    try:
        return network_class(name)(**plain)
    except TypeError as error:
        raise InputError(f"the {name} network cannot be built: {error}. Correct that.") from None


def stored_network(
    name: str, arguments: dict[str, Any], weights: Mapping[str, np.ndarray]
) -> nn.Module:
    """A network with its weights, on the CPU and ready for inference."""
    # Ours are built without memory, so that a damaged card cannot ask for more than the weights.
    with torch.device("meta" if name in NETWORKS else "cpu"):
        network = build_network(name, arguments)
    network.load_state_dict({key: torch.from_numpy(w) for key, w in weights.items()}, assign=True)
    layout = getattr(network, "memory_format", torch.contiguous_format)
    network.to("cpu", torch.float32, memory_format=layout)  # type: ignore[call-overload]
    return network.eval().requires_grad_(False)


def run_network(network: Any, images: Tensor) -> Any:
    """Ours take any size. Another's input is padded, and its first output cropped to match."""
    if type(network).__module__.startswith("octmonai.") or images.dim() != 4:
        return network(images)
    rows, columns = images.shape[2:]
    padded = functional.pad(images, (0, -columns % _STRIDE, 0, -rows % _STRIDE), mode="replicate")
    output = network(padded)
    output = (output[0] if isinstance(output, list | tuple) else output).float()
    if output.dim() != 4:
        return output
    scale = output.shape[2] / padded.shape[2]
    return output[..., : round(scale * rows), : round(scale * columns)]
