"""Tuning of the bandwidth, the ridge penalty and the number of frequencies on a few hundred rows.

Each candidate is evaluated with the exact Gaussian kernel. One Cholesky factorisation gives every row's residual when
it is predicted from the preceding rows, and the variance that random features would add to that prediction.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from optiboost.learners.fourier.cholesky import compute_cholesky, solve_lower, solve_upper
from optiboost.learners.fourier.metric import compute_squared_distances

_BANDWIDTHS = (0.15, 0.3, 0.6, 1.2, 2.4)
_RIDGE_PENALTIES = (0.01, 0.1, 1.0)
_NEIGHBOUR_OFFSETS = (
    (1, 0),
    (-1, 0),
    (0, 1),
    (0, -1),
    (1, -1),
    (-1, 1),
)  # A wider kernel trades against a smaller ridge.
_TEMPERATURES = 2 ** np.arange(0, 6, 0.5, dtype=np.float32)
# A candidate's weight falls by a factor e when its total loss is higher by that of this many rows.
_AVERAGING_TEMPERATURE = 8.0
# The optimal bandwidth and ridge penalty decrease approximately with these powers of the number of rows.
_BANDWIDTH_EXPONENT = 0.2
_RIDGE_EXPONENT = 0.5
_FREQUENCIES_PER_NOISE = 14  # The variance of the random features then adds about 1/14 to the squared error.
_MIN_FREQUENCIES = 128
# The features' variance grows linearly with the row count up to this factor, and then about with its square root.
# Trials omit the latter growth, since they cannot measure the corresponding gain from a narrower kernel either.
_MAX_NOISE_GROWTH = 3.0


class Hyperparameters(NamedTuple):
    """The result of `tune_hyperparameters`."""

    bandwidth: float
    ridge_penalty: float
    n_frequencies: int


class _TrialResult(NamedTuple):
    loss: float
    relative_variance: float  # The variance that a single frequency would add, relative to the squared error.


def compute_min_log_loss(scores: np.ndarray, targets: np.ndarray) -> float:
    """Return the log loss of the probabilities derived from `scores` (rows × targets), at the best temperature."""
    if targets.shape[1] == 1:  # A single target encodes two classes.
        scores = np.hstack([1 - scores, scores])
        targets = np.hstack([1 - targets, targets])
    probabilities = np.ascontiguousarray(scores.T).clip(1e-6, 1)
    probabilities /= probabilities.sum(axis=0)
    shifted_probabilities = probabilities - probabilities.max(axis=0)
    exponentials = np.exp(_TEMPERATURES[:, None, None] * shifted_probabilities)
    true_class_probabilities = exponentials[:, targets.argmax(axis=1), np.arange(len(targets))] / exponentials.sum(
        axis=1
    )
    return float(-np.log(true_class_probabilities + 1e-3).mean(axis=1).max())


class _TrialEvaluator:
    """Evaluates hyperparameters on `points`, for a model with `n_rows` rows and `n_frequencies` frequencies."""

    def __init__(self, points: np.ndarray, targets: np.ndarray, n_rows: int, n_frequencies: int) -> None:
        self._distances = np.abs(compute_squared_distances(points))
        self._targets = targets
        self._centred = targets - targets.mean(axis=0)
        self._noise_growth = min(n_rows / len(points), _MAX_NOISE_GROWTH)
        self._scored_rows = slice(len(points) // 4, None)  # The first rows have too few predecessors.
        self._noise_samples = np.random.default_rng(0).standard_normal(targets.shape, np.float32)
        self._noise_samples /= n_frequencies**0.5
        self._kernels: dict[float, np.ndarray] = {}

    def _get_kernel(self, bandwidth: float) -> np.ndarray:
        if bandwidth not in self._kernels:
            kernel = self._distances * (-0.5 / bandwidth**2)
            np.maximum(kernel, -20, out=kernel)  # Subnormal numbers are slow.
            np.exp(kernel, out=kernel)
            kernel += 1
            self._kernels[bandwidth] = kernel
        return self._kernels[bandwidth]

    def evaluate(self, bandwidth: float, ridge_penalty: float) -> _TrialResult:
        factor = compute_cholesky(self._get_kernel(bandwidth), ridge_penalty)
        whitened = solve_lower(factor, self._centred)
        dual_coefficients = solve_upper(factor, whitened)
        deviations = factor.diagonal()[:, None]
        residuals = whitened * deviations
        # Random features add a variance of (squared norm of the fit) · (posterior variance of the row) / their count.
        squared_norms = (
            np.maximum((whitened**2 - ridge_penalty * dual_coefficients**2).sum(axis=0), 0) * self._noise_growth
        )
        variances = np.maximum(deviations**2 - ridge_penalty, 0) * squared_norms / 2
        scores = self._targets - residuals + self._noise_samples * np.sqrt(variances)
        loss = compute_min_log_loss(scores[self._scored_rows], self._targets[self._scored_rows])
        squared_error = (residuals[self._scored_rows] ** 2).mean()
        return _TrialResult(loss, variances[self._scored_rows].mean() / (squared_error + 1e-12))


def _search_grid(
    evaluator: _TrialEvaluator, bandwidths: Sequence[float], ridge_penalties: Sequence[float]
) -> dict[tuple[float, float], _TrialResult]:
    """Run a local search from the centre of the grid to a local minimum, and return all evaluated results."""
    results: dict[tuple[int, int], _TrialResult] = {}
    pending = [(len(bandwidths) // 2, len(ridge_penalties) // 2)]
    while pending:
        for i, j in pending:
            results[i, j] = evaluator.evaluate(bandwidths[i], ridge_penalties[j])
        i, j = min(results, key=results.__getitem__)
        neighbours = [(i + bandwidth_step, j + penalty_step) for bandwidth_step, penalty_step in _NEIGHBOUR_OFFSETS]
        valid_neighbours = [(i, j) for i, j in neighbours if 0 <= i < len(bandwidths) and 0 <= j < len(ridge_penalties)]
        pending = [grid_index for grid_index in valid_neighbours if grid_index not in results]
    return {(bandwidths[i], ridge_penalties[j]): result for (i, j), result in results.items()}


def tune_hyperparameters(
    points: np.ndarray,
    targets: np.ndarray,
    n_rows: int,
    max_frequencies: int,
    bandwidth: float | None = None,
    ridge_penalty: float | None = None,
) -> Hyperparameters:
    """Tune the hyperparameters on a subset of the rows. Near-optimal candidates are averaged with the best one.

    Parameters
    ----------
    points : ndarray of float32, rows × inputs
        In random order, and scaled to a root mean squared distance of 1.
    targets : ndarray of float32, rows × targets
    n_rows : int
        The number of rows that the model will be fitted on.
    max_frequencies : int
    bandwidth, ridge_penalty : float or None, default=None
        A value other than None is returned unchanged.
    """
    evaluator = _TrialEvaluator(points, targets, n_rows, max_frequencies)
    bandwidths = _BANDWIDTHS if bandwidth is None else [bandwidth]
    ridge_penalties = _RIDGE_PENALTIES if ridge_penalty is None else [ridge_penalty]
    results = _search_grid(evaluator, bandwidths, ridge_penalties)
    losses, relative_variances = np.array(list(results.values())).T
    relative_excess_loss = (losses - losses.min()) / (losses.min() + 0.01)
    weights = np.exp(-relative_excess_loss * len(points) / _AVERAGING_TEMPERATURE)
    logarithms = np.log(np.column_stack([list(results), relative_variances + 1]))
    best_bandwidth, best_ridge_penalty, noise = np.exp(np.average(logarithms, axis=0, weights=weights)).tolist()
    row_fraction = len(points) / n_rows
    extra_noise_growth = max(1.0, 1 / (row_fraction * _MAX_NOISE_GROWTH)) ** 0.5
    n_required_frequencies = max(_MIN_FREQUENCIES, int(_FREQUENCIES_PER_NOISE * noise * extra_noise_growth))
    return Hyperparameters(
        bandwidth=bandwidth or best_bandwidth * row_fraction**_BANDWIDTH_EXPONENT,
        ridge_penalty=ridge_penalty or best_ridge_penalty * row_fraction**_RIDGE_EXPONENT,
        n_frequencies=min(n_required_frequencies, max_frequencies),
    )
