"""K-SVD (Aharon, Elad and Bruckstein, 2006) on each wavelet subband of the noisy picture itself."""

import numpy as np
import pywt

from octmonai.restoration.classical.patches import corners, cut
from octmonai.restoration.classical.sparse import sbd, sparse_codes

_WAVELET, _PATCH, _ROUNDS, _EXAMPLES = "sym4", 6, 4, 2500


def wavelet_ksvd(picture: np.ndarray, noise: float, levels: int = 1) -> np.ndarray:
    """`noise` is shared among the subbands as their detail is, since speckle is not white."""
    coarse, *details = pywt.wavedec2(picture, _WAVELET, level=levels)
    spreads = np.array([[np.median(np.abs(band)) for band in level] for level in details]) + 1e-9
    noises = noise * spreads / np.sqrt(np.mean(spreads**2))
    bands = [_denoised(coarse, noises[0].max())]
    bands += [tuple(map(_denoised, level, own)) for level, own in zip(details, noises, strict=True)]  # type: ignore[misc]
    return pywt.waverec2(bands, _WAVELET)[: picture.shape[0], : picture.shape[1]]


def learn_by_ksvd(patches: np.ndarray, start: np.ndarray, noise: float, rounds: int) -> np.ndarray:
    """Code the patches, then refit each atom and its weights as one singular pair; and repeat."""
    dictionary = start.copy()
    for _ in range(rounds):
        codes = sparse_codes(patches, dictionary, noise)
        residual = patches - codes @ dictionary
        for atom, weights in zip(dictionary, codes.T, strict=True):
            if len(users := np.flatnonzero(weights)) > 1:
                own = residual[users] + np.outer(weights[users], atom)
                atom[:] = np.linalg.eigh(own.T @ own)[1][:, -1]
                residual[users] = own - np.outer(own @ atom, atom)
    return dictionary


def _denoised(band: np.ndarray, noise: float) -> np.ndarray:
    patches = cut(band, *corners(band.shape, _PATCH, 1), _PATCH)
    patches = patches[:: len(patches) // _EXAMPLES + 1]
    patches = patches - patches.mean(axis=1, keepdims=True)
    return sbd(band, learn_by_ksvd(patches, _cosines(), noise, _ROUNDS), noise)


def _cosines() -> np.ndarray:
    """An overcomplete DCT, without its constant atom."""
    lines = np.cos(np.outer(np.arange(9), np.arange(_PATCH) + 0.5) * np.pi / 9)
    lines[1:] -= lines[1:].mean(axis=1, keepdims=True)
    lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    return np.kron(lines, lines)[1:]
