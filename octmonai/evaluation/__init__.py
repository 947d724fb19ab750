"""Scores, figures and reports."""
