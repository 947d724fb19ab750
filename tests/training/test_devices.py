"""The choice of GPU and of how workers talk, with stand-ins for the hardware."""

from types import SimpleNamespace

import pytest
import torch

from octmonai import workers
from octmonai.models.hardware import default_device
from octmonai.training.parallel import _group_for


@pytest.mark.parametrize(("local_rank", "number"), [(None, 2), ("1", 1), ("3", 0)])
def test_the_callers_gpu_is_used_and_never_changed(local_rank, number, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: pytest.fail("the GPU was changed"))
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    if local_rank:
        monkeypatch.setenv("LOCAL_RANK", local_rank)
    assert default_device() == torch.device("cuda", number)


@pytest.mark.parametrize(("other", "backend"), [("B", "nccl"), ("A", None), (None, None)])
def test_nccl_is_only_for_workers_with_a_gpu_each(other, backend, monkeypatch):
    distributed = SimpleNamespace(
        is_nccl_available=lambda: True, new_group=lambda backend, timeout: backend
    )
    monkeypatch.setattr(workers, "group", lambda: distributed)
    monkeypatch.setattr(workers, "gathered", lambda own: [own, other])
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(uuid="A"))
    assert _group_for.__wrapped__(torch.device("cuda", 0)) == backend
