"""Which MONAI Deploy application some models make, and how an exported one finds them again."""

from collections.abc import Sequence
from pathlib import Path

from octmonai.classification.model import ClassifierModel
from octmonai.errors import InputError, suggestion
from octmonai.models.card import CARD
from octmonai.models.model import Model, load_model
from octmonai.polarization.model import SynthesisModel
from octmonai.restoration.model import FringeModel
from octmonai.scanner.keys import read_mapping
from octmonai.segment.model import SegmenterModel

CONFIG, PROFILE = "app.yaml", "scanner.yaml"  # in the application's folder


def application_for(models: Sequence[Model], classify: str | None = None) -> str:
    """`"restoration"`, `"segmentation"` or `"polarization"`, once the models are known to fit."""
    synthesizers = [model for model in models if isinstance(model, SynthesisModel)]
    classifiers = [model for model in models if isinstance(model, ClassifierModel)]
    if classify and not classifiers:
        raise InputError("there is no classifier among the models. Add one, or drop --classify.")
    if len(models) == 1 and isinstance(models[0], FringeModel):
        return "restoration"
    if len(models) == 1 and isinstance(models[0], SegmenterModel):
        return "segmentation"
    if not synthesizers or len(classifiers) > 1 or len(synthesizers + classifiers) < len(models):
        raise InputError(
            f"no application runs {' with '.join(str(model.folder) for model in models)}. Give one "
            "restorer of fringes, one segmenter, or models of polarization with one classifier."
        )
    contrasts: list[str] = []
    for model in synthesizers:
        if twice := set(contrasts) & set(model.card.contrasts):
            raise InputError(f"{model.folder} is a second model of {twice.pop()}. Give only one.")
        contrasts += model.card.contrasts
    if len({model.takes_pictures for model in synthesizers}) > 1:
        raise InputError(
            f"of {synthesizers[0].folder} and {synthesizers[1].folder}, one was trained on "
            "pictures and one was not, so no image suits both. Export them apart."
        )
    if classifiers:
        _check_classifier(classifiers[0], contrasts, classify)
    return "polarization"


def load_models(folder: Path) -> list[Model]:
    """The model in each subfolder, as an export has them, or the folder's own."""
    found = [each for each in (folder, *sorted(folder.glob("*"))) if (each / CARD).is_file()]
    if not found:
        raise InputError(f"{folder} holds no models. Name an export's models folder with --model.")
    return [load_model(each) for each in found]


def classified_image(config: Path) -> str | None:
    """What the configuration says that the classifier is shown."""
    own = read_mapping(config).get("octmonai") or {}
    if not isinstance(own, dict) or set(own) - {"classify"}:
        raise InputError(f"{config}: the only key under octmonai is classify. Correct it.")
    return str(own["classify"]) if own.get("classify") else None


def _check_classifier(model: Model, contrasts: Sequence[str], classify: str | None) -> None:
    made = [f"{name}{kind}" for name in contrasts for kind in ("", "_overlay")]
    # A card cannot tell these apart, and the wrong one would give confident nonsense.
    if not classify:
        raise InputError(
            f"{model.folder} must be shown the kind of image that it was trained on. "
            f"Name it with --classify: {', '.join(made)}."
        )
    if classify not in made:
        raise InputError(f"these models make no {classify!r}. {suggestion(classify, made)}")
    if "display" not in model.card.data["scales"]:
        raise InputError(
            f"{model.folder} was trained on intensities, not on contrast. Train it on what "
            "`octmonai synthesize` writes."
        )
