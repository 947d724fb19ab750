import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file

from octmonai import InputError, load_model
from octmonai.io.tensors import load_tensors, save_tensors
from octmonai.locations import RESTORATION, SEGMENTATION, bundle_path

TENSORS = {
    "transposed": np.arange(6, dtype=np.float32).reshape(2, 3).T,
    "scalar": np.array(7),
    "empty": np.zeros((0, 3), np.float32),
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("tensors") / "a.safetensors"
    save_tensors(path, TENSORS, metadata="step 12")
    return path


def test_any_reader_of_safetensors_gets_the_tensors(saved):
    for found in (load_file(saved), load_tensors(saved, "")[0]):
        np.testing.assert_equal(found, TENSORS)
        assert found["scalar"].shape == ()
    (usual := saved.with_name("usual")).touch()
    assert saved.stat().st_mode == usual.stat().st_mode


@given(st.integers(1, 32), st.integers(0, 7))
def test_one_wrong_bit_in_the_values_is_refused(saved, from_end, bit):
    content = bytearray(saved.read_bytes())
    content[-from_end] ^= 1 << bit
    (damaged := saved.with_name("damaged")).write_bytes(content)
    with pytest.raises(InputError, match="checksum"):
        load_tensors(damaged, "")


def test_changed_metadata_is_refused(saved):
    (damaged := saved.with_name("damaged")).write_bytes(
        saved.read_bytes().replace(b"p 12", b"p 13")
    )
    with pytest.raises(InputError, match="checksum"):
        load_tensors(damaged, "")


@pytest.mark.parametrize("bundle", [RESTORATION, SEGMENTATION])
def test_a_shipped_model_that_was_copied_in_part_is_refused(bundle, tmp_path):
    shutil.copytree(bundle_path(bundle) / "models", tmp_path / "models")
    weights = tmp_path / "models/model.safetensors"
    with safe_open(weights, "numpy") as file:
        assert "crc32" in file.metadata()
    content = weights.read_bytes()
    weights.write_bytes(content[: 3 * len(content) // 4].ljust(len(content), b"\0"))
    with pytest.raises(InputError, match=r"model\.safetensors is damaged.*Copy"):
        load_model(tmp_path)
    weights.unlink()
    with pytest.raises(InputError, match=r"model\.safetensors is missing.*Copy"):
        load_model(tmp_path)
