"""What a writer is told before the first B-scan."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from octmonai.io.metadata import Identity, ImageMetadata

Write = Callable[[np.ndarray], object]


@dataclass(frozen=True)
class Volume:
    shape: tuple[int, int, int]  # (bscan, depth, aline)
    metadata: ImageMetadata
    dtype: np.dtype = field(default=np.dtype("<f4"))
    shown: slice = field(default_factory=lambda: slice(None))  # the depths that pictures have
    identity: Identity = field(default_factory=Identity)

    def grey_levels(self, image: np.ndarray, dtype: type[np.unsignedinteger]) -> np.ndarray:
        assert self.metadata.levels
        picture = self.metadata.levels.to_picture(image[self.shown])
        picture *= np.iinfo(dtype).max
        return picture.round(out=picture).astype(dtype)

    def picture_metadata(self) -> str:
        """As JSON, for a file of grey levels: their range is kept, but they are no longer dBFS."""
        return self.metadata.changed(
            description=self.metadata.description.removeprefix("dBFS, ")
        ).model_dump_json()

    def raw(self, image: np.ndarray) -> memoryview:
        """The bytes of a B-scan's values, little-endian."""
        return np.ascontiguousarray(image, self.dtype.newbyteorder("<")).data
