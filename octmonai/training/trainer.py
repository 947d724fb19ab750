"""One trainer for every image-to-image method: a generator, losses, and maybe a discriminator."""

import itertools
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import torch
from ignite.engine import Events
from monai.data import Dataset
from monai.engines import Trainer
from monai.inferers import Inferer
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from octmonai import workers
from octmonai.errors import InputError
from octmonai.models.hardware import keep_freed_memory, mixed_precision
from octmonai.threads import MOST_THREADS, cores
from octmonai.training.batches import Batch, batches
from octmonai.training.parallel import average_gradients, broadcast_weights, largest


class ConditionalTrainer(Trainer):
    """Trains `network` to map each item's `"image"` to its `"label"`.

    Each of `losses` is `{name, loss, weight}`. A `discriminator(image, candidate)` adds the
    conditional adversarial loss. Each step's batch and random numbers follow from `seed` and the
    step's number alone, so a run resumes from any step to the same result. A parameter group with
    a `share` gets that much of the learning rate.

    `max_minutes` stops this launch. With `max_epochs`, the next launch goes on. Without, the
    schedule is fitted to that time, and unless it is `open_ended` has at most `default_epochs`.
    Under `torchrun`, each worker takes a batch of `batch_size` at each step.
    `compile` passes the networks through `torch.compile`, which pays on a GPU and in long runs.
    """

    def __init__(
        self,
        device: torch.device | str,
        max_epochs: int | None,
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
        default_epochs: int = 1,
        open_ended: bool = True,
        seed: int = 0,
        compile: bool = False,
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
        for each in self.networks.values() if compile else ():
            each.compile()
        self.inferer, self.losses, self.schedule = inferer, losses, schedule
        self.max_gradient_norm, self.fit_to_minutes = max_gradient_norm, max_epochs is None
        max_epochs = max_epochs or (10**6 if max_minutes and open_ended else default_epochs)
        self.budget = math.inf if max_minutes is None else 60 * max_minutes
        self.progress = 0.0  # the share of the schedule that is done
        self._earlier_seconds, self._started = 0.0, time.monotonic()
        length = epoch_length or math.ceil(len(dataset) / (batch_size * workers.count()))
        super().__init__(device, max_epochs, (), length, decollate=False)
        self.logger.disabled = True  # it would repeat each error before our one line
        self._register_handlers(train_handlers)
        self.add_event_handler(Events.STARTED, self._start_clock)
        self.add_event_handler(Events.ITERATION_COMPLETED, self._stop_on_time)

    def run(self) -> None:  # type: ignore[override]
        keep_freed_memory()
        broadcast_weights(self.networks.values())
        device, processes = self.state.device, 0
        if device.type == "cuda":  # on a CPU, the step itself takes every core
            torch.backends.cudnn.benchmark = True
            processes = min(cores(), MOST_THREADS) * (sys.platform == "linux")
        # The workers take turns along one run of batches.
        first = self.state.iteration * workers.count() + workers.rank()
        steps = itertools.count(first, workers.count())
        self.data_loader = batches(self.dataset, self.batch_size, self.seed, steps, processes)
        with closing(self.data_loader):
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

    def _iteration(self, engine: Any, batchdata: Batch) -> Any:
        torch.manual_seed(batchdata["seed"])
        for optimizer in self.optimizers.values():
            for group in optimizer.param_groups:
                share = group.get("share", 1) * self.schedule(self.progress)
                group["lr"] = optimizer.defaults["lr"] * share
        for name, optimizer in self.optimizers.items():
            self.networks[name].train()
            optimizer.zero_grad()
        image, label = (
            batchdata[key].to(self.state.device, non_blocking=True) for key in ("image", "label")
        )
        with self._explaining_a_misfit(image):
            terms = self._step(image, label)
        # As one tensor, so that reading them waits for a GPU only once.
        values = torch.stack([value.detach().float() for value in terms.values()]).tolist()
        losses = dict(zip(terms, values, strict=True))
        if not math.isfinite(total := sum(values)):  # before anything can save these weights
            raise InputError(
                f"the loss became {total} at step {self.state.iteration}. "
                "Lower learning_rate, and check the data."
            )
        self._advance()
        return [losses]  # a list, as MONAI's handlers expect

    @contextmanager
    def _explaining_a_misfit(self, image: Tensor) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError, IndexError) as error:
            if self.state.iteration > 1 or isinstance(error, InputError | torch.OutOfMemoryError):
                raise
            cause = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"network_def does not fit inputs of shape {tuple(image.shape)} and their labels: "
                f"{cause}. Correct its channels and spatial_dims."
            ) from None

    def _step(self, image: Tensor, label: Tensor) -> dict[str, Tensor]:
        with mixed_precision(image.device):
            prediction = self.inferer(image, self.network)
        terms = {term["name"]: term["loss"](prediction, label) for term in self.losses}
        total = torch.stack([term["weight"] * terms[term["name"]] for term in self.losses]).sum()
        if self.discriminator is not None:
            self.discriminator.requires_grad_(True)
            real = self._adversarial_loss(
                image, label[:, : prediction.shape[1]], 1
            )  # less any mask
            fake = self._adversarial_loss(image, prediction.detach(), 0)
            terms["discriminator"] = (real + fake) / 2
            self._optimizer_step(terms["discriminator"], "discriminator")
            self.discriminator.requires_grad_(False)
            terms["adversarial"] = self._adversarial_loss(image, prediction, 1)
            total = total + terms["adversarial"]
        self._optimizer_step(total, "generator")
        return {"loss": total, **terms}

    def _adversarial_loss(self, image: Tensor, candidate: Tensor, truth: float) -> Tensor:
        with mixed_precision(image.device):
            logits = self.networks["discriminator"](image, candidate)
        return binary_cross_entropy_with_logits(logits, torch.full_like(logits, truth))

    def _optimizer_step(self, loss: Tensor, *names: str) -> None:
        loss.backward()
        for name in names:
            average_gradients(self.networks[name].parameters())
            if self.max_gradient_norm:
                nn.utils.clip_grad_norm_(self.networks[name].parameters(), self.max_gradient_norm)
            self.optimizers[name].step()
