"""Invalid input raises an error that names the cause, and leaves a fitted model unchanged."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier
from synthetic import get_class_name, make_small_models

from optiboost import (
    AdaBoostClassifier,
    AdaBoostStarClassifier,
    FiniteClass,
    OptimalBoostClassifier,
    RandomFeatures,
    Stump,
    Tree,
)

X, Y = np.arange(12.0).reshape(6, 2), [0, 0, 0, 1, 1, 1]
X_WITH_INFINITY = np.where(X == 7, np.inf, X)


@pytest.fixture(scope="module", params=make_small_models(), ids=get_class_name)
def fitted_model(request):
    return request.param.fit(X, Y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:0], []), "empty"),
        ((X[:, :0], Y), "empty"),
        (({}, Y), "empty"),
        ((X[:, 0], Y), "2D array"),
        (("table.csv", Y), "got str"),
        ((pl.DataFrame(X).lazy(), Y), "got LazyFrame"),
        (({"a": [1, 2], "b": [1]}, [0, 1]), "equally long"),
        ((pd.DataFrame(X, columns=["a", "a"]), Y), "more than one column named 'a'"),
        ((pd.DataFrame({"a": [[1, 2]] * 6}), Y), "Column 'a'"),
        ((X * 1j, Y), "Complex"),
        ((X_WITH_INFINITY, Y), "infinity, in row 3 of column 1"),
        ((sparse.csc_array(X_WITH_INFINITY), Y), "infinity, in row 3 of column 1"),
        ((pl.DataFrame(X_WITH_INFINITY, ["a", "b"]), Y), "infinity, in row 3 of column 'b'"),
        ((X, Y[1:]), "X has 6, y has 5"),
        ((X, None), "y is None"),
        ((X, X), "1d array"),
        ((X, X[:, 0] / 7), "regression"),
        ((X, [0, 1, np.inf, 0, 1, 0]), "infinity"),
        *(((X, ["a", "b", missing, "a", "b", "a"]), "missing label, in row 2") for missing in (None, np.nan, pd.NA)),
        ((X, pl.Series([0, 1, None, 0, 1, 0])), "missing label, in row 2"),
        ((X, Y, [1, 1]), "sample_weight.shape"),
        ((X, Y, [1, 1, 1, 1, 1, -1]), "Negative"),
        ((X, Y, [1, 1, 1, 1, 1, np.nan]), "NaN"),
        ((X, Y, np.zeros(6)), "weight is zero"),
    ],
)
def test_invalid_data_raises_and_preserves_fitted_model(fitted_model, arguments, message):
    expected_probabilities = fitted_model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        fitted_model.fit(*arguments)
    np.testing.assert_array_equal(fitted_model.predict_proba(X), expected_probabilities)


@pytest.mark.parametrize("estimator_class", [OptimalBoostClassifier, AdaBoostStarClassifier])
def test_margin_boosters_reject_single_class(estimator_class):
    with pytest.raises(ValueError, match="only one class"):
        estimator_class().fit(X, [1] * 6)


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "estimator": ["tree", Tree, [], LinearRegression()],
        "n_voters": [0, 2.5, True, "many"],
        "sampling": ["bagging"],
        "n_estimators": [0, None],
        "nu": [0, 1, np.nan],
        "gamma": [0, 0.5, "auto"],
        "step": ["samme"],
        "weight_cap": [0.5, np.inf],
        "max_samples": [0, 1.5],
        "categorical_features": ["a", ["a"], [2], [-1], [True], [0.5]],
        "shuffle": ["yes"],
        "class_weight": ["even", {0: -1}, {"zero": 1}, [1, 2]],
        "n_jobs": [0, 1.5],
        "random_state": [-1, "seed"],
        "verbose": [-1],
    }.items(),
)
def test_invalid_parameter_error_names_parameter(name, values):
    for value in values:
        with pytest.raises(ValueError, match=name):
            OptimalBoostClassifier(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AdaBoostClassifier(learning_rate=0), "learning_rate"),
        (AdaBoostClassifier(n_estimators="auto"), "n_estimators"),
        (AdaBoostClassifier(RandomFeatures()), "estimator"),
        (AdaBoostClassifier(DecisionTreeClassifier(max_depth=0)), "max_depth"),
        (AdaBoostStarClassifier(Stump(1)), "max_bins"),
        (AdaBoostStarClassifier(Tree(min_samples_split=1)), "min_samples_split"),
        (AdaBoostStarClassifier(Tree(max_features=1.5)), "max_features"),
        (AdaBoostStarClassifier(Tree(criterion="mse")), "criterion"),
        (AdaBoostStarClassifier(RandomFeatures(alpha=0)), "alpha"),
        (AdaBoostStarClassifier(FiniteClass([[0, 1]])), "matrix of"),
        (AdaBoostStarClassifier(FiniteClass([[1, -1]])), "one numeric column"),
        (OptimalBoostClassifier(n_voters="all", sampling="bootstrap"), "hanneke"),
        (OptimalBoostClassifier(n_voters=7, sampling="partition"), "cannot be split"),
    ],
)
def test_invalid_learners_and_parameter_combinations_raise(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)


def test_model_exceeding_memory_is_rejected_with_advice():
    rows = np.arange(1_000_000)
    with pytest.raises(ValueError, match=r"59,049 voter.*n_voters"):
        OptimalBoostClassifier(Stump(), "all", n_estimators=10_000).fit(rows[:, None], rows % 2)


@pytest.mark.parametrize("n_rows", [1, 6])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("size", "large", "'size', row 0: .* is not a number"),
        ("size", pd.Timestamp("2020"), "'size', row 0: .* is not a number"),
        ("size", np.datetime64("2020", "ns"), "'size', row 0: .* is not a number"),
        ("size", np.inf, "infinity, in row 0 of column 'size'"),
        ("day", 3.0, "'day', row 0: .* is not a date"),
        ("day", "soon", "'day', row 0: .* is not a date"),
        ("extra", 1, "unseen at fit time:\n- extra"),
    ],
)
def test_predict_rejects_invalid_values(column, value, message, n_rows):
    frame = pd.DataFrame({"size": X[:, 0], "day": pd.date_range("2020", periods=6)})
    model = AdaBoostClassifier().fit(frame, Y)
    with pytest.raises(ValueError, match=message):
        model.predict(frame[:n_rows].assign(**{column: value}))


def test_fitted_model_methods_reject_invalid_arguments(fitted_model):
    with pytest.raises(ValueError, match="has 1 features"):
        fitted_model.predict(X[:, :1])
    with pytest.raises(ValueError, match="Row 5 of y"):
        fitted_model.margins(X, [0, 0, 0, 1, 1, 2])
    with pytest.raises(ValueError, match="delta"):
        fitted_model.certificate(1)
    with pytest.raises(ValueError, match="X"):
        fitted_model.certificate(y=Y)
    with pytest.raises(ValueError, match="No label in y"):
        fitted_model.certificate(X=X, y=["other"] * len(X))
    with pytest.raises(NotFittedError):
        type(fitted_model)().predict(X)
