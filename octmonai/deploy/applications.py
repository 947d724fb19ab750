"""The three applications. Each is a chain of operators that call the package's functions."""

import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from monai.deploy.core import Application

from octmonai.cli.options import Parser, add_pixel_um, add_series
from octmonai.cli.polarization import add_intensity
from octmonai.deploy.deliveries import (
    Delivery,
    delivered_fringes,
    delivered_images,
    open_delivered,
    results_of,
)
from octmonai.deploy.matching import PROFILE
from octmonai.deploy.operators import FunctionOperator, Job, SourceOperator
from octmonai.deploy.synthesis_dicom import save_synthetic
from octmonai.io.images import IMAGE_SUFFIXES
from octmonai.io.recordings import Images, Recording
from octmonai.io.recordings.images import open_intensity
from octmonai.models.model import Model
from octmonai.polarization.cohorts import stated_levels
from octmonai.restoration.files import RestorationWriter
from octmonai.segment.dicom import open_series, save_layers
from octmonai.segment.model import Layers


class Setting(NamedTuple):
    home: Path  # the application's own folder
    input: Path
    output: Path
    models: list[Model]
    classified: str | None
    options: dict[str, Any]  # those that the application added


class Chain(Application):
    """Takes each delivery through `steps`, an operator to each."""

    def __init__(
        self, setting: Setting, deliveries: Sequence[Delivery], *steps: Callable[[Job], Any]
    ) -> None:
        super().__init__([sys.executable, sys.argv[0]])
        self.setting, self.steps = setting, steps
        self.jobs = [Job(delivery) for delivery in deliveries]

    def compose(self) -> None:
        operators = [FunctionOperator(self, step, step is self.steps[-1]) for step in self.steps]
        for first, second in pairwise([SourceOperator(self, self.jobs), *operators]):
            self.add_flow(first, second)


class RestorationApplication(Chain):
    """Restore raw fringes or .octz files into ophthalmic DICOM."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting, delivered_fringes(setting.input), self.read, self.restore)

    @staticmethod
    def add_options(parser: Parser) -> None:
        parser.add_argument(
            "--scanner", type=Path, metavar="YAML", help="default: the input's, or the exported"
        )
        parser.add_argument("--laterality", choices=["L", "R"], help="which eye all inputs show")

    def read(self, job: Job) -> Recording:
        scanner, exported = self.setting.options["scanner"], self.setting.home / PROFILE
        return open_delivered(job.delivery.paths[0], scanner, exported)

    def restore(self, job: Job) -> None:
        model, side = self.setting.models[0], self.setting.options["laterality"]
        with results_of(job.delivery, self.setting.output) as folder:
            writer = RestorationWriter(folder / "restored.dcm", laterality=side)
            writer.write(job, model.infer(job.value))


class SegmentationApplication(Chain):
    """Segment the retina and choroid of OCT DICOM, and report the choroid's thickness."""

    def __init__(self, setting: Setting) -> None:
        deliveries = delivered_images(setting.input)
        super().__init__(setting, deliveries, self.read, self.segment, self.write)

    @staticmethod
    def add_options(parser: Parser) -> None:
        add_pixel_um(parser)

    def read(self, job: Job) -> Images:
        return open_series(job.delivery.paths)

    def segment(self, job: Job) -> Layers:
        return (
            self.setting.models[0]
            .infer(job.value, pixel_um=self.setting.options["pixel_um"])
            .details
        )

    def write(self, job: Job) -> None:
        with results_of(job.delivery, self.setting.output) as folder:
            save_layers(job.value, folder)


class PolarizationApplication(Chain):
    """Estimate SYNTHETIC polarization contrast from intensity images, and classify it."""

    def __init__(self, setting: Setting) -> None:
        deliveries = delivered_images(setting.input, IMAGE_SUFFIXES)
        super().__init__(setting, deliveries, self.read, self.synthesize_and_classify)
        options = setting.options
        self.optics = {key: options[key] for key in ("pixel_um", "wavelength_nm")}
        self.stated = stated_levels(options["intensity_scale"], options["intensity_range"])

    @staticmethod
    def add_options(parser: Parser) -> None:
        add_series(parser)
        add_intensity(parser)

    def read(self, job: Job) -> Images:
        return open_intensity(job.delivery.paths, self.setting.options["series"])

    def synthesize_and_classify(self, job: Job) -> None:
        """One operator, so that B-scans stream from the one network to the other."""
        models, classified = self.setting.models, self.setting.classified
        with results_of(job.delivery, self.setting.output) as folder:
            save_synthetic(job.value, folder, models, classified, stated=self.stated, **self.optics)


APPLICATIONS: dict[str, Any] = {
    "restoration": RestorationApplication,
    "segmentation": SegmentationApplication,
    "polarization": PolarizationApplication,
}
