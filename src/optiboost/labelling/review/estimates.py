"""A review's output labels, certificate and interval estimates, in terms of the user's classes."""

from collections.abc import Hashable

import numpy as np

from optiboost.bounds.certificate import Certificate
from optiboost.bounds.class_counts import compute_count_intervals
from optiboost.bounds.finite_pool import NO_LABEL
from optiboost.labelling.review.predictor import NEGATIVE, POSITIVE, Predictor
from optiboost.labelling.review.results import IntervalEstimate
from optiboost.labelling.review.settings import ReviewSettings
from optiboost.labelling.review.state import ReviewState


def compute_output_classes(state: ReviewState, predictor: Predictor) -> np.ndarray:
    """Return each row's class index. Under a recall target, unread rows get the other class if there is one only."""
    predictions: np.ndarray | int = predictor.predictions
    if state.positive_index is not None:
        predictions = 1 - state.positive_index if len(state.classes) == 2 else NO_LABEL
    return np.where(state.labels == NO_LABEL, predictions, state.labels)


def build_certificate(state: ReviewState, settings: ReviewSettings, error_bound: int) -> Certificate:
    """State the bound, and the conventions that it rests on."""
    basis = "measured against the labels of the person who reviews, with no assumption on the rows or the model"
    if (state.duplicates.first_rows != np.arange(state.row_count)).any():
        basis += "; identical rows are taken to have the same label"
    if skipped_count := np.count_nonzero(state.is_skipped):
        basis += f"; skipped rows ({skipped_count:,}) count as errors"
    bound = settings.target.compute_metric(error_bound, state.row_count, state.found_count)
    population = f"the {state.row_count:,} rows of this pool"
    if settings.target.is_recall:
        return Certificate(bound, settings.delta, basis, population, "recall", "lower")
    return Certificate(bound, settings.delta, basis, population)


def estimate_class_counts(state: ReviewState, predictor: Predictor, delta: float) -> dict[Hashable, IntervalEstimate]:
    """Under a recall target, the evidence only separates the positive class from the others."""
    class_count = len(state.classes)
    evidence_class_count = class_count if state.positive_index is None else 2
    estimate, low, high = compute_count_intervals(
        state.evidence, predictor.predictions, evidence_class_count, state.tested_class_count, delta
    )
    if state.positive_index is not None:
        is_positive = np.arange(class_count) == state.positive_index
        counts = np.bincount(state.labels + 1, minlength=class_count + 1)[1:]
        negative_count = counts[~is_positive].sum()
        fractions = (counts + 1) / (negative_count + max(class_count - 1, 1))
        estimate = np.where(is_positive, estimate[POSITIVE], counts + fractions * (estimate[NEGATIVE] - negative_count))
        high = np.where(is_positive, high[POSITIVE], counts + high[NEGATIVE] - negative_count)
        # With two classes, every row that is not positive belongs to the other.
        low = np.where(is_positive, low[POSITIVE], low[NEGATIVE] if class_count == 2 else counts)
    return {
        state.classes.values[index]: IntervalEstimate(float(estimate[index]), int(low[index]), int(high[index]))
        for index in state.classes.compute_sort_order()
    }


def estimate_suggestion_error(state: ReviewState, predictor: Predictor, error_bound: int) -> IntervalEstimate | None:
    """The suggestions' errors are their differences from the output, give or take the output's own errors."""
    suggestions, labels = state.model_suggestions, state.evidence.labels
    suggested_count = np.count_nonzero(suggestions.is_present)
    if not suggested_count:
        return None
    is_unlabelled = suggestions.is_present & (labels == NO_LABEL)
    known_count = np.count_nonzero(suggestions.is_present & ~is_unlabelled & (suggestions.labels != labels))
    is_different = (suggestions.labels != predictor.predictions)[is_unlabelled]
    low = known_count + max(is_different.sum() - error_bound, 0)
    high = known_count + min(is_different.sum() + error_bound, len(is_different))
    calibration = predictor.calibrate(labels, suggestions)
    is_primary = suggestions.labels == (NEGATIVE if predictor.is_ranking else predictor.scores.primary)
    expected_count = (
        known_count + np.where(is_primary, 1 - calibration.primary, calibration.primary)[is_unlabelled].sum()
    )
    return IntervalEstimate(
        *(float(count / suggested_count) for count in (np.clip(expected_count, low, high), low, high))
    )
