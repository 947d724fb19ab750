"""The boundaries that the page shows, and the reader's corrections to them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError
from octmonai.io.boundaries import write_boundaries
from octmonai.viewer.layers import ImageLayers, Request


class Corrections:
    """They are kept here, so that closing or reloading the page loses none."""

    def __init__(
        self, layers: ImageLayers, roots: Sequence[Path], pixel_um: Sequence[float] | None
    ) -> None:
        self.layers, self.roots, self.pixel_um, self.unsaved = layers, roots, pixel_um, False
        self._rows: dict[int, np.ndarray] = {}
        self._foveas: dict[
            Path, tuple[int, int]
        ] = {}  # by file: the viewer's index, and the A-line

    def state(self, request: Request) -> dict[str, Any]:
        """One B-scan's boundaries and measures, as JSON."""
        from octmonai.segment.files import summary
        from octmonai.segment.measures import FLAGS, measure
        from octmonai.segment.model import Layers, SegmenterModel, spacing_of

        image, index = self.layers.image(request), request.index
        if index in self._rows:
            found = Layers(image, self._rows[index][None], spacing_of(image, self.pixel_um))
        else:
            try:
                found = SegmenterModel.load(None).layers(image, self.pixel_um)
            except InputError:
                return {"rows": None, "unsaved": self.unsaved}
        at, aline = self._foveas.get(self.layers.place(index)[0], (-1, 0))
        measures = measure(found._replace(fovea=(0, aline) if at == index else None))
        return {
            "rows": np.ma.masked_invalid(found.rows[0].round(2)).tolist(),
            "measures": summary("", measures),
            "flags": [FLAGS[flag].replace("Give --fovea", "Drag it") for flag in measures.flags],
            "edited": index in self._rows,
            "given_fovea": aline if at == index else None,
            "unsaved": self.unsaved,
        }

    def edit(self, request: Request, rows: Any, fovea: int | None) -> None:
        """`rows` of None go back to the model's."""
        index, (_, depths, alines) = request.index, self.layers.image(request).shape
        path = self.layers.place(index)[0]
        if self._foveas.get(path, (-1,))[0] == index:
            del self._foveas[path]
        if rows is None:
            self._rows.pop(index, None)
        else:
            rows = np.array(rows, float).reshape(3, alines).clip(0, depths - 1)
            self._rows[index] = np.where(np.isnan(rows), np.nan, np.fmax.accumulate(rows))
            if fovea is not None:
                self._foveas[path] = index, min(max(int(fovea), 0), alines - 1)
        self.unsaved = bool(self._rows)

    def save(self, path: Path) -> None:
        """The corrected B-scans, as `segment --boundaries` and `train segmentation` take them."""
        volumes: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        for index, rows in sorted(self._rows.items()):
            file, place = self.layers.place(index)
            volumes[self._name(file)][place] = rows
        foveas = {
            self._name(file): (self.layers.place(at)[1], aline)
            for file, (at, aline) in self._foveas.items()
        }
        write_boundaries(path, {name: own.items() for name, own in volumes.items()}, foveas)
        self.unsaved = False

    def _name(self, file: Path) -> str:
        root = next((root for root in self.roots if root in file.parents), file.parent)
        return file.relative_to(root).as_posix()
