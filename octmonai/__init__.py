"""More from cheap OCT hardware: reconstruction, low-bit restoration and polarization contrast."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from octmonai.errors import InputError
    from octmonai.export.folders import export_model
    from octmonai.inference.classification import classify
    from octmonai.inference.images import restore_images
    from octmonai.inference.model import load_model
    from octmonai.inference.reconstruction import reconstruct
    from octmonai.inference.restoration import restore, restore_with_uncertainty
    from octmonai.inference.segmentation import find_boundaries
    from octmonai.inference.synthesis import synthesize
    from octmonai.recordings import open_images, open_recording
    from octmonai.recordings.packing import pack
    from octmonai.recordings.unpacking import unpack, unpack_to
    from octmonai.scanner import Scanner
    from octmonai.signal.polarimetry import polarimetry
    from octmonai.signal.quantisation import truncate
    from octmonai.signal.reconstruction import reconstruct_complex

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "Scanner",
    "classify",
    "export_model",
    "find_boundaries",
    "load_model",
    "open_images",
    "open_recording",
    "pack",
    "polarimetry",
    "reconstruct",
    "reconstruct_complex",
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
    "InputError": "errors",
    "Scanner": "scanner",
    "open_recording": "recordings",
    "reconstruct": "inference.reconstruction",
    "reconstruct_complex": "signal.reconstruction",
    "open_images": "recordings",
    "restore": "inference.restoration",
    "restore_with_uncertainty": "inference.restoration",
    "restore_images": "inference.images",
    "find_boundaries": "inference.segmentation",
    "load_model": "inference.model",
    "truncate": "signal.quantisation",
    "polarimetry": "signal.polarimetry",
    "synthesize": "inference.synthesis",
    "classify": "inference.classification",
    "export_model": "export.folders",
    "pack": "recordings.packing",
    "unpack": "recordings.unpacking",
    "unpack_to": "recordings.unpacking",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"octmonai.{_HOMES[name]}"), name)
    if find_spec(f"octmonai.{name}"):  # the bundles' expressions name subpackages
        return import_module(f"octmonai.{name}")
    raise AttributeError(f"module 'octmonai' has no attribute {name!r}")
