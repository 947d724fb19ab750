"""The Ignite engine that scores every method on every B-scan."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from monai.data import Dataset
from monai.engines import Evaluator

from octmonai import workers
from octmonai.data.transforms import CHECKED
from octmonai.errors import InputError
from octmonai.evaluation.figures import Example
from octmonai.evaluation.summary import BLIND, RESCALED, UNRESTORED
from octmonai.metrics import METRICS, psnr, uncertainty_scores
from octmonai.restoration.baselines import fit_baselines
from octmonai.restoration.plan import Plan
from octmonai.signal.display import to_picture


@dataclass(frozen=True)
class _WorkerItems:
    """This worker's items as they are: a loader would turn their arrays into batches of tensors."""

    dataset: Dataset

    def __len__(self) -> int:
        return len(self._own)

    @property
    def _own(self) -> range:
        return range(workers.rank(), len(self.dataset), workers.count())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self.dataset[index] for index in self._own)


class RestorationEvaluator(Evaluator):
    """Items hold low-bit `"codes"`, and the pictures `"image"` (unrestored) and `"label"`.

    `resize` brings `"pred"` and `"label"` to the size at which the scores are taken. A run leaves
    a row for each B-scan, bit depth and method in `rows`, and the middle B-scan in `examples`.
    """

    def __init__(
        self,
        device: torch.device | str,
        plan: Plan,
        dataset: Dataset,
        resize: Callable[[dict], dict],
        val_handlers: list[Any] | None = None,
    ) -> None:
        if len(dataset) == 0:
            raise InputError("there is no B-scan to score. Give a recording with more of them.")
        super().__init__(device, _WorkerItems(dataset), val_handlers=val_handlers, decollate=False)
        self.plan, self.resize = plan, resize
        self.logger.disabled = True

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        self.rows: list[dict[str, Any]] = []
        self.examples: dict[int, Example] = {}
        self._baselines = fit_baselines(self.plan)
        if len(self.data_loader):  # type: ignore[arg-type]
            super().run(global_epoch)
        shares = workers.gathered((self.rows, self.examples))
        rows = (row for own, _ in shares for row in own)
        self.rows = sorted(rows, key=lambda row: (row["bscan"], row["bits"]))
        self.examples = dict(sorted(pair for _, own in shares for pair in own.items()))

    def _iteration(self, engine: Any, batchdata: dict[str, Any]) -> dict:
        bits, index, scanner = batchdata["bits"], batchdata[CHECKED], self.plan.scanner
        plain, reference = batchdata["image"][0], batchdata["label"][0]
        example = Example(reference, {UNRESTORED: plain}, {})

        def score(method: str, picture: np.ndarray, unenlarged: np.ndarray | None = None) -> dict:
            own = picture if unenlarged is None else unenlarged
            pair = self.resize({"pred": own, "label": reference})
            row = {"method": method, "bits": bits, "bscan": index}
            row |= {key: metric(pair["pred"], pair["label"]) for key, metric in METRICS.items()}
            return row | {"native_psnr": psnr(picture, reference)}

        self.rows += [
            score(UNRESTORED, plain),
            score(RESCALED, self._baselines.rescaled(plain, bits)),
            score(BLIND, self._baselines.blind(plain.shape)),
        ]
        for entry in self.plan.entries[bits]:
            began = time.perf_counter()
            restored = entry.restore(batchdata["codes"][0], index)
            costs = {"milliseconds": 1000 * (time.perf_counter() - began)}
            if entry.training_seconds is not None:
                costs["training_minutes"] = entry.training_seconds / 60
            example.pictures[entry.name] = picture = to_picture(restored.image, scanner)
            # A picture model is scored on its own output, if that shows the same range.
            same = entry.scanner.display == scanner.display and entry.scanner.shown == scanner.shown
            row = score(entry.name, picture, restored.picture if same else None)
            if restored.deviation is not None and not entry.textured:
                example.deviations[entry.name] = deviation = restored.deviation[scanner.shown]
                error_db = (picture - reference) * np.ptp(scanner.display)
                row |= uncertainty_scores(error_db, deviation)
            self.rows.append(row | costs)
        if index == self.plan.scored[len(self.plan.scored) // 2]:
            self.examples[bits] = example
        return {}
