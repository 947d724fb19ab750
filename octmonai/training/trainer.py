"""One trainer for every image-to-image method: a generator, losses, and maybe a discriminator."""

import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from ignite.engine import Events
from monai.data import Dataset
from monai.engines import Trainer
from monai.inferers import Inferer
from monai.transforms import Randomizable
from monai.utils import convert_to_tensor
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from octmonai import workers
from octmonai.errors import InputError
from octmonai.networks.hardware import keep_freed_memory, mixed_precision
from octmonai.training.parallel import average_gradients, copy_first_workers, largest


class ConditionalTrainer(Trainer):
    """Trains `network` to map each item's `"image"` to its `"label"`.

    Each of `losses` is `{name, loss, weight}`. A `discriminator(image, candidate)` adds the
    conditional adversarial loss. Each step's batch and random numbers follow from `seed` and the
    step's number alone, so a run resumes from any step to the same result. A parameter group with
    a `share` gets that much of the learning rate.

    `max_minutes` stops this launch. With `fit_to_minutes` the schedule is squeezed to end by
    then; without it, the next launch goes on. Under `torchrun`, each worker takes a batch of
    `batch_size` at each step.
    """

    def __init__(
        self,
        device: torch.device | str,
        max_epochs: int,
        dataset: Dataset,
        network: nn.Module,
        inferer: Inferer,
        optimizer: torch.optim.Optimizer,
        losses: Sequence[dict[str, Any]],
        schedule: Callable[[float], float],
        batch_size: int = 1,
        epoch_length: int | None = None,
        discriminator: nn.Module | None = None,
        discriminator_optimizer: torch.optim.Optimizer | None = None,
        max_gradient_norm: float | None = None,
        max_minutes: float | None = None,
        fit_to_minutes: bool = False,
        seed: int = 0,
        train_handlers: Sequence[Any] = (),
    ) -> None:
        if len(dataset) == 0:
            raise InputError("the training set is empty. Give more B-scans.")
        self.dataset, self.batch_size, self.seed = dataset, batch_size, seed
        self.network, self.discriminator = network.to(device), discriminator
        self.networks = {"generator": self.network}
        self.optimizers = {"generator": optimizer}
        if discriminator is not None and discriminator_optimizer is not None:
            self.networks["discriminator"] = discriminator.to(device)
            self.optimizers["discriminator"] = discriminator_optimizer
        self.inferer, self.losses, self.schedule = inferer, losses, schedule
        self.max_gradient_norm, self.fit_to_minutes = max_gradient_norm, fit_to_minutes
        self.budget = math.inf if max_minutes is None else 60 * max_minutes
        self.progress = 0.0  # the share of the schedule that is done
        self._earlier_seconds, self._started = 0.0, time.monotonic()
        self._order: tuple[int, np.ndarray] = (-1, np.empty(0))
        length = epoch_length or math.ceil(len(dataset) / (batch_size * workers.count()))
        super().__init__(device, max_epochs, (), length, decollate=False)
        self.logger.disabled = True  # it would repeat each error before our one line
        self._register_handlers(train_handlers)
        self.add_event_handler(Events.STARTED, self._start_clock)
        self.add_event_handler(Events.ITERATION_COMPLETED, self._stop_on_time)

    def run(self) -> None:  # type: ignore[override]
        keep_freed_memory()
        copy_first_workers(self.networks.values())
        self.data_loader = self._batches()
        super().run()

    def resume_at(self, iteration: int, progress: float, seconds: float) -> None:
        self.state.iteration, self.progress, self._earlier_seconds = iteration, progress, seconds
        self.state.epoch = iteration // self.state.epoch_length

    @property
    def settings(self) -> dict[str, Any]:
        """Those that a config may work out from others, as they came out."""
        own = self.optimizers["generator"].defaults
        found = {"batch_size": self.batch_size, "epoch_length": self.state.epoch_length}
        return found | {"learning_rate": own["lr"], "betas": own.get("betas")}

    @property
    def seconds_spent(self) -> float:
        """In this launch and those before it."""
        return self._earlier_seconds + time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        """Until the schedule or the budget ends, whichever comes first."""
        elapsed, done = time.monotonic() - self._started, self.progress - self._progress_at_start
        by_schedule = elapsed * (1 - self.progress) / done if done > 0 else math.inf
        return max(0.0, min(by_schedule, self.budget - elapsed))

    def _start_clock(self) -> None:
        self._started, self._progress_at_start = time.monotonic(), self.progress

    def _advance(self) -> None:
        by_steps = self.state.iteration / (self.state.max_epochs * self.state.epoch_length)
        self._elapsed = largest(time.monotonic() - self._started)
        spent = self._elapsed / self.budget if self.fit_to_minutes else 0
        by_time = self._progress_at_start + (1 - self._progress_at_start) * spent
        self.progress = min(1.0, max(by_steps, by_time))

    def _stop_on_time(self) -> None:
        if self._elapsed >= self.budget:
            self.terminate()

    def _batches(self) -> Iterator[dict[str, Tensor]]:
        # The workers take turns along one run of batches.
        for step in itertools.count(
            self.state.iteration * workers.count() + workers.rank(), workers.count()
        ):
            seed = int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0])
            torch.manual_seed(seed)
            if isinstance(self.dataset.transform, Randomizable):
                self.dataset.transform.set_random_state(seed)
            first = step * self.batch_size
            items = [self._item(position) for position in range(first, first + self.batch_size)]
            yield {
                key: torch.stack([convert_to_tensor(item[key]) for item in items])
                for key in ("image", "label")
            }

    def _item(self, position: int) -> dict[str, Any]:
        lap, place = divmod(position, len(self.dataset))
        if lap != self._order[0]:
            rng = np.random.default_rng([self.seed, lap])
            self._order = lap, rng.permutation(len(self.dataset))
        return self.dataset[int(self._order[1][place])]

    def _iteration(self, engine: Any, batchdata: dict[str, Tensor]) -> dict[str, float]:
        device = self.state.device
        image, label = batchdata["image"].to(device), batchdata["label"].to(device)
        for name, optimizer in self.optimizers.items():
            self.networks[name].train()
            optimizer.zero_grad()
            for group in optimizer.param_groups:
                share = group.get("share", 1) * self.schedule(self.progress)
                group["lr"] = optimizer.defaults["lr"] * share
        terms = self._step(image, label)
        self._advance()
        return {name: value.item() for name, value in terms.items()}

    def _step(self, image: Tensor, label: Tensor) -> dict[str, Tensor]:
        with mixed_precision(image.device):
            prediction = self.inferer(image, self.network)
        terms = {term["name"]: term["loss"](prediction, label) for term in self.losses}
        total = torch.stack([term["weight"] * terms[term["name"]] for term in self.losses]).sum()
        if self.discriminator is not None:
            self.discriminator.requires_grad_(True)
            real = self._judge(image, label[:, : prediction.shape[1]], 1)  # less any mask
            fake = self._judge(image, prediction.detach(), 0)
            terms["discriminator"] = (real + fake) / 2
            self._descend(terms["discriminator"], "discriminator")
            self.discriminator.requires_grad_(False)
            terms["adversarial"] = self._judge(image, prediction, 1)
            total = total + terms["adversarial"]
        self._descend(total, "generator")
        return {"loss": total, **terms}

    def _judge(self, image: Tensor, candidate: Tensor, truth: float) -> Tensor:
        with mixed_precision(image.device):
            logits = self.networks["discriminator"](image, candidate)
        return binary_cross_entropy_with_logits(logits, torch.full_like(logits, truth))

    def _descend(self, loss: Tensor, *names: str) -> None:
        if not torch.isfinite(loss):
            raise InputError(
                f"the {names[0]}'s loss became {loss.item()} at step {self.state.iteration}. "
                "Lower learning_rate, and check the data."
            )
        loss.backward()
        for name in names:
            average_gradients(self.networks[name].parameters())
            if self.max_gradient_norm:
                nn.utils.clip_grad_norm_(self.networks[name].parameters(), self.max_gradient_norm)
            self.optimizers[name].step()
