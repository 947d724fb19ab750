"""What a model's card says of its training data."""

from typing import Any

from octmonai.data.splits import Split
from octmonai.errors import InputError
from octmonai.io.recordings.scans import Scans


def describe_data(scans: Scans, split: Split) -> dict[str, Any]:
    if not (split.train and split.validation):
        raise InputError(f"{scans} needs a train and a validation part. Give it both.")
    # No file names: they can identify a patient, and models get passed around.
    return {
        "fingerprint": scans.fingerprint(),
        "bscans": len(scans),
        "split": split.by,
        "trained_on": " ".join(map(scans.mark, split.train)),  # so that these are never scored
    }
