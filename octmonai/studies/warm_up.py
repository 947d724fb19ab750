"""A program that compiles the kernels which the demo needs last, for it to find in their cache."""

import numpy as np

from octmonai.denoising.model import denoise
from octmonai.restoration.model import RestorerModel
from octmonai.scanner import Scanner
from octmonai.signal.evidence import CHANNELS, gather_evidence
from octmonai.signal.reflectors import keep_faint_reflectors

if __name__ == "__main__":
    evidence = np.zeros((len(CHANNELS), 256, 100), np.float32)
    output = RestorerModel.load(None).predict(evidence)
    scanner = Scanner(samples=64, bit_depth=4, noise_db=-50, background="mean")
    gather_evidence(np.eye(64, dtype=np.uint16), scanner)
    keep_faint_reflectors(output, evidence)
    denoise(np.eye(32))
