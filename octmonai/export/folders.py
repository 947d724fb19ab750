"""Exporting a model by name, in any format."""

import shutil
from os import PathLike
from pathlib import Path

from octmonai.errors import InputError, suggestion
from octmonai.export.graphs import SUFFIXES, save_graphs
from octmonai.inference.model import Model, load_model
from octmonai.inference.pyfunc import write_mlmodel
from octmonai.io.atomic import check_empty, staging
from octmonai.locations import RESTORATION, SEGMENTATION, bundle_path

FORMATS = (*SUFFIXES, "mlflow", "deploy")


def export_model(model: str | PathLike[str], kind: str, out: str | PathLike[str]) -> list[Path]:
    """`model` is a trained folder, or the name of a bundle that has shipped weights."""
    if kind not in FORMATS:
        raise InputError(f"there is no format called {kind!r}. {suggestion(kind, FORMATS)}")
    shipped = str(model) in (RESTORATION, SEGMENTATION) and not Path(model).exists()
    loaded = load_model(bundle_path(str(model)) if shipped else model, "cpu", quick=False)
    if kind in SUFFIXES:
        return save_graphs(loaded, Path(out), kind)
    save_mlflow(loaded, Path(out))
    return [Path(out)]


def save_mlflow(model: Model, folder: Path) -> None:
    check_empty(folder)
    with staging(folder) as stage:
        (stage / "models").mkdir()
        for file in model.files:
            shutil.copyfile(file, stage / "models" / file.name)
        write_mlmodel(stage, model.card)
