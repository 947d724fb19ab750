"""The conditional trainer and its handlers."""

from octmonai.training.checkpoints import Checkpoints, training_profile
from octmonai.training.cycle import CycleTrainer
from octmonai.training.description import (
    describe_classifier,
    describe_image_model,
    describe_model,
    describe_synthesizer,
    network_to_train,
    starting_point,
)
from octmonai.training.launch import launch
from octmonai.training.losses import PICTURE_LOSSES, RESTORER_LOSSES
from octmonai.training.optimiser import Muon
from octmonai.training.progress import Progress
from octmonai.training.schedules import constant_then_linear, warm_then_cosine
from octmonai.training.trainer import ConditionalTrainer
from octmonai.training.validation import MeanScore, MixedPrecisionInferer

__all__ = [
    "PICTURE_LOSSES",
    "RESTORER_LOSSES",
    "Checkpoints",
    "ConditionalTrainer",
    "CycleTrainer",
    "MeanScore",
    "MixedPrecisionInferer",
    "Muon",
    "Progress",
    "constant_then_linear",
    "describe_classifier",
    "describe_image_model",
    "describe_model",
    "describe_synthesizer",
    "launch",
    "network_to_train",
    "starting_point",
    "training_profile",
    "warm_then_cosine",
]
