"""Anytime-valid intervals for the class counts of a finite pool. `docs/review-method.md` has the proof."""

import math
from typing import NamedTuple

import numpy as np

from optiboost.bounds.finite_pool import NO_LABEL, Exposures, PoolEvidence

_BET_SIZE = 0.75  # Relative to the exposure. At most 1, which keeps every factor of the martingale positive.
_TOLERANCE = 1e-9


class CountIntervals(NamedTuple):
    """One value per class."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


def compute_count_intervals(
    evidence: PoolEvidence, predictions: np.ndarray, class_count: int, tested_class_count: int, delta: float
) -> CountIntervals:
    """Bound all classes' counts at once, with failure probability `delta` over the whole review.

    Half of `delta` goes to the error bound, and half to two martingales for each of the first `tested_class_count`
    classes. That number must have been fixed before the first round with a positive floor.
    """
    is_labelled = evidence.labels != NO_LABEL
    labelled_counts = _count_classes(evidence.labels[is_labelled], class_count)
    predicted_counts = _count_classes(predictions[~is_labelled], class_count)
    max_errors = evidence.compute_error_bound(predictions, delta / 2)
    low = labelled_counts + np.maximum(predicted_counts - max_errors, 0)
    high = labelled_counts + np.minimum(predicted_counts + max_errors, np.count_nonzero(~is_labelled))

    prefixes = evidence.compute_valid_prefixes()
    threshold = math.log(4 * max(tested_class_count, 1) / delta)
    is_tested = np.arange(class_count) < tested_class_count
    for exposures in prefixes:
        open_low, open_high = _bound_open_counts(exposures, class_count, threshold)
        new_low = np.maximum(low, labelled_counts + open_low)
        new_high = np.minimum(high, labelled_counts + open_high + np.count_nonzero(exposures.is_skipped))
        # Disjoint intervals mean that a bound has failed. Keeping the earlier one adds no failure probability.
        is_used = is_tested & (new_low <= new_high)
        low, high = np.where(is_used, new_low, low), np.where(is_used, new_high, high)
    corrections = _estimate_corrections(prefixes[0], evidence.labels, predictions, class_count)
    return CountIntervals(np.clip(labelled_counts + predicted_counts + corrections, low, high), low, high)


def _count_classes(classes: np.ndarray, class_count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Sum the weights by class, ignoring `NO_LABEL`."""
    return np.bincount(classes + 1, weights, class_count + 1)[1:]


def _sum_predicted_exposures(exposures: Exposures, is_selected: np.ndarray, class_count: int) -> np.ndarray:
    entries = exposures.by_prediction.tocoo()
    return np.bincount(entries.col, entries.data * is_selected[entries.row], class_count)[:class_count]


def _bound_open_counts(exposures: Exposures, class_count: int, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the minimum and maximum number of open rows in each class."""
    ascending = _BET_SIZE * np.sort(exposures.total[exposures.is_open])
    predicted = _BET_SIZE * _sum_predicted_exposures(exposures, np.ones(len(exposures.total), bool), class_count)
    tolerance = _TOLERANCE * (1 + predicted)
    max_sums = predicted + threshold - _sum_closed_log_factors(exposures, class_count, 1) + tolerance
    min_sums = predicted - threshold + _sum_closed_log_factors(exposures, class_count, -1) - tolerance
    low = np.searchsorted(np.append(0.0, ascending[::-1].cumsum()), min_sums)
    high = np.searchsorted(np.append(0.0, ascending.cumsum()), max_sums, side="right") - 1
    return low, high


def _sum_closed_log_factors(exposures: Exposures, class_count: int, sign: int) -> np.ndarray:
    """Return, by class, a lower bound on the closed rows' log-factors, omitting the terms for their predictions.

    `sign` is 1 for the martingale that gives the upper end, and −1 for the lower end.
    """
    closed = np.flatnonzero(~exposures.is_open)
    bets = -_BET_SIZE * np.log1p(-exposures.floors[closed])
    probabilities, predictions = exposures.probabilities[closed], exposures.drawn_predictions[closed]
    # A row's log-factor for a class depends on whether it is a member, and on whether it was drawn as one.
    member_predicted = sign * _BET_SIZE * exposures.total[closed]
    member_unpredicted = member_predicted + np.log1p(np.expm1(-sign * bets) / probabilities)
    nonmember_predicted = np.log1p(np.expm1(sign * bets) / probabilities)

    rows, labels = np.unique([np.searchsorted(closed, exposures.answer_rows), exposures.answer_labels], axis=1)
    is_predicted = labels == predictions[rows]
    member = np.where(is_predicted, member_predicted[rows], member_unpredicted[rows])
    nonmember = np.where(is_predicted, nonmember_predicted[rows], 0.0)
    is_corrected = np.bincount(rows, minlength=len(closed))[rows] > 1
    sums = _count_classes(predictions, class_count, nonmember_predicted).astype(float)
    sums += _count_classes(
        labels, class_count, np.where(is_corrected, np.minimum(member, nonmember), member) - nonmember
    )

    is_skipped = exposures.is_skipped[closed]
    skipped_unpredicted = np.minimum(member_unpredicted, 0.0)[is_skipped]
    skipped_predicted = np.minimum(member_predicted - nonmember_predicted, 0.0)[is_skipped]
    sums += _count_classes(predictions[is_skipped], class_count, skipped_predicted - skipped_unpredicted)
    return sums + skipped_unpredicted.sum()


def _estimate_corrections(
    exposures: Exposures, labels: np.ndarray, predictions: np.ndarray, class_count: int
) -> np.ndarray:
    """Estimate true minus predicted counts of the open rows, by exposure-weighted Horvitz–Thompson sums."""
    is_open = exposures.is_open
    if not exposures.total[is_open].any():
        return np.zeros(class_count)
    rows = np.flatnonzero(labels != NO_LABEL)
    weights = -np.log1p(-exposures.floors[rows]) / exposures.probabilities[rows]
    sums = _sum_predicted_exposures(exposures, ~exposures.is_skipped, class_count)
    sums = sums + _count_classes(labels[rows], class_count, weights - exposures.total[rows])
    sums -= _count_classes(exposures.drawn_predictions[rows], class_count, weights)
    sums -= _count_classes(predictions[is_open], class_count, exposures.total[is_open])
    return sums / exposures.total[is_open].mean()
