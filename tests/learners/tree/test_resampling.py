"""Trees that resample the low-weight rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from synthetic import make_dataset, make_random_weights

from optiboost import AdaBoostClassifier, AdaBoostStarClassifier, Tree


def make_edge_case_table(n_rows, n_classes):
    """Return data with merged bins, categories, and missing values that in many nodes occur only in passive rows."""
    X, y = make_dataset(n_rows, 10, n_classes, missing=0.02, noise=1)
    X[:, 1] = (X[:, 1] * 3).round()
    return X, y


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_passive_row_predictions_match_fitted_tree(splitter, layout, n_jobs):
    X, y = make_edge_case_table(4500, 3)
    if layout == "sparse":
        X = sparse.csr_array(np.where(np.random.default_rng(0).random(X.shape) < 0.1, X, 0))
    weights = make_random_weights(4500) ** 4
    learner = Tree(9, splitter=splitter, max_bins=40, resample_below=3)
    categorical_features = [1] if layout == "dense" else "auto"
    model = AdaBoostClassifier(
        learner, n_estimators=1, categorical_features=categorical_features, n_jobs=n_jobs, random_state=0
    )
    tree = model.fit(X, y, weights).estimators_[0]
    assert model.estimator_errors_[0] == pytest.approx(1 - tree.score(X, y, weights), abs=1e-12)
    assert tree.tree_.n_node_samples[0] == 4500


def test_passive_row_predictions_match_fitted_tree_on_pairs():
    X, y = make_edge_case_table(2000, 5)
    model = AdaBoostStarClassifier(Tree(5, resample_below=3), 1, categorical_features=[1], random_state=0).fit(X, y)
    is_correct = model.predict(X) == y
    assert model.voters_[0].edges[0] == pytest.approx(is_correct.mean() - (1 - is_correct.mean()) / 4)


def test_resampling_preserves_expected_class_weights():
    X, y = make_dataset(300, 2, 3)
    weights = make_random_weights(300) ** 4 / (1 + y)
    models = (AdaBoostClassifier(Tree(1, resample_below=2), n_estimators=1, random_state=seed) for seed in range(100))
    roots = [model.fit(X, y, weights).estimators_[0].tree_ for model in models]
    sampled_weights = np.array([root.value[0, 0] * root.weighted_n_node_samples[0] for root in roots])
    assert sampled_weights.std(axis=0).min() > 0.01
    assert_allclose(sampled_weights.mean(axis=0), np.bincount(y, weights) / weights.sum(), atol=0.01)


def test_resampling_is_independent_of_thread_count():
    X, y = make_edge_case_table(4500, 2)
    models = (AdaBoostStarClassifier(Tree(8, resample_below=1), 4, n_jobs=n, random_state=0) for n in (1, 2))
    serial, parallel = (model.fit(X, y).predict_proba(X) for model in models)
    assert (serial == parallel).all()
