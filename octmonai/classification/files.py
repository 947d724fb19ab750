"""Writing each image's class to a table."""

from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from octmonai.classification.model import ClassifierModel
from octmonai.errors import InputError
from octmonai.io.atomic import atomic
from octmonai.io.batches import one_volume
from octmonai.io.each import Writer, process
from octmonai.io.images import IMAGE_SUFFIXES, open_image_file
from octmonai.io.images.file import ImageFile
from octmonai.io.overwriting import Kind, check_replaceable
from octmonai.io.recordings.cases import open_single
from octmonai.io.recordings.finding import Paths, all_files
from octmonai.io.recordings.images import Images
from octmonai.io.tables import as_text, write_csv
from octmonai.models.model import Prediction, Source

_KIND = Kind("table of classes")


class ClassWriter(Writer):
    """A CSV file with a row for each B-scan: its likeliest class, and each one's probability."""

    def __init__(self, out: str | PathLike[str]) -> None:
        self.out = Path(out)
        if self.out.suffix.lower() != ".csv":
            raise InputError(f"{out} is to be a table. End it in .csv.")

    def session(self) -> AbstractContextManager[Any]:
        check_replaceable(self.out.parent, [self.out.name], _KIND)
        return nullcontext()

    def write(self, item: dict[str, Any], prediction: Prediction) -> list[dict[str, Any]]:
        _, bscans, classes = prediction
        return [
            {"file": as_text(item["image"][0].as_posix()), "bscan": index}
            | {"class": as_text(classes[bscan["pred"].argmax()])}
            | {f"p_{name}": f"{p:.5f}" for name, p in zip(classes, bscan["pred"], strict=True)}
            for index, bscan in enumerate(bscans)
        ]

    def finish(self, done: list[Any]) -> None:
        with atomic(self.out, _KIND) as target:
            write_csv(target, [row for rows in done for row in rows])
        print(f"The classes of {sum(map(len, done))} images are in {self.out}")


def image_files(inputs: Paths | None) -> list[dict[str, Any]]:
    """An item for each file."""
    return [{"image": [path]} for path in all_files(one_volume(inputs)[0]["image"], IMAGE_SUFFIXES)]


def save_classes(inputs: Paths, out: Path, model: Source) -> None:
    loaded = ClassifierModel.load(model)

    def opened(path: Path) -> list[ImageFile]:
        contrast = loaded.card.data.get("contrast")
        return [open_single(path, contrast)] if contrast else open_image_file(path)

    def predict(item: dict[str, Any]) -> Prediction:
        return loaded.infer(Images(opened(item["image"][0])))

    process(image_files(inputs), predict, ClassWriter(out))
