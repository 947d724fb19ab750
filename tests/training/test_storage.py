"""Training with a full disk, a damaged checkpoint, a read-only install or no home folder."""

import shutil
import sqlite3
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy

from octmonai import InputError, load_model, tracking
from octmonai.locations import bundle_path
from octmonai.models.saving import save_bundle

LAST = "checkpoints/last.safetensors"


@pytest.fixture(scope="module")
def paused(train, tmp_path_factory):
    return train(tmp_path_factory.mktemp("paused"), max_minutes=1e-9)


@contextmanager
def files_of_at_most(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_checkpoint_that_does_not_fit_leaves_the_one_before(train, paused, tmp_path):
    run = shutil.copytree(paused, tmp_path / "run")
    before = (run / LAST).read_bytes()
    refusal = pytest.raises(InputError, match=r"last\.safetensors cannot be written.*free space")
    with files_of_at_most(len(before) - 10**4), refusal:
        train(run, max_minutes=1e-9)
    assert (run / LAST).read_bytes() == before


def test_a_damaged_checkpoint_is_not_resumed(train, paused, tmp_path):
    run = shutil.copytree(paused, tmp_path / "run")
    (run / LAST).write_bytes((run / LAST).read_bytes()[: -(10**5)] + bytes(10**5))
    with pytest.raises(InputError, match=r"last\.safetensors is damaged"):
        train(run)


def test_a_full_run_store_is_named():
    def fill(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")  # no more than it has

    def free(connection, *_):
        connection.execute("PRAGMA max_page_count = 1000000")

    sqlalchemy.event.listen(sqlalchemy.pool.Pool, "checkin", free)
    refusal = pytest.raises(InputError, match=r"mlflow\.db cannot be written: .*disk is full")
    with refusal, tracking.tracked("full", "full", {}) as run:
        sqlalchemy.event.listen(sqlalchemy.pool.Pool, "checkout", fill)
        try:
            for step in range(100):
                run.log_metrics({f"{number:0200}": 0 for number in range(500)}, step)
        finally:
            sqlalchemy.event.remove(sqlalchemy.pool.Pool, "checkout", fill)
            sqlalchemy.event.remove(sqlalchemy.pool.Pool, "checkin", free)


def test_a_read_only_install_gives_a_writable_model_folder(paused, tmp_path, monkeypatch):
    source = shutil.copytree(bundle_path() / "configs", tmp_path / "install/configs")
    for path in (source, *source.rglob("*")):
        path.chmod(0o555)
    model = load_model(paused, "cpu", quick=False)
    shutil.copy(bundle_path() / "LICENSE", source.parent)
    monkeypatch.setattr("octmonai.models.saving.bundle_path", lambda _: source.parent)
    save_bundle(tmp_path / "run", model.card, model.network.state_dict())
    assert (tmp_path / "run/configs/methods/pix2pix.yaml").is_file()
    assert all(path.stat().st_mode & 0o200 for path in (tmp_path / "run").rglob("*"))


@pytest.mark.parametrize("known", [True, False])
def test_without_a_home_folder_runs_go_to_a_temporary_one(known, tmp_path, monkeypatch, caplog):
    def home():
        if not known:
            raise RuntimeError("Could not determine home directory.")
        return tmp_path / "nonexistent"

    monkeypatch.delenv("OCTMONAI_HOME")
    monkeypatch.setattr(Path, "home", home)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    tracking._temporary_home.cache_clear()
    uri = tracking.tracking_uri()
    assert uri == tracking.tracking_uri() and caplog.text.count("Set OCTMONAI_HOME") == 1
    sqlite3.connect(uri.removeprefix("sqlite:///")).close()
    assert len(list(tmp_path.glob("octmonai-*/mlflow.db"))) == 1
