"""`demo`, `simulate`, `view`, `ui`, `bundles`, `upgrade` and `export`."""

from pathlib import Path
from typing import Any

from octmonai.cli.options import (
    Parser,
    add_command,
    add_follow,
    add_group,
    add_inputs,
    add_out,
    add_overwrite,
    add_pixel_um,
    add_recording,
    add_seed,
    add_series,
)
from octmonai.errors import InputError
from octmonai.locations import bundle_path

_EYES = {
    "retina": "a healthy macula",
    "nerve-head": "the optic nerve head",
    "drusen": "a macula with drusen",
    "fluid": "a macula with fluid in and under the retina",
}
_TISSUES = {
    "breast": "breast tissue with and without cancer",
    "chicken": "chicken skin and muscle",
    "twins": "two tissues that differ in birefringence alone",
}
_SIZES = {
    "subjects": "how many to simulate",
    "bscans": "B-scans in a recording",
    "alines": "A-lines in a B-scan",
    "samples": "samples in an A-line",
}


def register(commands: Any) -> None:
    parser = add_command(commands, "demo", demo)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("demo"),
        metavar="DIR",
        help="the folder to write; default: demo",
    )
    add_overwrite(parser)

    group = add_group(commands, "simulate", "Make fringes of a simulated sample.")
    for kind, summary in _EYES.items():
        parser = group.add_parser(kind, help=summary, description=f"Simulate fringes of {summary}.")
        parser.set_defaults(command=simulate, kind=kind)
        add_out(parser)
        _add_sizes(parser, bscans=200, alines=200, samples=1024)
        add_seed(parser)
    for kind, summary in _TISSUES.items():
        parser = group.add_parser(kind, help=summary, description=f"Simulate PS-OCT of {summary}.")
        parser.set_defaults(command=simulate_tissue, kind=kind)
        add_out(parser)
        _add_sizes(parser, subjects=12, bscans=8, alines=512, samples=512)
        if kind == "breast":
            parser.add_argument(
                "--foretold",
                type=float,
                default=0.5,
                metavar="SHARE",
                help="how much of the polarization the structure shows, 0 to 1; default: 0.5",
            )
        add_seed(parser)
    parser = add_command(group, "image", simulate_from_images)
    add_inputs(parser)
    add_series(parser)
    add_out(parser)
    add_seed(parser)

    parser = add_command(commands, "view", view)
    add_recording(parser)
    add_follow(parser)
    add_series(parser)
    add_pixel_um(parser)
    parser.add_argument(
        "--save", type=Path, metavar="FILE", help="keep a stream's every B-scan, as .octz"
    )
    parser.add_argument(
        "--port", type=int, default=0, metavar="N", help="on 127.0.0.1; default: a free one"
    )
    parser.add_argument(
        "--no-browser", dest="browser", action="store_false", help="only print the address"
    )
    add_overwrite(parser)

    parser = add_command(commands, "ui", ui)
    parser.add_argument(
        "--port", type=int, default=5000, metavar="N", help="on 127.0.0.1; default: 5000"
    )
    add_command(commands, "bundles", bundles)
    parser = add_command(commands, "upgrade", upgrade)
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="trained folders")

    parser = add_command(commands, "export", export)
    parser.add_argument(
        "model",
        nargs="+",
        metavar="MODEL",
        help="a trained folder, lowbit_restoration, speckle_denoising or csi_segmentation; for "
        "deploy, also models of polarization together with a classifier",
    )
    kinds = ["onnx", "torchscript", "mlflow", "deploy"]
    parser.add_argument(
        "--format",
        dest="kind",
        choices=kinds,
        required=True,
        help="the network alone (onnx, torchscript), or the whole job (mlflow, deploy)",
    )
    add_out(parser, "PATH", "a file for onnx and torchscript, and else a new folder")
    parser.add_argument(
        "--scanner", type=Path, metavar="YAML", help="deploy: for fringes that bring no profile"
    )
    parser.add_argument(
        "--classify",
        metavar="IMAGE",
        help="deploy: what the classifier was trained on, of dopu, retardation, dopu_overlay and "
        "retardation_overlay",
    )


def _add_sizes(parser: Parser, **defaults: int) -> None:
    for name, default in defaults.items():
        summary = f"{_SIZES[name]}; default: {default}"
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=summary)


def demo(out: Path) -> None:
    """Simulate a retina, then restore, denoise and score it."""
    import subprocess
    import sys

    # After an installation, another core compiles the networks while this one imports MONAI.
    silent: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    command = [sys.executable, "-P", "-m", "octmonai.studies.warm_up"]
    with subprocess.Popen(command, **silent) as warming:
        try:
            from octmonai.studies.demo import run_demo

            run_demo(out)
        finally:
            warming.terminate()


def simulate(**options: Any) -> None:
    from octmonai.simulate.volumes import simulate_eye

    simulate_eye(**options)


def simulate_tissue(**options: Any) -> None:
    from octmonai.simulate.cohorts import simulate_cohort

    simulate_cohort(**options)


def simulate_from_images(inputs: list[Path], series: int | None, out: Path, seed: int) -> None:
    """real B-scans, used as reflectivity maps"""
    from octmonai.io.recordings import open_images
    from octmonai.simulate.volumes import simulate_images

    images = open_images(inputs, series)
    simulate_images(
        out, map(images.levels.to_db, images), images.shape, images.metadata.spacing_um, seed
    )


def view(**options: Any) -> None:
    """Look through fringes or images in a browser, from files or as they arrive."""
    from octmonai.viewer import launch

    launch.view(**options)


def ui(port: int) -> None:
    """Open the MLflow UI on your runs, for this machine only."""
    from octmonai.tracking import serve_ui

    if not 0 < port < 2**16:
        raise InputError(f"there is no port {port}. Choose one from 1024 to 65535.")
    if status := serve_ui(port):
        raise InputError(f"MLflow's server stopped with status {status}. Its messages are above.")


def export(**options: Any) -> None:
    """Write a model for ONNX Runtime, TorchScript, MLflow or MONAI Deploy."""
    from octmonai.deploy.export import export_model

    print(*export_model(**options), sep="\n")


def upgrade(folders: list[Path]) -> None:
    """Give the model folders of an earlier release this one's configs. The weights stay."""
    from octmonai.models.saving import upgrade_bundle

    for folder in folders:
        print(f"{folder} is up to date. Its earlier configs are in {upgrade_bundle(folder)}")


def bundles() -> None:
    """Print the folder of the MONAI bundles."""
    print(bundle_path().parent)
