"""Checking and running the bundles."""

from typing import Any

from octmonai.bundle.engine import ModelInferer, VolumeEvaluator
from octmonai.bundle.running import BundleRun, run_bundle
from octmonai.errors import InputError, print_errors_as_one_line

__all__ = ["BundleRun", "ModelInferer", "VolumeEvaluator", "run_bundle"]


def __getattr__(name: str) -> Any:
    if name in ("start", "root", "settings"):  # the first things that such a config asks for
        print_errors_as_one_line()
        raise InputError(
            "this config is from an earlier release. Rewrite it: octmonai upgrade MODEL_FOLDER."
        )
    raise AttributeError(f"module 'octmonai.bundle' has no attribute {name!r}")
