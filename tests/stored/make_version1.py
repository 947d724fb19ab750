"""Made the files in `version1`, with the first release (commit 956310c) on PYTHONPATH.

It writes into the current folder, which should be empty. All data is simulated. The files stand for
what users have kept, so they must never be made again by a later release.
"""

import lzma
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import yaml
from octmonai.networks.classifier import Classifier
from PIL import Image
from safetensors.numpy import save_file

import octmonai
from octmonai.bundle import run_bundle
from octmonai.cli import main
from octmonai.locations import CLASSIFICATION, RESTORATION, SYNTHESIS, config_files
from octmonai.simulate.cohorts import simulate_cohort
from octmonai.simulate.volumes import simulate_eye

GENERATOR = {"name": "unet_generator", "arguments": {"width": 2, "levels": 3, "dropout": 0.5}}
PICTURES = {"picture_size": [64, 64], "epochs": 3, "learning_rate": 0.01}
GAN = PICTURES | {"network": GENERATOR, "discriminator_width": 2}
STEPS = {"epochs": 2, "epoch_length": 4, "batch_size": 2, "learning_rate": 0.02}
RESTORER = STEPS | {"network": {"name": "restorer", "arguments": {"widths": [8, 8]}}}


def command(line):
    assert main(line.split()) == 0


def train(out, method, *more, bundle=RESTORATION, **settings):
    if bundle == RESTORATION and not more:
        settings = {"dataset_dir": "fringes.npy", "scanner": "scanner.yaml", "bits": 4} | settings
    run_bundle(config_files(bundle, "train", method, *more), output_dir=Path(out), **settings)
    return settings


def make_recording(scratch):
    simulate_eye(scratch / "eye", bscans=5, alines=24, samples=768)
    shutil.copy(scratch / "eye/fringes.npy", "fringes.npy")
    keys = octmonai.Scanner.load(scratch / "eye/scanner.yaml").model_dump(exclude_defaults=True)
    keys["phase"] = 2 * np.linspace(-1, 1, 768) ** 3
    for table in {"resample", "wavelengths", "phase"} & keys.keys():
        np.savetxt(f"{table}.txt", keys[table], "%.6f")
        keys[table] = f"{table}.txt"
    keys.pop("reference", None)
    text = yaml.safe_dump(keys, default_flow_style=None)
    Path("default_background.yaml").write_text(text, "utf-8")
    Path("scanner.yaml").write_text(text + "background: mean\n", "utf-8")
    return np.load("fringes.npy"), octmonai.Scanner.load("scanner.yaml")


def make_restorers(scratch, codes, scanner):
    methods = {
        "restorer": RESTORER,
        "pix2pix": GAN,
        "unet": PICTURES | {"network": GENERATOR},
        "vae": PICTURES
        | {"network::arguments::widths": [2, 2, 2], "network::arguments::latent": 4},
        "lmc": {"picture_size": [64, 64], "choices": {"noise": [0.06]}},
    }
    for method, settings in methods.items():
        train(f"models/{method}", method, **settings)
    train("models/default_background", "restorer", scanner="default_background.yaml", **RESTORER)
    found = {
        name: octmonai.restore(codes[-1], scanner, 4, f"models/{name}")[::4]
        for name in [*methods, "default_background"]
    }
    low, full = scratch / "low", scratch / "full"
    command(f"reconstruct fringes.npy --bits 4 --out {low}/a.tif")
    command(f"reconstruct fringes.npy --out {full}/a.tif")
    network = {"name": "image_restorer", "arguments": {"widths": [8, 8]}}
    settings = STEPS | {"dataset_dir": low, "reference": full, "network": network}
    train("models/pairs", "restorer", "pairs", **settings)
    found["pairs"] = octmonai.restore_images(octmonai.open_images("images/a.tif"), "models/pairs")
    return found


def make_synthesizers(scratch):
    simulate_cohort(scratch / "cohort", subjects=10, bscans=1, alines=96, samples=256)
    image = np.load(scratch / "cohort/cancer/subject000/intensity.npy")[0, :, :48]
    np.save("intensity.npy", image)
    given = {"bundle": SYNTHESIS, "dataset_dir": scratch / "cohort", "square": 96}
    small = STEPS | {"network::arguments::widths": [8, 8]}
    train("models/synthesizer", "synthesizer", **given, **small)
    small = {"network": GENERATOR, "discriminator_width": 2, "epochs": 1, "learning_rate": 0.01}
    train("models/synthesis_pix2pix", "pix2pix", contrast="dopu", **given, **small)
    return {
        f"{name}/{contrast}": values[::4]
        for name in ("synthesizer", "synthesis_pix2pix")
        for contrast, values in octmonai.synthesize(image, f"models/{name}").items()
    }


def make_classifier(scratch):
    """ResNet-18 has one size, 45 MB. These weights repeat themselves, so they compress well."""
    rng = np.random.default_rng(0)
    weights = {name: value.numpy() for name, value in Classifier().resnet.state_dict().items()}
    pattern = rng.normal(size=251)
    for name, value in weights.items():
        if value.ndim == 4:
            weights[name] = np.float32(np.resize(pattern, value.shape) / np.sqrt(value[0].size))
    save_file(weights, scratch / "resnet.safetensors")
    for label, subject in np.ndindex(2, 5):
        bands = np.sin(np.indices((30, 40))[label] / 2 + rng.uniform(0, 7))
        path = scratch / "stripes" / ("across", "down")[label] / f"{label}{subject}/a.png"
        path.parent.mkdir(parents=True)
        Image.fromarray(np.uint8(120 + 60 * bands + rng.uniform(-40, 40, bands.shape))).save(path)
    shutil.copy(path, "stripes.png")
    given = {"dataset_dir": scratch / "stripes", "weights": scratch / "resnet.safetensors"}
    train("models/classifier", None, bundle=CLASSIFICATION, epochs=2, **given)
    found = octmonai.classify([np.asarray(Image.open(path)) / 255], "models/classifier")
    whole = Path("models/classifier/models/model.safetensors")
    Path(f"{whole}.xz").write_bytes(lzma.compress(whole.read_bytes(), preset=1))
    whole.unlink()
    return {f"classifier/{name}": value for name, value in found.items()}


def make_archives(codes, scanner):
    octmonai.pack(codes[:2, :6], scanner, "lossless.octz")
    octmonai.pack(codes[:2, :6], scanner.without("phase", "resample"), "lossy.octz", rate=3)
    return {"lossy": octmonai.unpack("lossy.octz")[0]}


def make_paused_runs(scratch, codes, scanner):
    """Each run is paused after its third step. A copy is finished, to give the expected numbers."""
    runs = {
        "restorer": ("restorer", RESTORER),
        "pix2pix": ("pix2pix", GAN),
        "default_background": ("restorer", RESTORER | {"scanner": "default_background.yaml"}),
    }
    found, used = {}, {}
    for name, (method, settings) in runs.items():
        for _ in range(3):
            train(f"paused/{name}", method, max_minutes=1e-9, **settings)
        copy = shutil.copytree(f"paused/{name}", scratch / name)
        used[name] = train(copy, method, **settings)
        found[f"resumed/{name}"] = octmonai.restore(codes[-1], scanner, 4, copy)[::4]
    Path("paused/settings.yaml").write_text(yaml.safe_dump(used, sort_keys=False), "utf-8")
    return found


def make_images(scratch, codes):
    Path("images").mkdir()
    np.save(scratch / "two.npy", codes[:2, :12])
    np.save(scratch / "one.npy", codes[:1, :12])
    for name in ("a.png", "a.tif", "a.nii.gz", "a.dcm", "a.npy"):
        source = scratch / ("one.npy" if name == "a.png" else "two.npy")
        eye = "--laterality L" * (name == "a.dcm")
        command(f"reconstruct {source} --scanner scanner.yaml {eye} --out images/{name}")
    opened = {path.name: octmonai.open_images(path) for path in Path("images").glob("a.[!j]*")}
    return {f"images/{name}": images[0][::4] for name, images in opened.items()}


def use_shipped_models(scratch, codes, scanner):
    simulate_eye(scratch / "wide", bscans=1, alines=128, samples=768)
    wide = octmonai.Scanner.load(scratch / "wide/scanner.yaml")
    image = octmonai.reconstruct(np.load(scratch / "wide/fringes.npy")[0], wide)
    picture = np.uint8(np.interp(image, wide.display_db, (0, 255)))
    Image.fromarray(picture).save("retina.png")
    restored, deviation = octmonai.restore_with_uncertainty(codes[-1], scanner, 4)
    return {
        "shipped/restored": restored[::4],
        "shipped/deviation": deviation[::4],
        "shipped/spacing_um": wide.spacing_um[1:],
        "shipped/boundaries": octmonai.find_boundaries(picture, (None, *wide.spacing_um[1:])),
    }


def make_study(scratch):
    options = "--size trial --method lmc --bits 4"
    command(f"study generalisation {options} --out {scratch}/study")
    Path("study").mkdir()
    shutil.copy(scratch / "study/study.json", "study")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["OCTMONAI_HOME"] = str(scratch / "home")
        codes, scanner = make_recording(scratch)
        expected = {"reconstructed": octmonai.reconstruct(codes[-1], scanner)[::4]}
        expected |= make_images(scratch, codes)
        expected |= use_shipped_models(scratch, codes, scanner)
        expected |= make_restorers(scratch, codes, scanner)
        expected |= make_synthesizers(scratch)
        expected |= make_classifier(scratch)
        expected |= make_archives(codes, scanner)
        expected |= make_paused_runs(scratch, codes, scanner)
        np.savez_compressed("expected.npz", **expected)
        for finished in Path("models").glob("*/checkpoints"):
            if finished.parent.name != "restorer":
                shutil.rmtree(finished)
        make_study(scratch)
