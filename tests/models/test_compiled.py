import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from octmonai import InputError, denoise, load_model, restore, truncate
from octmonai._kernels.layers import aligned, convolve, output_shape, prepare
from octmonai._kernels.unet import CompiledUNet
from octmonai.locations import SEGMENTATION, bundle_path
from octmonai.models.unet import BlockUNet
from octmonai.signal.evidence import gather_evidence

sides = st.integers(1, 45)


@given(
    sides,
    sides,
    st.integers(1, 40),
    st.lists(st.integers(1, 70), min_size=1, max_size=4),
    st.sampled_from([0, 1e-3, 1, 1e3, 1e6]),
)
def test_any_unet_agrees_with_torch_at_any_size_and_level(rows, columns, inputs, widths, level):
    torch.manual_seed(0)
    network = BlockUNet(inputs, 5, widths).requires_grad_(False)
    network.head.weight.normal_()
    blocks = level * torch.randn(2, inputs, rows, columns)
    expected = network.body(blocks)
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    compiled = CompiledUNet(weights, inputs, 5, widths)
    found = torch.from_numpy(np.array([compiled(one.permute(1, 2, 0).numpy()) for one in blocks]))
    assert (found - expected).abs().max() <= 0.02 * expected.abs().max() + 1e-12


@pytest.mark.parametrize("stride", [1, 2])
def test_the_worst_input_overflows_nothing(stride):
    """Every input at the peak with the signs that add up, and every weight the same."""
    signs = (
        np.float32([1, 1, -1, -1] * 3) if stride == 1 else np.float32([1, 1, -1, -1, -1, -1] * 2)
    )
    x = np.repeat(np.outer(signs, signs)[..., None], 96, axis=2)
    layer = prepare(np.ones((16, 96, 3, 3)), np.full(16, 1000), stride)
    y = np.empty(output_shape(x, layer), np.float32)
    convolve(x, 1.0, layer, y, aligned(layer.room), 0, 1)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x[..., 0], 1), (3, 3))
    assert np.allclose(y[..., 0], 1000 + 96 * windows.sum((2, 3))[::stride, ::stride], atol=5)


@pytest.mark.parametrize("bits", [2, 5, 8])
def test_the_restorer_is_within_a_fiftieth_of_a_decibel_of_float32(codes, scanner, bits):
    features = gather_evidence(truncate(codes[3], 12, bits), scanner.at_bits(bits)).features
    quick, plain = (load_model(bundle_path(), "cpu", q).predict(features) for q in (True, False))
    error = np.maximum(quick, -3) - np.maximum(plain, -3)
    assert np.sqrt(np.mean(error**2)) < 0.02 and abs(error).max() < 0.5


@pytest.mark.parametrize(("part", "channels"), [("retina", 2), ("choroid", 3)])
@pytest.mark.parametrize("size", [(2, 2), (161, 75)])
def test_the_segmenters_probabilities_are_those_of_float32(part, channels, size):
    view = np.random.default_rng(0).normal(size=(channels, *size)).astype(np.float32)
    models = (load_model(bundle_path(SEGMENTATION), "cpu", quick) for quick in (True, False))
    quick, plain = (model.predict(view, part) for model in models)
    assert quick.shape == plain.shape and abs(quick - plain).max() < 0.2


def test_weights_that_do_not_fit_their_card_never_reach_the_kernels(tmp_path):
    shutil.copytree(bundle_path() / "models", tmp_path / "models")
    card = json.loads((tmp_path / "models/model.json").read_text())
    for widths in ([32, 48, 64, 96], [32, 48, 64, 96, 10**9], [], "wide"):
        card["arguments"] = {"widths": widths}
        (tmp_path / "models/model.json").write_text(json.dumps(card))
        with pytest.raises(InputError, match="cannot be read"):
            load_model(tmp_path, "cpu")


def test_a_processor_without_wide_vectors_gives_the_same_with_torch(tmp_path):
    features = np.random.default_rng(0).random((24, 21, 19), np.float32)
    np.save(tmp_path / "in.npy", features)
    program = (
        "import sys, numpy as np, octmonai.restoration.model as r\n"
        "np.save('out.npy', r.RestorerModel.load(None).predict(np.load('in.npy')))\n"
        "import platform\n"
        "assert 'torch' in sys.modules or platform.machine() != 'x86_64'"
    )
    plainest = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | plainest, check=True
    )
    expected = load_model(bundle_path(), "cpu").predict(features)
    assert np.allclose(np.load(tmp_path / "out.npy"), expected, atol=0.1)


def test_the_synthesizer_in_numba_agrees_with_torch(synthesizer):
    picture = np.random.default_rng(0).random((1, 71, 50), np.float32)
    quick, plain = (load_model(synthesizer, "cpu", q).predict(picture) for q in (True, False))
    assert abs(quick - plain).max() < 0.01


@pytest.mark.parametrize("helpers", [1, 3])
def test_helping_threads_change_no_value(helpers, monkeypatch):
    image, results = np.random.default_rng(0).random((451, 333), np.float32), []
    for spare in (0, helpers):
        monkeypatch.setattr("octmonai._kernels.unet.spare_cores", lambda spare=spare: spare)
        results.append(denoise(image))
    assert np.array_equal(*results)


def test_a_models_network_is_the_module_that_runs(codes, scanner):
    model = load_model(bundle_path(), "cpu")
    before = restore(codes[0], scanner, 4, model)
    model.network.head.bias[4:8] += 1  # e^3 times the unseen power, which is all of empty space
    assert np.median(restore(codes[0], scanner, 4, model) - before) > 3
