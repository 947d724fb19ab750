"""Any fitting MONAI network trains, reloads, runs and exports."""

import numpy as np
import pytest
import torch

from octmonai import restore
from octmonai.bundle.running import run_bundle
from octmonai.classification.model import classify
from octmonai.errors import InputError
from octmonai.locations import CLASSIFICATION, SYNTHESIS, config_files
from octmonai.models.model import load_model
from octmonai.polarization.model import synthesize
from octmonai.training.state import read_facts

BASIC = {"_target_": "monai.networks.nets.BasicUNet", "spatial_dims": 2, "in_channels": 1}
BASIC |= {"out_channels": 1, "features": [4, 4, 4, 4, 4, 4]}
STRIDED = {"_target_": "UNet", "spatial_dims": 2, "in_channels": 1, "out_channels": 2}
STRIDED |= {"channels": [4, 8, 8], "strides": [2, 2]}


def exported(cli, folder, shape):
    cli("export", folder, "--format", "torchscript", "--out", folder / "net.ts")
    image = torch.rand(1, *shape)
    expected = load_model(folder, "cpu").network(image)
    return torch.allclose(torch.jit.load(folder / "net.ts")(image), expected, atol=1e-4)


def test_for_restoration(train, cli, codes, scanner, tmp_path):
    train(tmp_path, "unet", network_def=BASIC, bits=4, epochs=1)
    assert load_model(tmp_path).card.network == "monai.networks.nets.BasicUNet"
    assert restore(codes[0], scanner, 4, tmp_path).shape == (512, 96)
    assert exported(cli, tmp_path, (1, 256, 256))
    cli("export", tmp_path, "--format", "onnx", "--out", tmp_path / "net.onnx")


def test_for_synthesis_at_a_size_that_is_no_multiple_of_its_stride(cohort, cli, tmp_path):
    given = {"dataset_dir": cohort, "output_dir": tmp_path, "epochs": 1, "epoch_length": 2}
    run_bundle(config_files(SYNTHESIS, "train"), network_def=STRIDED, **given)
    image = np.load(cohort / "cancer/subject000/intensity.npy")[0, :101, :75]
    assert {k: v.shape for k, v in synthesize(image, tmp_path).items()} == dict.fromkeys(
        ("mask", "dopu", "retardation"), (101, 75)
    )
    assert exported(cli, tmp_path, (1, 64, 64))


def test_for_classification(stripes, cli, tmp_path):
    network = {"_target_": "DenseNet121", "spatial_dims": 2, "in_channels": 1, "out_channels": 2}
    network |= {"init_features": 4, "growth_rate": 4, "block_config": [1, 1]}
    given = {"dataset_dir": stripes, "output_dir": tmp_path / "run", "epochs": 1}
    run_bundle(config_files(CLASSIFICATION, "train"), network_def=network, **given)
    cli("evaluate", "classification", stripes, "--model", tmp_path / "run", "--out", tmp_path / "e")
    found = classify([np.zeros((30, 40))], tmp_path / "run")
    assert found["across"] + found["down"] == pytest.approx(1)
    assert exported(cli, tmp_path / "run", (1, 224, 224))


def test_a_network_that_does_not_fit_or_could_not_be_reloaded_is_refused(train, tmp_path):
    with pytest.raises(InputError, match="network_def does not fit"):
        train(tmp_path / "a", "unet", network_def=BASIC | {"in_channels": 3}, bits=4)
    convolution = {
        "_target_": "torch.nn.Conv2d",
        "in_channels": 1,
        "out_channels": 1,
        "kernel_size": 1,
    }
    with pytest.raises(InputError, match="register_network"):
        train(tmp_path / "b", "unet", network_def=convolution, bits=4)


def test_a_finished_run_takes_more_epochs(train, tmp_path):
    for epochs in (1, 2):
        train(tmp_path, epochs=epochs)
    assert read_facts(tmp_path / "checkpoints/last.safetensors")["step"] == 6
