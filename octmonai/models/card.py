"""`models/model.json`: what a model is, and what it was trained on."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

import octmonai
from octmonai.errors import InputError, naming_file, reading
from octmonai.io.metadata import IntensityScale
from octmonai.scanner.keys import MAX_PROFILE_BYTES, describe
from octmonai.scanner.profile import Scanner

CARD, WEIGHTS = Path("models/model.json"), Path("models/model.safetensors")


class ModelCard(BaseModel):
    """What a model is, and what it was trained on."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    version: Literal[1] = 1
    octmonai_version: str = octmonai.__version__
    method: str = Field(pattern="^[a-z][a-z0-9_]*$")
    kind: str = ""  # which type of model runs it: a key of `models.model.TYPES`
    network: str  # a short name of ours, or the class's dotted path
    arguments: dict[str, Any]
    # Set for a network that maps pictures of this size; else it works at the input's own size.
    picture_size: tuple[int, int] | None = None
    images: IntensityScale | None = (
        None  # set for a model of finished images, which has no bit depth
    )
    bits: list[int] = []
    contrasts: list[Literal["dopu", "retardation"]] = []  # that it estimates,
    intensity: IntensityScale | None = None  # from images of this kind
    classes: list[str] = []
    scanner: Scanner | None = None
    data: dict[str, Any]
    validation: dict[str, float] = {}
    seconds: float | None = None  # of training

    @model_validator(mode="before")
    @classmethod
    def _with_kind(cls, keys: Any) -> Any:
        """A card without `kind` shows it by the other keys that it has."""
        if not isinstance(keys, dict) or keys.get("kind"):
            return keys
        resized = bool(keys.get("picture_size"))
        signs = {
            "classes": "classifier",
            "contrasts": "tiled_synthesizer" if resized else "synthesizer",
            "images": "image_restorer",
            "bits": "picture_restorer" if resized else "restorer",
        }
        return keys | {"kind": next((signs[key] for key in signs if keys.get(key)), "segmenter")}

    @property
    def subject(self) -> str:
        """What the model is for, in a few words."""
        if self.bits:
            return f"{'/'.join(map(str, self.bits))} bits"
        return " and ".join(self.contrasts) or " or ".join(self.classes) or "images"


def read_card(folder: Path) -> ModelCard:
    if not (folder / CARD).is_file() or (folder / CARD).stat().st_size > MAX_PROFILE_BYTES:
        raise InputError(f"{folder} holds no {CARD}. Name the output folder of a training run.")
    with reading(folder / CARD, "Save it as UTF-8."):
        text = (folder / CARD).read_text("utf-8-sig")
    with naming_file(folder / CARD):
        try:
            return ModelCard.model_validate_json(text)
        except ValidationError as error:
            raise InputError(describe(error, ModelCard)) from None


def public_card(card: ModelCard) -> dict[str, Any]:
    """As JSON, less the checksums of the training images, which mean nothing elsewhere."""
    return card.model_dump(
        mode="json", exclude_none=True, exclude={"data": {"trained_on", "validated_on"}}
    )
