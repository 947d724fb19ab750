"""Finding, checking and running the bundles."""

from octmonai.bundle.location import bundle_path, copy_bundle, methods
from octmonai.bundle.running import root, run_bundle, settings, start

__all__ = ["bundle_path", "copy_bundle", "methods", "root", "run_bundle", "settings", "start"]
