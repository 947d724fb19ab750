"""Opening whatever a user names as input."""

from octmonai.recordings.images import Images, Pairs, open_images
from octmonai.recordings.opening import open_recording
from octmonai.recordings.recording import Recording

__all__ = ["Images", "Pairs", "Recording", "open_images", "open_recording"]
