"""Small fitted models of every type, shared by the tests of saving, explanation and export."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from optiboost import (
    AdaBoostClassifier,
    AdaBoostStarClassifier,
    FiniteClass,
    OptimalBoostClassifier,
    RandomFeatures,
    Stump,
    Tree,
)


def make_numeric_data(n_classes=2, n_rows=120, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    signal = X[:, 0] * X[:, 1] + X[:, 2] + 0.5 * rng.normal(size=n_rows)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, signal.argsort().argsort() * n_classes // n_rows


def make_frame_data(n_classes=2):
    X, y = make_numeric_data(n_classes)
    rng = np.random.default_rng(1)
    trees = np.array(["ash", "elm", "oak", "größe", None], object)[(y + rng.integers(3, size=len(y))) % 5]
    table = {
        "size, [cm]": X[:, 0],
        "label": X[:, 2],
        "tree": trees,
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(X[:, 1] * 100), "D"),
        "id": [f"row {i}" for i in range(len(y))],
    }
    return pd.DataFrame(table), np.array(["007", "no", "yes"])[y]


def make_high_cardinality_data():
    rng = np.random.default_rng(2)
    X = np.column_stack([np.tile(np.arange(100.0), 6) * 2.5 - 10, rng.integers(20, size=600), rng.random(600)])
    y = rng.integers(2, size=100)[np.arange(600) % 100] ^ (X[:, 1] % 3 == 0)
    X[::17, :2] = np.nan
    return X, y.astype(bool)


def _make_small_model(estimator=None, n_voters=3, **parameters):
    return OptimalBoostClassifier(estimator, n_voters, **{"n_estimators": 3, "random_state": 0} | parameters)


_X20 = np.arange(20.0)[:, None]
_Y20 = _X20[:, 0] > 9
_H = np.random.default_rng(3).choice([-1, 1], (30, 20))
_XOR = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]] * 5), [0, 1, 1, 0] * 5

MODEL_CASES = {
    "default": lambda: (_make_small_model(), *make_numeric_data()),
    "default on a frame": lambda: (_make_small_model(), *make_frame_data(3)),
    "all stumps": lambda: (_make_small_model(Stump(), "all", n_estimators=6), *make_numeric_data(n_rows=40)),
    "even vote": lambda: (_make_small_model(Tree(3), 4, sampling="bootstrap"), *make_frame_data()),
    "partition": lambda: (_make_small_model([Tree(2), RandomFeatures(8)], sampling="partition"), *make_numeric_data(3)),
    "fourier": lambda: (_make_small_model(RandomFeatures(16)), *make_frame_data()),
    "rare class": lambda: (_make_small_model(RandomFeatures(8), shuffle=False), _X20, [1] * 10 + [2] * 9 + [0]),
    "constant columns": lambda: (_make_small_model([Tree(2), RandomFeatures(8)]), np.ones((20, 2)), np.arange(20) > 5),
    "many categories": lambda: (_make_small_model(Tree(8), categorical_features=[0, 1]), *make_high_cardinality_data()),
    "finite": lambda: (_make_small_model(FiniteClass(_H)), _X20, _Y20),
    "deep": lambda: (AdaBoostStarClassifier(Tree(None), n_estimators=2, random_state=0), *make_numeric_data(3, 300)),
    "no edge": lambda: (AdaBoostStarClassifier(), *_XOR),
    "large values": lambda: (AdaBoostStarClassifier(), 1.7e9 + _X20, _Y20),
    "small values": lambda: (AdaBoostStarClassifier(), 1e-9 * _X20, _Y20.astype(float)),
    "missing is the signal": lambda: (AdaBoostStarClassifier(), np.where(_Y20[:, None], np.nan, _X20), _Y20),
    "adaboost": lambda: (AdaBoostClassifier(n_estimators=9, random_state=0), *make_numeric_data()),
    "adaboost trees": lambda: (
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=2), n_estimators=5),
        *make_frame_data(3),
    ),
    "one class": lambda: (AdaBoostClassifier(), _X20, ["only"] * 20),
}


@cache
def get_fitted_model(name):
    """Return a cached model and its training table. Tests must modify neither."""
    model, X, y = MODEL_CASES[name]()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.set_params(random_state=0).fit(X, y), X
