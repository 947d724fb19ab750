"""The operators: one that hands out the inputs, and one that calls a function on each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from monai.deploy.conditions import CountCondition
from monai.deploy.core import Operator

from octmonai.deploy.deliveries import Delivery
from octmonai.io.each import report_failure


@dataclass
class Job:
    """The message between operators: an input, and what the last operator made of it."""

    delivery: Delivery
    value: Any = None
    done: bool = False
    failed: bool = False


class SourceOperator(Operator):
    """Emits one job at each tick."""

    def __init__(self, fragment: Any, jobs: Sequence[Job]) -> None:
        self._waiting = iter(jobs)
        super().__init__(fragment, CountCondition(fragment, len(jobs)), name="inputs")

    def setup(self, spec: Any) -> None:
        spec.output("job")

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        op_output.emit(next(self._waiting), "job")


class FunctionOperator(Operator):
    """Replaces a job's value by `function(job)`, and passes it on unless it is the `last`."""

    def __init__(self, fragment: Any, function: Callable[[Job], Any], last: bool) -> None:
        self._function, self._last = function, last
        super().__init__(fragment, name=function.__name__)

    def setup(self, spec: Any) -> None:
        spec.input("job")
        if not self._last:
            spec.output("job")

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        job = op_input.receive("job")
        try:
            job.value = self._function(job)
        except Exception as error:  # which would stop the graph, and with it the other inputs
            report_failure(job.delivery.paths[0], error)
            job.value, job.failed = None, True
            return
        job.done = self._last
        if not self._last:
            op_output.emit(job, "job")
