"""Remake the results of both papers, on simulated data or on your own.

    python scripts/reproduce_papers.py --size trial --out trial    # to see that all of it runs
    python scripts/reproduce_papers.py --minutes 120 --out papers

The same command resumes, and OUT/report.html links to each result. Neither paper's data is
public, so the figures compare the methods; they are not the papers' own.
"""

import argparse
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from octmonai.classification.networks import Classifier, load_imagenet
from octmonai.cli.options import Parser, add_out
from octmonai.cli.polarization import VALUES, add_values, add_weights
from octmonai.cli.studies import add_size
from octmonai.errors import InputError, print_errors_as_one_line, print_notes
from octmonai.evaluation.rendering import REPORT, write_report
from octmonai.io.atomic import staging
from octmonai.io.recordings import open_recording
from octmonai.locations import SEGMENTATION, bundle_path, overlays
from octmonai.studies.bits import study_bits
from octmonai.studies.folder import log_methods, open_study
from octmonai.studies.generalisation import open_regions, simulated_region, study_generalisation
from octmonai.studies.polarization import open_tissues, study_polarization
from octmonai.studies.restorers import score_models, train_method
from octmonai.studies.sizes import SIZES, TRIAL

# Each is a method of `Papers`, and a folder of the output.
STEPS = {
    "depths": ("First paper, Table 1 and Figures 3, 5 and 6", "pix2pix at each bit depth"),
    "methods": ("First paper, Figures 7 to 9", "every method at 4, 5 and 6 bits"),
    "generalisation": ("First paper, Figures 10 and 11", "the optic nerve head"),
    "choroid": ("First paper, Figures 12 and 13", "the choroid-sclera interface"),
    "true_choroid": ("Beyond the first paper", "that interface against the simulator's truth"),
    "converters": ("Beyond the first paper", "converter designs, and the fewest bits"),
    "polarization": ("Second paper", "SSIM, ablations, ROC curves, t-SNE and a second scanner"),
}
NETWORKS = 31  # 7 for the depths, 5 for the methods, 4 for generalisation and 15 for polarization
EVERY_DEPTH, COMPARED = [3, 4, 5, 6, 7, 8], [4, 5, 6]


class Papers:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.out = options, options.out
        self.size = SIZES[options.size].with_minutes(options.minutes)
        if options.minutes:
            self.size = self.size.with_minutes(options.minutes / NETWORKS)
        self.stored = {key: getattr(options, key) for key in VALUES}

    def run(self) -> None:
        options = self.options
        steps = [step for step in STEPS if step in (options.steps or STEPS)]
        if options.fringes and not options.steps:
            steps.remove("true_choroid")
        with open_study(self.out, "papers", self._checked_settings(steps)):
            for number, step in enumerate(steps, 1):
                print(f"Step {number} of {len(steps)}. {': '.join(STEPS[step])}", flush=True)
                if not (self.out / step / REPORT).is_file():
                    getattr(self, step)(self.out / step)
                done = [name for name in STEPS if (self.out / name / REPORT).is_file()]
                with staging(self.out) as stage:
                    write_report(stage, "papers.html", steps=STEPS, done=done, size=self.size)
        print(f"Open {self.out / REPORT}, or compare the methods in `octmonai ui`.")

    def depths(self, folder: Path) -> None:
        log_methods(score_models(self._by_depth, folder, **self._data), folder.name)

    def methods(self, folder: Path) -> None:
        papers = [model for name in overlays() for model in self._train(name, COMPARED)]
        models = [*papers, bundle_path(), *self._train("restorer", COMPARED)]
        log_methods(score_models(models, folder, bits=COMPARED, **self._data), folder.name)

    def generalisation(self, folder: Path) -> None:
        options = self.options
        own = (options.fringes, options.nerve_head, options.scanner) if options.nerve_head else ()
        study_generalisation(folder, self.size, *own)

    def choroid(self, folder: Path) -> None:
        score_models(self._by_depth, folder, SEGMENTATION, **self._data)

    def true_choroid(self, folder: Path) -> None:
        truth = self._data["dataset_dir"] / "boundaries.csv"
        score_models(self._by_depth, folder, SEGMENTATION, truth=truth, **self._data)

    def converters(self, folder: Path) -> None:
        recording = open_recording(self._data["dataset_dir"], self._data["scanner"])
        study_bits(recording, folder, [4, 6] if self.size.name == TRIAL.name else None)

    def polarization(self, folder: Path) -> None:
        own = self.options.polarization, self.options.second, self.options.weights
        study_polarization(folder, self.size, *own, **self.stored)

    def _checked_settings(self, steps: Sequence[str]) -> dict[str, Any]:
        """Everything is opened now, so that a mistake does not show after an hour."""
        options, settings = self.options, self.size.settings
        if not options.fringes and (extra := options.nerve_head or options.scanner):
            raise InputError(f"{extra} goes with your own fringes of a macula. Give --fringes.")
        if options.fringes and "true_choroid" in steps:
            raise InputError("true_choroid needs simulated fringes. Leave it out of --steps.")
        if options.fringes:
            settings["fringes"] = open_recording(options.fringes, options.scanner).fingerprint()
        if options.nerve_head:
            _, nerve_head = open_regions(options.fringes, options.nerve_head, options.scanner)
            settings["nerve_head"] = nerve_head.fingerprint()
        tissues = open_tissues(options.polarization, options.second, self.stored)
        if "polarization" in steps:
            load_imagenet(Classifier(), options.weights)
        return settings | {name: data.fingerprint() for name, data in tissues.items()}

    @cached_property
    def _data(self) -> dict[str, Any]:
        if self.options.fringes:
            return {"dataset_dir": self.options.fringes, "scanner": self.options.scanner}
        folder = simulated_region(self.out / "data", "macula", self.size)
        return {"dataset_dir": folder, "scanner": folder / "scanner.yaml"}

    @cached_property
    def _by_depth(self) -> list[Path]:
        papers = [model for bits in EVERY_DEPTH for model in self._train("pix2pix", [bits])]
        return [*papers, bundle_path(), *self._train("restorer", EVERY_DEPTH)]

    def _train(self, method: str, bits: list[int]) -> list[Path]:
        return train_method(method, self.out / "models", bits, self.size, **self._data)


def parse_options() -> argparse.Namespace:
    parser = Parser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_out(parser)
    add_size(parser, f"shared equally by the {NETWORKS} networks of all the steps")
    summary = f"some of {', '.join(STEPS)}; default: all"
    parser.add_argument("--steps", nargs="+", choices=STEPS, metavar="STEP", help=summary)
    for flag, metavar, summary in (
        ("fringes", "DATA", "full-depth fringes of a macula; default: simulated"),
        ("nerve-head", "DATA", "the same of an optic nerve head, in another folder"),
        ("scanner", "YAML", "default: scanner.yaml beside the fringes"),
        ("polarization", "CSV", "a manifest of PS-OCT images; default: simulated"),
        ("second", "CSV", "another tissue, also seen by an ordinary scanner"),
    ):
        parser.add_argument(f"--{flag}", type=Path, metavar=metavar, help=summary)
    add_weights(parser)
    add_values(parser)
    return parser.parse_args()


if __name__ == "__main__":
    print_errors_as_one_line()
    print_notes()
    Papers(parse_options()).run()
