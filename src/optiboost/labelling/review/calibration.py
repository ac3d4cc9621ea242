"""Probabilities that candidate labels are correct, fitted on scores from before the rows were labelled."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from optiboost.bounds.finite_pool import NO_LABEL
from optiboost.labelling.review.scores import MARGIN_COUNT, RowScores

_NEWTON_STEPS = 25
_RECENCY_EXPONENT = 1.5  # An observation's weight is (its training size / the current one) to this power.
_MARGIN_PRIOR = (1.8, 1.0)  # Mean and standard deviation.
# For the intercept, the margins and `Suggestions.features`.
_SUGGESTION_PRIOR = [(0.0, 1.5), *[(0.3, 0.4)] * MARGIN_COUNT, (0.7, 0.5), (0.0, 2.0), (0.0, 0.5), (0.0, 2.0)]
_CLASS_EFFECT_SD = 0.4
_BACKFITTING_STEPS = 4
_MAX_CONFIDENCE = 0.9999
_RANK_SLOPE_PRIOR = (-3.7, 0.3)  # Mean and standard deviation of d logit(positive) / d ln(rank).
_HALF_SLOPE_POSITIVE_COUNT = 8  # A ranker that has seen few positives is weak, so its yield declines slowly.
# The prior on the positives that no ranker can find: their fraction of all positives, and its weight in positives.
_SCATTERED_FRACTION, _SCATTERED_PRIOR_COUNT = 0.015, 2.0
_TAIL_RELATIVE_RANK = 1.3


@dataclass(frozen=True)
class Suggestions:
    """Labels from another source, with `NO_LABEL` and NaN where a label or a confidence is missing."""

    labels: np.ndarray
    confidences: np.ndarray

    @cached_property
    def is_present(self) -> np.ndarray:
        return self.labels != NO_LABEL

    @cached_property
    def features(self) -> np.ndarray:
        """Rows × 4: the confidence's logit and value, and its class's relative frequency and mean confidence."""
        is_known = ~np.isnan(self.confidences)
        typical = self.confidences[is_known].mean() if is_known.any() else 0.8
        confidences = np.where(is_known, self.confidences, typical).clip(1 - _MAX_CONFIDENCE, _MAX_CONFIDENCE)
        counts = np.bincount(self.labels + 1)
        class_confidences = np.bincount(self.labels + 1, confidences)[self.labels + 1] / counts[self.labels + 1]
        frequencies = np.log(counts[self.labels + 1])
        columns = [confidences, frequencies, class_confidences]
        return np.column_stack([logit(confidences), *(column - column.mean() for column in columns)]).astype(np.float32)


class Calibration(NamedTuple):
    """Per-row probabilities that each candidate is the true label."""

    primary: np.ndarray
    alternative: np.ndarray
    scorer_weights: np.ndarray


def fit_logistic(
    design: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray,
    prior: list[tuple[float, float]],
    offsets: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Return the posterior mode under independent normal priors, given as (mean, standard deviation)."""
    means, deviations = np.array(prior).T
    precisions = deviations**-2
    coefficients = means.copy()
    for _ in range(_NEWTON_STEPS):
        probabilities = expit(design @ coefficients + offsets)
        gradient = design.T @ (weights * (outcomes - probabilities)) - precisions * (coefficients - means)
        hessian = (design.T * (weights * probabilities * (1 - probabilities))) @ design + np.diag(precisions)
        step = np.linalg.solve(hessian, gradient)
        largest_change = np.abs(design @ step).max(initial=0)
        coefficients += step / max(1, largest_change / 3)  # Undamped steps can diverge.
        if largest_change < 1e-4:
            break
    return coefficients


def calibrate_labels(
    scores: RowScores, labels: np.ndarray, suggestions: Suggestions, class_count: int, has_model: bool
) -> Calibration:
    """Fit separate regressions for the rows with and without a suggestion."""
    is_correct = labels == scores.primary
    weights = ((labels != NO_LABEL) & (scores.primary != NO_LABEL)).astype(float)
    if has_model:
        weights *= ((scores.training_sizes + 1) / (scores.training_sizes.max() + 1)) ** _RECENCY_EXPONENT
    primary, alternative = np.zeros((2, len(labels)))
    scorer_weights = np.ones(MARGIN_COUNT)

    suggested = np.flatnonzero(suggestions.is_present)
    if len(suggested):
        design = np.column_stack([np.ones(len(suggested)), scores.margins[suggested], suggestions.features[suggested]])
        classes = suggestions.labels[suggested]
        primary[suggested] = _calibrate_suggestions(design, classes, is_correct[suggested], weights[suggested])

    others = np.flatnonzero(~suggestions.is_present & (scores.primary != NO_LABEL))
    if has_model:
        design = np.column_stack([np.ones(len(others)), scores.margins[others]])
        prior = [(0.0 if class_count == 2 else -0.5, 0.5), *[_MARGIN_PRIOR] * MARGIN_COUNT]
        observed = np.flatnonzero(weights[others])
        coefficients = fit_logistic(design[observed], is_correct[others[observed]], weights[others[observed]], prior)
        primary[others], scorer_weights = expit(design @ coefficients), coefficients[1:].clip(0.05)
    else:  # Laplace's rule of succession.
        counts = np.bincount(labels + 1, minlength=class_count + 1)[1:]
        primary[others] = (counts[scores.primary[others]] + 1) / (counts.sum() + 2)

    for rows in (suggested, others):
        rows = rows[scores.alternative[rows] != NO_LABEL]
        error_weights = weights[rows] * ~is_correct[rows]
        alternative_weight = error_weights @ (labels[rows] == scores.alternative[rows])
        fraction = (alternative_weight + 1) / (error_weights.sum() + min(class_count, 3) - 1)
        alternative[rows] = (1 - primary[rows]) * fraction
    return Calibration(primary, alternative, scorer_weights)


def _calibrate_suggestions(
    design: np.ndarray, classes: np.ndarray, is_correct: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fit the regression and a shrunken offset for each suggested class, in turns.

    Unreliable classes are labelled up to a higher confidence, so a fit without the offsets would be too flat.
    """
    observed = np.flatnonzero(weights)
    X, y, observed_classes, weights = design[observed], is_correct[observed], classes[observed], weights[observed]
    offsets, precision = np.zeros(classes.max() + 1), _CLASS_EFFECT_SD**-2
    for _ in range(_BACKFITTING_STEPS):
        coefficients = fit_logistic(X, y, weights, _SUGGESTION_PRIOR, offsets[observed_classes])
        probabilities = expit(X @ coefficients + offsets[observed_classes])
        gradients = np.bincount(observed_classes, weights * (y - probabilities), len(offsets)) - precision * offsets
        curvatures = np.bincount(observed_classes, weights * probabilities * (1 - probabilities), len(offsets))
        offsets += (gradients / (curvatures + precision)).clip(-1, 1)
    return expit(design @ coefficients + offsets[classes])


def calibrate_ranks(scores: RowScores, labels: np.ndarray) -> np.ndarray:
    """Return each row's probability of being positive, as a power law in its rank plus a constant.

    Only the top rows get labels, so a ranker's scores say little about the tail. The decline of the yield does.
    """
    labelled_count = np.count_nonzero(labels != NO_LABEL)
    top_rank = scores.ranks[(labels == NO_LABEL) & (scores.ranks > 0)].min(initial=len(labels))
    relative_ranks = np.maximum(scores.ranks, 1) / top_rank
    design = np.column_stack([np.ones(len(labels)), np.log(relative_ranks)])
    observed = np.flatnonzero((labels != NO_LABEL) & (scores.ranks > 0))
    weights = np.minimum(relative_ranks[observed], 1)
    found_count = np.count_nonzero(labels == 1) + 0.5
    slope = _RANK_SLOPE_PRIOR[0] * found_count / (found_count + _HALF_SLOPE_POSITIVE_COUNT)
    prior = [(-2.5, 2.0), (slope, _RANK_SLOPE_PRIOR[1])]
    coefficients = fit_logistic(design[observed], labels[observed] == 1, weights, prior)
    probabilities = expit(design @ [coefficients[0], min(coefficients[1], -0.1)])
    tail = observed[relative_ranks[observed] > _TAIL_RELATIVE_RANK]
    unexplained_count = max(np.count_nonzero(labels[tail] == 1) - probabilities[tail].sum(), 0)
    prior_row_count = _SCATTERED_PRIOR_COUNT * len(labels) / (_SCATTERED_FRACTION * found_count)
    scattered_rate = (_SCATTERED_PRIOR_COUNT + unexplained_count) / (prior_row_count + len(tail))
    probabilities += scattered_rate * (1 - probabilities)
    return np.where(scores.ranks > 0, probabilities, found_count / (labelled_count + 5))
