"""Generators of synthetic contrast, trained so that none has seen the subjects it is used on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from octmonai.bundle import run_bundle
from octmonai.data.subjects import rotations
from octmonai.io.atomic import atomic
from octmonai.io.manifest import PARTS, write_manifest
from octmonai.io.recordings.scans import Split
from octmonai.locations import SYNTHESIS, config_files
from octmonai.polarization.cohorts import PolarizationSet
from octmonai.polarization.model import Estimate, SynthesisModel
from octmonai.polarization.scores import LOOKUP, Item, Method, fit_lookup
from octmonai.studies.sizes import Size

DEFAULT, PAPER = "synthesizer", "pix2pix"
ENOUGH_SUBJECTS = 24


@dataclass(frozen=True)
class Generators:
    """Trains into `folder`, with the bundle's overrides in `options`."""

    data: PolarizationSet
    folder: Path
    size: Size
    options: dict[str, Any]

    @cached_property
    def folds(self) -> list[Split]:
        """Half of the subjects are held out. When they are few, each third is in turn."""
        everything = range(len(self.data))
        if len({case.subject for case in self.data.cases}) < ENOUGH_SUBJECTS:
            return rotations(self.data, everything, 3)
        return rotations(self.data, everything, 2, validation=0.06)[1:]

    @property
    def held_out(self) -> list[int]:
        return sorted(index for fold in self.folds for index in fold.test)

    @property
    def description(self) -> str:
        subjects = len({case.subject for case in self.data.cases})
        tested = len({self.data.case_of[index].subject for index in self.held_out})
        how = f"{tested} are held out" if len(self.folds) == 1 else "each third is held out in turn"
        return f"{len(self.data)} B-scans of {subjects} subjects, of whom {how}"

    def cross_fitted(self, method: str, variant: str = "", **overrides: Any) -> Method:
        """Answers for each held-out B-scan with the models of the fold that held it out."""
        by_bscan: dict[int, Method] = {}
        for number, fold in enumerate(self.folds):
            if method == LOOKUP:
                own = fit_lookup(self.data, fold.train)
            else:
                name = f"{variant}_fold{number}".lstrip("_")
                own = self.trained(method, name, self._manifests[number], **overrides)
            by_bscan |= dict.fromkeys(fold.test, own)
        return lambda item: by_bscan[item["bscan"]](item)

    def trained(self, method: str, variant: str, source: Path, **overrides: Any) -> Method:
        """One model for every contrast, or the paper's one for each."""
        configs, folders = config_files(SYNTHESIS, "train", method), []
        contrasts: Sequence[str | None] = self.data.contrasts if method == PAPER else [None]
        steps: dict[str, Any] = {}
        if method == PAPER and self.size.paper_steps:
            steps = {"max_minutes": None, "epochs": 5, "epoch_length": self.size.paper_steps // 5}
        for contrast in contrasts:
            folders.append(self.folder / "_".join(filter(None, (method, contrast, variant))))
            print(f"Training {folders[-1]}", flush=True)
            given = {"dataset_dir": source, "output_dir": folders[-1], "contrast": contrast}
            run_bundle(
                configs, **given | self.options | self.size.options(method) | steps | overrides
            )
        # Loaded when first needed, so that no model is held while others train.
        load = cache(SynthesisModel.load)

        def apply(item: Item) -> dict[str, Estimate]:
            found = (load(folder).estimate(item["image"][0]) for folder in folders)
            return {name: value for each in found for name, value in each.items()}

        return apply

    @cached_property
    def _manifests(self) -> list[Path]:
        """One for each fold, which gives every subject's part."""
        paths = [self.folder / f"fold{number}.csv" for number in range(len(self.folds))]
        for path, fold in zip(paths, self.folds, strict=True):
            parts = {self.data.case_of[n].subject: p for p in PARTS for n in getattr(fold, p)}
            cases = (case._replace(part=parts[case.subject]) for case in self.data.cases)
            with atomic(path) as target:
                write_manifest(target, cases)
        return paths
