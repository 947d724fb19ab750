"""Where the shipped bundles are."""

import shutil
from pathlib import Path

from octmonai.io.atomic import staging

RESTORATION = "lowbit_restoration"


def bundle_path(name: str = RESTORATION) -> Path:
    """Inside the package when installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return (package if (package / "bundles").is_dir() else package.parent) / "bundles" / name


def methods(name: str = RESTORATION) -> dict[str, Path]:
    """Each method's overlay of `train.yaml`."""
    return {path.stem: path for path in sorted(bundle_path(name).glob("configs/methods/*.yaml"))}


def copy_bundle(source: Path, target: Path) -> None:
    """Give a trained model the configs and docs that make its folder a bundle."""
    for part in ("configs", "docs"):
        if (source / part).is_dir() and source.resolve() != target.resolve():
            with staging(target / part) as stage:
                shutil.copytree(source / part, stage, copy_function=shutil.copyfile, dirs_exist_ok=True)
