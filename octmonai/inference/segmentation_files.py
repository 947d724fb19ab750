"""Segmenting files into a folder of tables, overlays, label maps and thickness maps."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from octmonai import workers
from octmonai.errors import InputError
from octmonai.inference.batches import output_names
from octmonai.inference.each import for_each, raise_if_failed
from octmonai.inference.segmentation import Segmenter, as_segmenter, find_layers
from octmonai.io.atomic import staging
from octmonai.io.boundaries import COLUMNS, boundary_rows
from octmonai.io.images import IMAGE_SUFFIXES
from octmonai.io.images.dicom import open_dicom
from octmonai.io.images.dicom_header import is_dicom
from octmonai.io.marks import Kind
from octmonai.io.tables import as_text
from octmonai.io.writers import Volume, files_written, image_writer
from octmonai.recordings import Images, open_images
from octmonai.recordings.finding import Paths, as_paths
from octmonai.segment.scans import Spacing
from octmonai.segment.thickness import choroid_thickness, label_map, measure_choroid
from octmonai.threads import in_order

_GREYS = 253  # of an overlay's palette, which the three lines' colours follow
_PALETTE = np.linspace(0, 255, _GREYS).round().astype(np.uint8).repeat(3).tobytes()
_PALETTE += bytes.fromhex("29b6f6 ffb300 ff3d3d")
_SUMMARY = "file,bscans,mean,subfoveal,unit,csi_found,fovea_bscan,fovea_aline"
_LABELS = "1 retina, 2 choroid"
_FOLDERS = ("overlays", "labels", "thickness")


def save_segmentation(
    inputs: Paths | None,
    out: str | PathLike[str],
    model: Segmenter = None,
    pixel_um: Sequence[float] | None = None,
    series: int | None = None,
) -> None:
    """`pixel_um` is the size in depth, then optionally between A-lines and between B-scans."""
    folder, model = Path(out), as_segmenter(model)
    names = output_names(as_paths(inputs or []), IMAGE_SUFFIXES, folder)
    if not names or len(pixel_um or ()) > 3:
        raise InputError("give some images, and at most three pixel sizes: depth, A-line, B-scan.")
    results = [folder.resolve() / name for name in _FOLDERS]
    if any(path.resolve().is_relative_to(result) for path in names for result in results):
        raise InputError(f"{folder} holds inputs among its results. Choose another folder.")

    def one(volume: tuple[list[Path], Path]) -> tuple[str, np.ndarray, Spacing]:
        paths, name = volume
        images, rows, spacing_um = find_layers(open_images(paths, series), model, pixel_um)
        _save_pictures(stage, name, images, rows, spacing_um)
        return (name.parent / paths[0].name).as_posix(), rows, spacing_um

    volumes = {paths[0]: (paths, name) for paths, name in group_series(names)}
    with staging(folder, Kind("segmentation"), ["boundaries.csv", "thickness.csv"]) as stage:
        if (done := for_each(one, volumes)) and workers.is_first():
            _save_tables(stage, done)
            print(f"Check the overlays in {folder / 'overlays'}")
    raise_if_failed(len(volumes) - len(done), len(volumes), "give them another --out")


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


def group_series(names: dict[Path, Path]) -> list[tuple[list[Path], Path]]:
    """Each file is a volume, but the files of one DICOM series are one together."""
    groups: dict[object, tuple[list[Path], Path]] = {}
    for path, name in names.items():
        key: object = path
        with suppress(InputError, OSError):  # it is reported when its turn comes
            key = (is_dicom(path) and (open_dicom(path)[0].series or [None])[0]) or path
        groups.setdefault(key, ([], name))[0].append(path)
    return list(groups.values())


def _summary(label: str, rows: np.ndarray, spacing_um: Spacing) -> list[Any]:
    *sizes, unit, share, fovea = measure_choroid(rows, *spacing_um[1:])
    texts = ["" if np.isnan(size) else f"{size:.1f}" for size in sizes]
    return [as_text(label), len(rows), *texts, unit, f"{share:.3f}", *(fovea or ("", ""))]


def _save_pictures(
    folder: Path, name: Path, images: Images, rows: np.ndarray, spacing_um: Spacing
) -> None:
    facts = images.facts.changed(description=_LABELS, levels=None, spacing_um=spacing_um)
    overlay = folder / f"overlays/{name}.png"
    overlay.parent.mkdir(parents=True, exist_ok=True)
    labels = Volume(images.shape, facts, np.dtype("u1"))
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
