"""Tests of the ridge solvers, metric learning and hyperparameter tuning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from synthetic import make_random_weights

from optiboost.learners.fourier.basis import draw_orthogonal_gaussians
from optiboost.learners.fourier.cholesky import compute_cholesky
from optiboost.learners.fourier.features import compute_fourier_features
from optiboost.learners.fourier.metric import compute_rms_distance, compute_squared_distances, fit_metric
from optiboost.learners.fourier.ridge import DualRidge, FourierDesignMatrix, PrimalRidge
from optiboost.learners.fourier.tuning import tune_hyperparameters
from optiboost.runtime.progress import ProgressMonitor


def draw_gaussians(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("excluded_rows", [[], [0, 50, 51], range(100, 120)], ids=["none", "early", "last"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_frequencies", [10, 150])
@pytest.mark.parametrize("solver_class", [DualRidge, PrimalRidge])
def test_downdated_solution_matches_fit_without_excluded_rows(solver_class, n_frequencies, weighted, excluded_rows):
    points = draw_gaussians(120, 4)
    targets = (draw_gaussians(120, 3, seed=1) + points[:, :3] > 0).astype(np.float32)
    frequencies = draw_gaussians(4, n_frequencies, seed=2) / 10
    weights = make_random_weights(120) * (np.arange(120) % 25 > 0) if weighted else np.ones(120)
    solution = solver_class(FourierDesignMatrix(points, frequencies, ProgressMonitor()), targets, weights, 0.05).fit(
        np.array(excluded_rows, int)
    )

    angles = 2 * np.pi * points.astype(float) @ frequencies
    features = np.column_stack([np.cos(angles), np.sin(angles), np.full(120, n_frequencies**0.5)]) / n_frequencies**0.5
    included_rows = np.delete(np.arange(120), excluded_rows)
    means = np.average(targets[included_rows], axis=0, weights=weights[included_rows])
    expected = Ridge(0.05, fit_intercept=False).fit(
        features[included_rows], targets[included_rows] - means, weights[included_rows]
    )
    scores = features[:, :-1] @ solution.coefficients + solution.intercepts
    assert_allclose(scores, means + expected.predict(features), atol=5e-4)


def test_moments_are_summed_over_several_chunks():
    points = draw_gaussians(5000, 2)
    targets = (points[:, :1] > 0).astype(np.float32)
    design = FourierDesignMatrix(points, draw_gaussians(2, 6) / 5, ProgressMonitor())
    downdated_solution = PrimalRidge(design, targets, np.ones(5000), 1.0).fit(np.arange(100, 2500))
    zero_weight_solution = PrimalRidge(design, targets, 1.0 - np.isin(np.arange(5000), range(100, 2500)), 1.0).fit(
        np.arange(0)
    )
    assert np.abs(zero_weight_solution.coefficients).max() > 0.1
    assert_allclose(downdated_solution.coefficients, zero_weight_solution.coefficients, atol=2e-3)


def test_cholesky_increases_penalty_until_positive_definite():
    gram = np.array([[1.0, 1.005], [1.005, 1.0]])
    factor = np.tril(compute_cholesky(gram, 1e-4))
    assert_allclose(factor @ factor.T, gram + 0.01 * np.eye(2), atol=1e-6)
    assert_array_equal(gram.diagonal(), 1)


def test_distances_match_scipy():
    points = draw_gaussians(40, 3) + 100
    expected = cdist(points, points, "sqeuclidean")
    assert_allclose(compute_squared_distances(points), expected, atol=1e-4)
    assert compute_rms_distance(points) == pytest.approx(expected.mean() ** 0.5, rel=1e-4)


@pytest.mark.parametrize(("n_inputs", "n_frequencies", "tolerance"), [(3, 20_000, 0.02), (400, 300, 0.15)])
def test_features_approximate_gaussian_kernel(n_inputs, n_frequencies, tolerance):
    points = draw_gaussians(10, n_inputs).astype(float) / n_inputs**0.5
    frequencies = draw_orthogonal_gaussians(n_inputs, n_frequencies, np.random.default_rng(1)) / (2 * np.pi)
    features = compute_fourier_features(points, frequencies)
    assert_allclose(
        features @ features.T / n_frequencies, np.exp(-cdist(points, points, "sqeuclidean") / 2), atol=tolerance
    )


def test_metric_scales_up_informative_direction():
    points = draw_gaussians(500, 8)
    direction = np.array([1, -1, 0, 0, 0, 0, 0, 0]) / 2**0.5
    metric = fit_metric(points, (np.abs(points @ direction) > 0.7).astype(np.float32)[:, None])
    vectors, singular_values, _ = np.linalg.svd(metric)
    assert abs(vectors[:, 0] @ direction) > 0.98
    assert singular_values[0] > 2 * singular_values[1]


def tune_on_labels(points, labels, **fixed_parameters):
    return tune_hyperparameters(
        points / compute_rms_distance(points), labels[:, None].astype(np.float32), len(points), 1300, **fixed_parameters
    )


def test_higher_frequency_labels_select_smaller_bandwidth():
    points = draw_gaussians(400, 2)
    coarse = tune_on_labels(points, points[:, 0] + draw_gaussians(400, seed=1) > 0)
    fine = tune_on_labels(points, np.sin(4 * points[:, 0]) > 0)
    assert fine.bandwidth < coarse.bandwidth / 2


def test_noisy_labels_select_larger_penalty_and_fewer_frequencies():
    points = draw_gaussians(400, 10)
    score = points[:, 0] * points[:, 1] + points[:, 2] ** 2 - 0.5
    clean = tune_on_labels(points, score > 0, bandwidth=0.6)
    noisy = tune_on_labels(points, score + 4 * draw_gaussians(400, seed=1) > 0, bandwidth=0.6)
    assert clean.bandwidth == noisy.bandwidth == 0.6
    assert noisy.ridge_penalty > clean.ridge_penalty
    assert noisy.n_frequencies < clean.n_frequencies
