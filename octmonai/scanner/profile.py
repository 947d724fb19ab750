"""The scanner profile: its keys, their checks, and its YAML file."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from octmonai.errors import InputError, concerning, note, reading, suggestion
from octmonai.scanner.tables import read_table

MAX_SAMPLES = 65536
MAX_PROFILE_BYTES = 16 * 2**20
TABLES = ("resample", "wavelengths", "phase", "reference")

# Tuples keep a profile hashable, so that its Fourier plan is made once.
Table = Annotated[
    tuple[float, ...], BeforeValidator(lambda v: v.tolist() if isinstance(v, np.ndarray) else v)
]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]


class Scanner(BaseModel):
    """An OCT instrument and the layout of its files. `docs/scanner.md` explains each key.

    >>> Scanner(samples=2048, bit_depth=12, dispersion=[85.4, 1.0]).depths
    1024
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    version: Literal[1] = 1
    samples: int = Field(ge=16, le=MAX_SAMPLES)
    bit_depth: int | None = Field(None, ge=1, le=16)

    resample: Table | None = Field(None, repr=False)
    wavelengths: Table | None = Field(None, repr=False)
    phase: Table | None = Field(None, repr=False)
    dispersion: Table = ()
    window: Literal["hann", "hamming", "blackman", "none"] = "hann"
    background: Literal["mean", "none"] = "mean"
    reference: Table | None = Field(None, repr=False)

    noise_db: float | None = Field(None, lt=0, gt=-200)
    display_db: tuple[float, float] | None = None
    depth_range: tuple[Count, Count] | None = None

    axial_um: Positive | None = None
    lateral_um: Positive | None = None
    bscan_um: Positive | None = None
    refractive_index: float = Field(1.0, ge=1, le=5)
    simulated: bool = False

    dtype: (
        Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64"] | None
    ) = None
    alines: int | None = Field(None, ge=1)
    byte_order: Literal["little", "big"] = "little"
    header_bytes: Count = 0
    signed: bool = False
    shift: int = Field(0, ge=0, le=31)

    def __init__(self, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise InputError(describe(error, type(self))) from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in TABLES:
            if (table := getattr(self, key)) is not None and len(table) != self.samples:
                raise ValueError(
                    f"{key} has {len(table)} values, but samples is {self.samples}. "
                    "Correct samples, or give one value for each."
                )
        for key in ("resample", "wavelengths"):
            if (table := getattr(self, key)) is not None:
                steps = np.diff(table) * np.sign(table[-1] - table[0])
                if (steps < 0).any() or np.median(steps) <= 0:
                    raise ValueError(f"{key} must rise or fall throughout. Check that table.")
        if self.resample and self.wavelengths:
            raise ValueError("resample and wavelengths say the same thing. Keep one of them.")
        if self.wavelengths and min(self.wavelengths) <= 0:
            raise ValueError("wavelengths must be above 0. Give them in nanometres.")
        if self.resample and np.ptp(np.clip(self.resample, 0, self.samples)) < self.samples / 4:
            raise ValueError(
                f"resample runs from {self.resample[0]:g} to {self.resample[-1]:g}, not over the "
                f"camera's {self.samples} pixels. Name a table of nanometres under wavelengths."
            )
        if self.display_db and self.display_db[0] >= self.display_db[1]:
            raise ValueError("display_db must be [black, white], with black the lower. Swap them.")
        if self.depth_range and not self.depth_range[0] < self.depth_range[1] <= self.depths:
            raise ValueError(f"depth_range must be [first, end] within [0, {self.depths}].")
        return self

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a YAML profile, and the tables that it names relative to itself."""
        path = Path(path)
        keys = _read_keys(path)
        for key in TABLES:
            if isinstance(name := keys.get(key), str):
                keys[key] = read_table(path.parent / name.replace("\\", "/"))
        with concerning(path):
            origin = keys.pop("resample_origin", None)
            scanner = cls(**keys)
            return scanner._counted_from_zero(origin) if scanner.resample else scanner

    def _counted_from_zero(self, origin: Any) -> Self:
        table = np.array(self.resample)
        if origin not in (None, 0, 1):
            raise InputError("resample_origin must be 0 or 1.")
        if origin is None and table.min() > 0.99:
            if table.min() < 1.01 and abs(table.max() - self.samples) < 0.01:
                origin = 1
            elif table.min() < 2:
                raise InputError(
                    f"resample runs from {table.min():g} to {table.max():g}, so it may count "
                    "pixels from 0 or from 1. Set resample_origin to 0 or 1 (MATLAB counts from 1)."
                )
            else:
                note("resample is taken to count from 0. If it counts from 1, set resample_origin.")
        return self.replace(resample=table - 1) if origin else self

    def to_yaml(self) -> str:
        """A profile that holds its own tables, and that `load` reads back unchanged."""
        keys = {"version": self.version} | self.model_dump(mode="json", exclude_defaults=True)
        if self.resample and min(self.resample) > 0.99:
            keys["resample_origin"] = 0
        keys = dict(sorted(keys.items(), key=lambda item: item[0] in TABLES))
        return yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, width=100)

    def replace(self, **keys: Any) -> Self:
        """A checked copy with other values for some keys."""
        return type(self)(**dict(self) | keys)

    def at_bits(self, bits: int) -> Self:
        """The same scanner with a converter that keeps only the top `bits` bits."""
        if bits == self.bits:
            return self
        check_bits(bits, self.bits)
        reference = self.reference
        if reference:  # truncation lowers a code by half a step on average
            reference = tuple((np.add(reference, 0.5) / 2 ** (self.bits - bits) - 0.5).tolist())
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
    def depths(self) -> int:
        return self.samples // 2

    @property
    def shown(self) -> slice:
        """The depths that are shown, trained on and scored."""
        return slice(*(self.depth_range or (0, self.depths)))

    @property
    def spacing_um(self) -> tuple[float | None, float | None, float | None]:
        """Pixel sizes in tissue along (bscan, depth, aline), or None where unknown."""
        axial = self.axial_um
        if axial is None and self.wavelengths:
            span = abs(1000 / self.wavelengths[0] - 1000 / self.wavelengths[-1])
            axial = (self.samples - 1) / (2 * self.samples * span)
        return self.bscan_um, axial and axial / self.refractive_index, self.lateral_um


def check_bits(bits: int, source_bits: int) -> None:
    if isinstance(bits, bool) or bits not in range(1, source_bits + 1):
        raise InputError(
            f"cannot keep {bits} bits of {source_bits}-bit codes. "
            f"Choose a whole number from 1 to {source_bits}."
        )


def describe(error: ValidationError, model: type[BaseModel]) -> str:
    """The most telling of pydantic's complaints, as one line."""
    first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
    if not first["loc"]:
        return first["msg"].removeprefix("Value error, ")
    key = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        return f"unknown key {key!r}. {suggestion(key, model.model_fields)}"
    if first["type"] == "missing":
        return f"{key} is missing or incomplete. Add it."
    if key == "version":
        return f"version {first['input']!r} is not one that this release reads. Upgrade octmonai."
    cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return (
        f"{key} is {repr(first['input'])[:40]}, but {cause.replace('tuple', 'list')}. Correct it."
    )


def _read_keys(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_PROFILE_BYTES:
        raise InputError(f"{path} is over 16 MiB, too large for a scanner profile. Name the YAML.")
    with reading(path, "A scanner profile is YAML, with lines such as 'samples: 2048'."):
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(path.read_bytes())
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise ValueError("it holds no keys")
        names = [key.value for key, _ in root.value]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"{path} sets {twice} twice. Keep one of them.")
        return {str(key): value for key, value in loader.construct_document(root).items()}
