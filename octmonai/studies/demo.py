"""The whole job, on a simulated retina."""

from pathlib import Path

from matplotlib.figure import Figure

from octmonai import restore
from octmonai.bundle import run_bundle
from octmonai.denoising.files import DenoisingWriter
from octmonai.denoising.model import DenoiserModel, denoise
from octmonai.evaluation.rendering import encode
from octmonai.io.atomic import atomic, check_empty
from octmonai.io.overwriting import overwriting
from octmonai.io.recordings import Recording, open_recording
from octmonai.locations import RESTORATION, config_files
from octmonai.restoration.files import RestorationWriter
from octmonai.restoration.model import FringeModel
from octmonai.signal.display import to_picture
from octmonai.signal.reconstruction import reconstruct
from octmonai.simulate.volumes import simulate_eye

BITS = 5
_MARK = ".octmonai-demo"


def run_demo(out: Path) -> None:
    if not (out / _MARK).exists():
        check_empty(out)
        with atomic(out / _MARK) as mark:
            mark.touch()
    with overwriting():
        _run(out)


def _run(out: Path) -> None:
    given = {"dataset_dir": out / "data/fringes.npy", "scanner": out / "data/scanner.yaml"}
    print("1/4 Simulating 12-bit fringes of a retina", flush=True)
    simulate_eye(out / "data", bscans=25)
    recording = open_recording(given["dataset_dir"], given["scanner"])
    print(f"2/4 Restoring from {BITS} bits", flush=True)
    restored = FringeModel.load(None).infer(recording, BITS, uncertainty=True)
    RestorationWriter(out / "restored.nii", out / "uncertainty.nii").write(None, restored)
    print("3/4 Denoising", flush=True)
    DenoisingWriter(out / "denoised.nii").write(
        None, DenoiserModel.load(None).infer(recording, BITS)
    )
    with atomic(out / "demo.jpg") as picture:
        picture.write_bytes(_picture(recording))
    print("4/4 Scoring against the 12-bit images", flush=True)
    run_bundle(config_files(RESTORATION, "evaluate"), output_dir=out, **given)
    print(
        f"The picture is {out / 'demo.jpg'}. To look through the scan: octmonai view "
        f"{given['dataset_dir']}"
    )


def _picture(recording: Recording) -> bytes:
    """The B-scan through the fovea."""
    scanner, codes = (
        recording.scanner.replace(depth_range=(60, 440)),
        recording[len(recording) // 2],
    )
    images = {
        f"{BITS} bits": reconstruct(codes, scanner, BITS),
        "restored": restore(codes, scanner, BITS),
        "restored and denoised": denoise(codes, scanner, BITS),
        f"{scanner.bits} bits": reconstruct(codes, scanner),
    }
    figure = Figure(figsize=(12.8, 3.9), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, 4), images.items(), strict=True):
        axes.imshow(to_picture(image, scanner), cmap="gray", vmin=0, vmax=1, aspect="auto")
        axes.set(title=title, xticks=[], yticks=[])
    return encode(figure, "jpeg")
