"""The arithmetic of a boosting round. Arrays are voters × constraints.

An outcome is y·h(x): +1 if correct and −1 if not. Float outcomes may lie in between, for probabilistic hypotheses.
A weight of zero marks a constraint that the voter does not have; every other weight stays above a floor.
"""

import math

import numpy as np

from optiboost.runtime.jit import inlined, kernel, summing_kernel
from optiboost.runtime.pointers import Pointer, get_pointer, offset_pointer

_MAX_RATE = 170.0  # Keeps products of weights and factors from becoming subnormal.


@inlined
def _get_voter_row(array: np.ndarray, voter: int) -> Pointer:
    return offset_pointer(get_pointer(array), voter * array.shape[1])


@kernel
def fill_outcomes(predictions: np.ndarray, labels: np.ndarray, outcomes: np.ndarray) -> None:
    for voter in range(len(predictions)):
        predicted = _get_voter_row(predictions, voter)
        outcome = _get_voter_row(outcomes, voter)
        for i in range(len(labels)):
            outcome[i] = 1 if predicted[i] == get_pointer(labels)[i] else -1


@summing_kernel
def compute_weighted_errors(weights: np.ndarray, outcomes: np.ndarray, errors: np.ndarray) -> None:
    """Write (1 − edge)/2 for each voter. Because of the weight floor, it is zero only if no row is misclassified."""
    for voter in range(len(weights)):
        weight = _get_voter_row(weights, voter)
        outcome = _get_voter_row(outcomes, voter)
        total = 0.0
        for i in range(weights.shape[1]):
            if isinstance(outcome[i], np.int8):
                total += weight[i] * (2.0 if outcome[i] < 0 else 0.0)
            else:
                total += weight[i] * (1.0 - outcome[i])
        errors[voter] = 0.5 * total


@inlined
def _apply_floor(weight: float, floor: float) -> float:
    minimum = floor if weight > 0.0 else 0.0
    return weight if weight > minimum else minimum


@summing_kernel
def update_weights(
    weights: np.ndarray,
    outcomes: np.ndarray,
    steps: np.ndarray,
    errors: np.ndarray,
    floor: float,
    log_normalisers: np.ndarray,
) -> None:
    """D(i) ← D(i)·exp(−step·outcome)/Z for each voter whose step is not zero, and log_normalisers += ln Z."""
    for voter in range(len(weights)):
        if steps[voter] == 0.0:
            continue
        weight = _get_voter_row(weights, voter)
        outcome = _get_voter_row(outcomes, voter)
        # Factors are relative to that of a misclassified row, so none overflows.
        rate = steps[voter] if steps[voter] < _MAX_RATE else _MAX_RATE
        decay = math.exp(-rate)
        # For outcomes of ±1 this is 1/Z, so the second pass is needed only when the measured sum disagrees.
        scale = 1.0 / (errors[voter] + (1.0 - errors[voter]) * decay * decay)
        correct_factor = scale * decay * decay
        total = 0.0
        for i in range(weights.shape[1]):
            if isinstance(outcome[i], np.int8):
                factor = scale if outcome[i] < 0 else correct_factor
            else:
                factor = scale * math.exp(-rate * (1.0 + outcome[i]))
            weight[i] = _apply_floor(weight[i] * factor, floor)
            total += weight[i]
        if abs(total - 1.0) > 1e-14:
            scale /= total
            correction = 1.0 / total
            for i in range(weights.shape[1]):
                weight[i] = _apply_floor(weight[i] * correction, floor)
        log_normalisers[voter] += steps[voter] - math.log(scale)


@summing_kernel
def cap_weights(weights: np.ndarray, limits: np.ndarray, capped: np.ndarray) -> None:
    """capped = min(limit, c·weight), with c such that each voter's sum is 1."""
    for voter in range(len(weights)):
        weight = _get_voter_row(weights, voter)
        limit = _get_voter_row(limits, voter)
        result = _get_voter_row(capped, voter)
        scale = 1.0
        # Newton's method on a concave, piecewise linear sum: it increases monotonically to the root.
        while True:
            capped_sum = uncapped_sum = 0.0
            for i in range(weights.shape[1]):
                is_capped = scale * weight[i] >= limit[i]
                capped_sum += limit[i] if is_capped else 0.0
                uncapped_sum += 0.0 if is_capped else weight[i]
            if uncapped_sum == 0.0 or 1.0 - capped_sum <= scale * uncapped_sum * (1.0 + 1e-12):
                break
            scale = (1.0 - capped_sum) / uncapped_sum
        for i in range(weights.shape[1]):
            scaled = scale * weight[i]
            result[i] = scaled if scaled < limit[i] else limit[i]
