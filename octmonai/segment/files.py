"""Writing a folder of tables, overlays, label maps, thickness maps and a report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
from PIL import Image, ImageDraw

from octmonai.errors import InputError
from octmonai.evaluation.rendering import REPORT, write_report
from octmonai.io.atomic import staging
from octmonai.io.batches import image_volumes
from octmonai.io.boundaries import write_boundaries
from octmonai.io.each import Writer, process
from octmonai.io.overwriting import Kind
from octmonai.io.recordings.finding import Paths
from octmonai.io.recordings.images import open_images
from octmonai.io.tables import as_text, write_csv
from octmonai.io.writers import files_written, image_writer
from octmonai.io.writers.pictures import chosen_overlays
from octmonai.io.writers.volume import Volume
from octmonai.models.model import Prediction, Source
from octmonai.segment.etdrs import draw_grid
from octmonai.segment.labels import DrawnBoundaries, table_name
from octmonai.segment.measures import FLAGS, WINDOW_UM, Measures, measure
from octmonai.segment.model import Layers, SegmenterModel
from octmonai.segment.scans import Spacing
from octmonai.segment.thickness import label_map
from octmonai.threads import in_order

_LABELS = "1 retina, 2 choroid"
_INSTRUMENT = ("instrument_ilm", "instrument_bm")
_TABLES = ("boundaries.csv", "thickness.csv")


_GREYS = 253  # of an overlay's palette, which the three lines' colours follow
_PALETTE = np.linspace(0, 255, _GREYS).round().astype(np.uint8).repeat(3).tobytes()
_PALETTE += bytes.fromhex("29b6f6 ffb300 ff3d3d")


class _Eye(NamedTuple):
    name: str
    rows: np.ndarray
    summary: dict[str, Any]  # its row of thickness.csv
    doubt: float
    overlay: str
    instrument: np.ndarray  # its stored ILM and BM (bscan, boundary, aline)


@dataclass
class SegmentationWriter(Writer):
    """`fovea` is an A-line, or a B-scan and an A-line. `overlays` is `"all"` or `"some"`."""

    folder: Path
    boundaries: Path | None = None  # the table that was measured from, which is never replaced
    fovea: Sequence[int] | None = None
    window_um: float = WINDOW_UM
    perpendicular: bool = False
    laterality: str | None = None
    overlays: str = "some"

    remedy = "give them another --out"

    @contextmanager
    def session(self) -> Iterator[None]:
        self.folder, own = Path(self.folder), Path(self.folder, _TABLES[0])
        if (
            not 100 <= self.window_um <= 20_000
            or len(self.fovea or ()) > 2
            or min(self.fovea or [0]) < 0
        ):
            raise InputError(
                "give --window-um from 100 to 20000, and --fovea as ALINE or BSCAN ALINE."
            )
        self._keeps_table = bool(self.boundaries and own.exists() and own.samefile(self.boundaries))
        with staging(
            self.folder, Kind("segmentation"), _TABLES[self._keeps_table :]
        ) as self._stage:
            yield

    def write(self, item: dict[str, Any], prediction: Prediction) -> _Eye:
        images, bscans, layers = prediction
        layers = layers._replace(rows=np.array([bscan["pred"] for bscan in bscans]))
        if self.fovea:
            layers = layers._replace(fovea=(len(images) // 2, *self.fovea)[-2:])
        found = measure(layers, self.window_um, self.perpendicular, self.laterality)
        overlay = self._save_pictures(item["name"], layers, found)
        name = table_name(item)
        row = summary(name, found, self.window_um)
        if length := images.files[0].metadata.eye_length_mm:
            row["lateral_size"] = f"estimated for an eye of {length:g} mm"
        stored = np.full_like(layers.rows[:, :2], np.nan)
        for index, (file, place) in enumerate(map(images.locate, range(len(images)))):
            stored[index] = file.lines(place) if file.lines else np.nan
        return _Eye(name, layers.rows, row, found.doubt, overlay, stored)

    def finish(self, done: list[_Eye]) -> None:
        if not self._keeps_table:
            more = _INSTRUMENT * any(np.isfinite(eye.instrument).any() for eye in done)
            lines = {
                eye.name: enumerate(np.hstack([eye.rows, eye.instrument[:, : len(more)]]))
                for eye in done
            }
            write_boundaries(self._stage / _TABLES[0], lines, more=more)
        write_csv(self._stage / _TABLES[1], [eye.summary for eye in done])
        worst = sorted(
            done, key=lambda eye: (bool(eye.summary["mean"]), not eye.summary["flags"], -eye.doubt)
        )
        write_report(self._stage, "cohort.html", eyes=worst, meanings=FLAGS, quote=quote)
        for eye in done:
            row = eye.summary
            mean, subfoveal = (
                f"{row[key]} {row['unit']}" if row[key] else "not measured"
                for key in ("mean", "subfoveal")
            )
            print(
                f"{row['file']}: mean choroid {mean}, subfoveal {subfoveal}",
                *filter(None, [row["flags"]]),
                sep="; ",
            )
        print(f"Check the overlays in {self.folder / REPORT}, which has the most doubtful first")

    def _save_pictures(self, name: Path, layers: Layers, found: Measures) -> str:
        """Returns the overlay of the fovea's B-scan, or of the middle one."""
        (images, rows, spacing_um, *_), fovea = layers, found.choroid.fovea

        def path(folder: str, suffix: str) -> Path:
            (result := self._stage / folder / f"{name}{suffix}").parent.mkdir(
                parents=True, exist_ok=True
            )
            return result

        overlays, main = (
            files_written(path("overlays", ".png"), len(rows)),
            fovea[0] if fovea else len(rows) // 2,
        )
        shown = {main, *chosen_overlays(len(rows), self.overlays)}

        def draw(index: int) -> np.ndarray:
            if index in shown:
                draw_overlay(images.picture(index), rows[index]).save(
                    overlays[index], compress_level=1
                )
            return label_map(rows[index], images.shape[1])

        metadata = images.metadata.changed(
            description=_LABELS, label_of=images.files[0].format, levels=None, spacing_um=spacing_um
        )
        with image_writer(
            path("labels", ".nii.gz"), Volume(images.shape, metadata, np.dtype("u1"))
        ) as write:
            for labels in in_order(draw, range(len(rows))):
                write(labels)
        if found.vessels is not None:
            mask = Image.fromarray(found.vessels)
            mask.putpalette(bytes.fromhex("000000 808080 ffffff"))
            mask.save(path("vessels", ".png"), compress_level=1)
        if len(rows) > 1:
            np.save(path("thickness", ".npy"), found.thickness.astype(np.float32))
            _draw_map(found.thickness, spacing_um).savefig(path("thickness", ".png"), dpi=100)
        if found.en_face is not None:
            draw_grid(found.en_face, found.etdrs, found.laterality).savefig(
                path("etdrs", ".png"), dpi=100
            )
        return overlays[main].relative_to(self._stage).as_posix()


def summary(name: str, found: Measures, window_um: float = WINDOW_UM) -> dict[str, Any]:
    """An eye's row of `thickness.csv`."""

    def text(value: float, decimals: int = 1) -> str:
        return "" if np.isnan(value) else f"{value:.{decimals}f}"

    mean, subfoveal, unit, csi_found, fovea = found.choroid
    return {
        "file": as_text(name),
        "bscans": len(found.thickness),
        "mean": text(mean),
        "subfoveal": text(subfoveal),
        "unit": unit,
        "csi_found": text(csi_found, 3),
        **dict(zip(("fovea_bscan", "fovea_aline"), fovea or ("", ""), strict=True)),
        "laterality": found.laterality or "",
        "window_um": f"{window_um:g}",
        "window_mean": text(found.window_mean),
        "area": text(found.area, 4),
        "cvi": text(found.cvi, 4),
        **{f"etdrs_{key}": text(value) for key, value in found.etdrs.items()},
        "flags": " ".join(found.flags),
    }


def drawn_for(boundaries: Path | None, inputs: Paths, out: Path) -> DrawnBoundaries | None:
    return DrawnBoundaries(boundaries, image_volumes(inputs, out)) if boundaries else None


def save_segmentation(
    inputs: Paths,
    out: Path,
    model: Source = None,
    series: int | None = None,
    pixel_um: Sequence[float] | None = None,
    eye_length_mm: float | None = None,
    **options: Any,
) -> None:
    """`options` are those of `SegmentationWriter`."""
    loaded, items = SegmenterModel.load(model), image_volumes(inputs, out)
    drawn = drawn_for(options.get("boundaries"), inputs, out)
    process(
        items,
        lambda item: loaded.infer(
            open_images(item["image"], series, eye_length_mm), pixel_um, drawn
        ),
        SegmentationWriter(out, **options),
    )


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
