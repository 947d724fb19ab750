"""The Ignite engine that scores every method on every B-scan."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from monai.data import Dataset
from monai.engines import Evaluator

from octmonai import workers
from octmonai.data.transforms import CHECKED
from octmonai.errors import InputError
from octmonai.evaluation.baselines import fit_baselines
from octmonai.evaluation.plan import Plan
from octmonai.inference.restoration import Restored, restore_bscan
from octmonai.metrics import METRICS, psnr, uncertainty_scores
from octmonai.signal.display import to_picture

UNRESTORED, RESCALED, BLIND = "unrestored", "gain_offset", "blind"


@dataclass
class Example:
    """One B-scan at one bit depth, as pictures of its own size."""

    reference: np.ndarray
    pictures: dict[str, np.ndarray] = field(default_factory=dict)
    deviations: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class _Items:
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
        super().__init__(device, _Items(dataset), val_handlers=val_handlers, decollate=False)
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
        plain, example = batchdata["image"][0], Example(batchdata["label"][0])
        example.pictures[UNRESTORED] = plain
        results: dict[str, tuple[np.ndarray, Restored | None]] = {
            UNRESTORED: (plain, None),
            RESCALED: (self._baselines.rescaled(plain, bits), None),
            BLIND: (self._baselines.blind(plain.shape), None),
        }
        costs: dict[str, dict[str, float]] = {}
        for entry in self.plan.entries[bits]:
            began = time.perf_counter()
            restored = restore_bscan(
                batchdata["codes"][0], entry.scanner, entry.model, entry.texture_seed
            )
            costs[entry.name] = {"milliseconds": 1000 * (time.perf_counter() - began)}
            if entry.model.card.seconds is not None:
                costs[entry.name]["training_minutes"] = entry.model.card.seconds / 60
            example.pictures[entry.name] = to_picture(restored.image, scanner)
            if restored.deviation is not None and entry.texture_seed is None:
                example.deviations[entry.name] = restored.deviation[scanner.shown]
            # A picture model is scored on its own output, if that shows the same range.
            same = (entry.scanner.display_db, entry.scanner.shown) == (
                scanner.display_db,
                scanner.shown,
            )
            results[entry.name] = example.pictures[entry.name], restored if same else None

        for name, (picture, source) in results.items():
            own = picture if source is None or source.picture is None else source.picture
            pair = self.resize({"pred": own, "label": example.reference})
            row = {"method": name, "bits": bits, "bscan": index}
            row |= {key: metric(pair["pred"], pair["label"]) for key, metric in METRICS.items()}
            row["native_psnr"] = psnr(picture, example.reference)
            if name in example.deviations:
                error_db = (picture - example.reference) * np.ptp(scanner.display)
                row |= uncertainty_scores(error_db, example.deviations[name])
            self.rows.append(row | costs.get(name, {}))
        if index == self.plan.scored[len(self.plan.scored) // 2]:
            self.examples[bits] = example
        return {}
