"""Explanations and importances are accurate without an explicit background."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from optiboost import AdaBoostStarClassifier, OptimalBoostClassifier, RandomFeatures, Tree, load
from optiboost.learners.toolkit.explainer import ExplainerSettings
from optiboost.learners.toolkit.synthetic_background import generate_synthetic_points
from optiboost.learners.tree.importances import generate_synthetic_rows


def make_campaign_data(n_rows=900):
    """`outcome` has one rare category with a large effect, but `contact` affects far more rows."""
    rng = np.random.default_rng(0)
    outcome = rng.choice(["unknown", "failure", "success"], n_rows, p=[0.86, 0.1, 0.04])
    contact = rng.choice(["mobile", "landline"], n_rows)
    age = rng.normal(size=n_rows)
    logits = -1.5 + 5 * (outcome == "success") + 1.6 * (contact == "mobile") + 0.3 * age
    X = pd.DataFrame({"outcome": outcome, "contact": contact, "age": age})
    return X, logits + rng.logistic(size=n_rows) > 0


@pytest.mark.parametrize("learner", [RandomFeatures(), None], ids=["RandomFeatures", "default"])
def test_default_background_approximates_training_rows(learner):
    X, y = make_campaign_data()
    model = OptimalBoostClassifier(learner, 3, n_estimators=1 if learner else 8, random_state=0).fit(X, y)
    default_explanation = model.explain(X[:80])
    reference_explanation = model.explain(X[:80], X, max_background=300)
    assert X.columns[default_explanation.importances.argmax()] == "contact"
    assert_allclose(default_explanation.importances, reference_explanation.importances, atol=0.06)
    assert default_explanation.base_values[0] == pytest.approx(model.margins(X, [True] * len(X)).mean(), abs=0.05)


def test_default_background_is_saved(tmp_path):
    X, y = make_campaign_data(100)
    model = OptimalBoostClassifier(RandomFeatures(16), 3, n_estimators=1, independent_rows=True, random_state=0).fit(
        X, y
    )
    model.save(tmp_path / "model")
    assert_allclose(load(tmp_path / "model").explain(X[:5]).values, model.explain(X[:5]).values, atol=1e-12)


def test_models_without_a_background_compare_with_the_mean_row():
    X = np.random.default_rng(0).normal(size=(80, 3))
    model = AdaBoostStarClassifier(RandomFeatures(16), 1, random_state=0).fit(X, X[:, 0] > 0)
    models = replace(model._fitted.ensemble.voters.components[0].hypotheses, background=None)
    explainer = models.create_explainer(np.ones(1), ExplainerSettings(2, None, 2, (0,)))
    assert_allclose(explainer.base_values, model.voters_[0].scores(X.mean(axis=0, keepdims=True))[0])


@pytest.mark.parametrize("n_rows", [12, 50, 1000])
def test_synthetic_points_match_moments_without_reproducing_rows(n_rows):
    rng = np.random.default_rng(0)
    points = rng.standard_normal((n_rows, 20), np.float32)
    points[:, 1] = 3 * points[:, 0] + 5
    synthetic = generate_synthetic_points(points)
    assert_allclose(synthetic.mean(axis=0), points.mean(axis=0), atol=0.05)
    assert_allclose(synthetic.std(axis=0), points.std(axis=0), rtol=0.05)
    assert_allclose(synthetic[:, 1], 3 * synthetic[:, 0] + 5, atol=1e-3)
    assert cdist(synthetic, points).min() > 1


def test_synthetic_points_preserve_cluster_separation():
    points = np.random.default_rng(0).standard_normal((400, 3), np.float32)
    points[::2, 0] += 20
    assert np.abs(generate_synthetic_points(points)[:, 0] - 10).min() > 5


def test_forest_synthetic_rows_match_training_distribution():
    rng = np.random.default_rng(0)
    category = rng.choice(3, 2000, p=[0.7, 0.2, 0.1])
    X = np.column_stack([rng.exponential(size=2000), category, np.where(rng.random(2000) < 0.3, np.nan, 1)])
    y = X[:, 0] + category + np.isnan(X[:, 2]) + rng.normal(size=2000) > 1.5
    model = AdaBoostStarClassifier(Tree(2), 60, categorical_features=[1], random_state=0).fit(X, y)
    forest = model._fitted.ensemble.voters.components[0].hypotheses
    rows = generate_synthetic_rows(forest, 1000, rng)
    roots = forest.roots[forest.feature[forest.roots] == 0]
    assert len(roots) > 5
    for threshold in forest.threshold[roots]:
        assert (rows[:, 0] > threshold).mean() == pytest.approx(np.exp(-threshold), abs=0.08)
    assert (rows[:, 1] == 1).mean() == pytest.approx(0.2, abs=0.08)
    assert np.isnan(rows[:, 2]).mean() == pytest.approx(0.3, abs=0.05)


def make_passenger_data(n_rows=700):
    rng = np.random.default_rng(0)
    sex = rng.choice(["female", "male"], n_rows, p=[0.35, 0.65])
    deck = rng.integers(3, size=n_rows)
    ticket = rng.integers(250, size=n_rows).astype(str)
    X = pd.DataFrame({"sex": sex, "deck": deck, "ticket": ticket, "noise": rng.random(n_rows)})
    return X, 2.8 * (sex == "female") + 0.9 * deck - 2.4 + rng.logistic(size=n_rows) > 0


@pytest.mark.parametrize(("learner", "n_rounds"), [(None, "auto"), (RandomFeatures(metric="euclidean"), 1)], ids=repr)
def test_importances_do_not_favour_high_cardinality_columns(learner, n_rounds):
    X, y = make_passenger_data()
    model = OptimalBoostClassifier(learner, 3, n_estimators=n_rounds, categorical_features=["ticket"], random_state=0)
    importances = dict(zip(X, model.fit(X, y).feature_importances_, strict=True))
    assert importances["sex"] > 0.5
    assert importances["noise"] < 0.05
    assert importances["ticket"] < importances["sex"] / 4


def test_importances_favour_informative_binary_column_in_overfitted_trees():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(2, size=400), rng.random((400, 3))])
    y = X[:, 0].astype(bool) ^ (rng.random(400) < 0.15)
    model = OptimalBoostClassifier(Tree(4), 3, n_estimators=60, random_state=0).fit(X, y)
    assert model.feature_importances_[0] > 0.5


def test_importances_detect_pure_interaction_in_sparse_table():
    X = np.random.default_rng(0).integers(2, size=(600, 4)).astype(float)
    y = X[:, 1] != X[:, 3]
    X_wide = sparse.hstack([sparse.csr_array((600, 5000)), sparse.csr_array(X)], format="csr")
    importances = AdaBoostStarClassifier(Tree(4), 10, random_state=0).fit(X_wide, y).feature_importances_
    assert_allclose(importances[[5001, 5003]], 0.5, atol=0.05)


@pytest.mark.parametrize("learner", [Tree(2), RandomFeatures()], ids=repr)
def test_calendar_features_are_attributed_to_date_column(learner):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(2000, size=400), "D")
    X = pd.DataFrame({"day": days, "noise": rng.random(400)})
    model = OptimalBoostClassifier(learner, 3, n_estimators=2, random_state=0).fit(X, days.day_of_week > 4)
    result = model.explain(X[:30])
    assert result.values.shape == result.data.shape == (30, 2)
    assert_allclose(result.values.sum(axis=1) + result.base_values, model.margins(X[:30], [True] * 30), atol=1e-9)
    assert result.importances[0] > 0.9
    assert model.feature_importances_.shape == (2,)
    assert model.feature_importances_[0] > 0.9


def test_ordered_category_is_displayed_by_name():
    sizes = pd.Categorical(["s", "l", "m", None] * 10, ["s", "m", "l"], ordered=True)
    X = pd.DataFrame({"size": sizes})
    model = AdaBoostStarClassifier(n_estimators=2).fit(X, sizes == "l")
    assert model.explain(X[:3]).display_data[:, 0].tolist() == ["s", "l", "m"]
