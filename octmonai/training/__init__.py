"""The conditional trainer and its handlers."""

from octmonai.training.checkpoints import Checkpoints
from octmonai.training.description import describe_model
from octmonai.training.launch import launch
from octmonai.training.progress import Progress
from octmonai.training.schedules import constant_then_linear, warm_then_cosine
from octmonai.training.trainer import ConditionalTrainer
from octmonai.training.validation import MeanPSNR

__all__ = [
    "Checkpoints",
    "ConditionalTrainer",
    "MeanPSNR",
    "Progress",
    "constant_then_linear",
    "describe_model",
    "launch",
    "warm_then_cosine",
]
