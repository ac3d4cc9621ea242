"""Expansion of a few base frequencies into many, as their pairwise sums and differences.

The sum of two independent Gaussian vectors is Gaussian too, and its cosine and sine follow from theirs in a few
multiplications. So a row is projected only on the base frequencies, which makes prediction several times faster.

The base has two halves, a and b. Pairing k gives a[i] + b[i + 16k] for each i, and then a[i] − b[i + 16k], where
the index of b wraps around. Each pairing therefore has as many frequencies as the base.
"""

import numpy as np

from optiboost.learners.fourier.kernels import fill_paired_features

N_BASE_FREQUENCIES = 256
_STRIDE = 16  # A multiple of the SIMD width, so that no vector load crosses the index at which b wraps around.
MAX_PAIRINGS = N_BASE_FREQUENCIES // 2 // _STRIDE


def compute_paired_frequencies(base_frequencies: np.ndarray, n_frequencies: int) -> np.ndarray:
    """Return inputs × `n_frequencies` in double precision, in which sums of float16 values are exact.

    If `n_frequencies` equals the number of base frequencies, no pairing is applied.
    """
    base_frequencies = base_frequencies.astype(float)
    if n_frequencies == base_frequencies.shape[1]:
        return base_frequencies
    a, b = np.split(base_frequencies, 2, axis=1)
    offsets = _STRIDE * np.arange(n_frequencies // N_BASE_FREQUENCIES)
    return np.hstack([a + sign * np.roll(b, -offset, axis=1) for offset in offsets for sign in (1, -1)])


def compute_paired_features(base_features: np.ndarray, n_frequencies: int) -> np.ndarray:
    """Compute the Fourier features of the paired frequencies from `base_features`."""
    if 2 * n_frequencies == base_features.shape[1]:
        return base_features
    features = np.empty((len(base_features), 2 * n_frequencies))
    fill_paired_features(base_features, _STRIDE, features)
    return features
