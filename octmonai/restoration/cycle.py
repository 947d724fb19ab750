"""CycleGAN (Zhu et al., 2017): learning a mapping from pictures that have no partners."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss

from octmonai.models.hardware import mixed_precision
from octmonai.training.trainer import ConditionalTrainer


class ImagePool(nn.Module):
    """Half the time, swaps a fake for an earlier one, so that a critic does not forget those.

    Its pictures are buffers, so they are in the checkpoint.
    """

    pictures: Tensor
    count: Tensor

    def __init__(self, size: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("pictures", torch.zeros(size, *shape))
        self.register_buffer("count", torch.zeros((), dtype=torch.long))

    def forward(self, fakes: Tensor) -> Tensor:
        # No `if`, which would wait for a GPU at every picture.
        shown, size = [], len(self.pictures)
        for fake in fakes.detach().split(1):
            filling, swap = self.count < size, torch.rand((), device=fake.device) < 0.5
            place = torch.where(filling, self.count, torch.randint(size, (1,), device=fake.device))
            earlier = self.pictures.index_select(0, place)
            shown.append(torch.where(swap & ~filling, earlier, fake))
            self.pictures.index_copy_(0, place, torch.where(swap | filling, fake, earlier))
            self.count += filling
        return torch.cat(shown)


class CycleTrainer(ConditionalTrainer):
    """Trains `network` from `"image"` to `"label"` and a twin of it back, and never compares an
    item's two pictures. `discriminator` judges one picture, and gets a twin too."""

    def __init__(
        self,
        picture_size: tuple[int, int],
        cycle_weight: float,
        identity_weight: float,
        pool_size: int = 50,
        **shared: Any,
    ) -> None:
        super().__init__(**shared)
        self.weights = {"adversarial": 1.0, "cycle": cycle_weight, "identity": identity_weight}
        for name in ("generator", "discriminator"):
            twin, optimizer = copy.deepcopy(self.networks[name]), self.optimizers[name]
            self.networks[f"reverse_{name}"] = twin
            self.optimizers[f"reverse_{name}"] = torch.optim.Adam(
                twin.parameters(), optimizer.defaults["lr"], optimizer.defaults["betas"], fused=True
            )
        for way in ("", "reverse_"):
            pool = ImagePool(pool_size, (1, *picture_size)).to(self.state.device)
            self.networks[f"{way}pool"] = pool

    def _step(self, image: Tensor, label: Tensor) -> dict[str, Tensor]:
        terms = dict.fromkeys((*self.weights, "discriminator"), image.new_zeros(()))
        fakes = {}
        for way, back, source, target in (
            ("", "reverse_", image, label),
            ("reverse_", "", label, image),
        ):
            generator, critic = (
                self.networks[f"{way}generator"],
                self.networks[f"{way}discriminator"],
            )
            critic.requires_grad_(False)
            with mixed_precision(image.device):
                fake, same = generator(torch.cat([source, target])).chunk(2)
                own = {
                    "adversarial": (critic(fake) - 1).square().mean(),
                    "cycle": l1_loss(self.networks[f"{back}generator"](fake), source),
                    "identity": l1_loss(same, target),
                }
            terms |= {name: terms[name] + value for name, value in own.items()}
            fakes[way] = self.networks[f"{way}pool"](fake), target
        total = torch.stack([terms[name] * weight for name, weight in self.weights.items()]).sum()
        self._optimizer_step(total, "generator", "reverse_generator")

        for way, (fake, real) in fakes.items():
            critic = self.networks[f"{way}discriminator"].requires_grad_(True)
            with mixed_precision(image.device):
                on_fake, on_real = critic(torch.cat([fake, real])).chunk(2)
            loss = (on_fake.square().mean() + (on_real - 1).square().mean()) / 2
            self._optimizer_step(loss, f"{way}discriminator")
            terms["discriminator"] = terms["discriminator"] + loss.detach()
        return {"loss": total, **terms}
