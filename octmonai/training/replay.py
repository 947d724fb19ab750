"""A training step as a CUDA graph: recorded once, and then replayed without Python.

A small network's step is a thousand tiny kernels, and launching them takes longer than running
them. But a graph repeats only what the GPU did, with the same numbers at the same addresses. So a
step is recorded only once it has been seen to do nothing else, and its replay is checked.
"""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from octmonai import workers
from octmonai.errors import InputError, note

Step = Callable[[Tensor, Tensor], Tensor]

WARM_UP = 3  # steps, in which optimisers make their state and cuDNN picks its kernels
_WATCH_EVERY = 2000
_REMEDY = "Set OCTMONAI_CUDA_GRAPH=0 to train without a CUDA graph."
_READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class CudaGraph:
    """All that needs a GPU."""

    def __init__(self, device: torch.device) -> None:
        self._stream, self._graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """The default stream cannot be recorded, and the warm-up must use the one that is."""
        usual = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            yield
        usual.wait_stream(self._stream)

    def record(self, work: Callable[[], Tensor]) -> Tensor:
        """Runs nothing. Returns the tensor that each replay will fill."""
        gc.collect()  # an earlier run's graph must not be freed in the middle of this
        with torch.cuda.graph(self._graph, stream=self._stream):
            return work()

    def replay(self) -> None:
        self._graph.replay()


def graph_for(device: torch.device) -> CudaGraph | None:
    """None for several workers too, since they meet in the middle of each step."""
    wanted = os.environ.get("OCTMONAI_CUDA_GRAPH") != "0" and workers.count() == 1
    return CudaGraph(device) if wanted and device.type == "cuda" else None


class ReplayedStep:
    """Does what `step(image, label)` does on `device`, by replaying a graph if that is safe.

    Every call is one real step, so the warm-up leaves no trace. `state()` gives each tensor that
    the step changes. The result is valid until the next call.
    """

    def __init__(
        self,
        step: Step,
        device: torch.device,
        state: Callable[[], list[Tensor]],
        optimizers: Sequence[torch.optim.Optimizer],
    ) -> None:
        self._step, self._device, self._state, self._optimizers = step, device, state, optimizers
        self._graph = graph_for(device)
        self._inputs: list[Tensor] = []
        self._trace: list[Any] = []
        self._calls = self.replays = 0
        groups = (group for optimizer in optimizers for group in optimizer.param_groups)
        if self._graph and not all(g.get("fused") or g.get("capturable") for g in groups):
            self._give_up("its optimiser is neither fused nor capturable")

    def __call__(self, *batch: Tensor) -> Tensor:
        if not self._graph:
            return self._step(*(part.to(self._device) for part in batch))
        with self._graph.aside():
            self._inputs = self._inputs or [part.to(self._device, copy=True) for part in batch]
            if list(map(_form, batch)) != list(map(_form, self._inputs)):
                return self._step(*(part.to(self._device) for part in batch))
            for place, part in zip(self._inputs, batch, strict=True):
                place.copy_(part)
            return self._on_inputs(self._graph)

    def _on_inputs(self, graph: CudaGraph) -> Tensor:
        self._calls += 1
        if self._calls <= WARM_UP:
            return self._warm_up(graph)
        if self._calls == WARM_UP + 1:
            return self._compare(graph)
        if self._calls % _WATCH_EVERY == 0:
            result, trace, _ = self._watched()
            if trace != self._trace:
                raise InputError(f"the training step has changed since it was recorded. {_REMEDY}")
            return result
        graph.replay()
        self.replays += 1
        return self._result

    def _watched(self) -> tuple[Tensor, list[Any], str | None]:
        with _Watcher(self._inputs[0].device) as watcher:
            result = self._step(*self._inputs)
        return result, [*watcher.trace, *map(Tensor.data_ptr, self._state())], watcher.obstacle

    def _warm_up(self, graph: CudaGraph) -> Tensor:
        before = self._trace
        result, self._trace, obstacle = self._watched()
        if self._calls == WARM_UP:
            if obstacle or self._trace != before:
                self._give_up(obstacle or "no two steps are alike")
            else:
                self._record(graph)
        return result

    def _record(self, graph: CudaGraph) -> None:
        # Fused Adam asks for this flag while it is recorded, and warns of it at any other time.
        groups = [g for o in self._optimizers for g in o.param_groups if not g.get("capturable")]
        for group in groups:
            group["capturable"] = True
        try:
            self._result = graph.record(lambda: self._step(*self._inputs))
        except RuntimeError as error:  # after which PyTorch's CUDA state cannot be trusted
            cause = str(error).partition("\n")[0]
            raise InputError(f"the training step cannot be recorded ({cause}). {_REMEDY}") from None
        for group in groups:
            group["capturable"] = False

    def _compare(self, graph: CudaGraph) -> Tensor:
        """Take this step both ways, from one state and seed, and keep the ordinary one."""
        seed, start = torch.initial_seed(), self._snapshot()
        torch.manual_seed(seed)
        graph.replay()
        replayed_result, replayed = self._result.clone(), self._snapshot()
        for place, value in zip(self._state(), start, strict=True):
            place.copy_(value)
        torch.manual_seed(seed)
        result = self._step(*self._inputs)
        same_losses = torch.allclose(replayed_result, result, rtol=0.01, atol=1e-4)
        if not (same_losses and _same_change(start, replayed, self._snapshot())):
            self._give_up("its replay gives another result")
        return result

    def _snapshot(self) -> list[Tensor]:
        return [value.to("cpu", copy=True) for value in self._state()]

    def _give_up(self, cause: str) -> None:
        note(f"Training is slower than it could be: the step is no CUDA graph, because {cause}.")
        self._graph = None


class _Watcher(TorchDispatchMode):
    """Lists the operations that run, and finds one that a graph could not repeat."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device
        self.trace: list[Any] = []
        self.obstacle: str | None = None

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if func.namespace == "profiler":
            return result
        values = tree_leaves([args, kwargs, result])
        self.trace.append((func, [_form(v) if isinstance(v, Tensor) else repr(v) for v in values]))
        # `lift_fresh` is `torch.tensor`. Kernels leave empty tensors on the CPU as placeholders.
        elsewhere = (
            isinstance(v, Tensor) and v.numel() and v.device != self.device for v in values
        )
        if _READS_VALUES & set(func.tags) or "lift_fresh" in str(func) or any(elsewhere):
            self.obstacle = f"{func} needs the CPU"
        return result


def _form(tensor: Tensor) -> tuple[torch.Size, torch.dtype]:
    return tensor.shape, tensor.dtype


def _same_change(start: list[Tensor], first: list[Tensor], second: list[Tensor]) -> bool:
    """Kernels add in no fixed order, so a gradient that should be 0 differs freely. Hence nine in
    ten of the tensors that change must agree, each to a tenth of its change."""
    agree = [
        bool((a.float() - b.float()).norm() <= 0.1 * (b.float() - origin.float()).norm())
        for origin, a, b in zip(start, first, second, strict=True)
        if not (torch.equal(origin, a) and torch.equal(origin, b))
    ]
    return sum(agree) >= 0.9 * len(agree)
