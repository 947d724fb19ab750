"""Opening whatever a user names as input."""

from octmonai.recordings.opening import open_recording
from octmonai.recordings.recording import Recording

__all__ = ["Recording", "open_recording"]
