"""Tests of the linear learner against scikit-learn's logistic regression and exact Shapley values."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional_dependencies import import_onnxruntime
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import optiboost
from optiboost import AdaBoostStarClassifier, Linear, OptimalBoostClassifier


def make_logistic_dataset(n_rows, n_columns, n_classes=2, signal_strength=1.0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    logits = signal_strength * X @ rng.standard_normal((n_columns, n_classes))
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def make_mixed_term_dataset(n_classes):
    """Generate numeric columns with missing values, a high-cardinality categorical column, and sparse columns."""
    rng = np.random.default_rng(1)
    X, y = make_logistic_dataset(600, 3, n_classes)
    X[rng.random(X.shape) < 0.1] = np.nan
    category_codes = np.where(rng.random(600) < 0.1, np.nan, n_classes * rng.integers(70, size=600) + y)
    sparse_columns = rng.random((600, 110)) * (rng.random((600, 110)) < 0.02)
    return np.column_stack([X, category_codes, sparse_columns]), y


def fit_classifier(X, y, **parameters):
    return OptimalBoostClassifier(Linear(), 3, random_state=0, **parameters).fit(X, y, groups=np.arange(len(y)))


@pytest.mark.parametrize("n_columns", [4, 60])  # Fewer than the preconditioner's axes, and more.
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
def test_voter_matches_logistic_regression_on_its_training_rows(n_columns, n_classes, weighted):
    X, y = make_logistic_dataset(300, n_columns, n_classes)
    weights = np.random.default_rng(0).uniform(0.2, 3, 300) if weighted else np.ones(300)
    model = OptimalBoostClassifier(Linear(0.7), 1, random_state=0).fit(X, y, weights)
    (voter,) = model.voters_
    inputs = model._fitted.ensemble.voters.components[0].hypotheses.blocks[0].inputs
    z = (X - inputs.mean) * inputs.scale
    terms = z / np.sqrt(1 + z**2 / 9)
    counts = weights[voter.rows] * weights[voter.rows].sum() / (weights[voter.rows] ** 2).sum()
    reference_model = LogisticRegression(alpha=0.7, tol=1e-8, max_iter=1000).fit(
        terms[voter.rows], y[voter.rows], counts
    )
    assert_allclose(voter.scores(X), reference_model.predict_proba(terms), atol=0.02)


@pytest.mark.parametrize("signal_strength", [0.05, 3.0])
def test_tuned_penalty_matches_grid_search_loss(signal_strength):
    X, y = make_logistic_dataset(4400, 40, signal_strength=signal_strength)
    (voter,) = AdaBoostStarClassifier(Linear(), 1).fit(X[:400], y[:400]).voters_
    reference_model = GridSearchCV(LogisticRegression(), {"alpha": np.logspace(-2, 4, 7)}, scoring="neg_log_loss")
    reference_loss = log_loss(y[400:], reference_model.fit(X[:400], y[:400]).predict_proba(X[400:]))
    assert log_loss(y[400:], voter.scores(X[400:])) < reference_loss + 0.02


def test_sparse_and_dense_input_give_identical_models():
    X, y = make_mixed_term_dataset(3)
    X = np.nan_to_num(X)
    assert_array_equal(fit_classifier(sparse.csc_array(X), y).predict_proba(X), fit_classifier(X, y).predict_proba(X))


def test_predictions_are_invariant_to_column_scale():
    X, y = make_logistic_dataset(200, 2)
    scaled = X * [1e-200, 1e200]
    assert_allclose(fit_classifier(scaled, y).predict_proba(scaled), fit_classifier(X, y).predict_proba(X), atol=1e-3)


def test_values_near_float_max_do_not_overflow():
    y = np.arange(60) % 2
    X = np.finfo(float).max * (2.0 * y[:, None] - 1)
    assert fit_classifier(X, y).score(X, y) == 1


@pytest.mark.parametrize("max_rows", [1, 2, 150])
def test_small_max_rows_gives_valid_model(max_rows):
    X, y = make_logistic_dataset(600, 3, signal_strength=4)
    model = OptimalBoostClassifier(Linear(max_rows=max_rows), 3, random_state=0).fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()
    if max_rows < 150:  # One or two rows give no usable slope, so the model predicts the majority class.
        assert_array_equal(model.predict(X), np.bincount(y).argmax())
    else:
        assert model.score(X, y) > fit_classifier(X, y).score(X, y) - 0.03


def test_constant_columns_predict_majority_class():
    assert_array_equal(fit_classifier(np.ones((40, 2)), np.arange(40) % 4 > 0).predict(np.zeros((2, 2))), [True, True])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_all_term_types_are_saved_exported_and_explained(n_classes, tmp_path):
    X, y = make_mixed_term_dataset(n_classes)
    model = fit_classifier(X[:500], y[:500], categorical_features=[3])
    X = X[500:]
    expected = model.predict_proba(X)
    assert model.feature_importances_[3] > model.feature_importances_[4:].max()
    model.save(tmp_path / "model")
    assert_array_equal(optiboost.load(tmp_path / "model").predict_proba(X), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    session = import_onnxruntime().InferenceSession(model.to_onnx().SerializeToString())
    assert_allclose(session.run(["probabilities"], {"X": X})[0], expected, atol=1e-9)
    explanation = model.explain(X[:5])
    scores = np.mean([voter.scores(X[:5]) for voter in model.voters_], axis=0)
    expected_totals = scores[:, 1] - scores[:, 0] if n_classes == 2 else scores
    assert_allclose(explanation.base_values + explanation.values.sum(axis=1), expected_totals, atol=1e-9)


def test_sampled_shap_values_converge_to_exact_values():
    X, y = make_logistic_dataset(200, 4)
    model = AdaBoostStarClassifier(Linear(), 1).fit(X, y)
    permutations = np.array(list(itertools.permutations(range(4))))
    expected = np.zeros(4)
    for permutation in permutations:
        rows = np.where(permutation.argsort() < np.arange(5)[:, None], X[0], X[1])
        expected[permutation] += np.diff(2 * model.voters_[0].scores(rows)[:, 1]) / len(permutations)
    assert_allclose(model.explain(X[:1], X[1:2], n_permutations=2000).values[0], expected, atol=0.01)
