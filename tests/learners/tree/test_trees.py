"""Trees and SAMME, against scikit-learn's."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from model_assertions import assert_same_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from synthetic import make_dataset, make_random_weights

from optiboost import AdaBoostClassifier, AdaBoostStarClassifier, OptimalBoostClassifier, Stump, Tree
from optiboost.data.table import MIN_ANONYMOUS_COUNT
from optiboost.learners.tree import allocation
from optiboost.learners.tree.histogram_plan import NEVER

SETTINGS = [
    {"max_depth": 1},
    {"max_depth": 4},
    {"max_depth": 3, "criterion": "entropy"},
    {"max_depth": 3, "criterion": "log_loss", "min_samples_leaf": 30},
    {"max_depth": None, "max_leaf_nodes": 9},
    {"max_depth": 3, "max_leaf_nodes": 6, "criterion": "entropy"},
    {"max_depth": None, "min_samples_leaf": 17},
    {"max_depth": 5, "min_samples_leaf": 0.06},
    {"max_depth": None, "min_samples_split": 150},
    {"max_depth": 6, "min_samples_split": 0.3},
]


def fit_single_tree(learner, X, y, weights=None, seed=0):
    return AdaBoostClassifier(learner, n_estimators=1, random_state=seed).fit(X, y, weights).estimators_[0]


def summarise_leaves(tree):
    """Return the row count and impurity of each leaf, in an order that is independent of ties between columns.

    Pure leaves are excluded, since rounding sometimes makes scikit-learn split a pure node.
    """
    is_leaf = (tree.tree_.children_left == -1) & (tree.tree_.impurity > 1e-9)
    return sorted(zip(tree.tree_.n_node_samples[is_leaf], tree.tree_.impurity[is_leaf].round(8), strict=True))


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize(("n_classes", "missing"), [(2, 0), (2, 0.1), (5, 0), (3, 0.1)])
@pytest.mark.parametrize("max_bins", [255, None])
def test_tree_matches_scikit_learn(settings, n_classes, missing, max_bins):
    if missing:
        pytest.importorskip("sklearn", "1.9")  # Earlier ones split missing values differently.
    X, y = make_dataset(700, 11, n_classes, missing=missing, noise=1)
    X, weights = (X * 8).round() if max_bins else X, make_random_weights(700)
    actual = fit_single_tree(Tree(max_bins=max_bins, **settings), X, y, weights)
    expected = DecisionTreeClassifier(random_state=0, **settings).fit(X, y, weights)
    assert_allclose(summarise_leaves(actual), summarise_leaves(expected), atol=1e-7)
    assert_array_equal(actual.predict(X), expected.predict(X))


@pytest.mark.parametrize(("n_rows", "n_classes", "missing"), [(3000, 40, 0), (3000, 40, 0.1), (9000, 6, 0.1)])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_tree_with_many_classes_matches_scikit_learn(n_rows, n_classes, missing, n_jobs):
    if missing:
        pytest.importorskip("sklearn", "1.9")
    X, y = make_dataset(n_rows, 19, n_classes, missing=missing, noise=1)
    X, weights = (X * 30).round(), make_random_weights(n_rows)
    model = AdaBoostClassifier(Tree(5), n_estimators=1, n_jobs=n_jobs).fit(X, y, weights)
    expected = DecisionTreeClassifier(max_depth=5, random_state=0).fit(X, y, weights)
    assert_allclose(summarise_leaves(model.estimators_[0]), summarise_leaves(expected), atol=1e-7)


@pytest.mark.parametrize("n_classes", [3, 11, 40])
@pytest.mark.parametrize("learner", [Stump(), Tree(4), Tree(3, min_samples_leaf=40)])
def test_cost_histograms_match_per_column_accumulation(learner, n_classes, monkeypatch):
    X, y = make_dataset(4000, 11, n_classes, missing=0.05)
    model = AdaBoostStarClassifier(learner, 6, random_state=0)
    edges = model.fit(X, y, make_random_weights(4000)).voters_[0].edges
    monkeypatch.setattr(allocation, "plan_histograms", lambda bins, *_: [np.full(len(bins), NEVER)] * 2)
    assert_allclose(model.fit(X, y, make_random_weights(4000)).voters_[0].edges, edges)


def test_tree_view_arrays_match_scikit_learn():
    pytest.importorskip("sklearn", "1.9")
    X, y = make_dataset(400, 4, 3, missing=0.1, noise=1)
    weights = make_random_weights(400) / make_random_weights(400).sum()
    actual = fit_single_tree(Tree(3, max_bins=None, min_samples_leaf=15), X, y, weights)
    expected = DecisionTreeClassifier(max_depth=3, min_samples_leaf=15).fit(X, y, weights)
    for name in vars(actual.tree_).keys() - {"right_levels"}:
        assert_allclose(getattr(actual.tree_, name), getattr(expected.tree_, name), atol=1e-6, err_msg=name)
    assert_allclose(actual.feature_importances_, expected.feature_importances_, atol=1e-6)
    assert actual.score(X, y) == expected.score(X, y)


@pytest.mark.parametrize(("n_classes", "depth", "learning_rate"), [(2, 1, 1.0), (2, 3, 0.5), (4, 1, 1.0), (4, 3, 1.3)])
def test_samme_matches_scikit_learn(n_classes, depth, learning_rate):
    X, y = make_dataset(1500, 6, n_classes, noise=1)
    X, y, weights = (X * 4).round(), np.array(list("dcba"))[y], make_random_weights(1500)
    actual, expected = (
        estimator_class(DecisionTreeClassifier(max_depth=depth), n_estimators=10, learning_rate=learning_rate).fit(
            X, y, weights
        )
        for estimator_class in (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)
    )
    assert len(actual) == len(list(actual)) == len(expected)
    assert_array_equal(actual[3].predict(X), expected[3].predict(X))
    assert type(actual.estimators_[0]).__name__ == "TreeView"
    for name in ("estimator_weights_", "estimator_errors_", "n_classes_", "n_features_in_"):
        assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-9)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(actual, name)(X), getattr(expected, name)(X), atol=1e-9)
    for name in ("staged_decision_function", "staged_predict_proba"):
        assert_allclose(list(getattr(actual, name)(X)), list(getattr(expected, name)(X)), atol=1e-9)
    assert_array_equal(list(actual.staged_predict(X)), list(expected.staged_predict(X)))
    assert_allclose(list(actual.staged_score(X, y, weights)), list(expected.staged_score(X, y, weights)))
    assert_array_equal(actual.predict(X), expected.predict(X))


def test_tree_with_unsupported_parameter_falls_back_to_scikit_learn():
    X, y = make_dataset(200, n_classes=3)
    tree = DecisionTreeClassifier(max_depth=2, max_features=1, ccp_alpha=1e-4)
    actual, expected = (
        estimator_class(tree, n_estimators=6, random_state=3).fit(X, y)
        for estimator_class in (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)
    )
    assert [estimator.get_params() for estimator in actual.estimators_] == [
        estimator.get_params() for estimator in expected.estimators_
    ]
    assert_allclose(actual.predict_proba(X), expected.predict_proba(X))
    assert_allclose(actual.feature_importances_, expected.feature_importances_)


@pytest.mark.parametrize("max_features", [1, 0.5, "sqrt", "log2"])
def test_max_features_sets_number_of_candidate_columns(max_features):
    X, y = make_dataset(100, 9, noise=0)
    X[:, 4] = y
    expected_fraction = DecisionTreeClassifier(max_features=max_features).fit(X, y).max_features_ / 9
    roots = [fit_single_tree(Tree(1, max_features=max_features), X, y, seed=s).tree_.feature[0] for s in range(150)]
    assert np.mean(np.equal(roots, 4)) == pytest.approx(expected_fraction, abs=0.1)


def test_random_thresholds_are_uniform_over_the_range():
    X = np.linspace(0, 1, 60)[:, None] ** 4
    trees = [fit_single_tree(ExtraTreeClassifier(max_depth=1), X, X[:, 0] > 0.01, seed=s) for s in range(150)]
    quartiles = np.quantile([tree.tree_.threshold[0] for tree in trees], [0.25, 0.5, 0.75])
    assert_allclose(quartiles, [0.25, 0.5, 0.75], atol=0.1)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("max_features", [None, 1])
def test_unlimited_tree_fits_every_row(splitter, max_features):
    X, y = make_dataset(600, 4, 4, noise=5)
    X[:, 1], X[::3, 2] = 7, np.nan
    learner = Tree(None, splitter=splitter, max_features=max_features, max_bins=None)
    assert fit_single_tree(learner, X, y).score(X, y) == 1


@pytest.mark.parametrize("density", [0.05, 0.5])
@pytest.mark.parametrize("missing", [0, 0.01])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("learner", [Tree(4, min_samples_leaf=8), Tree(None, max_leaf_nodes=6), Stump()])
@pytest.mark.parametrize("estimator_class", [AdaBoostClassifier, AdaBoostStarClassifier])
def test_sparse_input_matches_dense_input(estimator_class, learner, n_classes, missing, density):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(900, 14)) * 8).round() * (rng.random((900, 14)) < density)
    y = (X.sum(axis=1) + rng.normal(size=900)).argsort().argsort() * n_classes // 900
    X[rng.random(X.shape) < missing] = np.nan
    dense = estimator_class(learner, n_estimators=5, random_state=0).fit(X, y, make_random_weights(900))
    for layout in (sparse.csr_array, sparse.csc_matrix):
        model = estimator_class(learner, n_estimators=5, random_state=0).fit(layout(X), y, make_random_weights(900))
        assert_allclose(model.predict_proba(layout(X)), dense.predict_proba(X), atol=1e-9)
        assert_array_equal(model.predict_proba(layout(X)), model.predict_proba(X))


def test_large_sparse_table_is_not_densified():
    n, rng = 100_000, np.random.default_rng(0)
    y = rng.integers(2, size=n)
    columns = np.where(y == 1, 77_777, rng.integers(70_000, size=n))
    X = sparse.csr_array((np.ones(n), (np.arange(n), columns)), (n, n))
    assert AdaBoostClassifier(Tree(3)).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("seed", range(5))
def test_category_split_matches_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    codes, weights = rng.integers(8, size=200), make_random_weights(200, seed)
    y = rng.random(200) < rng.random(8)[codes]
    X = pd.DataFrame({"level": [None if code == 0 else f"level {code}" for code in codes]})
    sets = np.array(list(product([False, True], repeat=8)))[:, codes]
    (voter,) = AdaBoostStarClassifier(n_estimators=1).fit(X, y, weights).voters_
    assert voter.edges[0] == pytest.approx((np.where(sets == y, 1, -1) @ weights).max() / weights.sum())
    actual = fit_single_tree(Tree(1), X, y, weights)
    expected = DecisionTreeClassifier(max_depth=1).fit(sets.T, y, weights)
    assert_allclose(summarise_leaves(actual), summarise_leaves(expected), atol=1e-7)


@pytest.mark.parametrize("n_categories", [5, 63, 700, 3000])
@pytest.mark.parametrize("n_classes", [2, 12])
def test_categories_are_not_limited_by_max_bins(n_categories, n_classes):
    codes = np.arange(n_categories).repeat(MIN_ANONYMOUS_COUNT)
    y = np.random.default_rng(1).integers(n_classes, size=n_categories)[codes]
    model = AdaBoostClassifier(Tree(None, max_bins=2), n_estimators=1, categorical_features=[0])
    assert model.fit(codes[:, None], y).score(codes[:, None], y) == 1


@pytest.mark.parametrize(
    "learner", [Stump(), Tree(6), Tree(None, max_leaf_nodes=20, min_samples_leaf=5, max_features=0.5)]
)
@pytest.mark.parametrize("estimator_class", [AdaBoostClassifier, AdaBoostStarClassifier])
@pytest.mark.parametrize("n_classes", [2, 3, 30])
def test_tree_is_independent_of_thread_count(estimator_class, learner, n_classes):
    X, y = make_dataset(4500, 18, n_classes, missing=0.02)
    X[:, 1], X[:, 2] = X[:, 1].round(), X[:, 2].round(2)
    serial, parallel = (
        estimator_class(learner, n_estimators=3, categorical_features=[1, 2], n_jobs=n_jobs, random_state=0).fit(X, y)
        for n_jobs in (1, 2)
    )
    assert_same_model(serial, parallel, X)


@pytest.mark.parametrize("rare", [-5.0, 0.5, 9.0])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_rare_value_in_large_table_gets_separate_bin(rare, layout):
    X = np.zeros((150_000, 1))
    X[:10_000], X[-1] = np.arange(10_000)[:, None] % 4, rare
    y = X[:, 0] == rare
    assert fit_single_tree(Tree(2), layout(X), y).score(X, y) == 1


def test_missing_value_unseen_in_training_goes_to_larger_child():
    X = np.arange(100.0)[:, None]
    for model in (AdaBoostClassifier(), AdaBoostStarClassifier(), OptimalBoostClassifier(Stump(), 3)):
        assert model.fit(X, X[:, 0] > 20).predict([[np.nan]]).tolist() == [True]
        assert model.fit(X, X[:, 0] > 80).predict([[np.nan]]).tolist() == [False]


def test_high_cardinality_noise_does_not_outrank_informative_column():
    rng = np.random.default_rng(0)
    flag, ticket = rng.integers(2, size=600), rng.integers(200, size=600)
    y = flag ^ (rng.random(600) < 0.3)
    model = AdaBoostClassifier(n_estimators=1, categorical_features=[1]).fit(np.column_stack([flag, ticket]), y)
    assert model.feature_importances_.tolist() == [1, 0]


@pytest.mark.parametrize("n_categories", [17, 300])
def test_high_cardinality_split_predicts_majority_class_per_category(n_categories):
    codes = np.arange(n_categories).repeat(MIN_ANONYMOUS_COUNT)
    y = np.random.default_rng(0).random(len(codes)) < 0.5
    weights = make_random_weights(len(codes))
    model = AdaBoostStarClassifier(n_estimators=1, categorical_features=[0]).fit(codes[:, None], y, weights)
    weight_differences = np.bincount(codes, np.where(y, weights, -weights))
    assert_array_equal(model.predict(codes[:, None]), weight_differences[codes] > 0)
