"""Reconstruction on whichever processor suits the data."""

import sys
from os import PathLike
from typing import Any

import numpy as np

from octmonai.scanner import Scanner
from octmonai.scanner.profile import as_scanner
from octmonai.signal import reconstruction
from octmonai.signal.quantisation import scanner_of

_WORTH_COPYING = 2**25  # samples: the cores finish fewer in a few milliseconds


def reconstruct(codes: Any, scanner: Scanner | str | PathLike[str], bits: int | None = None) -> Any:
    """The dBFS images, axes (bscan, depth, aline), of codes with axes (bscan, aline, sample).

    One B-scan may be given without its first axis, and comes back so. `bits` first truncates the
    codes to that many bits. A tensor on a GPU gives a tensor there, and anything else an array.
    """
    scanner = as_scanner(scanner)
    # Importing torch takes as long as the cores need for gigabytes, so that is left to the caller.
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_available():
        from octmonai.signal.gpu.volumes import reconstruct_on

        if torch.is_tensor(codes) and codes.is_cuda:
            return reconstruct_on(codes.device, codes, scanner, bits)
        if np.prod(np.shape(codes)) >= _WORTH_COPYING:
            return reconstruct_on(
                torch.device("cuda", torch.cuda.current_device()),
                np.asarray(codes),
                scanner_of(codes, scanner),
                bits,
            )
    return reconstruction.reconstruct(codes, scanner, bits)
