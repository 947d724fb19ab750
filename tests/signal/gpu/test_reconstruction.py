"""The GPU's code, on the CPU and on a GPU if there is one."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import octmonai
from octmonai import InputError, Scanner
from octmonai.signal.gpu import transform, volumes
from octmonai.signal.reconstruction import reconstruct

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)], scope="module")
def device(request):
    return torch.device(request.param)


@pytest.fixture
def no_fallback(monkeypatch):
    monkeypatch.delattr(volumes.reconstruction, "reconstruct")


def assert_close(found, expected):
    assert found.shape == expected.shape and found.dtype == np.float32
    assert abs(found - expected)[expected > np.percentile(expected, 10)].max() < 0.01


@given(st.integers(16, 700), st.integers(8, 40), st.floats(-0.3, 0.3), st.booleans())
def test_any_size_agrees_with_the_cpu(device, samples, alines, chirp, flip):
    u = np.linspace(-1, 1, samples)
    resample = (u + chirp * (u**2 - 1) + 1) / 2 * (samples - 1)
    scanner = Scanner(
        samples=samples, bit_depth=12, resample=resample, phase=9 * u**2, flip_depth=flip
    )
    codes = np.random.default_rng(0).integers(0, 4096, (alines, samples), np.uint16)
    assert_close(volumes.reconstruct_on(device, codes, scanner, None), reconstruct(codes, scanner))


@pytest.mark.parametrize("bits", [None, 5])
@pytest.mark.parametrize(
    ("keys", "stored"),
    [
        ({}, lambda codes: codes),
        ({}, np.float32),
        ({"background": "none"}, lambda codes: codes),
        ({"background": "mean"}, lambda codes: codes),
        ({"shift": 4}, lambda codes: np.float32(codes.clip(0, 4094) * 16 + codes % 7)),
        ({"reference": np.linspace(900, 1100, 1024)}, lambda codes: codes),
        ({"signed": True, "shift": 4}, lambda codes: (codes.astype(np.int16) - 2048) * 16 + 3),
    ],
)
def test_chunks_junk_and_storage_agree_with_the_cpu(
    device, codes, scanner, keys, stored, bits, monkeypatch, no_fallback
):
    monkeypatch.setattr(volumes, "CHUNK", 3 * codes[0].size)
    monkeypatch.setattr(transform, "_fused", lambda step: step)
    codes, scanner = codes[:7].copy(), scanner.replace(**keys)
    codes[2, 5] = 4095
    values, expected = stored(codes), reconstruct(stored(codes), scanner, bits)
    assert_close(volumes.reconstruct_on(device, values, scanner, bits), expected)
    kept = volumes.reconstruct_on(device, torch.from_numpy(values).to(device), scanner, bits)
    assert kept.device.type == device.type
    assert_close(kept.cpu().numpy(), expected)
    assert np.array_equal(values, stored(codes))


def test_the_users_tf32_switch_is_left_as_it_was(device, codes, scanner, no_fallback):
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        images = volumes.reconstruct_on(device, codes, scanner, None)
        assert matmul.fp32_precision == "tf32"
    finally:
        matmul.fp32_precision = before
    assert_close(images, reconstruct(codes, scanner))


def test_the_steps_that_are_fused_are_whole_graphs(codes, scanner, monkeypatch, no_fallback):
    monkeypatch.setattr(volumes, "CHUNK", codes[0].size)
    monkeypatch.setattr(transform, "_fused", torch.compile(backend="eager", fullgraph=True))
    found = volumes.reconstruct_on(torch.device("cpu"), torch.tensor(codes[:4]), scanner, 5)
    assert_close(found.numpy(), reconstruct(codes[:4], scanner, 5))


def test_other_layouts_and_bad_values_go_to_the_cpu(device, codes, scanner):
    for other in (scanner.replace(bidirectional=True), scanner.replace(repeats=2)):
        found = volumes.reconstruct_on(device, torch.tensor(codes).to(device), other, None)
        assert np.array_equal(found.cpu(), reconstruct(codes, other))
    for value, message in ((4096, "beyond the range"), (np.nan, "NaN")):
        spoilt = np.float32(codes)
        spoilt[-1, -1, -1] = value
        with pytest.raises(InputError, match=message):
            volumes.reconstruct_on(device, spoilt, scanner, None)


@needs_gpu
def test_a_gpu_is_used_without_being_asked_for(codes, scanner, no_fallback):
    large = np.tile(codes, (40, 1, 1))
    expected = np.tile(reconstruct(codes, scanner), (40, 1, 1))
    assert_close(octmonai.reconstruct(large, scanner), expected)
    assert_close(octmonai.reconstruct(torch.tensor(large).cuda(), scanner).cpu().numpy(), expected)
    assert octmonai.load_model(octmonai.locations.bundle_path()).device.type == "cuda"
