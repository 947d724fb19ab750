"""What the configs call to learn about the workflow that is running them."""

import gc
import inspect
import json
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from monai.bundle import ConfigWorkflow
from monai.utils import ensure_tuple, set_determinism

from octmonai.bundle.checks import check_ids, check_unused, check_values
from octmonai.errors import InputError, explain, print_errors_as_one_line
from octmonai.locations import bundle_path


def start(bundle: str) -> None:
    """A config's first step: refuse mistyped overrides before any work is done, then seed."""
    main = getattr(sys.modules["__main__"].__spec__, "name", None)
    if main == "monai.bundle.__main__":
        print_errors_as_one_line()
        gc.freeze()  # MONAI's million objects last, so no collection need search them again
    config = _workflow().parser.get()
    check_ids(config, bundle_path(bundle))
    check_values(config)
    check_unused(config)
    if isinstance(config.get("seed"), int):
        set_determinism(config["seed"])


def root() -> Path:
    """The folder of the bundle whose config is being read, wherever it has been moved to."""
    for names in _callers():
        if isinstance(names.get("self"), ConfigWorkflow):
            return names["self"].config_root_path.resolve().parent
        if config_file := names.get("config_file"):  # verify_net_in_out, ckpt_export and the like
            return Path(ensure_tuple(config_file)[0]).resolve().parents[1]
    raise InputError("the bundle's folder is not known. Set bundle_root.")


def settings() -> dict[str, Any]:
    """Every plain value of the running config, overrides included, by its dotted id."""
    found: dict[str, Any] = {}

    def gather(name: str, value: Any) -> None:
        nested = isinstance(value, list) and any(isinstance(item, dict) for item in value)
        if isinstance(value, dict) or nested:
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                gather(f"{name}.{key}".removesuffix("._target_"), item)
        elif not json.dumps(value, default=str).lstrip("[").startswith(('"$', '"@')):
            found[name] = [str(item) for item in value] if isinstance(value, list) else value

    for name, value in _workflow().parser.get().items():
        if name != "_meta_":
            gather(name, value)
    return found


def run_bundle(configs: list[Path], **overrides: Any) -> None:
    """`monai.bundle run`, in this process. Give paths as `Path`: MONAI interprets strings."""
    given = {key: value for key, value in overrides.items() if value is not None}
    meta = str(configs[0].parent / "metadata.json")
    logging.getLogger("monai.bundle.workflows").setLevel(logging.ERROR)
    try:
        workflow = ConfigWorkflow(
            [str(path) for path in configs], meta, logging_file=False, **given
        )
    except KeyError as error:  # a nested override whose parent does not exist
        raise InputError(
            f"the bundle has no setting {error.args[0].split()[-1]!r}. Check its spelling."
        ) from None
    try:
        workflow.initialize()
        workflow.run()
    except RuntimeError as error:  # MONAI wraps whatever a config's code raises
        if message := explain(error):
            raise InputError(message) from None
        raise
    del workflow
    gc.collect()  # engines and their handlers form cycles, which hold whole networks


def _workflow() -> ConfigWorkflow:
    for names in _callers():
        if isinstance(names.get("self"), ConfigWorkflow):
            return names["self"]
    raise InputError(
        "this config needs a workflow. Run it with monai.bundle run or ConfigWorkflow."
    )


def _callers() -> Iterator[dict[str, Any]]:
    # MONAI hands an expression neither its config nor its file, and sys.argv would miss workflows
    # that are started from Python. Both are always known to one of the callers, though.
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals.get("__name__", "").startswith("monai.bundle."):
            yield frame.f_locals
        frame = frame.f_back
