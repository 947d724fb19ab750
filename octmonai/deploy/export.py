"""Exporting a model by name, in any format."""

from os import PathLike
from pathlib import Path

from octmonai.deploy.packaging import copy_model, save_application
from octmonai.errors import InputError, suggestion
from octmonai.io.atomic import check_empty, staging
from octmonai.io.overwriting import overwriting
from octmonai.io.recordings.finding import Paths, as_paths
from octmonai.locations import DENOISING, RESTORATION, SEGMENTATION, bundle_path
from octmonai.models.graphs import SUFFIXES, save_graphs
from octmonai.models.model import Model, load_model
from octmonai.models.saving import write_mlmodel

FORMATS = (*SUFFIXES, "mlflow", "deploy")


def export_model(
    model: Paths,
    kind: str,
    out: str | PathLike[str],
    scanner: str | PathLike[str] | None = None,
    classify: str | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """`model` is a trained folder, or the name of a bundle that has shipped weights.

    Only `"deploy"` takes several models, a `scanner` profile for fringes that bring none, and the
    synthetic image that a classifier is to `classify`.
    """
    if kind not in FORMATS:
        raise InputError(f"there is no format called {kind!r}. {suggestion(kind, FORMATS)}")
    names = as_paths(model)
    if kind != "deploy" and (len(names) != 1 or scanner or classify):
        raise InputError(f"{kind} takes one model, and neither --scanner nor --classify.")
    models = [_load(name) for name in names]
    with overwriting(overwrite):
        if kind in SUFFIXES:
            return save_graphs(models[0], Path(out), kind)
        if kind == "deploy":
            save_application(models, Path(out), scanner, classify)
        else:
            save_mlflow(models[0], Path(out))
    return [Path(out)]


def save_mlflow(model: Model, folder: Path) -> None:
    check_empty(folder)
    with staging(folder) as stage:
        copy_model(model.folder, stage)
        write_mlmodel(stage, model)


def _load(name: Path) -> Model:
    shipped = str(name) in (RESTORATION, SEGMENTATION, DENOISING) and not name.exists()
    return load_model(bundle_path(str(name)) if shipped else name, "cpu", quick=False)
