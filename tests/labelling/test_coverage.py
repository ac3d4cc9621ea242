"""Coverage of the certificate in simulations with a known true error."""

import numpy as np
import pytest
from scipy.stats import beta
from sklearn.base import BaseEstimator, ClassifierMixin

from optiboost.bounds.error_bounds import ValidationCounts
from optiboost.labelling.figures import estimate_error
from optiboost.labelling.holdout import HoldoutSplit
from optiboost.labelling.learner import ActiveLearner

DELTA = 0.2
N_RUNS = 40
N_BINS = 20
# P(y = 1) in each equal-width bin of [0, 1]. The middle bins contain the hard rows.
POSITIVE_PROBABILITIES = np.repeat([0.02, 0.5, 0.98], [6, 8, 6])


def compute_bin_indices(X):
    return (X[:, 0] * N_BINS).astype(int)


class HistogramClassifier(ClassifierMixin, BaseEstimator):
    """Predicts each bin's majority class. It is fast, and its true error is a sum over the bins."""

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        self.positive_fractions_ = (np.bincount(compute_bin_indices(X), y, N_BINS) + 0.5) / (
            np.bincount(compute_bin_indices(X), minlength=N_BINS) + 1
        )
        return self

    def predict_proba(self, X):
        return np.column_stack(
            [1 - self.positive_fractions_[compute_bin_indices(X)], self.positive_fractions_[compute_bin_indices(X)]]
        )

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def simulate_rounds(seed, budget, skips_hard_rows):
    """Yield the learner and its true error after each batch."""
    rng = np.random.default_rng(seed)
    X = rng.random((1200, 1))
    y_true = rng.random(len(X)) < POSITIVE_PROBABILITIES[compute_bin_indices(X)]
    is_skipped = skips_hard_rows & (POSITIVE_PROBABILITIES[compute_bin_indices(X)] == 0.5) & (rng.random(len(X)) < 0.9)
    y = np.full(len(X), np.nan)
    suggested = []
    learner = ActiveLearner(HistogramClassifier(), budget).fit(X, y)
    for _ in range(8):
        rows = learner.suggest(50, suggested)
        suggested += rows.tolist()
        y[rows] = np.where(is_skipped[rows], np.nan, y_true[rows])
        predictions = learner.fit(X, y).predict((np.arange(N_BINS)[:, None] + 0.5) / N_BINS)
        yield learner, np.where(predictions == 1, 1 - POSITIVE_PROBABILITIES, POSITIVE_PROBABILITIES).mean()


@pytest.mark.parametrize(("budget", "skips_hard_rows"), [(None, False), (400, False), (None, True)])
@pytest.mark.slow
def test_bound_holds_uniformly_over_rounds_unlike_naive_bound(budget, skips_hard_rows):
    """A violation in any round counts as a failure, which covers every stopping rule."""
    n_failed = n_naive_failed = 0
    for seed in range(N_RUNS):
        failed = naive_failed = False
        for learner, true_error in simulate_rounds(seed, budget, skips_hard_rows):
            estimate = learner.error_estimate()
            n_correct = estimate.n_checks - estimate.n_blank - estimate.n_wrong
            failed |= (learner.certificate(DELTA).bound or 1) < true_error
            naive_failed |= beta.ppf(1 - DELTA, estimate.n_wrong + 1, n_correct) < true_error
        n_failed += failed
        n_naive_failed += naive_failed
    assert n_failed <= DELTA * N_RUNS < n_naive_failed


@pytest.mark.parametrize("budget", [None, 1, 499, 500, 10**6])
@pytest.mark.parametrize("validation_fraction", [0.1, 0.2, 1 / 3])
def test_delta_fractions_sum_to_at_most_one(budget, validation_fraction):
    holdout = HoldoutSplit.draw(np.arange(1500), validation_fraction, 0)
    fractions = [
        holdout.compute_delta_fraction(n_queried, budget) for n_queried in range(len(holdout.candidate_indices) + 1)
    ]
    assert sum(fractions) <= 1
    assert min(fractions[1:]) > 0
    assert budget is None or max(fractions) >= 0.9


def test_bound_is_validation_bound_plus_disagreement_bound():
    counts = ValidationCounts(n_validation=100, n_misclassified=3, n_unlabelled=2, n_compared=1000, n_disagreements=20)
    assert counts.compute_bound(0.05) == pytest.approx(beta.ppf(1 - 0.045, 6, 95) + beta.ppf(1 - 0.005, 21, 980))
    estimate = estimate_error(counts, 0.05)
    assert (estimate.low, estimate.high) == pytest.approx((beta.ppf(0.025, 3, 98), beta.ppf(0.975, 6, 95)))
    assert estimate.error == 3 / 98
