"""Tuning of the ridge penalty by cross-validation."""

import numpy as np

from optiboost.learners.linear.logistic import LogisticObjective
from optiboost.runtime.progress import ProgressMonitor

_PENALTY_RATIO = 4.0  # between consecutive penalties
_MAX_PENALTIES = 12
_TOLERANCE = 3e-3
# In nats per row. With separable classes, the loss decreases indefinitely by shrinking amounts.
_MIN_LOSS_DECREASE = 0.002
# Of the training loss to the validation loss. Below it the training rows are separated, so a smaller penalty mostly
# rescales the logits. With many classes that decreases the validation loss for many more steps, but not the error.
_SEPARATED_LOSS_RATIO = 0.02


def tune_penalty(objective: LogisticObjective, weights: np.ndarray, monitor: ProgressMonitor) -> float:
    """Decrease the penalty until the validation loss stops decreasing. The rows must be sorted by class."""
    n_rows = len(weights)
    n_folds = 3 if n_rows > 400 else 5
    validation_mask = np.arange(n_rows) % n_folds == np.arange(n_folds)[:, None]
    if objective.has_many_classes and n_rows > 400:  # One fold suffices, since the loss varies widely with the penalty.
        validation_mask = validation_mask[:1]
    validation_weights = weights[validation_mask.any(axis=0)]
    training_weights = weights * ~validation_mask
    penalty = objective.compute_max_penalty(weights)
    coefficients = objective.create_zero_coefficients(len(validation_mask))
    losses: list[float] = []
    for _ in range(_MAX_PENALTIES):
        penalty /= _PENALTY_RATIO
        coefficients = objective.minimise(coefficients, training_weights, penalty, _TOLERANCE, monitor)
        row_losses = objective.compute_losses(coefficients)[0]
        losses.append(float(row_losses.T[validation_mask.T] @ validation_weights))
        if len(losses) > 1 and losses[-1] > losses[-2]:
            return penalty * _PENALTY_RATIO ** (1 + _find_parabola_vertex(losses[-3:]))
        if len(losses) > 4 and losses[-2] - losses[-1] < _MIN_LOSS_DECREASE * validation_weights.sum():
            break
        weight_ratio = validation_weights.sum() / (training_weights.sum() or 1.0)
        training_loss = np.vdot(row_losses, training_weights) * weight_ratio  # on the scale of the validation loss
        if objective.has_many_classes and training_loss < _SEPARATED_LOSS_RATIO * losses[-1]:
            break
    return penalty


def _find_parabola_vertex(losses: list[float]) -> float:
    """Return the minimum of the parabola through `losses`, as the number of steps before the second-to-last one."""
    if len(losses) < 3:
        return 0.0
    before, best, after = losses
    return (after - before) / (2 * (after + before - 2 * best))
