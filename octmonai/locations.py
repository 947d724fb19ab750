"""Where the shipped bundles are. Nothing writes there."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

RESTORATION, SEGMENTATION = "lowbit_restoration", "csi_segmentation"
DENOISING = "speckle_denoising"
SYNTHESIS, CLASSIFICATION = "polarization_synthesis", "tissue_classification"


def bundle_path(name: str = RESTORATION) -> Path:
    """Inside the package when installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent
    return (package if (package / "bundles").is_dir() else package.parent) / "bundles" / name


def overlays(name: str = RESTORATION) -> dict[str, Path]:
    """The overlay of `train.yaml` for each method but the default."""
    return {path.stem: path for path in sorted(bundle_path(name).glob("configs/methods/*.yaml"))}


def config_files(name: str, config: str, method: str | None = None, *more: str) -> list[Path]:
    """A bundle's `config`, then the overlay of `method` if it has one, then any `more`."""
    stems = [config, *[f"methods/{method}"] * (method in overlays(name)), *more]
    return [bundle_path(name) / f"configs/{stem}.yaml" for stem in stems]


def submodule(package: str, name: str) -> ModuleType:
    """For a package's `__getattr__`, so that a config's `$octmonai.a.b` needs no import of its
    own."""
    if name.startswith("_") or not find_spec(f"{package}.{name}"):
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return import_module(f"{package}.{name}")
