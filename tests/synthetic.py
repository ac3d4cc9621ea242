"""Small seeded datasets and estimators that the core tests share."""

import numpy as np

from optiboost import AdaBoostClassifier, AdaBoostStarClassifier, OptimalBoostClassifier, RandomFeatures, Tree


def make_dataset(n_rows, n_columns=3, n_classes=2, seed=0, missing=0.0, noise=0.5):
    """Generate values that are exactly representable in float32, with balanced classes 0, 1, …."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)).astype(np.float32).astype(float)
    score = X[:, 0] + X[:, -1] * X[:, n_columns // 2] + noise * rng.normal(size=n_rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, score.argsort().argsort() * n_classes // n_rows


def make_random_weights(n_rows, seed=0):
    """Generate random sample weights, under which different splits do not tie."""
    return np.random.default_rng([seed, 1]).uniform(0.5, 1.5, n_rows)


def make_small_mixture(**parameters):
    learners = [Tree(4, max_features=0.7), RandomFeatures(24)]
    return OptimalBoostClassifier(learners, **{"n_voters": 3, "n_estimators": 3, "random_state": 0, **parameters})


def make_small_models():
    return [
        AdaBoostClassifier(Tree(2), n_estimators=8, random_state=0),
        AdaBoostStarClassifier(n_estimators=12, random_state=0),
        make_small_mixture(),
    ]


def get_class_name(model):
    return type(model).__name__
