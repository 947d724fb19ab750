"""Turns a run's output folder into a bundle of its own."""

import json
import shutil
from pathlib import Path

from torch import Tensor

from octmonai.inference.model import ModelCard, save_model
from octmonai.io.atomic import atomic, staging

_README = """# A trained {card.method} model

Made by octmonai {card.octmonai_version} from {card.data[bscans]} B-scans,
for {subject}. Its validation PSNR is {card.validation[psnr]:.2f} dB.
`models/model.json` describes it and its scanner.

    octmonai restore INPUT --model THIS_FOLDER --out restored.nii

It suits the scanner and the kind of sample that it was trained on. It is for research, and is not
a medical device.
"""


def save_bundle(folder: Path, source: Path, card: ModelCard, weights: dict[str, Tensor]) -> None:
    """The model, a description of it, and the configs of the bundle `source` to run it with."""
    save_model(folder, card, weights)
    subject = (
        f"images on a {card.images.scale} scale" if card.images else f"codes of {card.bits} bits"
    )
    with atomic(folder / "docs/README.md") as readme:
        readme.write_text(_README.format(card=card, subject=subject))
    with staging(folder / "configs") as stage:
        shutil.copytree(
            source / "configs", stage, copy_function=shutil.copyfile, dirs_exist_ok=True
        )
        metadata = json.loads((stage / "metadata.json").read_bytes())
        metadata["data_source"] = "a user's recording; see models/model.json"
        if card.images:
            shutil.copyfile(stage / "inference_images.yaml", stage / "inference.yaml")
        if card.picture_size or card.images:
            shape = card.picture_size or ["*", "*"]
            picture: dict[str, object] = {
                "num_channels": 1,
                "spatial_shape": shape,
                "value_range": [0, 1],
            }
            picture["channel_def"] = {"0": "picture of the display range"}
            metadata["network_data_format"]["inputs"]["image"] |= picture
            metadata["network_data_format"]["outputs"]["pred"] |= picture
        (stage / "metadata.json").write_text(json.dumps(metadata, indent=2) + "\n")
