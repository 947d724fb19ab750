import json

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser, ckpt_export, onnx_export

from octmonai import load_model
from octmonai.locations import RESTORATION, SEGMENTATION, bundle_path
from octmonai.models.card import ModelCard
from octmonai.models.saving import save_bundle, save_model
from octmonai.models.torch_networks import build_network
from octmonai.segment.networks import ChoroidSegmenter, Segmenter

onnxruntime = pytest.importorskip("onnxruntime")
SMALL = {
    "image_restorer": {"widths": [8, 8]},
    "unet_generator": {"width": 4, "levels": 5},
    "vae": {"size": [64, 64], "widths": [4, 4], "latent": 8},
}


def run(path, image):
    if path.suffix == ".ts":
        return torch.jit.load(path)(image).detach().numpy()
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: image.numpy()})[0]


@pytest.fixture
def folder(request, tmp_path):
    name = request.param
    if name in (RESTORATION, SEGMENTATION):
        return bundle_path(name)
    if name not in SMALL:
        return request.getfixturevalue(name)
    torch.manual_seed(0)
    weights = {
        k: v + 0.05 * torch.randn_like(v)
        for k, v in build_network(name, SMALL[name]).state_dict().items()
    }
    size = SMALL[name].get("size")
    card = ModelCard(
        method="test",
        kind="image_restorer",
        network=name,
        arguments=SMALL[name],
        picture_size=size,
        data={},
    )
    save_model(tmp_path / "model", card, weights)
    return tmp_path / "model"


@pytest.mark.parametrize(("kind", "suffix"), [("torchscript", ".ts"), ("onnx", ".onnx")])
@pytest.mark.parametrize(
    "folder", [RESTORATION, SEGMENTATION, "synthesizer", "classifier", *SMALL], indirect=True
)
def test_every_exported_network_agrees_with_pytorch_at_other_sizes(
    cli, folder, kind, suffix, tmp_path
):
    cli("export", folder, "--format", kind, "--out", tmp_path / f"net{suffix}")
    model = load_model(folder, "cpu", quick=False)
    for part, (network, example) in model.graphs().items():
        path = tmp_path / f"net{part}{suffix}"
        for size in [(91, 46), (128, 64)]:
            image = torch.rand(3, example[0], *model.card.picture_size or size)
            assert np.abs(run(path, image) - network(image).numpy()).max() < 1e-3
        assert kind != "onnx" or b"octmonai/models" not in path.read_bytes()


def test_a_file_carries_its_card_and_needs_the_right_suffix(cli, refused, tmp_path):
    cli("export", RESTORATION, "--format", "torchscript", "--out", tmp_path / "net.ts")
    torch.jit.load(tmp_path / "net.ts", _extra_files=(extra := {"model.json": ""}))
    assert json.loads(extra["model.json"])["network"] == "restorer"
    assert ".onnx" in refused(
        "export", RESTORATION, "--format", "onnx", "--out", tmp_path / "net.ts"
    )


@pytest.mark.parametrize(
    ("folder", "net_id", "export"),
    [
        (RESTORATION, "network_def", ckpt_export),
        (SEGMENTATION, "choroid_def", ckpt_export),
        ("classifier", "network_def", ckpt_export),
        ("synthesizer", "network_def", ckpt_export),
        ("synthesizer", "network_def", onnx_export),
    ],
    indirect=["folder"],
)
def test_monais_own_exporters_work(folder, net_id, export, tmp_path):
    path = tmp_path / ("net.ts" if export is ckpt_export else "net.onnx")
    network, example = list(load_model(folder, "cpu").graphs().values())[-1]
    free = {"input_names": ["image"], "dynamic_axes": {"image": [0, 2, 3]}}
    more = (
        {"input_shape": [2, 1, 301, 275], "converter_kwargs": free} if export is onnx_export else {}
    )
    export(
        net_id=net_id,
        filepath=str(path),
        ckpt_file=str(folder / "models/model.safetensors"),
        meta_file=str(folder / "configs/metadata.json"),
        config_file=str(folder / "configs/inference.yaml"),
        **more,
    )
    image = torch.rand(1, example[0], 70, 53)
    assert np.abs(run(path, image) - network(image).numpy()).max() < 1e-3


def test_choroid_def_fits_a_segmenter_of_other_widths(tmp_path):
    widths = {"retina": [8, 8], "choroid": [8, 16]}
    card = ModelCard(
        method="segmenter",
        kind="segmenter",
        network="segmenter",
        arguments=widths,
        data={"bscans": 3, "split": "file"},
        validation={"likelihood": -1.0},
    )
    weights = Segmenter(**widths).state_dict()
    save_bundle(tmp_path, card, weights)
    config = ConfigParser(ConfigParser.load_config_file(tmp_path / "configs/inference.yaml"))
    network = config.get_parsed_content("choroid_def")
    network.load_state_dict(weights)
    assert isinstance(network, ChoroidSegmenter)
