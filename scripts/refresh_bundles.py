"""Writes the files that the shipped bundles hold for MONAI's tools, from those that we read."""

import json
import shutil
from pathlib import Path

import torch

from octmonai.locations import bundle_path
from octmonai.models.card import CARD, public_card
from octmonai.models.model import load_model
from octmonai.models.saving import TORCH_WEIGHTS, inference_json


def refresh(folder: Path) -> None:
    configs = folder / "configs"
    (configs / "inference.json").write_text(inference_json(configs / "inference.yaml"), "utf-8")
    shutil.copyfile(Path(__file__).parents[1] / "LICENSE", folder / "LICENSE")
    if (folder / CARD).exists():
        model = load_model(folder, "cpu")
        torch.save(model.network.state_dict(), folder / TORCH_WEIGHTS)
        metadata = json.loads((configs / "metadata.json").read_bytes())
        metadata["model_card"] = public_card(model.card)
        (configs / "metadata.json").write_text(json.dumps(metadata, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    for bundle in bundle_path().parent.iterdir():
        refresh(bundle)
