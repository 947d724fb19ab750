"""More from cheap OCT hardware: reconstruction, low-bit restoration and polarization contrast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from octmonai.locations import bundle_path, submodule

if TYPE_CHECKING:
    from octmonai.classification.model import classify
    from octmonai.denoising.model import denoise
    from octmonai.deploy.export import export_model
    from octmonai.errors import InputError
    from octmonai.io.recordings import open_images, open_recording
    from octmonai.models.model import load_model
    from octmonai.models.registry import register_network
    from octmonai.packing.pack import pack
    from octmonai.packing.streams import Decoder, Encoder
    from octmonai.packing.unpack import unpack, unpack_to
    from octmonai.polarization.model import synthesize
    from octmonai.restoration.evaluate import evaluate_restoration
    from octmonai.restoration.images import restore_images
    from octmonai.restoration.model import restore, restore_with_uncertainty
    from octmonai.scanner import Scanner
    from octmonai.segment.model import find_boundaries
    from octmonai.signal.devices import reconstruct
    from octmonai.signal.polarimetry import polarimetry
    from octmonai.signal.quantisation import truncate
    from octmonai.signal.reconstruction import reconstruct_complex

__version__ = "0.2.0"
__all__ = [
    "Decoder",
    "Encoder",
    "InputError",
    "Scanner",
    "bundle_path",
    "classify",
    "denoise",
    "evaluate_restoration",
    "export_model",
    "find_boundaries",
    "load_model",
    "open_images",
    "open_recording",
    "pack",
    "polarimetry",
    "reconstruct",
    "reconstruct_complex",
    "register_network",
    "restore",
    "restore_images",
    "restore_with_uncertainty",
    "synthesize",
    "truncate",
    "unpack",
    "unpack_to",
]

# Imported on first use, so that `--help` loads no Numba and `reconstruct` no torch.
_HOMES = {
    "Decoder": "packing.streams",
    "Encoder": "packing.streams",
    "InputError": "errors",
    "Scanner": "scanner",
    "classify": "classification.model",
    "denoise": "denoising.model",
    "evaluate_restoration": "restoration.evaluate",
    "export_model": "deploy.export",
    "find_boundaries": "segment.model",
    "load_model": "models.model",
    "open_images": "io.recordings",
    "open_recording": "io.recordings",
    "pack": "packing.pack",
    "polarimetry": "signal.polarimetry",
    "reconstruct": "signal.devices",
    "reconstruct_complex": "signal.reconstruction",
    "register_network": "models.registry",
    "restore": "restoration.model",
    "restore_images": "restoration.images",
    "restore_with_uncertainty": "restoration.model",
    "synthesize": "polarization.model",
    "truncate": "signal.quantisation",
    "unpack": "packing.unpack",
    "unpack_to": "packing.unpack",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"octmonai.{_HOMES[name]}"), name)
    return submodule(__name__, name)
