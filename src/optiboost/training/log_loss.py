"""Log-loss minimisation on out-of-bag scores, to fit a calibration or the weak learners' mixture weights."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from optiboost.model.calibration import LOG_OFFSET, Calibration
from optiboost.runtime.blas import serial_blas

_MIN_SLOPE = 0.01  # Preserves the order of the scores even for an uninformative model.
_MIXTURE_L2_PENALTY = 5.0  # Nats per squared distance from uniform weights. Significant only with few rows.
_MIN_MIXTURE_WEIGHT = 0.08  # A learner with a smaller weight would slow every prediction and change almost none.


class _LogLoss:
    """The log loss as a function of the logits, scaled to the effective number of rows."""

    def __init__(self, labels: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        weights = weights / weights.max()
        self._weights = weights * weights.sum() / np.square(weights).sum()
        effective_size = self._weights.sum()
        # Label smoothing, equivalent to one row, keeps the parameters finite on separable data.
        targets = np.full((n_classes, len(labels)), 1 / n_classes)
        targets[labels, np.arange(len(labels))] += effective_size
        self._targets = targets * (self._weights / (effective_size + 1))

    def __call__(self, logits: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the loss and its gradient. Overwrites `logits` (classes × rows)."""
        logits -= logits.max(axis=0)
        gradient = np.exp(logits)
        totals = gradient.sum(axis=0)
        loss = (self._weights * np.log(totals)).sum() - np.einsum("kr,kr->", self._targets, logits)
        gradient *= self._weights / totals
        gradient -= self._targets
        return float(loss), gradient


def _minimise_objective(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    initial_parameters: np.ndarray,
    lower_bounds: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    bounds = [(lower_bound, np.inf) for lower_bound in lower_bounds]
    with serial_blas:  # BLAS threads would only add synchronisation overhead and change the rounding.
        return minimize(
            objective, initial_parameters, jac=True, bounds=bounds, method="L-BFGS-B", options={"ftol": tolerance}
        ).x


def fit_calibration(
    mean_scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, intercept_penalty: float | None = None
) -> Calibration:
    """Fit a calibration to `mean_scores` (classes × rows). Neither slope is negative, so the map is increasing.

    With `intercept_penalty`, each class also gets an intercept, which corrects scores biased towards a class.
    """
    if not len(labels):
        return Calibration()
    mean_scores = mean_scores.astype(float)
    terms = np.array([mean_scores, np.log(mean_scores + LOG_OFFSET)])
    log_loss = _LogLoss(labels, weights, len(mean_scores))
    n_intercepts = 0 if intercept_penalty is None else len(mean_scores)

    def evaluate_objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        intercepts = parameters[2:]
        logits = np.einsum("t,tkr->kr", parameters[:2], terms)
        if n_intercepts:
            logits += intercepts[:, None]
        loss, logit_gradient = log_loss(logits)
        slope_gradient = np.einsum("tkr,kr->t", terms, logit_gradient)
        if intercept_penalty is None:
            return loss, slope_gradient
        loss += intercept_penalty * np.square(intercepts).sum() / 2
        return loss, np.append(slope_gradient, logit_gradient.sum(axis=1) + intercept_penalty * intercepts)

    initial_parameters = np.append([2.0, 0.5], np.zeros(n_intercepts))
    lower_bounds = np.append([0.0, 0.0], np.full(n_intercepts, -np.inf))
    linear, logarithmic, *intercepts = _minimise_objective(
        evaluate_objective, initial_parameters, lower_bounds, 1e-5 if n_intercepts else 1e-9
    ).tolist()
    return Calibration(max(linear, _MIN_SLOPE), logarithmic, tuple(intercepts))


def fit_mixture_weights(mean_scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the mixture weights that minimise the calibrated log loss, regularised towards uniform weights.

    `mean_scores` is learners × classes × rows.
    """
    n_learners = len(mean_scores)
    uniform_weights = np.full(n_learners, 1 / n_learners)
    if n_learners == 1 or not len(labels):
        return uniform_weights
    mean_scores = mean_scores.astype(float)
    log_loss = _LogLoss(labels, weights, mean_scores.shape[1])

    def evaluate_objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """`parameters` has one slope per learner, whose sum is the linear slope, and then the logarithmic slope."""
        linear = parameters[:-1].sum()
        logarithmic = parameters[-1]
        mixture_weights = parameters[:-1] / linear
        mixed_scores = np.einsum("l,lkr->kr", mixture_weights, mean_scores)
        logarithms = np.log(mixed_scores + LOG_OFFSET)
        loss, logit_gradient = log_loss(linear * mixed_scores + logarithmic * logarithms)
        loss += _MIXTURE_L2_PENALTY * np.square(mixture_weights - uniform_weights).sum()
        mixed_score_gradient = logit_gradient * (linear + logarithmic / (mixed_scores + LOG_OFFSET))
        mixture_gradient = np.einsum("lkr,kr->l", mean_scores, mixed_score_gradient) + 2 * _MIXTURE_L2_PENALTY * (
            mixture_weights - uniform_weights
        )
        slope_gradient = (mixture_gradient - (mixture_gradient * mixture_weights).sum()) / linear + np.einsum(
            "kr,kr->", logit_gradient, mixed_scores
        )
        return loss, np.append(slope_gradient, np.einsum("kr,kr->", logit_gradient, logarithms))

    lower_bounds = np.append(np.full(n_learners, 1e-3), 0.0)
    slopes = _minimise_objective(evaluate_objective, np.append(2 * uniform_weights, 0.5), lower_bounds, 1e-5)[:-1]
    slopes[slopes < min(_MIN_MIXTURE_WEIGHT, 0.5 / n_learners) * slopes.sum()] = 0.0
    return slopes / slopes.sum()
