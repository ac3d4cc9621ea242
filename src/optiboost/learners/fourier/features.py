"""Fourier features: the cosines and sines of a row's projections on the frequencies."""

from collections.abc import Callable
from functools import cache

import numpy as np

from optiboost.learners.fourier.kernels import compute_cos_sin


def _interpolate_polynomial(function: Callable[[np.ndarray], np.ndarray], n_terms: int) -> np.ndarray:
    """Interpolate an even function on [−1/2, 1/2] in x², at Chebyshev nodes, which nearly minimise the error."""
    x = np.cos(np.pi * (np.arange(n_terms) + 0.5) / (2 * n_terms)) / 2
    return np.linalg.solve(np.vander(x * x), function(x))


@cache
def _get_trig_coefficients(dtype: np.dtype) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return polynomial coefficients with errors of about 1e-12 in double precision, and 1e-6 in single."""
    n_terms = 7 if dtype == np.float64 else 5
    sine_coefficients = _interpolate_polynomial(lambda x: np.sin(np.pi * x) / x, n_terms)
    cosine_coefficients = _interpolate_polynomial(lambda x: np.cos(np.pi * x), n_terms)
    return tuple(sine_coefficients.astype(dtype)), tuple(cosine_coefficients.astype(dtype))


def compute_features_from_cycles(cycles: np.ndarray) -> np.ndarray:
    """Return rows × (cosines, then sines) of the angles 2π·`cycles`, in the dtype of `cycles`."""
    features = np.empty((len(cycles), 2 * cycles.shape[1]), cycles.dtype)
    compute_cos_sin(cycles, *_get_trig_coefficients(cycles.dtype), features)
    return features


def compute_fourier_features(points: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Return rows × (cosines, then sines) for `points` (rows × inputs) and `frequencies` (inputs × frequencies)."""
    return compute_features_from_cycles(points @ frequencies)
