"""Pairwise distances and metric learning."""

import numpy as np

from optiboost.learners.fourier.cholesky import compute_cholesky, solve_cholesky

_MAX_CLASSES = 32
_RIDGE_PENALTY = 0.01
_MAX_GRADIENT_ROWS = 600
_EIGENVALUE_OFFSET = 0.05  # Relative to the mean eigenvalue. It prevents any direction from being scaled to zero.


def compute_squared_distances(points: np.ndarray) -> np.ndarray:
    """Return rows × rows of |a|² + |b|² − 2a·b, by one product. Rounding may make entries slightly negative."""
    centred = points - points.mean(axis=0)
    norms = np.einsum("ij,ij->i", centred, centred)
    ones = np.ones_like(norms)
    return np.column_stack([centred, norms, ones]) @ np.column_stack([-2 * centred, ones, norms]).T


def compute_rms_distance(points: np.ndarray) -> float:
    """Return the root mean squared distance between rows, with a positive lower bound for identical rows."""
    return max(float(np.sqrt(2 * points.var(axis=0).sum())), 1e-3)


def _compute_laplace_gradients(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the gradients of a Laplace kernel regression per row and target, as (rows · targets) × inputs."""
    distances = compute_squared_distances(points)
    np.abs(distances, out=distances)
    np.sqrt(distances, out=distances)
    kernel = np.negative(distances)
    np.exp(kernel, out=kernel)
    dual_coefficients = solve_cholesky(compute_cholesky(kernel, _RIDGE_PENALTY), targets)
    distances = distances[:_MAX_GRADIENT_ROWS]
    distances[distances < 0.01] = np.inf  # The kernel is not differentiable at the row itself or its duplicates.
    slopes = np.divide(kernel[:_MAX_GRADIENT_ROWS], distances, out=distances)
    # The gradient at x is the sum over rows of slope · dual · (row − x).
    weighted_points = dual_coefficients[:, :, None] * points[:, None]
    gradients = np.tensordot(slopes, weighted_points, axes=1)
    gradients -= (slopes @ dual_coefficients)[:, :, None] * points[:_MAX_GRADIENT_ROWS, None]
    return gradients.reshape(-1, points.shape[1])


def fit_metric(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Fit a linear map that scales up the directions along which `targets` change.

    It is a power of the average outer product of a kernel model's gradients.

    Parameters
    ----------
    points : ndarray of float32, rows × inputs
    targets : ndarray of float32, rows × targets

    Returns
    -------
    ndarray of float32, inputs × inputs
        The matrix to right-multiply `points` by. Its scale is arbitrary.
    """
    n_rows, n_inputs = points.shape
    points = (points - points.mean(axis=0)) / compute_rms_distance(points)
    targets = targets[:, :_MAX_CLASSES]
    gradients = _compute_laplace_gradients(points, targets - targets.mean(axis=0))
    outer_product = (gradients.T @ gradients).astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh(outer_product / (np.trace(outer_product) / n_inputs or 1))
    exponent = 0.5 * n_rows / (n_rows + 5 * n_inputs)  # Gradients are noisy if n_rows is small relative to n_inputs.
    return (eigenvectors * (eigenvalues.clip(0) + _EIGENVALUE_OFFSET) ** exponent).astype(np.float32)
