"""A pickle contains the model format and user-defined objects, and refers to no internal names."""

import copy
import doctest
import enum
import json
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from fitted_models import MODEL_CASES, get_fitted_model, make_frame_data, make_numeric_data
from model_assertions import assert_deep_equal, assert_same_model
from serialization_helpers import find_optiboost_globals
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import optiboost
from optiboost import AdaBoostClassifier, ModelFileError, OptimalBoostClassifier, Stump, Tree

PUBLIC_NAMES = {f"optiboost.{name}" for name in optiboost.__all__}


class Subclass(AdaBoostClassifier):
    def __init__(self, rounds=2):
        super().__init__(n_estimators=rounds)
        self.rounds = rounds


class Size(enum.IntEnum):
    SMALL = 0
    LARGE = 1


def pickle_and_unpickle(model):
    content = pickle.dumps(model)
    assert find_optiboost_globals(content) <= PUBLIC_NAMES
    return pickle.loads(content)


@pytest.mark.parametrize("name", MODEL_CASES)
def test_unpickled_model_is_identical(name):
    model, X = get_fitted_model(name)
    loaded = pickle_and_unpickle(model)
    assert_same_model(loaded, model)
    assert_deep_equal(loaded.get_params(), model.get_params())
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert not hasattr(loaded, "metadata_")


def test_unfitted_model_pickle_uses_public_names():
    content = pickle.dumps(OptimalBoostClassifier(Tree()))
    assert find_optiboost_globals(content) == {"optiboost.OptimalBoostClassifier", "optiboost.Tree"}


@pytest.mark.parametrize("learner", [GaussianNB(), KNeighborsClassifier(1)], ids=str)
def test_custom_hypotheses_are_pickled(learner):
    X, y = make_frame_data(3)
    X = X[["label", "tree"]].fillna({"label": 0})
    y = np.where(np.arange(len(y)) % 40, y[0], "rare")  # Some voters see one class, and so have constant hypotheses.
    model = OptimalBoostClassifier([learner, Stump()], 6, sampling="partition", n_estimators=2, random_state=0)
    model.fit(X, y)
    assert_same_model(pickle_and_unpickle(model), model, X)


def test_subclass_preserves_attributes_and_behaviour():
    X, y = make_numeric_data(3)
    model = Subclass().fit(X, y)
    model.note = {"model": model}
    loaded = pickle_and_unpickle(model)
    assert type(loaded) is Subclass
    assert loaded.note["model"] is loaded
    assert_same_model(loaded, model, X)
    np.testing.assert_array_equal(loaded.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize("labels", [list(Size), list(pd.date_range("2020", periods=2, tz="UTC"))], ids=str)
def test_labels_of_any_class_are_preserved(labels):
    model = AdaBoostClassifier().fit([[0], [1]], np.array(labels, object))
    assert repr(pickle_and_unpickle(model).classes_) == repr(model.classes_)


def test_joblib_and_copy_preserve_model(tmp_path):
    model, X = get_fitted_model("default on a frame")
    joblib.dump(model, tmp_path / "model")
    assert_same_model(joblib.load(tmp_path / "model", mmap_mode="r"), model, X)
    assert_same_model(copy.deepcopy(model), model)
    assert copy.deepcopy(model).classes_ is not model.classes_
    assert copy.copy(model)._fitted is model._fitted


def test_parameter_missing_from_pickle_gets_default():
    model = OptimalBoostClassifier(Tree(3), n_voters=5)
    del model.shuffle, model.estimator.criterion
    assert_deep_equal(pickle_and_unpickle(model).get_params(), OptimalBoostClassifier(Tree(3), n_voters=5).get_params())


def test_newer_pickle_format_raises_upgrade_error():
    state = copy.deepcopy(get_fitted_model("adaboost")[0].__getstate__())
    state["_fitted"]["manifest"] = json.dumps(json.loads(state["_fitted"]["manifest"]) | {"version": 99})
    with pytest.raises(ModelFileError, match=r"version 99.*Upgrade"):
        AdaBoostClassifier().__setstate__(state)


def test_doctest_finds_class_with_public_module_name():
    from optiboost.learners.finite import learner

    assert any(test.examples and "FiniteClass" in test.name for test in doctest.DocTestFinder().find(learner))
