"""Stored models, and restoring with them."""
