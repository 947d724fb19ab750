"""The first paper's other methods, each on a case that it is known to solve."""

import numpy as np
import pytest
import torch
from monai.data import Dataset
from monai.inferers import SimpleInferer
from safetensors.torch import load_file

from octmonai import load_model, open_recording, reconstruct, restore
from octmonai.metrics import psnr
from octmonai.models.pix2pix import PatchGAN, UNetGenerator
from octmonai.restoration.autoencoder import PictureVAE
from octmonai.restoration.cycle import CycleTrainer, ImagePool
from octmonai.restoration.datasets import BScans, Unpaired
from octmonai.restoration.losses import decoded_error, latent_divergence
from octmonai.signal.display import resize, to_picture
from octmonai.training import ConditionalTrainer, constant_then_linear


def bands(seeds):
    """Bright bands, each at its own depth, as full-depth pictures; and the same in a grey haze."""
    middles = torch.tensor([np.random.default_rng(seed).uniform(8, 24) for seed in seeds])
    label = 0.1 + 0.8 * torch.exp(-(((torch.arange(32) - middles[:, None]) / 4) ** 2))
    label = label[:, None, :, None].expand(-1, 1, 32, 32).float()
    return 0.45 + 0.5 * label, label


def error_after(steps, network, losses=(), trainer=ConditionalTrainer, labels=range(64), **more):
    items = [
        {"image": a, "label": b} for a, b in zip(bands(range(64))[0], bands(labels)[1], strict=True)
    ]
    optimizer = torch.optim.Adam(network.parameters(), 3e-3, (0.5, 0.999))
    terms = [{"name": loss.__name__, "loss": loss, "weight": weight} for loss, weight in losses]
    trainer(
        device="cpu", max_epochs=1, epoch_length=steps, dataset=Dataset(items), network=network,
        inferer=SimpleInferer(), optimizer=optimizer, losses=terms, schedule=constant_then_linear,
        batch_size=2, **more,
    ).run()  # fmt: skip
    image, label = bands(range(100, 116))
    return float(
        (network.eval()(image).detach() - label).abs().mean() / (image - label).abs().mean()
    )


def test_the_unet_learns_from_pairs():
    torch.manual_seed(0)
    assert error_after(150, UNetGenerator(8, 3), [(torch.nn.functional.l1_loss, 1)]) < 0.1


def test_the_vae_finds_the_one_number_that_differs():
    torch.manual_seed(0)
    network = PictureVAE((32, 32), (8, 16), latent=4)
    assert error_after(300, network, [(decoded_error, 1), (latent_divergence, 0.3)]) < 0.15
    assert torch.equal(network(bands([1])[0]), network(bands([1])[0]))


def test_the_divergence_is_that_from_a_standard_normal():
    mean, spread = torch.tensor([[0.5, -1]]), torch.tensor([[2, 0.3]])
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(normal(mean, spread), normal(0, 1)).sum()
    assert latent_divergence((None, mean, 2 * spread.log()), torch.zeros(1)) == pytest.approx(
        expected
    )


def test_cyclegan_learns_the_same_without_any_pair():
    torch.manual_seed(0)
    critic = PatchGAN(8, 1, pictures=1)
    more = {
        "discriminator": critic,
        "discriminator_optimizer": torch.optim.Adam(critic.parameters(), 3e-3, (0.5, 0.999)),
    }
    more |= {"picture_size": (32, 32), "cycle_weight": 20, "identity_weight": 10}
    assert error_after(200, UNetGenerator(8, 3), [], CycleTrainer, range(200, 264), **more) < 0.3


def test_unpaired_data_never_shows_a_bscan_at_both_depths(eye):
    recording = open_recording(eye)
    items = list(Unpaired(BScans(recording, range(7), [4, 5])))
    images, labels = ({item[key].tobytes() for item in items} for key in ("image", "label"))
    assert (len(images), len(labels), len(images & labels)) == (4, 3, 0)


def test_the_pool_shows_an_earlier_fake_half_the_time():
    torch.manual_seed(0)
    pool = ImagePool(5, (1,))
    shown = torch.cat([pool(torch.tensor([[float(n)]])) for n in range(400)])[:, 0]
    older = shown < torch.arange(400)
    assert not older[:5].any() and 0.4 < older.float().mean() < 0.6


@pytest.mark.parametrize("method", ["unet", "vae", "cyclegan", "sbd", "ksvd", "lmc"])
def test_each_overlay_makes_a_model_that_restores(
    tiny_gan, train, codes, scanner, tmp_path, method
):
    small = {
        "unet": {"network_def::width": 4},
        "vae": {"network_def::widths": [4, 4, 4, 4]},
        "cyclegan": tiny_gan,
    }.get(method, {"choices": {"noise": [0.002, 0.08]}})
    small = small if "choices" in small else small | {"epochs": 1}
    train(tmp_path, method, bits=[4, 5], picture_size=[64, 64], **small)
    card, found = load_model(tmp_path).card, restore(codes[-1], scanner, 4, tmp_path)
    assert (card.method, card.bits, found.shape) == (method, [4, 5], (512, 96))
    if "choices" in small:
        images = np.array(
            [found, reconstruct(codes[-1], scanner, 4), reconstruct(codes[-1], scanner)]
        )
        restored, plain, truth = resize(to_picture(images, scanner), (64, 64))
        assert psnr(restored, truth) > psnr(plain, truth) + 3


def test_cyclegan_resumes_to_the_same_weights(tiny_gan, train, tmp_path):
    given = {
        "bits": 4,
        "epochs": 3,
        "picture_size": [64, 64],
        "train::trainer::pool_size": 2,
    } | tiny_gan
    train(tmp_path / "whole", "cyclegan", **given)
    for minutes in (1e-9, 1e-9, 1e-9, None):
        train(tmp_path / "paused", "cyclegan", max_minutes=minutes, **given)
    whole, paused = (
        load_file(tmp_path / name / "checkpoints/last.safetensors") for name in ("whole", "paused")
    )
    assert all(torch.equal(value, paused[name]) for name, value in whole.items())
