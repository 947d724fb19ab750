"""Whole experiments: they train models, score them, and write one report."""
