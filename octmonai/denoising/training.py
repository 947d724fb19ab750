"""What training a denoiser needs."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from octmonai.denoising.model import DenoiserModel, is_linear
from octmonai.denoising.neighbours import Frame
from octmonai.denoising.standard import standard_scale, standardised
from octmonai.errors import InputError, without_notes
from octmonai.io.batches import one_volume
from octmonai.io.fringes import FRINGE_SUFFIXES
from octmonai.io.images import IMAGE_SUFFIXES
from octmonai.io.recordings.either import holds_fringes
from octmonai.io.recordings.finding import Paths, all_files, as_paths
from octmonai.io.recordings.images import open_images
from octmonai.io.recordings.opening import Profile, open_recording
from octmonai.io.recordings.recording import Recording
from octmonai.io.recordings.scans import Scans
from octmonai.models.card import ModelCard
from octmonai.models.model import Source
from octmonai.restoration.model import FringeModel
from octmonai.signal.picking import evenly
from octmonai.signal.registration import moved_alines

_MOST_PIXELS = 2**27  # that are kept in memory


def log_mean_squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """Of each image, so that clean ones count as much as noisy ones."""
    return ((prediction - target).square().mean(dim=(1, 2, 3)) + 0.01).log().mean()


def masked_squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """Where the target is not NaN."""
    return torch.where(target.isnan(), 0, prediction - target.nan_to_num()).square().mean()


def neighbour_psnr(prediction: np.ndarray, target: np.ndarray) -> float:
    """Against a noisy neighbour, on the standard scale. It rises as the true error falls."""
    return float(-10 * np.log10(np.nanmean((prediction - target) ** 2) + 1e-12))


class NeighbourPairs:
    """Noisy frames, each with the mean of its registered neighbours as its label.

    Their noise is independent, so the best guess of that label is the clean image (Lehtinen et al.,
    "Noise2Noise", 2018). The last tenth of the A-lines is kept back for validation.
    """

    def __init__(
        self,
        paths: Paths | None,
        scanner: Profile = None,
        background: Paths = (),
        model: Source = None,
    ) -> None:
        self.volumes, denoiser = open_volumes(paths, scanner, background), DenoiserModel.load(model)
        self.train: list[dict[str, np.ndarray]] = []
        self.validation: list[dict[str, np.ndarray]] = []
        for scans in self.volumes:
            most = max(_MOST_PIXELS // len(self.volumes) // scans[0].size, 2)
            read = _reader(scans)
            frame = lru_cache(4)(lambda at, read=read: (image := read(at), denoiser.frame(image)))
            for index in scans.spread(count=most):
                others = [frame(at) for at in (index - 1, index + 1) if 0 <= at < len(scans)]
                self._add(*frame(index), others)
        if not self.train:
            raise InputError(
                f"{self.volumes[0]} has no B-scans that look like their neighbours. Give repeats "
                f"or "
                "a dense volume, as a stack or as a folder of pictures."
            )
        self.validation = [self.validation[at] for at in evenly(len(self.validation), 24)]

    def _add(self, image: np.ndarray, own: Frame, others: list[tuple[np.ndarray, Frame]]) -> None:
        moved = [
            moved_alines(noisy.astype(np.float32), shifts)
            for noisy, other in others
            if (shifts := other.shifts_to(own)) is not None and not np.array_equal(noisy, image)
        ]
        if moved:
            scale, cut = standard_scale(image), image.shape[1] * 9 // 10
            label = np.mean(moved, axis=0)
            label += np.nanmean(image - label)  # the signal's strength changes between B-scans
            pair = {"image": standardised(image, scale), "label": standardised(label, scale)}
            self.train.append({key: values[None, :, :cut] for key, values in pair.items()})
            self.validation.append({key: values[None, :, cut:] for key, values in pair.items()})

    def card(self, network: dict[str, Any]) -> ModelCard:
        data = {
            "fingerprint": "".join(scans.fingerprint() for scans in self.volumes[:8]),
            "bscans": len(self.train),
            "split": "position",
        }
        return ModelCard(method="denoiser", kind="denoiser", data=data, **network)


def open_volumes(paths: Paths | None, scanner: Profile, background: Paths) -> list[Scans]:
    """Each stack is a volume, and so are the single B-scans of each folder together."""
    fringes = holds_fringes(one_volume(paths)[0]["image"], scanner)
    volumes: list[Scans] = []
    singles: dict[Path, list[Path]] = defaultdict(list)
    opened = (
        partial(open_recording, scanner=scanner, background=background) if fringes else open_images
    )
    for path in all_files(paths or (), FRINGE_SUFFIXES if fringes else IMAGE_SUFFIXES):
        if len(scans := opened(path)) > 1:
            volumes.append(scans)
        else:
            singles[path.parent].append(path)
    volumes += [opened(files) for files in singles.values() if len(files) > 1]
    if not volumes:
        raise InputError(
            f"{as_paths(paths or ())[0]} holds no volume. Give two B-scans or more of each."
        )
    return volumes


def _reader(scans: Any) -> Callable[[int], np.ndarray]:
    """The images as the denoiser will be shown them."""
    if isinstance(scans, Recording):
        scans.measure_floor()
        with without_notes():
            restoration = FringeModel.load(None).prepare(scans.scanner, None, scans.examples())
        return lambda index: restoration(scans[index], False).image
    return (lambda index: scans[index].clip(0) ** 0.25) if is_linear(scans) else scans.__getitem__
