"""The arithmetic of a boosting round, against the formulas in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

from optiboost.boosting.pair_kernels import add_rewards_by_leaf, fill_class_rewards, reweight_pairs
from optiboost.boosting.row_kernels import cap_weights, compute_weighted_errors, fill_outcomes, update_weights

RNG = np.random.default_rng(0)
LABELS = np.sort(RNG.integers(5, size=37)).astype(np.int16)
PREDICTIONS = RNG.integers(5, size=(3, 37)).astype(np.int16)
IS_LABEL = np.arange(5)[:, None] == LABELS


def make_distributions(n_distributions):
    """Return normalised weights in which every seventh row has weight zero."""
    weights = np.random.default_rng(1).random((n_distributions, 37)) ** 4 * (np.arange(37) % 7 > 0)
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("is_probabilistic", [False, True])
def test_errors_and_weight_update_match_numpy(is_probabilistic):
    outcomes = np.empty((3, 37), np.int8)
    fill_outcomes(PREDICTIONS, LABELS, outcomes)
    assert_array_equal(outcomes, np.where(PREDICTIONS == LABELS, 1, -1))
    if is_probabilistic:
        outcomes = outcomes * np.linspace(0, 1, 37)
    weights = make_distributions(3)
    errors = np.empty(3)
    compute_weighted_errors(weights, outcomes, errors)
    assert_allclose(1 - 2 * errors, (weights * outcomes).sum(axis=1))
    steps = np.array([0.3, 0.0, 4.0])
    expected = weights * np.exp(-steps[:, None] * outcomes)
    log_normalisers = np.zeros(3)
    update_weights(weights, outcomes, steps, errors, 1e-150, log_normalisers)
    assert_allclose(weights, expected / expected.sum(axis=1, keepdims=True))
    assert_allclose(log_normalisers, np.log(expected.sum(axis=1)), atol=1e-12)


def test_capped_weights_match_root_finding():
    weights = make_distributions(3)
    capped = np.empty_like(weights)
    cap_weights(weights, np.full_like(weights, 0.05), capped)
    for uncapped, actual in zip(weights, capped, strict=True):
        scale = brentq(lambda scale, uncapped=uncapped: np.minimum(scale * uncapped, 0.05).sum() - 1, 1, 1e9)
        assert_allclose(actual, np.minimum(scale * uncapped, 0.05))


def test_pair_weight_update_matches_numpy():
    pairs = make_distributions(5) * ~IS_LABEL
    row_sums = pairs.sum(axis=0)
    outcomes = 1.0 * (PREDICTIONS[0] == LABELS) - (np.arange(5)[:, None] == PREDICTIONS[0])
    expected = pairs * np.exp(-0.7 * outcomes)
    reweight_pairs(pairs, row_sums, LABELS, PREDICTIONS[0], 0.7, 1e-150)
    assert_allclose(pairs, expected)
    assert_allclose(row_sums, expected.sum(axis=0))


@pytest.mark.parametrize("classes", [[0, 1, 2, 3, 4], [1, 3, 4]])
def test_class_rewards_match_edges(classes):
    pairs = make_distributions(5) * ~IS_LABEL
    row_sums = pairs.sum(axis=0)
    edges = IS_LABEL * row_sums - pairs
    class_rewards = np.empty((37, len(classes)))
    fill_class_rewards(pairs, row_sums, LABELS, np.array(classes), class_rewards)
    expected = edges[classes] - edges[classes].min(axis=0)
    assert_allclose(class_rewards.T, expected / expected.sum(), atol=1e-15)
    by_leaf = np.zeros((5, 6))
    add_rewards_by_leaf(pairs, row_sums, LABELS, PREDICTIONS[1], by_leaf)
    assert_allclose(by_leaf, edges @ (PREDICTIONS[1][:, None] == np.arange(6)), atol=1e-15)
