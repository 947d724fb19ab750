"""A program that compiles the networks' kernels into their cache, for the demo to find there."""

import numpy as np

from octmonai.denoising.model import denoise
from octmonai.restoration.model import RestorerModel
from octmonai.signal.evidence import CHANNELS
from octmonai.signal.reflectors import keep_faint_reflectors

if __name__ == "__main__":
    evidence = np.zeros((len(CHANNELS), 256, 100), np.float32)
    keep_faint_reflectors(RestorerModel.load(None).predict(evidence), evidence)
    denoise(np.eye(32))
