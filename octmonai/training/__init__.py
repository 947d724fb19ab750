"""The trainer that all tasks share, and its handlers."""

from octmonai.training.checkpoints import Checkpoints
from octmonai.training.description import starting_weights
from octmonai.training.launch import train
from octmonai.training.optimizer import Muon, gan_adam
from octmonai.training.progress import Progress
from octmonai.training.schedules import constant, constant_then_linear, warm_then_cosine
from octmonai.training.trainer import ConditionalTrainer
from octmonai.training.validation import MeanScore, MixedPrecisionInferer

__all__ = [
    "Checkpoints",
    "ConditionalTrainer",
    "MeanScore",
    "MixedPrecisionInferer",
    "Muon",
    "Progress",
    "constant",
    "constant_then_linear",
    "gan_adam",
    "starting_weights",
    "train",
    "warm_then_cosine",
]
