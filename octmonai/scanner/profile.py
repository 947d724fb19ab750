"""The scanner profile: its keys, their checks, and its YAML file."""

from functools import lru_cache
from os import PathLike
from pathlib import Path
from statistics import NormalDist
from typing import Annotated, Any, Literal, Self

import numpy as np
import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from octmonai.errors import InputError, naming_file
from octmonai.scanner.checks import TABLES, check_ranges, check_tables, counts_from_one
from octmonai.scanner.keys import describe, read_mapping
from octmonai.scanner.layout import LAYOUT_KEYS, without_layout
from octmonai.scanner.tables import read_table

MAX_SAMPLES = 65536
HISTORY_KEYS = ("packing_noise_db", "lost_bscans")  # of one recording, not of its scanner
NO_SIGNAL_DB = -200.0

# Tuples keep a profile hashable, so that its Fourier plan is made once.
Table = Annotated[
    tuple[float, ...], BeforeValidator(lambda v: v.tolist() if isinstance(v, np.ndarray) else v)
]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Storage = Literal[
    "uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64",
    "mono12p", "mono12packed", "packed12be",
]  # fmt: skip


class Scanner(BaseModel):
    """An OCT instrument and the layout of its files. `docs/scanner.md` explains each key.

    >>> Scanner(samples=2048, bit_depth=12, dispersion=[85.4, 1.0]).depths
    1024
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    version: Literal[1] = 1
    samples: int = Field(ge=16, le=MAX_SAMPLES)
    bit_depth: int | None = Field(None, ge=1, le=16)
    dithered: bool = False

    resample: Table | None = Field(None, repr=False)
    wavelengths: Table | None = Field(None, repr=False)
    phase: Table | None = Field(None, repr=False)
    dispersion: Table = ()
    window: Literal["hann", "hamming", "blackman", "none"] = "hann"
    background: Literal["robust", "mean", "none"] = "robust"
    reference: Table | None = Field(None, repr=False)

    noise_db: float | None = Field(None, lt=0, gt=-200)
    display_db: tuple[float, float] | None = None
    depth_range: tuple[Count, Count] | None = None

    axial_um: Positive | None = None
    lateral_um: Positive | None = None
    bscan_um: Positive | None = None
    refractive_index: float = Field(1.0, ge=1, le=5)
    wavelength_nm: float | None = Field(None, gt=200, lt=15000)
    simulated: bool = False

    packing_noise_db: float | None = Field(None, ge=NO_SIGNAL_DB, le=20)
    lost_bscans: tuple[Count, ...] = ()

    channel_gain: Positive = 1.0
    channel_phase: float = 0.0

    flip_depth: bool = False
    repeats: int = Field(1, ge=1, le=1000)

    dtype: Storage | None = None
    alines: int | None = Field(None, ge=1)
    byte_order: Literal["little", "big"] = "little"
    header_bytes: Count = 0
    frame_header_bytes: Count = 0
    frame_footer_bytes: Count = 0
    channels: int = Field(1, ge=1, le=64)
    channel: Count = 0
    variable: str | None = None
    axes: tuple[Literal["bscan", "aline", "sample"], ...] | None = None
    signed: bool = False
    shift: int = Field(0, ge=0, le=31)
    full_scale: tuple[float, float] | None = None
    crop: tuple[Count, Count] | None = None
    keep_alines: tuple[Count, Count] | None = None
    bidirectional: bool = False

    def __init__(self, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise InputError(describe(error, type(self))) from None

    @field_validator("window", "background", "dtype", "byte_order", mode="before")
    @classmethod
    def _in_any_case(cls, word: Any) -> Any:
        return word.lower() if isinstance(word, str) else word

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_ranges(self)
        check_tables(self)
        return self

    @classmethod
    def load(cls, path: str | PathLike[str], samples: int | None = None) -> Self:
        """Read a YAML profile, and the tables that it names relative to itself.

        `samples` stands in for that key, for a recording that states it.
        """
        keys = ({"samples": samples} if samples else {}) | read_mapping(Path(path))
        keys |= {key: read_table(file) for key, file in _table_files(Path(path), keys).items()}
        with naming_file(path):
            origin = keys.pop("resample_origin", None)
            scanner = cls(**keys)
            if scanner.resample and counts_from_one(scanner.resample, origin):
                return scanner.replace(resample=np.subtract(scanner.resample, 1))
            return scanner

    @staticmethod
    def files(path: Path) -> list[Path]:
        """A profile and the tables that it names."""
        return [path, *_table_files(path, read_mapping(path)).values()]

    def to_yaml(self, **table_files: str) -> str:
        """What `load` reads back unchanged. Tables without a file name are written in place."""
        keys = self.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        keys = {"version": self.version} | keys | table_files
        if self.resample and min(self.resample) > 0.99:
            keys["resample_origin"] = 0
        keys = dict(sorted(keys.items(), key=lambda item: item[0] in TABLES))
        flat = not any(isinstance(value, list) for value in keys.values())  # else all on one line
        return yaml.safe_dump(keys, sort_keys=False, default_flow_style=False if flat else None)

    def given(self) -> dict[str, Any]:
        """The keys that were set, as opposed to left at their defaults."""
        return {
            key: value for key, value in self if key in self.model_fields_set and value is not None
        }

    def replace(self, **keys: Any) -> Self:
        """A checked copy with other values for some keys."""
        return type(self)(**self.given() | keys)

    def without(self, *keys: str) -> Self:
        """A checked copy with some keys back at their defaults."""
        if self.model_fields_set.isdisjoint(keys):
            return self
        return type(self)(**{key: v for key, v in self.given().items() if key not in keys})

    def decoded(self) -> "Scanner":
        """The profile of the codes once they are read: unsigned, cropped and in order."""
        return without_layout(self) if self.model_fields_set & LAYOUT_KEYS else self

    def places(self) -> np.ndarray:
        """Where each camera pixel lies on the grid of evenly spaced wavenumbers."""
        pixels = np.arange(self.samples, dtype=float)
        if self.wavelengths:
            wavenumbers = 1 / np.array(self.wavelengths)
            return (wavenumbers - wavenumbers[0]) / (wavenumbers[-1] - wavenumbers[0]) * pixels[-1]
        if self.resample:
            rising = slice(None, None, 1 if self.resample[-1] > self.resample[0] else -1)
            return np.interp(pixels, self.resample[rising], pixels[rising])
        return pixels

    def at_bits(self, bits: int) -> Self:
        """The same scanner with a converter that keeps only the top `bits` bits.

        Its `reference` becomes the mean spectrum that such a converter would have recorded.
        """
        if bits == self.bits:
            return self
        check_bits(bits, self.bits)
        reference = self.reference and _truncated(self.reference, self.noise_db, self.bits, bits)
        return self.model_copy(update={"bit_depth": bits, "reference": reference})

    @property
    def bits(self) -> int:
        """The bit depth, once it is known."""
        if self.bit_depth is None:
            raise InputError("the scanner profile has no bit_depth. Set the converter's bit depth.")
        return self.bit_depth

    @property
    def display(self) -> tuple[float, float]:
        """Black and white in dBFS, once they are known."""
        if self.display_db is None:
            raise InputError("the scanner profile has no display_db. Set [black, white] in dBFS.")
        return self.display_db

    @property
    def lossy(self) -> bool:
        """Whether the codes have been through lossy packing."""
        return self.packing_noise_db is not None

    @property
    def depths(self) -> int:
        return len(range(*self.crop or [self.samples])) // 2

    @property
    def shown(self) -> slice:
        """The depths that are shown, trained on and scored."""
        return slice(*(self.depth_range or (0, self.depths)))

    @property
    def spacing_um(self) -> tuple[float | None, float | None, float | None]:
        """Pixel sizes in tissue along (bscan, depth, aline), or None where unknown."""
        axial = self.axial_um
        if axial is None and (table := self.decoded().wavelengths):
            axial = (1 - 1 / len(table)) / (2000 * abs(1 / table[0] - 1 / table[-1]))
        return self.bscan_um, axial and axial / self.refractive_index, self.lateral_um

    @property
    def centre_nm(self) -> float | None:
        """The centre wavelength, if it is known."""
        table = self.decoded().wavelengths
        return self.wavelength_nm or (round(2 / (1 / table[0] + 1 / table[-1])) if table else None)


@lru_cache(maxsize=32)
def _truncated(reference: Table, noise_db: float | None, source_bits: int, bits: int) -> Table:
    lines = blank_alines(reference, noise_db, source_bits)
    return tuple(np.floor((lines + 0.5) / 2 ** (source_bits - bits)).mean(axis=0).tolist())


def blank_alines(reference: Table, noise_db: float | None, bits: int) -> np.ndarray:
    """A-lines of codes that scatter about `reference` as a noise floor of `noise_db` does."""
    # Under a Hann window, noise of variance 1 has a median power of 24 ln 2 / samples.
    power = 0 if noise_db is None else 10 ** (noise_db / 10) * len(reference) / (24 * np.log(2))
    quantiles = [NormalDist().inv_cdf((at + 0.5) / 128) for at in range(128)]
    return np.add.outer(np.multiply(quantiles, 2**bits * np.sqrt(power)), reference)


def _table_files(profile: Path, keys: dict[str, Any]) -> dict[str, Path]:
    named = (key for key in TABLES if isinstance(keys.get(key), str))
    return {key: profile.parent / keys[key].replace("\\", "/") for key in named}


def check_bits(bits: int, source_bits: int) -> None:
    if isinstance(bits, bool) or bits not in range(1, source_bits + 1):
        raise InputError(
            f"cannot keep {bits} bits of {source_bits}-bit codes. "
            f"Choose a whole number from 1 to {source_bits}."
        )


def as_scanner(scanner: Scanner | str | PathLike[str] | None) -> Any:
    """A profile that may be given by its file."""
    return scanner if scanner is None or isinstance(scanner, Scanner) else Scanner.load(scanner)
