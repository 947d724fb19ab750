"""Checking and running the bundles."""

from octmonai.bundle.running import root, run_bundle, settings, start

__all__ = ["root", "run_bundle", "settings", "start"]
