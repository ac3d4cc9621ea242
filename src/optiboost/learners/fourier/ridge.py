"""Weighted ridge regression on Fourier features, for several subsets of the same rows.

Features are divided by √frequencies, and the intercept is one more feature, equal to 1. It is shrunk towards the
targets' mean, like the other coefficients towards zero.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from optiboost.learners.fourier.cholesky import compute_cholesky, solve_cholesky, solve_lower, solve_upper
from optiboost.learners.fourier.features import compute_fourier_features
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.progress import ProgressMonitor

_CHUNK_ROW_COUNT = 2048


class FourierDesignMatrix:
    """The Fourier features of a voter group's rows, in single precision. They are cached only for small samples."""

    def __init__(self, points: np.ndarray, frequencies: np.ndarray, monitor: ProgressMonitor) -> None:
        self._points = points
        self._frequencies = frequencies.astype(np.float32)
        self._monitor = monitor
        self.n_frequencies = frequencies.shape[1]
        self.scale = self.n_frequencies**-0.5
        should_cache = len(points) <= max(_CHUNK_ROW_COUNT, 2 * self.n_frequencies)
        self._cached_features = self.compute_features(points) if should_cache else None

    def __len__(self) -> int:
        return len(self._points)

    def compute_features(self, points: np.ndarray) -> np.ndarray:
        """Compute the features of `points`, not yet multiplied by `scale`."""
        self._monitor.advance()
        return compute_fourier_features(points, self._frequencies)

    def get_features(self, rows: np.ndarray | slice) -> np.ndarray:
        """Return the features of `rows`. The caller must not modify the result."""
        return (
            self.compute_features(self._points[rows]) if self._cached_features is None else self._cached_features[rows]
        )

    @cached_property
    def kernel(self) -> np.ndarray:
        """The Gaussian kernel between rows, as the features approximate it, plus 1 for the intercept."""
        features = self.get_features(slice(None))
        kernel = features @ features.T
        kernel *= self.scale**2
        kernel += 1
        return kernel


class RidgeSolution(NamedTuple):
    """A linear function of the scaled features, for each target."""

    coefficients: np.ndarray  # features × targets
    intercepts: np.ndarray  # targets


class RidgeSolver(ABC):
    """A ridge problem whose expensive step is computed once on all rows, and then downdated exactly to exclude rows.

    Parameters
    ----------
    design : Design
    targets : ndarray of float32, rows × targets
    weights : ndarray, rows
        The weights of the squared errors. They may be zero.
    penalty : float
        The weight of the squared coefficients.
    """

    def __init__(self, design: FourierDesignMatrix, targets: np.ndarray, weights: np.ndarray, penalty: float) -> None:
        self._design = design
        self._targets = targets
        self._weights = weights.astype(np.float32)
        self._penalty = penalty

    def fit(self, excluded_rows: np.ndarray) -> RidgeSolution:
        """Solve the problem without `excluded_rows`, which must be in ascending order."""
        weights = self._weights.astype(float)
        weights[excluded_rows] = 0.0
        means = weights @ self._targets / weights.sum()
        coefficients, intercepts = self._solve(means.astype(np.float32), excluded_rows)
        return RidgeSolution(coefficients, means + intercepts)

    @abstractmethod
    def _solve(self, means: np.ndarray, excluded_rows: np.ndarray) -> RidgeSolution:
        """Solve the problem for the targets minus `means`."""


class DualRidge(RidgeSolver):
    """The solver for few rows. It factorises the kernel matrix once. Excluding the last rows is cheapest."""

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.flatnonzero(self._weights)

    @cached_property
    def _factor(self) -> np.ndarray:
        kernel = self._design.kernel
        if len(self._rows) < len(kernel):
            kernel = kernel[self._rows][:, self._rows]
        return compute_cholesky(kernel, self._penalty / self._weights[self._rows])

    def _solve(self, means: np.ndarray, excluded_rows: np.ndarray) -> RidgeSolution:
        centred = self._targets - means
        centred[excluded_rows] = 0.0
        whitened = solve_lower(self._factor, centred[self._rows])
        self._project_out(whitened, np.flatnonzero(np.isin(self._rows, excluded_rows)))
        dual_coefficients = np.zeros_like(centred)
        dual_coefficients[self._rows] = solve_upper(self._factor, whitened)
        coefficients = self._design.get_features(slice(None)).T @ dual_coefficients
        return RidgeSolution(coefficients * self._design.scale, dual_coefficients.sum(axis=0, dtype=float))

    def _project_out(self, whitened: np.ndarray, excluded_rows: np.ndarray) -> None:
        """Project out the columns of L⁻¹ at `excluded_rows`, so that those rows' dual coefficients become zero."""
        if not len(excluded_rows):
            return
        start = excluded_rows[0]  # L⁻¹ is triangular, so those columns are zero above this row.
        unit_vectors = np.zeros((len(whitened) - start, len(excluded_rows)), np.float32, order="F")
        unit_vectors[excluded_rows - start, np.arange(len(excluded_rows))] = 1.0
        columns = solve_lower(self._factor[start:, start:], unit_vectors)
        projections = solve_cholesky(compute_cholesky(columns.T @ columns, 1e-12), columns.T @ whitened[start:])
        whitened[start:] -= columns @ projections


class PrimalRidge(RidgeSolver):
    """The solver for many rows. It sums their moments once, and subtracts those of the excluded rows."""

    def _compute_moments(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weighted products of the features with themselves, and with a column of ones and the targets.

        The features are left unscaled, so the intercept's feature, which comes last, is 1 / scale.
        """
        width = 2 * self._design.n_frequencies
        gram = np.zeros((width + 1, width + 1), np.float32)
        products = np.zeros((width + 1, 1 + self._targets.shape[1]))
        for chunk in make_chunk_slices(len(rows), 1, _CHUNK_ROW_COUNT):
            sqrt_weights = np.sqrt(self._weights[rows[chunk], None])
            features = self._design.get_features(rows[chunk])
            if (sqrt_weights != 1.0).any():
                features = features * sqrt_weights
            columns = np.hstack([sqrt_weights, sqrt_weights * self._targets[rows[chunk]]])
            gram[:width, :width] += features.T @ features
            products[:width] += features.T @ columns
            products[width] += sqrt_weights[:, 0] @ columns / self._design.scale
        gram[width] = products[:, 0] / self._design.scale
        gram[:, width] = gram[width]
        return gram, products

    @cached_property
    def _total_moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self._compute_moments(np.flatnonzero(self._weights))

    def _solve(self, means: np.ndarray, excluded_rows: np.ndarray) -> RidgeSolution:
        gram, products = self._total_moments
        if len(excluded_rows):
            excluded_gram, excluded_products = self._compute_moments(excluded_rows)
            gram = np.subtract(gram, excluded_gram, out=excluded_gram)
            products = products - excluded_products
        rhs = products[:, 1:] - products[:, :1] * means
        # Scaling the penalty and the solution saves scaling the features.
        scale = self._design.scale
        solution = solve_cholesky(compute_cholesky(gram, self._penalty / scale**2), rhs) / scale
        return RidgeSolution(solution[:-1], solution[-1].astype(float))


def create_ridge_solver(
    design: FourierDesignMatrix, targets: np.ndarray, weights: np.ndarray, penalty: float
) -> RidgeSolver:
    """Create the faster solver for the shape of `design`. The primal one refactorises per subset, so favour dual."""
    n_features = 2 * design.n_frequencies
    is_wide = len(design) <= n_features or len(design) <= min(1.3 * n_features, _CHUNK_ROW_COUNT)
    penalty = max(penalty, 2e-6 * len(design))  # Single precision cannot resolve a smaller one.
    return (DualRidge if is_wide else PrimalRidge)(design, targets, weights, penalty)
