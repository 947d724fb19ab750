"""The whole job, on a simulated retina."""

import shutil
from pathlib import Path

import numpy as np

from octmonai.bundle import run_bundle
from octmonai.evaluation.figures import Example, draw_comparison
from octmonai.evaluation.summary import UNRESTORED
from octmonai.io.atomic import atomic, check_empty
from octmonai.io.marks import overwriting
from octmonai.io.recordings import Recording, open_recording
from octmonai.locations import bundle_path
from octmonai.restoration.files import RestorationWriter
from octmonai.restoration.model import FringeModel, restore_with_uncertainty
from octmonai.signal.display import to_picture
from octmonai.signal.reconstruction import reconstruct
from octmonai.simulate.volumes import simulate_eye

BITS = 5
_MARK = ".octmonai-demo"


def run_demo(out: Path, minutes: float = 0.1) -> None:
    if not (out / _MARK).exists():
        check_empty(out)
        with atomic(out / _MARK) as mark:
            mark.touch()
    with overwriting():
        _run(out, minutes)


def _run(out: Path, minutes: float) -> None:
    data, model, configs = out / "data", out / "model", bundle_path() / "configs"
    given = {"dataset_dir": data / "fringes.npy", "scanner": data / "scanner.yaml"}

    print("1/4 Simulating 12-bit fringes of a retina", flush=True)
    simulate_eye(data, bscans=25)
    print(f"2/4 Adapting the shipped model to its scanner for {60 * minutes:.0f} s", flush=True)
    shutil.rmtree(model, ignore_errors=True)
    run_bundle([configs / "train.yaml"], output_dir=model, max_minutes=minutes, **given)
    print(f"3/4 Restoring from {BITS} bits", flush=True)
    recording = open_recording(given["dataset_dir"], given["scanner"])
    restored = FringeModel.load(model).infer(recording, BITS, uncertainty=True)
    RestorationWriter(out / "restored.nii", out / "uncertainty.nii").write(None, restored)
    with atomic(out / "demo.jpg") as picture:
        picture.write_bytes(_picture(recording))
    print("4/4 Scoring on the test part", flush=True)
    run_bundle([configs / "evaluate.yaml"], output_dir=out, model=[bundle_path(), model], **given)
    print(f"The picture is {out / 'demo.jpg'}, and `octmonai ui` shows both runs.")


def _picture(recording: Recording) -> bytes:
    """The B-scan through the fovea, restored by the shipped model, which has not seen it."""
    scanner = recording.scanner.replace(depth_range=(60, 440))
    codes = recording[len(recording) // 2]
    image, deviation = restore_with_uncertainty(codes, scanner, BITS)
    images = np.array([reconstruct(codes, scanner), reconstruct(codes, scanner, BITS), image])
    reference, plain, restored = to_picture(images, scanner)
    pictures = {UNRESTORED: plain, "restored": restored}
    example = Example(reference, pictures, {"restored": deviation[scanner.shown]})
    return draw_comparison(example, BITS, scanner.bits, zoom=False)
