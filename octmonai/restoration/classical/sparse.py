"""Sparse coding of patches, and SBD: denoising over a dictionary learnt from clean scans."""

import warnings
from collections.abc import Iterable

import numpy as np

from octmonai._kernels.lanes import kernel
from octmonai.restoration.classical.patches import average, corners, cut

PATCH, ATOMS = 8, 128
_MOST_ATOMS = 24
_ALLOWANCE = 1.15  # a patch may miss by this many deviations (Elad and Aharon, 2006)


def learn_dictionary(pictures: Iterable[np.ndarray], seed: int = 0) -> np.ndarray:
    """`ATOMS` patches of unit length, from which those of the clean `pictures` are sparse sums."""
    from sklearn.decomposition import MiniBatchDictionaryLearning
    from sklearn.exceptions import ConvergenceWarning

    patches = np.concatenate([cut(p, *corners(p.shape, PATCH, 5), PATCH) for p in pictures])
    patches = patches - patches.mean(axis=1, keepdims=True)
    spread = patches.std(axis=1) + 1e-6
    chosen = np.random.default_rng(seed).choice(len(patches), 6000, p=spread / spread.sum())
    learner = MiniBatchDictionaryLearning(
        ATOMS, alpha=3, max_iter=1, fit_algorithm="cd", random_state=seed, transform_max_iter=50
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        atoms = learner.fit(patches[chosen] / spread[chosen].mean()).components_
    return atoms / (np.linalg.norm(atoms, axis=1, keepdims=True) + 1e-12)


def sbd(picture: np.ndarray, dictionary: np.ndarray, noise: float) -> np.ndarray:
    """Each patch becomes its sparsest sum of atoms that lies within the noise's reach of it."""
    size = round(dictionary.shape[1] ** 0.5)
    rows, columns = corners(picture.shape, size, 2)
    patches = cut(picture, rows, columns, size)
    means = patches.mean(axis=1, keepdims=True)
    codes = sparse_codes(patches - means, dictionary, noise)
    return average(codes @ dictionary + means, rows, columns, picture.shape)


def sparse_codes(patches: np.ndarray, dictionary: np.ndarray, noise: float) -> np.ndarray:
    """Orthogonal matching pursuit, until each patch's residual is no more than its noise.

    scikit-learn's loops over the patches in Python, and takes several seconds for a picture.
    """
    atoms = dictionary.astype(float)
    allowed = patches.shape[1] * (_ALLOWANCE * noise) ** 2
    excesses = (patches.astype(float) ** 2).sum(axis=1) - allowed
    return _pursue(patches @ atoms.T, excesses, atoms @ atoms.T)


@kernel
def _pursue(correlations: np.ndarray, excesses: np.ndarray, gram: np.ndarray) -> np.ndarray:
    count = len(gram)
    codes = np.zeros_like(correlations)
    # Each atom's projection on the chosen ones, once those are made orthonormal.
    basis, weights = np.empty((_MOST_ATOMS, count)), np.empty(_MOST_ATOMS)
    chosen, left = np.empty(_MOST_ATOMS, np.int64), np.empty(count)
    for patch in range(len(codes)):
        left[:] = correlations[patch]
        excess, used = excesses[patch], 0
        while excess > 0 and used < _MOST_ATOMS:
            best = 0
            for atom in range(count):
                if abs(left[atom]) > abs(left[best]):
                    best = atom
            row = basis[used]
            row[:] = gram[best]
            for earlier in range(used):
                share = basis[earlier, best]
                for atom in range(count):
                    row[atom] -= share * basis[earlier, atom]
            if row[best] < 1e-6:
                break
            length = np.sqrt(row[best])
            chosen[used], weights[used] = best, left[best] / length
            for atom in range(count):
                row[atom] /= length
                left[atom] -= weights[used] * row[atom]
            excess -= weights[used] ** 2
            used += 1
        for step in range(used - 1, -1, -1):
            value = weights[step]
            for later in range(step + 1, used):
                value -= basis[step, chosen[later]] * codes[patch, chosen[later]]
            codes[patch, chosen[step]] = value / basis[step, chosen[step]]
    return codes
