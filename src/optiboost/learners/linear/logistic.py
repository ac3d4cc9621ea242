"""Logistic regression with a ridge penalty, by L-BFGS.

Coefficients are terms × fits × logits. Several fits, which differ in the weights of the rows, are solved as one
problem. Two classes need one logit, that of the second; more need one each.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from optiboost.learners.toolkit.design import DesignMatrix
from optiboost.runtime.progress import ProgressMonitor

_MAX_FEW_CLASSES = 10
_PATH_RATIO = 10.0  # between consecutive penalties of a regularisation path
_PATH_TOLERANCE = 3e-2
_N_AXES = 32
_HISTORY_SIZE = 5
_MAX_ITERATIONS = 100
_MAX_BACKTRACKING_STEPS = 30
_LOSS_FLOOR = 0.02  # In nats per row. A tolerance relative to a smaller loss would be below the rounding error.
_MIN_LOGIT = -40.0  # Relative to the largest. Lower ones would give subnormal numbers, which are slow.


class _Iterate(NamedTuple):
    coefficients: np.ndarray
    loss: float
    gradient: np.ndarray
    curvatures: np.ndarray  # fits × logits: the loss's second derivative, summed over the rows


class LogisticObjective:
    """The log loss of the rows of a design matrix, as a function of the coefficients."""

    def __init__(self, design: DesignMatrix, labels: np.ndarray, n_classes: int) -> None:
        self.design = design
        self.n_logits = 1 if n_classes == 2 else n_classes
        self.has_many_classes = n_classes > _MAX_FEW_CLASSES
        self._targets = (np.arange(n_classes)[-self.n_logits :, None] == labels).astype(np.float32)
        self._axes, self.mean_squares = design.compute_principal_axes(_N_AXES)

    def create_zero_coefficients(self, n_fits: int) -> np.ndarray:
        return np.zeros((self.design.n_terms, n_fits, self.n_logits), np.float32)

    def compute_max_penalty(self, weights: np.ndarray) -> float:
        """Return the penalty that halves the slope along the second axis. The first axis is the intercept's."""
        return max(float(self.mean_squares[:2][-1] * weights.sum()) / 4, 1e-3)

    def compute_initial_coefficients(self, weights: np.ndarray, penalty: float, monitor: ProgressMonitor) -> np.ndarray:
        """Return the starting point for one fit: zero or, with many classes, the end of a regularisation path.

        At zero, the curvature is about 1 / n_classes of that at a decision boundary. With many classes and a small
        `penalty`, the first step would overshoot and saturate the softmax, and L-BFGS would stall there.
        """
        coefficients = self.create_zero_coefficients(1)
        path_penalty = self.compute_max_penalty(weights) / _PATH_RATIO
        while self.has_many_classes and path_penalty > 2 * penalty:
            coefficients = self.minimise(coefficients, weights, path_penalty, _PATH_TOLERANCE, monitor)
            path_penalty /= _PATH_RATIO
        return coefficients

    def compute_losses(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's log loss (fits × rows), and the probabilities (fits × logits × rows)."""
        logits = self.design.multiply(coefficients.reshape(len(coefficients), -1))
        logits = logits.reshape(*coefficients.shape[1:], -1)
        if self.n_logits == 1:
            odds = np.exp(logits.clip(_MIN_LOGIT, -_MIN_LOGIT))
            totals = odds + 1
            excess = np.maximum(logits + _MIN_LOGIT, 0)
            return (np.log(totals) + excess - logits * self._targets)[:, 0], odds / totals
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(np.maximum(logits, _MIN_LOGIT))
        totals = odds.sum(axis=1)
        odds /= totals[:, None]
        return np.log(totals) - np.einsum("fkr,kr->fr", logits, self._targets), odds

    def _evaluate(self, coefficients: np.ndarray, weights: np.ndarray, penalty: float) -> _Iterate:
        losses, probabilities = self.compute_losses(coefficients)
        curvatures = ((probabilities * (1 - probabilities)) @ weights[..., None])[..., 0]
        residuals = probabilities - self._targets
        residuals *= weights[:, None]
        gradient = self.design.multiply_transposed(residuals.reshape(-1, len(self.design))).reshape(coefficients.shape)
        gradient += penalty * coefficients
        loss = _compute_dot(losses, weights) + penalty / 2 * _compute_dot(coefficients, coefficients)
        return _Iterate(coefficients, loss, gradient, curvatures)

    def minimise(
        self,
        initial_coefficients: np.ndarray,
        weights: np.ndarray,
        penalty: float,
        tolerance: float,
        monitor: ProgressMonitor,
    ) -> np.ndarray:
        """Run L-BFGS until the expected decrease is below `tolerance` times the loss. `weights` is fits × rows."""
        iterate = self._evaluate(initial_coefficients, weights, penalty)
        loss_floor = _LOSS_FLOOR * float(weights.sum())
        history: deque[_CorrectionPair] = deque(maxlen=_HISTORY_SIZE)
        for _ in range(_MAX_ITERATIONS):
            monitor.advance()
            inverses = 1 / (self.mean_squares[:, None] * iterate.curvatures.ravel() + penalty)
            step = _compute_lbfgs_step(iterate.gradient, history, _Preconditioner(self._axes, inverses))
            expected_decrease = _compute_dot(step, iterate.gradient)
            if expected_decrease <= tolerance * max(iterate.loss, loss_floor):
                break
            for _ in range(_MAX_BACKTRACKING_STEPS):
                candidate = self._evaluate(iterate.coefficients - step, weights, penalty)
                if candidate.loss <= iterate.loss - 1e-4 * expected_decrease:
                    break
                step /= 2
                expected_decrease /= 2
            else:  # The remaining decrease is below the rounding error.
                break
            gradient_change = iterate.gradient - candidate.gradient
            if (curvature := _compute_dot(step, gradient_change)) > 0:
                history.append(_CorrectionPair(step, gradient_change, curvature))
            iterate = candidate
        return iterate.coefficients


class _CorrectionPair(NamedTuple):
    """The changes in the coefficients and in the gradient during one L-BFGS iteration."""

    step: np.ndarray
    gradient_change: np.ndarray
    curvature: float


class _Preconditioner:
    """The inverse Hessian, assuming equal curvature for all rows, and the last axis's variance for all minor axes."""

    def __init__(self, axes: np.ndarray, inverses: np.ndarray) -> None:
        self._axes = axes
        self._minor_axis_scale = inverses[-1]
        self._corrections = inverses - self._minor_axis_scale

    def apply(self, gradient: np.ndarray) -> np.ndarray:
        flat = gradient.reshape(len(gradient), -1)
        step = self._axes @ (self._corrections * (self._axes.T @ flat))
        step += self._minor_axis_scale * flat
        return step.reshape(gradient.shape)

    def compute_quadratic_form(self, gradient: np.ndarray) -> float:
        """Return gradient · apply(gradient), in half the time."""
        flat = gradient.reshape(len(gradient), -1)
        projections = self._axes.T @ flat
        return _compute_dot(self._minor_axis_scale * flat, flat) + _compute_dot(
            self._corrections * projections, projections
        )


def _compute_dot(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.vdot(first, second))


def _compute_lbfgs_step(
    gradient: np.ndarray, history: deque[_CorrectionPair], preconditioner: _Preconditioner
) -> np.ndarray:
    """Run the two-loop recursion of L-BFGS."""
    remainder = gradient.copy()
    factors = []
    for correction in reversed(history):
        factors.append(_compute_dot(correction.step, remainder) / correction.curvature)
        remainder -= factors[-1] * correction.gradient_change
    step = preconditioner.apply(remainder)
    if history:  # Curvature concentrates in rows with uncertain predictions, so rescale the preconditioner.
        latest = history[-1]
        step *= latest.curvature / max(
            preconditioner.compute_quadratic_form(latest.gradient_change), 1e-3 * latest.curvature
        )
    for correction in history:
        step += (
            factors.pop() - _compute_dot(correction.gradient_change, step) / correction.curvature
        ) * correction.step
    return step
