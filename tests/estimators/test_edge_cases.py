"""Small inputs on which boosting libraries are known to fail."""

import multiprocessing
import os

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model_assertions import assert_same_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier
from synthetic import get_class_name, make_dataset, make_small_mixture, make_small_models

from optiboost import (
    AdaBoostClassifier,
    AdaBoostStarClassifier,
    OptimalBoostClassifier,
    RandomFeatures,
    Stump,
    Tree,
    WeakLearningWarning,
)

X20 = np.arange(20.0)[:, None]
Y20 = X20[:, 0] > 9
XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])


@pytest.fixture(params=[AdaBoostClassifier, AdaBoostStarClassifier, OptimalBoostClassifier])
def default_model(request):
    return request.param(random_state=0)


@pytest.fixture(params=make_small_models(), ids=get_class_name)
def small_model(request):
    return request.param


@pytest.mark.parametrize(
    "model",
    [
        AdaBoostClassifier(n_estimators=200, learning_rate=30),
        AdaBoostClassifier(n_estimators=20_000),
        AdaBoostStarClassifier(n_estimators=20_000),
    ],
    ids=repr,
)
def test_weights_do_not_overflow(model):
    X, y = X20[:12], list("000100110111")
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        (voter,) = model.fit(X, y).voters_
        assert np.isfinite([*voter.weights, *voter.edges, *model.predict_log_proba(X).flat]).all()
    assert (voter.stop_reason == "max_rounds") == (len(voter.weights) == model.n_estimators)


@pytest.mark.filterwarnings("ignore:sample_weight is clipped")
def test_tiny_weights_give_normalised_importances(small_model):
    importances = small_model.fit(*make_dataset(60), np.logspace(0, -300, 60)).feature_importances_
    assert importances.sum() == pytest.approx(1)


def test_weight_scale_and_zero_weight_rows_do_not_change_model(small_model):
    X, y = make_dataset(61)
    expected = small_model.fit(X[1:], y[1:]).predict_proba(X)
    assert_allclose(small_model.fit(X[1:], y[1:], np.full(60, 1e-6)).predict_proba(X), expected)
    assert_allclose(small_model.fit(X, y, np.arange(61) > 0).predict_proba(X), expected)


@pytest.mark.parametrize("n_repeats", [1, 5])
def test_learner_without_edge_stops_boosting(n_repeats):
    X, y = np.tile(XOR[0], (n_repeats, 1)), np.tile(XOR[1], n_repeats)
    with pytest.warns(WeakLearningWarning, match="no hypothesis with an edge") as caught:
        model = AdaBoostStarClassifier().fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert (len(model.voters_[0].weights), model.voters_[0].stop_reason) == (0, "no_edge")
    assert_allclose(model.predict_proba(X), 0.5, atol=0.01)
    with pytest.raises(ValueError, match="worse than random"):
        AdaBoostClassifier().fit(X, y)
    model = OptimalBoostClassifier(Stump(), n_repeats, sampling="partition", shuffle=False).fit(X, y)
    assert [(len(voter.weights), voter.stop_reason) for voter in model.voters_] == [(0, "no_edge")] * n_repeats


@pytest.mark.parametrize("X", [X20, 1.7e9 + X20, X20 * 1e-9, X20 * 5e-324, (X20 - 9.5) * 1.8e307], ids=range(5))
def test_perfect_hypothesis_is_found_at_any_scale(default_model, X):
    assert default_model.fit(X, Y20).score(X, Y20) == 1
    assert all(np.isfinite(voter.weights).all() for voter in default_model.voters_)


def test_separable_classes_get_confident_probabilities():
    X = np.arange(100)[:, None]
    model = OptimalBoostClassifier(random_state=0).fit(X, X[:, 0] // 10)
    assert model.score(X, X[:, 0] // 10) == 1
    assert np.median(model.predict_proba(X).max(axis=1)) > 0.5


def test_missingness_is_learned_as_feature(default_model):
    X = np.array([1, 2, 3, np.nan, np.nan, np.nan] * 4)[:, None]
    assert default_model.fit(X, np.isnan(X[:, 0])).score(X, np.isnan(X[:, 0])) == 1


def test_missing_unseen_and_recoded_categories_predict_consistently(default_model):
    categories = ["ash", "elm", "oak", None, np.nan, pd.NA] * 8
    y = [0, 1, 0, 2, 2, 2] * 8
    default_model.fit(pd.DataFrame({"tree": categories}, dtype=object), y)
    test_categories = ["ash", "elm", "oak", None, "yew"]
    for X in (
        pd.DataFrame({"tree": test_categories}),
        pd.DataFrame({"tree": pd.Categorical(test_categories, ["yew", "oak", "ash", "elm"])}),
        pl.DataFrame({"tree": test_categories}, {"tree": pl.Categorical}),
    ):
        assert default_model.predict(X).tolist() == [0, 1, 0, 2, 2]
        assert_allclose(*default_model.predict_proba(X)[3:])


@pytest.mark.filterwarnings("ignore::optiboost.RelatedRowsWarning")
def test_high_cardinality_category_is_learned(default_model):
    codes = np.arange(300).repeat(12)
    X, y = ({"level": [f"level {code}" for code in codes]}, np.random.default_rng(0).integers(2, size=300)[codes])
    if isinstance(default_model, OptimalBoostClassifier):  # It would take the column for an entity's ID.
        default_model = clone(default_model).set_params(independent_rows=True)
    assert default_model.fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize("names", [["size, [cm]", "größe"], ["a", 0]])
def test_column_names_are_stored_and_order_is_validated(small_model, names):
    X, y = make_dataset(30, 2)
    frame = pd.DataFrame(X, columns=names)
    assert small_model.fit(frame, y).feature_names_in_.tolist() == [str(name) for name in names]
    with pytest.raises(ValueError, match="same order"):
        small_model.predict(frame[names[::-1]])


def test_duplicate_columns_give_same_model_for_any_n_jobs(default_model):
    X, y = make_dataset(60)
    X = np.hstack([X, X])
    serial_model, parallel_model = (type(default_model)(random_state=0, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_same_model(serial_model, parallel_model, make_dataset(100, 6, seed=1)[0])
    assert_array_equal(serial_model.feature_importances_, parallel_model.feature_importances_)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="This system cannot fork.")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_can_fit_and_predict():
    X, y = make_dataset(3000, 16)

    def fit_and_score():
        for model in (make_small_mixture(n_jobs=2), AdaBoostClassifier(n_estimators=5, n_jobs=2)):
            assert model.fit(X, y).score(X, y) > 0.6

    fit_and_score()
    child = multiprocessing.get_context("fork").Process(target=fit_and_score, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_single_row_class_has_probability_column(default_model):
    X, y = np.arange(40.0)[:, None], np.repeat([0, 1, 2], [20, 19, 1])
    assert default_model.fit(X, y).predict_proba(X).shape == (40, 3)
    assert default_model.score(X, y) >= 39 / 40


@pytest.mark.parametrize("seed", range(4))
def test_single_class_sub_samples_are_supported(seed):
    X, y = X20[:8], np.arange(8) == 0
    assert make_small_mixture(random_state=seed).fit(X, y).predict(X[4:]).tolist() == [False] * 4


def test_sorting_rows_by_label_preserves_accuracy(small_model):
    (X, y), test_data = make_dataset(600, n_classes=3), make_dataset(1000, n_classes=3, seed=1)
    shuffled_accuracy = small_model.fit(X, y).score(*test_data)
    assert small_model.fit(X[y.argsort()], np.sort(y)).score(*test_data) > shuffled_accuracy - 0.04


@pytest.mark.filterwarnings("ignore::optiboost.WeakLearningWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(60))
@pytest.mark.filterwarnings("ignore::optiboost.ColumnWarning")
def test_degenerate_tables_give_consistent_outputs(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(2, 14)
    max_value = 1e30 if seed % 6 == 4 else 1e308  # scikit-learn's tree works in single precision.
    value_pools = [
        [0.0],
        [np.nan],
        [0, np.nan],
        [0, 1],
        [-max_value, 0, max_value],
        ["a"],
        ["a", "b", None],
        list("abcdefghij"),
    ]
    X = {f"x{j}": rng.choice(value_pools[rng.integers(len(value_pools))], n_rows) for j in range(rng.integers(1, 4))}
    y = np.append([0, 1], rng.integers(4, size=n_rows - 2))
    learners = [None, Stump(), Tree(None), RandomFeatures(8), DecisionTreeClassifier(), [Stump(None), Tree()]]
    model = OptimalBoostClassifier(
        learners[seed % 6],
        2,
        sampling=["hanneke", "partition", "bootstrap"][seed // 6 % 3],
        n_estimators=3,
        class_weight=[None, "balanced"][seed // 18 % 2],
        random_state=seed,
    )
    proba = model.fit(X, y).predict_proba(X)
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(model.classes_[proba.argmax(axis=1)], model.predict(X))
    assert np.isfinite(model.feature_importances_).all()
    assert (np.abs(model.margins(X, y)) <= 1 + 1e-9).all()


@pytest.mark.parametrize("model", [AdaBoostStarClassifier(), OptimalBoostClassifier(Stump(), 3, random_state=0)])
def test_stumps_on_forty_classes_outperform_samme(model):
    X, y = make_classification(
        3000, 12, n_informative=10, n_redundant=0, n_classes=40, n_clusters_per_class=1, class_sep=2, random_state=0
    )
    samme = AdaBoostClassifier(n_estimators=500, random_state=0).fit(X[:1500], y[:1500])
    assert model.fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > samme.score(X[1500:], y[1500:]) > 0.4
