"""The folder from which `monai-deploy package` builds an application's image."""

import re
import shutil
import tomllib
from collections.abc import Sequence
from importlib import metadata
from os import PathLike
from pathlib import Path

import yaml

import octmonai
from octmonai.deploy.matching import CONFIG, PROFILE, application_for
from octmonai.errors import InputError
from octmonai.io.atomic import check_empty, staging
from octmonai.locations import RESTORATION, bundle_path
from octmonai.models.card import CARD, WEIGHTS
from octmonai.models.model import Model
from octmonai.scanner import Scanner

_PACKAGE = Path(octmonai.__file__).resolve().parent
_MAIN = """\
from pathlib import Path

from octmonai.deploy import main

main("{name}", Path(__file__).resolve().parent)
"""
# The packager's entry script ends with 0 whatever the application did, and passes on no signal.
_DOCKERFILE = """\
# Makes a packaged image end with the application's exit status:
#   docker build --build-arg PACKAGED=ITS_TAG --tag NEW_TAG - < Dockerfile
ARG PACKAGED
FROM ${PACKAGED}
ENTRYPOINT ["sh", "-c", \\
"case $1 in show|env|extract|help) exec /var/holoscan/tools \\"$@\\";; esac; \\
exec python3 \\"$HOLOSCAN_APPLICATION\\" \\"$@\\"", "entry"]
"""


def save_application(
    models: Sequence[Model],
    folder: Path,
    scanner: str | PathLike[str] | None = None,
    classify: str | None = None,
) -> None:
    """`folder/app` gets the application that runs these models, and `folder/models` them."""
    name = application_for(models, classify)
    if scanner and name != "restoration":
        raise InputError(f"the {name} application reads no fringes. Leave out --scanner.")
    profile = Scanner.load(scanner).to_yaml() if scanner else None
    check_empty(folder)
    with staging(folder) as stage:
        app = stage / "app"
        # The packager installs requirements from an index alone, and octmonai is on none.
        for source in sorted(_PACKAGE.rglob("*")):
            if (
                source.suffix in (".py", ".html", ".safetensors")
                and "bundles" not in source.relative_to(_PACKAGE).parts
            ):
                _copy(source, app / "octmonai" / source.relative_to(_PACKAGE))
        if name == "restoration":  # for the bit depths that a trained model does not know
            copy_model(bundle_path(), app / "octmonai/bundles" / RESTORATION)
        for model in models:
            copy_model(model.folder, stage / "models" / _model_name(model))
        (app / "__main__.py").write_text(_MAIN.format(name=name), "utf-8")
        (app / "requirements.txt").write_text("\n".join([*requirements(), ""]), "utf-8")
        (app / CONFIG).write_text(_config(name, classify), "utf-8")
        (stage / "Dockerfile").write_text(_DOCKERFILE, "utf-8")
        if profile:
            (app / PROFILE).write_text(profile, "utf-8")


def copy_model(source: Path, folder: Path) -> None:
    """The card and the weights. A run's other files can hold paths and pictures of patients."""
    for file in (CARD, WEIGHTS):
        _copy(source / file, folder / file)


def requirements() -> list[str]:
    """octmonai's dependencies, at the versions that are installed here, and the App SDK."""
    if (root := bundle_path().parents[1]) != _PACKAGE:  # a checkout, whose metadata may be stale
        project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
        needed, sdk = project["dependencies"], project["optional-dependencies"]["deploy"]
    else:
        listed = [line.partition(";") for line in metadata.requires("octmonai") or []]
        needed = [line for line, _, marker in listed if not marker]
        sdk = [line for line, _, marker in listed if "deploy" in marker]
    return [*sorted(map(_pinned, needed)), *sorted(sdk)]


def _pinned(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement)[0]
    try:
        return f"{name}=={metadata.version(name).partition('+')[0]}"  # no index has a `+cpu`
    except metadata.PackageNotFoundError:
        return requirement


def _config(name: str, classify: str | None) -> str:
    application = {
        "title": f"octmonai {name}",
        "version": octmonai.__version__,
        "input-formats": ["file"],
        "output-formats": ["file"],
    }
    config = {"application": application, "resources": {"cpu": 2, "gpu": 0, "memory": "4Gi"}}
    own = {"octmonai": {"classify": classify}} if classify else {}
    return yaml.safe_dump(config | own, sort_keys=False)


def _model_name(model: Model) -> str:
    """Not its folder's, which may tell of a patient or a machine."""
    return "_".join([model.card.kind, *model.card.contrasts])


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
