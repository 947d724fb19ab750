"""Coding B-scans of fringes into few bytes, exactly or to a chosen step. See `docs/packing.md`."""
