"""Class costs and extreme sample weights."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from optiboost import OptimalBoostClassifier
from optiboost.training.weighting import Weighting


def make_imbalanced_data(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 8))
    return X, (rng.random(n_rows) < expit(X[:, 0] + 0.6 * X[:, 1] - 3.3)).astype(int)


X, y = make_imbalanced_data(1000, 0)
X_TEST, Y_TEST = make_imbalanced_data(20_000, 1)


@pytest.fixture(scope="module")
def unweighted_probabilities():
    return OptimalBoostClassifier(random_state=0).fit(X, y).predict_proba(X_TEST)[:, 1]


@pytest.mark.parametrize("factor", [2, 10, 50, 200])
@pytest.mark.parametrize("use_sample_weight", [False, True])
def test_cost_weighting_matches_thresholded_unweighted_probabilities(
    factor, use_sample_weight, unweighted_probabilities
):
    model = OptimalBoostClassifier(class_weight=None if use_sample_weight else {0: 1, 1: factor}, random_state=0)
    model.fit(X, y, np.where(y, factor, 1) if use_sample_weight else None)

    def compute_cost(predicted_positive):
        return np.mean(np.where(Y_TEST, factor * ~predicted_positive, predicted_positive))

    assert compute_cost(model.predict(X_TEST) == 1) < 1.1 * compute_cost(unweighted_probabilities > 1 / (1 + factor))


def test_probabilities_of_a_rare_class_are_calibrated(unweighted_probabilities):
    assert unweighted_probabilities.mean() == pytest.approx(y.mean(), rel=0.25)


def test_extreme_sample_weight_barely_changes_log_loss(unweighted_probabilities):
    with pytest.warns(UserWarning, match="sample_weight is clipped for boosting and calibration in 1 row that"):
        model = OptimalBoostClassifier(random_state=0).fit(X, y, np.where(np.arange(1000) == 5, 1e6, 1))
    assert log_loss(Y_TEST, model.predict_proba(X_TEST)) < 1.1 * log_loss(Y_TEST, unweighted_probabilities)


def test_sample_weight_cap_determines_the_influence_of_a_heavy_row():
    heavy_row = np.flatnonzero(y)[:1]
    weights = np.where(np.arange(1000) == heavy_row, 1e4, 1)
    probabilities = [
        OptimalBoostClassifier(n_voters=3, sample_weight_cap=cap, random_state=0)
        .fit(X, y, weights)
        .predict_proba(X_TEST)
        for cap in (1, None)
    ]
    assert probabilities[0][:, 1].mean() < 0.5 * probabilities[1][:, 1].mean()
    with pytest.raises(ValueError, match="'sample_weight_cap' parameter"):
        OptimalBoostClassifier(sample_weight_cap=0.5).fit(X, y)


@pytest.mark.parametrize("seed", range(20))
def test_only_weights_that_dominate_their_class_are_clipped(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(3, size=rng.integers(1, 300))
    weights = np.exp(rng.normal(size=len(labels)) * rng.integers(1, 8))
    clipped_weights = Weighting(weights).compute_clipped_weights(np.arange(len(labels)), labels)
    ratios = clipped_weights / weights
    for label in np.unique(labels):
        weight_fractions = clipped_weights[labels == label] / clipped_weights[labels == label].sum()
        max_fraction = 2 / np.sqrt(len(weight_fractions))
        was_clipped = ratios[labels == label] < ratios.max() * (1 - 1e-9)
        assert weight_fractions.max() <= max_fraction * (1 + 1e-9)
        assert weight_fractions[was_clipped] == pytest.approx(max_fraction)
