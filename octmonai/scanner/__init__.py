"""The one model of the instrument, and the files that it is kept in."""

from octmonai.scanner.profile import Scanner

__all__ = ["Scanner"]
