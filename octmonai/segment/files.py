"""Segmenting files into a folder of tables, overlays, label maps and thickness maps."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from octmonai.io.atomic import staging
from octmonai.io.batches import image_volumes
from octmonai.io.boundaries import COLUMNS, boundary_rows
from octmonai.io.each import Writer, process
from octmonai.io.marks import Kind
from octmonai.io.recordings import Images, open_images
from octmonai.io.recordings.finding import Paths
from octmonai.io.tables import as_text
from octmonai.io.writers import Volume, files_written, image_writer
from octmonai.models.model import Prediction, Source
from octmonai.segment.model import SegmenterModel
from octmonai.segment.scans import Spacing
from octmonai.segment.thickness import choroid_thickness, label_map, measure_choroid
from octmonai.threads import in_order

_GREYS = 253  # of an overlay's palette, which the three lines' colours follow
_PALETTE = np.linspace(0, 255, _GREYS).round().astype(np.uint8).repeat(3).tobytes()
_PALETTE += bytes.fromhex("29b6f6 ffb300 ff3d3d")
_SUMMARY = "file,bscans,mean,subfoveal,unit,csi_found,fovea_bscan,fovea_aline"
_LABELS = "1 retina, 2 choroid"
_FOLDERS = ("overlays", "labels", "thickness")


class SegmentationWriter(Writer):
    remedy = "give them another --out"

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)

    @contextmanager
    def open(self) -> Iterator[None]:
        with staging(
            self.folder, Kind("segmentation"), ["boundaries.csv", "thickness.csv"]
        ) as self.stage:
            yield

    def write(
        self, item: dict[str, Any], prediction: Prediction
    ) -> tuple[str, np.ndarray, Spacing]:
        images, bscans, spacing_um = prediction
        rows = np.array([bscan["pred"] for bscan in bscans])
        _save_pictures(self.stage, item["name"], images, rows, spacing_um)
        return (item["name"].parent / item["image"][0].name).as_posix(), rows, spacing_um

    def finish(self, done: list[Any]) -> None:
        _save_tables(self.stage, done)
        print(f"Check the overlays in {self.folder / 'overlays'}")


def save_segmentation(
    inputs: Paths, out: Path, model: Source = None, series: int | None = None, **options: Any
) -> None:
    loaded = SegmenterModel.load(model)
    process(
        image_volumes(inputs, out),
        lambda item: loaded.infer(open_images(item["image"], series), **options),
        SegmentationWriter(out),
    )


def _save_tables(folder: Path, done: list[tuple[str, np.ndarray, Spacing]]) -> None:
    with (folder / "boundaries.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        for label, rows, _ in done:
            for bscan, lines in enumerate(rows):
                table.writerows(boundary_rows(label, bscan, lines))
    summaries = [_summary(*each) for each in done]
    with (folder / "thickness.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([_SUMMARY.split(","), *summaries])
    for label, _, mean, subfoveal, unit, *_ in summaries:
        sizes = (f"{size} {unit}" if size else "not visible" for size in (mean, subfoveal))
        print("{}: mean choroid {}, subfoveal {}".format(label, *sizes))


def _summary(label: str, rows: np.ndarray, spacing_um: Spacing) -> list[Any]:
    *sizes, unit, share, fovea = measure_choroid(rows, *spacing_um[1:])
    texts = ["" if np.isnan(size) else f"{size:.1f}" for size in sizes]
    return [as_text(label), len(rows), *texts, unit, f"{share:.3f}", *(fovea or ("", ""))]


def _save_pictures(
    folder: Path, name: Path, images: Images, rows: np.ndarray, spacing_um: Spacing
) -> None:
    metadata = images.metadata.changed(
        description=_LABELS, label_of=images.files[0].format, levels=None, spacing_um=spacing_um
    )
    overlay = folder / f"overlays/{name}.png"
    overlay.parent.mkdir(parents=True, exist_ok=True)
    labels = Volume(images.shape, metadata, np.dtype("u1"))
    paths = files_written(overlay, len(rows))

    def draw(numbered: tuple[int, np.ndarray]) -> np.ndarray:
        index, picture = numbered
        draw_overlay(picture, rows[index]).save(paths[index], compress_level=1)
        return label_map(rows[index], len(picture))

    with image_writer(folder / f"labels/{name}.nii.gz", labels) as write:
        for drawn in in_order(draw, enumerate(map(images.picture, range(len(rows))))):
            write(drawn)
    if len(rows) > 1:
        path = folder / f"thickness/{name}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        thickness = (choroid_thickness(rows) * (spacing_um[1] or 1)).astype(np.float32)
        np.save(path, thickness)
        _draw_map(thickness, spacing_um).savefig(path.with_suffix(".png"), dpi=100)


def draw_overlay(picture: np.ndarray, rows: np.ndarray) -> Image.Image:
    """A picture (0 to 1) with the ILM in blue, BM in amber and the CSI in red."""
    # With a palette it has a third of the bytes to compress, which is most of the work.
    image = Image.fromarray(((_GREYS - 1) * picture).astype(np.uint8))
    image.putpalette(_PALETTE)
    pen = ImageDraw.Draw(image)
    for colour, line in enumerate(rows, _GREYS):
        points = np.column_stack([np.arange(len(line)), line.round()])
        for run in np.ma.clump_unmasked(np.ma.masked_invalid(line)):
            pen.line(points[run].ravel().tolist(), colour)
    return image


def _draw_map(thickness: np.ndarray, spacing_um: Spacing) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 5), layout="constrained")
    axes, (step, depth, aline) = figure.subplots(), spacing_um
    drawn = axes.imshow(
        thickness,
        aspect=step / aline if step and aline else "auto",
        origin="lower",
        interpolation="nearest",
    )
    axes.set(xlabel="A-line", ylabel="B-scan", title="Choroidal thickness (white: not visible)")
    figure.colorbar(drawn, label="µm" if depth else "pixels")
    return figure
