"""Opening whatever a user names as input."""

from octmonai.io.recordings.images import Images, Pairs, open_images
from octmonai.io.recordings.opening import open_recording
from octmonai.io.recordings.recording import Recording

__all__ = ["Images", "Pairs", "Recording", "open_images", "open_recording"]
