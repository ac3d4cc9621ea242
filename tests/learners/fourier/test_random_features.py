"""Tests of the `RandomFeatures` weak learner."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional_dependencies import import_onnxruntime
from sklearn.linear_model import Ridge
from synthetic import make_dataset, make_random_weights

from optiboost import AdaBoostStarClassifier, OptimalBoostClassifier, RandomFeatures, load
from optiboost.learners.fourier import search


def make_one_round_classifier(learner, n_voters=9):
    return OptimalBoostClassifier(learner, n_voters, n_estimators=1, random_state=0)


def get_voter_models(model, voter):
    return next(
        component.hypotheses
        for component in model._fitted.ensemble.voters.components
        if voter in component.voter_indices
    )


def get_voter_group_rows(model, voter):
    ensemble = model._fitted.ensemble
    voter_group = next(voter_group for voter_group in ensemble.plan.get_voter_groups() if voter in voter_group.voters)
    order = ensemble.row_order.shuffle_rows()
    return np.concatenate([order.get_rows(block) for block in voter_group.training_ranges])


@pytest.mark.parametrize("n_frequencies", [12, 200])  # Fewer features than rows, and more.
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_voter_matches_ridge_regression_on_its_training_rows(n_frequencies, weighted, n_classes):
    X, y = make_dataset(160, 3, n_classes)
    weights = make_random_weights(160) if weighted else np.ones(160)
    model = make_one_round_classifier(RandomFeatures(n_frequencies, alpha=0.5)).fit(X, y, weights if weighted else None)
    targets = np.eye(n_classes)[y]
    for voter_index, voter in enumerate(model.voters_):
        models = get_voter_models(model, voter_index)
        z = (X - models.inputs.mean) * models.inputs.scale
        angles = 2 * np.pi * (z / np.sqrt(1 + z**2 / 9)) @ models.frequencies.astype(float)
        features = np.column_stack([np.hstack([np.cos(angles), np.sin(angles)]) / n_frequencies**0.5, np.ones(160)])
        row_weights = weights[voter.rows] / weights[get_voter_group_rows(model, voter_index)].mean()
        means = np.average(targets[voter.rows], axis=0, weights=row_weights)
        ridge = Ridge(0.5, fit_intercept=False).fit(features[voter.rows], targets[voter.rows] - means, row_weights)
        scores = (means + ridge.predict(features)).clip(0, 1)
        assert_allclose(voter.scores(X), scores / scores.sum(axis=1, keepdims=True), atol=3e-3)


@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("n_frequencies", [12, 200])
def test_voter_is_independent_of_excluded_labels(n_frequencies, is_grouped):
    X, y = make_dataset(203, 10)
    groups = (np.arange(203) ** 2 // 500) if is_grouped else None
    model = make_one_round_classifier(RandomFeatures(n_frequencies, bandwidth=0.5, alpha=0.1))
    expected_scores = model.fit(X, y, groups=groups).voters_[0].scores(X)
    excluded_rows = np.setdiff1d(get_voter_group_rows(model, 0), model.voters_[0].rows)
    assert len(excluded_rows) > 10
    y[excluded_rows] = 1 - y[excluded_rows]
    assert_allclose(model.fit(X, y, groups=groups).voters_[0].scores(X), expected_scores, atol=2e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("weighted", [False, True])
def test_voter_group_shares_one_solver(n_classes, weighted, monkeypatch):
    calls = []
    create_solver = search.create_ridge_solver
    monkeypatch.setattr(search, "create_ridge_solver", lambda *args: calls.append(args) or create_solver(*args))
    make_one_round_classifier(RandomFeatures(30)).fit(
        *make_dataset(200, 3, n_classes), make_random_weights(200) if weighted else None
    )
    assert len(calls) == 3


@pytest.mark.parametrize("max_rows", [40, 1000])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilistic_hypotheses_reproduce_training_margins(n_classes, max_rows):
    X, y = make_dataset(100, 3, n_classes)
    model = AdaBoostStarClassifier(RandomFeatures(30, max_rows=max_rows), 6, random_state=0).fit(X, y)
    assert model.margins(X, y).min() == pytest.approx(model.voters_[0].min_margin, abs=1e-5)


def test_circular_boundary_is_learned_at_extreme_scales():
    X = make_dataset(600, 2)[0]
    y = (X**2).sum(axis=1) > 1.4
    X = X * [1e-200, 1e200]
    model = AdaBoostStarClassifier(RandomFeatures(64), random_state=0).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.93


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[-1, 1], [-1, -1, -1, 1], [-1, -0.5, 0, 0.5, 1, 1]], ids=str)
def test_fit_handles_values_near_float_max(values):
    x = np.resize(values, 120) * np.finfo(float).max
    X = np.column_stack([x, make_dataset(120, 1)[0]])
    assert_array_equal(make_one_round_classifier(RandomFeatures(), 3).fit(X, x > 0).predict(X), x > 0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("n_rows", "max_rows"), [(2, 100), (4, 100), (7, 100), (40, 1), (40, 2)])
def test_tiny_sample_gives_valid_probabilities(n_rows, max_rows):
    X, y = make_dataset(n_rows)
    model = make_one_round_classifier(RandomFeatures(max_rows=max_rows), "auto").fit(X, y)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_input_selection_retains_informative_column():
    X = make_dataset(400, 600)[0]
    y = X[:, 599] > 0
    model = make_one_round_classifier(RandomFeatures(), 3).fit(X[:300], y[:300])
    assert len(get_voter_models(model, 0).inputs) == 256
    assert 599 in get_voter_models(model, 0).inputs.feature


@pytest.mark.parametrize("n_classes", [2, 7])
def test_paired_frequencies_are_consistent_across_fit_save_export_and_explain(n_classes, tmp_path):
    X = make_dataset(500, 30)[0]
    y = (X**2).sum(axis=1).argsort().argsort() * n_classes // 500
    model = AdaBoostStarClassifier(RandomFeatures(bandwidth=0.6, alpha=0.01), 1, random_state=0).fit(X, y)
    models = get_voter_models(model, 0)
    assert models.n_frequencies > models.frequencies.shape[1]
    assert model.margins(X, y).min() == pytest.approx(model.voters_[0].min_margin, abs=1e-4)

    X_test = make_dataset(20, 30, seed=1)[0]
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X_test), model.predict_proba(X_test))
    session = import_onnxruntime().InferenceSession(model.to_onnx().SerializeToString())
    assert_allclose(
        session.run(None, {session.get_inputs()[0].name: X_test})[1], model.predict_proba(X_test), atol=1e-9
    )

    corners = np.repeat(X_test[:1], 4, axis=0)
    corners[[1, 3], 0] = 2.0
    corners[[2, 3], 1] = -2.0
    neither, first, second, both = model.voters_[0].scores(corners)
    expected = (first - neither + both - second) / 2
    values = model.explain(corners[3:], corners[:1]).values[0, 0]
    assert_allclose(values, expected[1] - expected[0] if n_classes == 2 else expected, atol=1e-4)
