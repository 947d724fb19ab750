"""What is timed: each feature's command and bundle, on files that `inputs` makes."""

from typing import NamedTuple

SIZES = {
    "one": (1, 200, 1024),
    "paper": (200, 200, 1024),
    "tenfold": (2000, 200, 1024),
    "clinic": (1, 900, 900),  # one image of 450 × 900
    "large": (512, 512, 2048),
    "1152": (64, 333, 1152),
    "1664": (64, 333, 1664),
}
FIXED = "fixed"  # for jobs whose size is their own

_NUMBA, _TORCH = "numba, scipy.linalg, pydantic", "numba, scipy.linalg, pydantic, torch"
BUNDLE_LIBRARIES = "numba, scipy.linalg, pydantic, monai.bundle"
_TRACKED = f"{BUNDLE_LIBRARIES}, mlflow, matplotlib.figure"


class Feature(NamedTuple):
    command: str
    bundle: str = ""  # a bundle, its config, and overrides
    libraries: str = _NUMBA  # that it cannot start without
    sizes: tuple[str, ...] = tuple(SIZES)


def _fixed(command: str, bundle: str = "", libraries: str = _TRACKED) -> Feature:
    return Feature(command, bundle, libraries, (FIXED,))


FEATURES = {
    "help": _fixed("--help", libraries="argparse"),
    "info": Feature("info fringes.npy"),
    "calibrate": Feature("calibrate fringes.npy --from sample --out out/scanner.yaml"),
    "reconstruct": Feature("reconstruct fringes.npy --out out/images.npy"),
    "restore": Feature(
        "restore fringes.npy --bits 5 --out out/images.npy",
        "lowbit_restoration inference --dataset_dir fringes.npy --bits 5",
    ),
    "denoise": Feature(
        "denoise images.npy --out out/images.npy",
        "speckle_denoising inference --dataset_dir images.npy",
    ),
    "convert": Feature("convert images.npy --out out/images.dcm", libraries="highdicom"),
    "pack": Feature("pack fringes.npy --out out/packed.octz"),
    "pack --rate": Feature("pack fringes.npy --rate 2 --out out/packed.octz"),
    "unpack": Feature("unpack packed.octz --out out/fringes.npy"),
    "segment": Feature(
        "segment images.nii --out out", "csi_segmentation inference --dataset_dir images.nii"
    ),
    "polarimetry": Feature("polarimetry channels.npy --out out"),
    "synthesize": Feature(
        "synthesize images.npy --model ../synthesizer --out out",
        "polarization_synthesis inference --dataset_dir images.npy --model ../synthesizer",
        _TORCH,
    ),
    "classify": Feature(
        "classify images.npy --model ../classifier --out out/classes.csv",
        "tissue_classification inference --dataset_dir images.npy --model ../classifier",
        _TORCH,
    ),
    "evaluate restoration": Feature(
        "evaluate restoration fringes.npy --bits 5 --out out",
        "lowbit_restoration evaluate --dataset_dir fringes.npy --bits 5",
        _TRACKED,
        ("paper", "large", "1152"),
    ),
    "evaluate segmentation": Feature(
        "evaluate segmentation fringes.npy --bits 5 --out out",
        "csi_segmentation evaluate --dataset_dir fringes.npy --bits 5",
        _TRACKED,
        ("paper", "large", "1152"),
    ),
    "train restoration": Feature(
        "train restoration fringes.npy --bits 5 --epochs 1 --out out",
        "lowbit_restoration train --dataset_dir fringes.npy --bits 5 --epochs 1",
        _TRACKED,
        ("paper",),
    ),
    "train synthesis": _fixed(
        "train synthesis breast --epochs 1 --out out",
        "polarization_synthesis train --dataset_dir breast --epochs 1",
    ),
    "evaluate synthesis": _fixed(
        "evaluate synthesis breast --model ../synthesizer --out out",
        "polarization_synthesis evaluate --dataset_dir breast --model ../synthesizer",
    ),
    "train classification": _fixed(
        "train classification classes --weights ../resnet.safetensors --out out",
        "tissue_classification train --dataset_dir classes --weights ../resnet.safetensors",
    ),
    "evaluate classification": _fixed(
        "evaluate classification classes --model ../classifier --out out",
        "tissue_classification evaluate --dataset_dir classes --model ../classifier",
    ),
    "evaluate faithfulness": _fixed(
        "evaluate faithfulness --bits 5 --eyes 3 --out out",
        libraries=f"{_NUMBA}, matplotlib.figure",
    ),
    "study bits": Feature(
        "study bits fringes.npy --bits 4 5 --out out", "", _TRACKED, ("paper", "1152")
    ),
    "simulate": _fixed("simulate retina --out out", libraries=_NUMBA),
    "export": _fixed(
        "export lowbit_restoration --format onnx --out out/restorer.onnx",
        libraries=f"{_TORCH}, onnxscript",
    ),
    "demo": _fixed("demo --out out"),
}
