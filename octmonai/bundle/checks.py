"""MONAI takes any override, of any type. These checks do not."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from pydoc import locate
from typing import Annotated, Any, Literal

import torch
import yaml
from monai.bundle import ComponentLocator, ConfigComponent
from monai.bundle.utils import DEFAULT_MLFLOW_SETTINGS
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from octmonai.errors import InputError, suggestion
from octmonai.scanner.keys import describe

# Read by `BundleRun`, or harmless where a method has no use for them.
_ALWAYS_USED = ("seed", "overwrite", "network_def", "device", "max_minutes")
_SECTIONS = ("train", "validate")
_MONAI_IDS = {"_meta_", "finalize", "imports", *DEFAULT_MLFLOW_SETTINGS["configs"]}  # type: ignore[misc]


def _path(value: Any) -> Path:
    if not isinstance(value, str | Path):
        raise ValueError("""it should be a path (quote a name like '"2024_01"' twice)""")
    if isinstance(value, str) and re.search("#|::|^%", value):
        raise ValueError(
            "MONAI rewrites # and a leading % in paths (the octmonai command does not)"
        )
    return Path(value)


def _device(value: Any) -> Any:
    known = ["cpu", *(f"cuda:{number}" for number in range(torch.cuda.device_count()))]
    if not isinstance(value, dict) and str(value) not in known + ["cuda"] * (len(known) > 1):
        raise ValueError(f"this machine has only {', '.join(known)}")
    return value


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


Location = Annotated[Path, BeforeValidator(_path)]
Locations = Annotated[list[Location], BeforeValidator(_several)]
Bits = Annotated[list[Annotated[int, Field(ge=1, le=16)]], BeforeValidator(_several)]
Numbers = Annotated[list[float], BeforeValidator(_several)]


class _Overrides(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    dataset_dir: Locations | None = None
    output_dir: Location | None = None
    scanner: Location | None = None
    background: Locations | None = None
    model: Locations | None = None
    bits: Bits | None = None
    device: Annotated[Any, BeforeValidator(_device)] = None
    max_minutes: float | None = Field(None, gt=0)
    truth: Location | None = None
    pixel_um: list[float] | None = None
    reference: Locations | None = None
    series: int | None = Field(None, ge=1)
    epoch_length: int | None = Field(None, ge=1)
    output_name: Location | None = None
    epochs: int | None = Field(None, ge=1)
    batch_size: int | None = Field(None, ge=1)
    learning_rate: float | None = Field(None, gt=0)
    l1_weight: float | None = Field(None, ge=0)
    kl_weight: float | None = Field(None, ge=0)
    cycle_weight: float | None = Field(None, ge=0)
    ssim_weight: float | None = Field(None, ge=0)
    one_state: float | None = Field(None, ge=0, le=1)
    square: int | None = Field(None, ge=32, le=2048)
    contrast: Literal["dopu", "retardation"] | None = None
    dopu_range: Numbers | None = None
    retardation_range: Numbers | None = None
    intensity_range: Numbers | None = None
    wavelength_nm: float | None = Field(None, gt=0)
    weights: Location | None = None
    eight_bits: bool | None = None
    fine_tune: bool | None = None
    seed: int | None = Field(None, ge=0, lt=2**32)
    overwrite: bool | None = None
    compile: bool | None = None
    results: Locations | None = None
    boundaries: Location | None = None
    fovea: list[int] | None = None
    window_um: float | None = None
    perpendicular: bool | None = None
    laterality: Literal["L", "R"] | None = None
    overlays: Literal["some", "all"] | None = None
    texture: bool | None = None
    uncertainty: bool | None = None


def check_values(config: dict[str, Any]) -> None:
    if isinstance(network := config.get("network"), dict) and "_target_" not in network:
        raise InputError("--network is no class. Give the network as network_def, with a _target_.")
    plain = {
        k: v for k, v in config.items() if not (isinstance(v, str) and v.startswith(("$", "@")))
    }
    try:
        _Overrides(**plain)
    except ValidationError as error:
        raise InputError(f"--{describe(error, _Overrides)}") from None


def used_ids(config: dict[str, Any]) -> set[str]:
    """The top-level ids that a run reaches by references."""
    used: set[str] = set()
    waiting = ["initialize", "run", "finalize", *_ALWAYS_USED]
    while waiting:
        if (name := waiting.pop()) not in used:
            used.add(name)
            waiting += re.findall(r"@(\w+)", str(config.get(name, "")))
    return used


def check_unused(config: dict[str, Any], shipped: Path) -> None:
    """Refuse a changed setting that this run would ignore."""
    defaults = [yaml.safe_load(path.read_bytes()) for path in shipped.glob("configs/**/*.yaml")]
    for name in sorted(config.keys() - used_ids(config) - _MONAI_IDS):
        usual = [each[name] for each in defaults if name in each]
        if usual and config[name] not in usual and not isinstance(config[name], dict):
            raise InputError(f"--{name} does not apply to this method. Leave it out.")


def check_ids(config: dict[str, Any], shipped: Path) -> None:
    """Refuse an id that nothing refers to and no shipped config has, and unknown arguments."""
    known = _MONAI_IDS | set(re.findall(r"@(\w+(?:::\w+)?)", str(config).replace("#", "::")))
    for path in shipped.glob("configs/**/*.yaml"):
        other = yaml.safe_load(path.read_bytes())
        if _builds_on(config, other):
            known |= set(_ids(other))
    known |= {name.split("::")[0] for name in known}
    for name in _ids(config):
        if name not in known:
            raise InputError(f"the bundle has no setting {name!r}. {suggestion(name, known)}")
    overlay = shipped / f"configs/methods/{config.get('method')}.yaml"
    if overlay.is_file() and not _builds_on(config, yaml.safe_load(overlay.read_bytes())):
        raise InputError(f"that method is an overlay. Add methods/{overlay.name} to --config_file.")
    _check_arguments(config, "", ComponentLocator())


def _builds_on(config: dict[str, Any], other: dict[str, Any]) -> bool:
    return {name.split("::")[0] for name in other} <= set(config)


def _ids(config: dict[str, Any]) -> Iterator[str]:
    for key, value in config.items():
        yield key.replace("#", "::").removeprefix("+")
        if key in _SECTIONS and isinstance(value, dict):
            yield from (f"{key}::{inner}" for inner in value)


def _check_arguments(node: Any, name: str, locator: ComponentLocator) -> None:
    if isinstance(node, dict) and isinstance(target := node.get("_target_"), str):
        module = ConfigComponent(node, locator=locator).resolve_module_name()
        if not callable(component := locate(module)):
            raise InputError(f"{name}_target_ is {target!r}, which does not exist. Correct it.")
        parameters = inspect.signature(component).parameters
        open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
        for key in node.keys() - ConfigComponent.non_arg_keys - parameters.keys():
            if not open_ended:
                raise InputError(
                    f"the bundle has no setting '{name}{key}'. {suggestion(key, parameters)}"
                )
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            _check_arguments(child, f"{name}{key}::", locator)
