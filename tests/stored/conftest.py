import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest

VERSION1 = Path(__file__).parent / "version1"


@pytest.fixture(scope="session")
def expected():
    """What the first release gave. Images keep every fourth depth."""
    with np.load(VERSION1 / "expected.npz") as file:
        return dict(file)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of the stored files, as the current folder."""
    monkeypatch.chdir(shutil.copytree(VERSION1, tmp_path / "version1"))


@pytest.fixture
def stored_classifier(stored):
    weights = Path("models/classifier/models/model.safetensors")
    weights.write_bytes(lzma.decompress(Path(f"{weights}.xz").read_bytes()))
    return "models/classifier"
