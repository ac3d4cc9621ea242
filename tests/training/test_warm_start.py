"""Adding voters by warm start must give the same model as a single fit with all of them."""

import pickle
from dataclasses import fields

import numpy as np
import pytest
from clusters import FaultInjectingLearner
from model_assertions import assert_same_model
from scipy import sparse
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier
from synthetic import make_dataset, make_random_weights

import optiboost
from optiboost import OptimalBoostClassifier, RandomFeatures, Stump, Tree
from optiboost.boosting.config import BoostingConfig
from optiboost.training.fingerprint import _describe_config

X, y = make_dataset(150, missing=0.05)
MIXED_LEARNERS = [Tree(3, max_features=0.7), RandomFeatures(16)]


def make_model(estimator=MIXED_LEARNERS, **parameters):
    parameters = {"n_voters": 4, "n_estimators": 3, "random_state": 0, "warm_start": True, **parameters}
    return OptimalBoostClassifier(estimator, **parameters)


@pytest.mark.parametrize("sampling", ["hanneke", "bootstrap"])
@pytest.mark.parametrize("estimator", [None, MIXED_LEARNERS, Stump()], ids=["default", "mixed", "stumps"])
def test_incremental_fits_equal_single_fit(estimator, sampling):
    warm_model = make_model(estimator, sampling=sampling, class_weight="balanced")
    for n_voters in (1, 2, 4, 4, 8):
        warm_model.set_params(n_voters=n_voters).fit(X, y, make_random_weights(len(y)))
    assert_same_model(warm_model, clone(warm_model).fit(X, y, make_random_weights(len(y))))


def test_each_size_spends_a_fraction_of_delta(tmp_path):
    X, y = make_dataset(1000)  # Enough rows for a bound below 1 at every size.
    model = make_model(Tree(2))
    for n_voters, divisor in ((3, 2), (6, 6), (6, 6), (9, 12)):
        model.set_params(n_voters=n_voters).fit(X, y).save(tmp_path / "model")
        model = optiboost.load(tmp_path / "model")
        single_fit = clone(model).set_params(warm_start=False).fit(X, y)
        assert model.certificate(0.9).bound == single_fit.certificate(0.9 / divisor).bound < 1
        assert model.certificate(0.9).delta == 0.9


def test_only_new_voters_are_trained(tmp_path):
    warm_model = make_model(FaultInjectingLearner(tmp_path), warm_start=False).fit(np.nan_to_num(X), y)
    assert len(warm_model.estimator.list_calls()) == 4 * 3
    warm_model.set_params(n_voters=6, warm_start=True).fit(np.nan_to_num(X), y)
    assert len(warm_model.estimator.list_calls()) == 6 * 3


def test_dropped_learner_is_retrained(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("optiboost.training.tuning.fit_mixture_weights", lambda *_: np.array([0.0, 1.0]))
        warm_model = make_model().fit(X, y)
    assert not warm_model._model.ensemble.boosted_learners[0].voters.components
    assert_same_model(warm_model.set_params(n_voters=7).fit(X, y), clone(warm_model).fit(X, y))


@pytest.mark.parametrize("random_state", [None, np.random.RandomState(1), np.random.default_rng(1)])
def test_warm_start_reuses_initial_seed(random_state):
    warm_model = make_model(random_state=random_state).fit(X, y)
    seed = warm_model._model.ensemble.plan.seed
    assert_same_model(warm_model.set_params(n_voters=7).fit(X, y), make_model(n_voters=7, random_state=seed).fit(X, y))


@pytest.mark.parametrize("estimator", [None, MIXED_LEARNERS], ids=["default", "mixed"])
def test_warm_start_works_after_save_and_load(tmp_path, estimator):
    initial_model = make_model(estimator, random_state=None, warm_start=False, class_weight={0: 2, 1: 1}).fit(X, y)
    initial_model.save(tmp_path / "model")
    expected_model = (
        clone(initial_model).set_params(n_voters=7, random_state=initial_model._model.ensemble.plan.seed).fit(X, y)
    )
    for loaded in (optiboost.load(tmp_path / "model"), pickle.loads(pickle.dumps(initial_model))):
        assert_same_model(loaded.set_params(n_voters=7, warm_start=True).fit(X, y), expected_model)


def test_warm_start_accepts_equal_data_in_other_containers():
    warm_model = make_model(Tree()).fit(X, y)
    for n_voters, equivalent_X in enumerate([np.asfortranarray(X), X.astype(np.float32), X.tolist()], 5):
        warm_model.set_params(n_voters=n_voters, n_jobs=n_voters).fit(equivalent_X, y.tolist())
    assert_same_model(warm_model, clone(warm_model).fit(X, y))


def perturb_value(values, index):
    values = values.copy()
    values[index] = 1 - np.nan_to_num(values[index])
    return values


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize(
    "fit_arguments",
    [
        (perturb_value(X, (-1, -1)), y),
        (X, perturb_value(y, 77)),
        (X[::-1], y[::-1]),
        (X[:-1], y[:-1]),
        (X, y + 1),
        (X, y, make_random_weights(len(y))),
    ],
    ids=["cell", "label", "order", "fewer rows", "class names", "weights"],
)
def test_different_data_is_rejected_and_model_unchanged(fit_arguments, container):
    warm_model = make_model(Tree()).fit(container(X), y)
    with pytest.raises(ValueError, match="needs the data that the model was fitted on"):
        warm_model.set_params(n_voters=7).fit(container(fit_arguments[0]), *fit_arguments[1:])
    assert len(warm_model.voters_) == 4


@pytest.mark.parametrize(
    ("changed_params", "message"),
    [
        ({"n_estimators": 4}, "other settings"),
        ({"estimator__max_depth": 2}, "other settings"),
        ({"nu": 0.1}, "other settings"),
        ({"weight_cap": 3}, "other settings"),
        ({"shuffle": False}, "other settings"),
        ({"class_weight": "balanced"}, "other settings"),
        ({"sampling": "bootstrap"}, "other settings"),
        ({"n_voters": "all"}, "other settings"),
        ({"random_state": 1}, "needs the seed"),
        ({"n_voters": 3}, "can only add voters"),
        ({"sampling": "partition"}, "adding a voter changes every partition"),
        ({"warm_start": "yes"}, "'warm_start' parameter"),
    ],
)
@pytest.mark.parametrize("estimator", [Tree(), DecisionTreeClassifier(max_depth=3)], ids=["built-in", "external"])
def test_changed_parameters_are_rejected(estimator, changed_params, message):
    warm_model = make_model(clone(estimator), n_estimators=1).fit(X, y)
    with pytest.raises(ValueError, match=message):
        warm_model.set_params(**{"n_voters": 7, **changed_params}).fit(X, y)


def test_partitioned_model_rejects_warm_start_with_other_sampling():
    initial_model = make_model(Tree(), sampling="partition", warm_start=False).fit(X, y)
    with pytest.raises(ValueError, match="trained on partitions"):
        initial_model.set_params(sampling="hanneke", warm_start=True, n_voters=7).fit(X, y)


def test_fingerprint_covers_every_boosting_setting():
    config = BoostingConfig(Stump(), 1)
    _, settings = _describe_config(config)
    assert len(settings) == len(fields(config))
