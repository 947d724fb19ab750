"""What the configs call to learn about the workflow that is running them."""

import inspect
import json
import sys
from pathlib import Path
from typing import Any

from monai.bundle import ConfigWorkflow
from monai.utils import set_determinism

from octmonai.bundle.checks import check_ids, check_values
from octmonai.bundle.location import bundle_path
from octmonai.errors import InputError, explain, print_errors_as_one_line


def start(bundle: str) -> None:
    """A config's first step: refuse mistyped overrides before any work is done, then seed."""
    main = getattr(sys.modules["__main__"].__spec__, "name", None)
    if main == "monai.bundle.__main__":
        print_errors_as_one_line()
    config = _workflow().parser.get()
    check_ids(config, bundle_path(bundle))
    check_values(config)
    if isinstance(config.get("seed"), int):
        set_determinism(config["seed"])


def root() -> Path:
    """The folder of the running bundle, wherever it has been moved to."""
    return _workflow().config_root_path.resolve().parent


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
    workflow = ConfigWorkflow(
        [str(path) for path in configs], meta, logging_file=False, workflow_type=None, **given
    )
    try:
        workflow.initialize()
        workflow.run()
    except RuntimeError as error:  # MONAI wraps whatever a config's code raises
        if message := explain(error):
            raise InputError(message) from None
        raise


def _workflow() -> ConfigWorkflow:
    # MONAI hands an expression neither its config nor its file, and sys.argv would miss workflows
    # that are started from Python. The workflow is always among the callers, though.
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(caller := frame.f_locals.get("self"), ConfigWorkflow):
            return caller
        frame = frame.f_back
    raise InputError("this config needs a workflow. Run it with monai.bundle run or ConfigWorkflow.")
