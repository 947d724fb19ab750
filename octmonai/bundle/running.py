"""Running a config, and what a config needs to know about its own run."""

import gc
import json
import logging
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from pydoc import locate
from typing import Any

import yaml
from monai.bundle import ConfigComponent, ConfigWorkflow
from monai.utils import set_determinism

from octmonai.bundle.checks import check_ids, check_unused, check_values, used_ids
from octmonai.errors import InputError, explain, print_errors_as_one_line
from octmonai.garbage import keep_what_is_loaded
from octmonai.io.overwriting import overwriting
from octmonai.locations import bundle_path
from octmonai.models.registry import network_name


class BundleRun:
    """One run of a config of the shipped bundle `bundle`, or of a trained copy of it."""

    def __init__(self, bundle: str) -> None:
        self.bundle = bundle

    @cached_property
    def _workflow(self) -> ConfigWorkflow:
        # MONAI tells a component neither its config nor its file, so ask which workflow made it.
        for kind in (ConfigWorkflow, *ConfigWorkflow.__subclasses__()):
            for found in gc.get_referrers(kind):
                parser = vars(found).get("parser") if type(found) is kind else None
                if parser and parser.ref_resolver.resolved_content.get("launch") is self:
                    return found
        raise InputError(
            "this config needs a workflow. Run it with monai.bundle run or ConfigWorkflow."
        )

    @property
    def _config(self) -> dict[str, Any]:
        return self._workflow.parser.get()

    @property
    def root(self) -> Path:
        """The config's bundle folder, wherever it has been moved to."""
        return self._workflow.config_root_path.resolve().parent

    def start(self) -> None:
        """Refuse mistyped and unused overrides before any work is done, then seed."""
        config = self._config
        if getattr(sys.modules["__main__"].__spec__, "name", None) == "monai.bundle.__main__":
            print_errors_as_one_line()
            keep_what_is_loaded()
        check_ids(config, bundle_path(self.bundle))
        check_values(config)
        check_unused(config, bundle_path(self.bundle))
        if isinstance(config.get("seed"), int):
            set_determinism(config["seed"])

    def run(self, job: Callable[[], Any]) -> Any:
        with overwriting(self._config.get("overwrite", False)):
            return job()

    @property
    def settings(self) -> dict[str, Any]:
        """Every plain value of the config, overrides included, by its dotted id."""
        found: dict[str, Any] = {}

        def gather(name: str, value: Any) -> None:
            nested = isinstance(value, list) and any(isinstance(item, dict) for item in value)
            if isinstance(value, dict) or nested:
                for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                    gather(f"{name}.{key}".removesuffix("._target_"), item)
            elif not json.dumps(value, default=str).lstrip("[").startswith(('"$', '"@')):
                found[name] = [str(item) for item in value] if isinstance(value, list) else value

        used = used_ids(self._config)
        for name, value in self._config.items():
            if name in used and name != "_meta_":
                gather(name, value)
        return found

    @property
    def network(self) -> dict[str, Any]:
        """`network_def` as a model's card names it."""
        stated, parser = self._config["network_def"], self._workflow.parser
        if not (isinstance(stated, dict) and "_target_" in stated):
            raise InputError("network_def is no class. Give its _target_ and its arguments.")
        keys = (key for key in stated if key not in ConfigComponent.non_arg_keys)
        arguments = {key: parser.get_parsed_content(f"network_def::{key}") for key in keys}
        try:
            arguments = json.loads(json.dumps(arguments))
        except TypeError:
            raise InputError(
                "network_def has an argument that cannot be stored. Use numbers, text and lists."
            ) from None
        network: Any = locate(ConfigComponent(stated).resolve_module_name())
        return {"network": network_name(network), "arguments": arguments}

    def loaded(self, model: Any) -> Any:
        """`model`, unless an override of `network_def` asks for another network than it has."""
        stated, own = (
            self._config["network_def"],
            self._workflow.config_root_path / "inference.json",
        )
        unchanged = own.is_file() and stated == json.loads(own.read_bytes())["network_def"]
        shipped = bundle_path(self.bundle).glob("configs/inference_*.yaml")
        unchanged |= any(stated == yaml.safe_load(p.read_bytes())["network_def"] for p in shipped)
        for each in () if unchanged else getattr(model, "models", [model]):
            if self.network != {"network": each.card.network, "arguments": each.card.arguments}:
                raise InputError(
                    f"network_def is not the network whose weights {each.folder} holds. "
                    "Train with that network_def, and name the result with --model."
                )
        return model


def run_bundle(configs: list[Path], **overrides: Any) -> Any:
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
        [result] = workflow.run()
    except RuntimeError as error:  # MONAI wraps whatever a config's code raises
        if message := explain(error):
            raise InputError(message) from None
        raise
    del workflow
    gc.collect()  # engines and their handlers form cycles, which hold whole networks
    return result
