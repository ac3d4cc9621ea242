"""Compatibility with scikit-learn, verified by its installed estimator checks and tests."""

import pickle

import numpy as np
import pytest
import sklearn
from model_assertions import assert_same_model
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble.tests import test_weight_boosting as sklearn_tests
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks
from synthetic import get_class_name, make_dataset, make_random_weights, make_small_mixture, make_small_models

from optiboost import AdaBoostClassifier, AdaBoostStarClassifier, OptimalBoostClassifier, Tree


def get_expected_failures(model):
    check_names = [f"check_sample_weight_equivalence_on_{layout}_data" for layout in ("dense", "sparse")]
    if isinstance(model, OptimalBoostClassifier):
        return dict.fromkeys(check_names, "A repeated row may fall in several blocks, and a weighted one cannot.")
    return {}


@parametrize_with_checks(
    [AdaBoostClassifier(), AdaBoostStarClassifier(), make_small_mixture(n_estimators=2)],
    expected_failed_checks=get_expected_failures,
)
def test_estimators_pass_sklearn_checks(estimator, check):
    check(estimator)


def test_class_weight_matches_sklearn_sample_weight():
    X, y = make_dataset(60, noise=3)
    actual = AdaBoostClassifier(n_estimators=5, class_weight={0: 3, 1: 0.5}).fit(X, y)
    expected = sklearn_tests.AdaBoostClassifier(n_estimators=5).fit(X, y, np.where(y, 0.5, 3))
    assert_array_equal(actual.predict(X), expected.predict(X))


@pytest.mark.parametrize("model", make_small_models(), ids=get_class_name)
def test_column_names_pass_sklearn_consistency_check(model):
    check_dataframe_column_names_consistency(get_class_name(model), model)


# All of scikit-learn's tests that use the classifier, except the one that expects its weights to overflow.
SKLEARN_ADABOOST_TESTS = [
    ("test_oneclass_adaboost_proba", ()),
    ("test_classification_toy", ()),
    ("test_iris", ()),
    ("test_staged_predict", ()),
    ("test_gridsearch", ()),
    ("test_pickle", ()),
    ("test_importances", ()),
    ("test_adaboost_classifier_sample_weight_error", ()),
    ("test_estimator", ()),
    ("test_sparse_classification", (sparse.csc_array, sparse.csc_array)),
    ("test_sparse_classification", (sparse.csr_matrix, sparse.csr_matrix)),
    ("test_sparse_classification", (sparse.lil_array, sparse.csr_array)),
    ("test_sparse_classification", (sparse.coo_matrix, sparse.csr_matrix)),
    ("test_sparse_classification", (sparse.dok_array, sparse.csr_array)),
    ("test_multidimensional_X", ()),
    ("test_adaboostclassifier_without_sample_weight", ()),
    ("test_adaboost_consistent_predict", ()),
    ("test_adaboost_negative_weight_error", (AdaBoostClassifier(), sklearn_tests.iris.data, sklearn_tests.iris.target)),
    ("test_adaboost_numerically_stable_feature_importance_with_small_weights", ()),
    ("test_adaboost_decision_function", (0,)),
]


@pytest.mark.parametrize(("name", "arguments"), SKLEARN_ADABOOST_TESTS)
def test_adaboost_passes_sklearn_test_suite(name, arguments, monkeypatch):
    monkeypatch.setattr(sklearn_tests, "AdaBoostClassifier", AdaBoostClassifier)
    getattr(sklearn_tests, name)(*arguments)


@pytest.mark.parametrize("estimator_class", [AdaBoostClassifier, AdaBoostStarClassifier, OptimalBoostClassifier])
def test_grid_search_tunes_nested_parameters_in_pipeline(estimator_class):
    X = make_dataset(150, 2)[0]
    y = X[:, 0] * X[:, 1] > 0
    pipeline = make_pipeline(StandardScaler(), estimator_class(Tree(), n_estimators=3, random_state=0))
    depth_parameter = f"{estimator_class.__name__.lower()}__estimator__max_depth"
    assert GridSearchCV(pipeline, {depth_parameter: [1, 4]}, cv=2).fit(X, y).best_params_ == {depth_parameter: 4}
    assert cross_val_score(pipeline, X, y, cv=2, scoring="roc_auc").min() > 0.7


@pytest.mark.parametrize("model", make_small_models(), ids=get_class_name)
def test_clone_and_pickle_reproduce_model(model):
    X, y = make_dataset(80)
    table = {"a": X[:, 0], "b": np.where(X[:, 1] > 0, "up", "down")}
    model.fit(table, y).predict(table)
    assert_same_model(pickle.loads(pickle.dumps(model)), model, table)
    assert not hasattr(clone(model), "classes_")
    assert_same_model(clone(model).fit(table, y), model, table)


@pytest.mark.parametrize("model", make_small_models(), ids=get_class_name)
@pytest.mark.filterwarnings("ignore:sample_weight is clipped")
def test_sample_weight_supports_metadata_routing(model):
    (X, y), weights, train_indices = make_dataset(80), make_random_weights(80) ** 4, np.arange(40)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        cv_results = cross_validate(
            model,
            X,
            y,
            cv=[(train_indices, train_indices + 40)],
            params={"sample_weight": weights},
            return_estimator=True,
        )
    assert_array_equal(
        cv_results["estimator"][0].margins(X, y),
        model.fit(X[train_indices], y[train_indices], weights[train_indices]).margins(X, y),
    )
