"""Adversarial simulations through `Review` itself: just too many errors, hidden where it samples least."""

import numpy as np
import pytest
from review_helpers import FirstColumnClassifier
from scipy.stats import binom

from optiboost import Review

pytestmark = pytest.mark.slow

DELTA = 0.2
ROW_COUNT, HIDDEN_COUNT = 500, 26  # An error rate of 5% allows 25.
RUN_COUNT = 12
# Without columns the suggestions are used without a model, which keeps a run short.
SUGGESTED = np.arange(ROW_COUNT)
CONFIDENCE = np.linspace(0.9999, 0.99, ROW_COUNT)
X = np.empty((ROW_COUNT, 0))


def create_review(seed, rows=slice(None), **options):
    suggestions = {"suggested_labels": SUGGESTED[rows], "suggested_confidence": CONFIDENCE[rows]}
    return Review(X[rows], max_error=0.05, delta=DELTA, random_state=seed, **suggestions | options)


def answer_until_false(review, y, answer, max_batches=100):
    """Return whether a certificate was ever false, also between the two halves of a batch."""
    for _ in range(max_batches):
        indices = review.get_next_batch(40)
        if not len(indices):
            break
        is_error = y[indices] != SUGGESTED[indices]
        for rows in (indices[~is_error], indices[is_error]):
            answer(review, rows, y[rows])
            error_count = np.count_nonzero((review.labels_ != y[: len(review.is_manual_)]) & ~review.is_manual_)
            if review.certificate().bound < error_count / len(review.is_manual_):
                return True
    return False


def skip_errors(review, rows, labels):
    review.add_labels(rows, np.where(labels == SUGGESTED[rows], labels, np.nan))


def correct_errors_to_suggestions(review, rows, labels):
    review.add_labels(rows, labels)
    review.add_labels(rows, SUGGESTED[rows])


def hide_errors(rows):
    y = SUGGESTED.copy()
    y[rows] += ROW_COUNT
    return y


def run_with_early_stopping(seed):
    return answer_until_false(create_review(seed), hide_errors(slice(HIDDEN_COUNT)), Review.add_labels)


def run_with_biased_skips(seed):
    return answer_until_false(create_review(seed), hide_errors(slice(HIDDEN_COUNT)), skip_errors, max_batches=4)


def run_with_corrections(seed):
    return answer_until_false(
        create_review(seed), hide_errors(slice(2 * HIDDEN_COUNT)), correct_errors_to_suggestions, 4
    )


def run_with_restart(seed):
    """The second review has the first one's seed and labels. Reused random numbers would miss the same errors."""
    y, first = hide_errors(slice(2 * HIDDEN_COUNT)), create_review(seed)
    answer_until_false(first, y, Review.add_labels, max_batches=1)
    second = create_review(seed, labels=np.where(first.is_manual_ & (y == SUGGESTED), y, np.nan))
    return answer_until_false(second, y, Review.add_labels, max_batches=3)


def run_with_growth(seed):
    y, review = hide_errors(slice(400, 400 + HIDDEN_COUNT)), create_review(seed, slice(400))
    answer_until_false(review, y, Review.add_labels)
    review.extend_pool(X, suggested_labels=SUGGESTED[400:], suggested_confidence=np.full(100, 0.9999))
    return answer_until_false(review, y, Review.add_labels)


def run_with_hidden_positives(seed):
    X = np.linspace(-3, 0.4, 300)[:, None]
    y = (X[:, 0] > 0) | (np.arange(300) < 10)  # 36 are easy to find, and a recall of 80% allows 9 to be missed.
    labels = np.where((X[:, 0] > -0.5), y, np.nan)
    options = {"estimator": FirstColumnClassifier(), "labels": labels, "delta": DELTA, "random_state": seed}
    review = Review(X, positive_class=1, min_recall=0.8, **options)
    while len(indices := review.get_next_batch(50)):
        review.add_labels(indices, y[indices])
        if review.certificate().bound > y[review.is_manual_].sum() / y.sum():
            return True
    return False


@pytest.mark.parametrize(
    "scenario",
    [
        run_with_early_stopping,
        run_with_biased_skips,
        run_with_corrections,
        run_with_restart,
        run_with_growth,
        run_with_hidden_positives,
    ],
)
def test_certificate_is_false_in_at_most_delta_of_runs(scenario):
    assert sum(map(scenario, range(RUN_COUNT))) <= binom.ppf(0.999, RUN_COUNT, DELTA)


def test_restart_with_same_seed_draws_independently():
    first = create_review(0)
    drawn = first.get_next_batch(40)
    labels = np.where(drawn[0] == SUGGESTED, SUGGESTED, np.nan)
    assert len(set(create_review(0, labels=labels).get_next_batch(40)) & set(drawn)) < len(drawn) / 2
