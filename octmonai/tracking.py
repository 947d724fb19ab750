"""MLflow runs, in one local SQLite store unless `MLFLOW_TRACKING_URI` names another."""

import logging
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from octmonai import workers
from octmonai.errors import InputError, note, reading

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # read when mlflow is imported

from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

_SQLITE = "sqlite:///"
_ALIVE = "octmonai.alive"  # the tag of a run's host and the lock that its process holds there
# These settings are paths of data, whose files and folders are often named after patients.
_PRIVATE = ("dataset_dir", "background", "reference", "scanner", "truth")
_current: ContextVar[Any] = ContextVar("run", default=None)


def tracking_uri() -> str:
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        return uri
    home = Path(os.environ.get("OCTMONAI_HOME") or _default_home()).absolute()
    home.mkdir(parents=True, exist_ok=True)
    return f"{_SQLITE}{home.as_posix()}/mlflow.db"


def _default_home() -> Path:
    with suppress(RuntimeError, OSError):  # a container's user often has no home folder
        (home := Path.home() / ".octmonai").mkdir(exist_ok=True)
        if os.access(home, os.W_OK):
            return home
    return _temporary_home()


@cache
def _temporary_home() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="octmonai-"))
    note(
        f"There is no writable home folder, so MLflow's records go to {folder}. "
        "Set OCTMONAI_HOME to a folder that lasts."
    )
    return folder


@dataclass(frozen=True)
class Run:
    """Of all workers, the first one alone has a client and records anything."""

    client: MlflowClient | None
    id: str

    def log_metrics(self, values: dict[str, float], step: int = 0) -> None:
        now = int(1000 * time.time())
        if self.client:
            self.client.log_batch(self.id, [Metric(key, x, now, step) for key, x in values.items()])

    def log_picture(self, picture: np.ndarray, name: str) -> None:
        if self.client:
            self.client.log_image(
                self.id, (255 * np.nan_to_num(picture).clip(0, 1)).round().astype(np.uint8), name
            )

    def log_folder(self, folder: Path, name: str | None = None) -> None:
        if self.client:
            self.client.log_artifacts(self.id, str(folder), name)

    def log_files(self, files: dict[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(content)
            self.log_folder(Path(folder))

    def tag(self, key: str, value: str) -> None:
        if self.client:
            self.client.set_tag(self.id, key, value)


@contextmanager
def _explaining_store_errors() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, sqlite3.OperationalError):
            cause = cause.__cause__ or cause.__context__
        if cause is None:
            raise
        raise InputError(
            f"{tracking_uri().removeprefix(_SQLITE)} cannot be written: {cause}. "
            "Check the free space, or set OCTMONAI_HOME to a folder on another disk."
        ) from None


@contextmanager
def tracked(
    experiment: str, name: str, settings: dict[str, Any], resume: str | None = None
) -> Iterator[Run]:
    """A run that ends as FINISHED, FAILED or KILLED, whichever is true.

    It continues the run `resume` if this store has it, or else the one that `mlflow run` made.
    A run that starts inside another becomes its child, in the same experiment.
    """
    if not workers.is_rank_zero():
        yield Run(None, "")
        return
    with _explaining_store_errors():
        yield from _run(experiment, name, settings, resume)


def _run(experiment: str, name: str, settings: dict[str, Any], resume: str | None) -> Iterator[Run]:
    client, parent = connect(), _current.get()
    found = None
    if wanted := (not parent and os.environ.get("MLFLOW_RUN_ID")) or resume:
        with suppress(MlflowException):
            found = client.get_run(wanted)
    if found is None or found.info.lifecycle_stage != "active":
        place = parent.experiment_id if parent else _experiment_id(client, experiment)
        found = client.create_run(place, tags=parent and {"mlflow.parentRunId": parent.run_id})
    run, status = Run(client, found.info.run_id), "FAILED"
    lock = Path(tempfile.gettempdir()) / f"octmonai-{run.id}.lock"
    with FileLock(lock):
        before = _current.set(found.info)
        try:
            run.tag(_ALIVE, f"{socket.gethostname()} {lock}")
            client.update_run(run.id, "RUNNING", name)
            left_out = {*found.data.params, *_PRIVATE}
            fresh = {key: value for key, value in settings.items() if key not in left_out}
            client.log_batch(run.id, params=[Param(k, str(v)[:6000]) for k, v in fresh.items()])
            yield run
            status = "FINISHED"
        except KeyboardInterrupt:
            status = "KILLED"
            raise
        except Exception as error:
            with suppress(MlflowException):
                run.tag("error", type(error).__name__)  # its message may name a patient's file
            raise
        finally:
            _current.reset(before)
            with suppress(MlflowException) if status != "FINISHED" else nullcontext():
                client.set_terminated(run.id, status)  # its failure must not hide the first one
    lock.unlink(missing_ok=True)


def connect() -> MlflowClient:
    """Open the store, and mark as KILLED the runs whose process on this machine has died."""
    logging.getLogger("mlflow").setLevel(logging.WARNING)
    uri = tracking_uri()
    remedy = "Set MLFLOW_TRACKING_URI to sqlite:///FILE or a running server, or unset it."
    with reading("the MLflow store", remedy), _one_at_a_time(uri):
        client = MlflowClient(uri)
        experiments = [found.experiment_id for found in client.search_experiments()]
        for run in client.search_runs(experiments, "attributes.status = 'RUNNING'"):
            host, _, lock = run.data.tags.get(_ALIVE, "").partition(" ")
            if (
                host == socket.gethostname()
                and Path(lock).name == f"octmonai-{run.info.run_id}.lock"
            ):
                with suppress(Timeout, OSError), FileLock(lock, timeout=0):
                    client.set_terminated(run.info.run_id, "KILLED")
    return client


def serve_ui(port: int) -> int:
    """Serve MLflow's UI on this machine alone until interrupted, and return its exit status."""
    uri = tracking_uri()
    if uri.startswith("http"):
        raise InputError("MLFLOW_TRACKING_URI names a server, which has its own UI. Open that.")
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)) == 0:
            raise InputError(f"port {port} is in use. Choose another with --port.")
    latest = [found.experiment_id for found in connect().search_experiments() if found.tags]
    page = f"/#/experiments/{latest[0]}/runs?workflowType=machine_learning" if latest else ""
    print(f"Open http://127.0.0.1:{port}{page} in a browser. Ctrl-C stops the server.", flush=True)
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", uri]
    command += [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
        "--no-serve-artifacts",
    ]
    with subprocess.Popen(
        command, env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    ) as server:
        try:
            return server.wait()
        except KeyboardInterrupt:
            server.terminate()  # not `kill`, which would leave its worker serving
            return 0


@contextmanager
def _one_at_a_time(uri: str) -> Iterator[None]:
    """Two processes that both create a SQLite store's tables, or an experiment, would collide."""
    if uri.startswith(_SQLITE):
        with FileLock(uri.removeprefix(_SQLITE) + ".lock"):
            yield
    else:
        yield


def _experiment_id(client: MlflowClient, name: str) -> str:
    uri = tracking_uri()
    with _one_at_a_time(uri):
        if found := client.get_experiment_by_name(name):
            if found.lifecycle_stage != "active":
                client.restore_experiment(found.experiment_id)
            return found.experiment_id
        # Beside the store. MLflow's default is whichever folder the first run started in.
        beside = Path(uri.removeprefix(_SQLITE)).absolute().parent / "artifacts" / name
        location = beside.as_uri() if uri.startswith(_SQLITE) else None
        # Without this tag the UI opens its pages for language models.
        return client.create_experiment(
            name, location, {"mlflow.experimentKind": "custom_model_development"}
        )
