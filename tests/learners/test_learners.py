"""Tests of mixtures, user-defined learners and scikit-learn classifiers as weak learners."""

from types import SimpleNamespace

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from synthetic import make_dataset, make_random_weights, make_small_mixture

from optiboost import AdaBoostStarClassifier, OptimalBoostClassifier, Stump


def test_mixture_margin_is_at_least_mean_component_margin():
    X, y = make_dataset(120)
    for voter in make_small_mixture().fit(X, y).voters_:
        margins = (2 * y - 1) * (2 * voter.scores(X)[:, 1] - 1)
        assert margins[voter.rows].min() >= voter.min_margin - 1e-5


class ReferenceStump:
    def __init__(self):
        self.recorded_weights = []

    def learn(self, X, y, weights, rng):
        self.recorded_weights.append(weights.copy())
        return SimpleNamespace(predict=reference.make_exact_stump_learner(X, y)(weights))


def test_custom_stump_matches_built_in_stump():
    X, y = make_dataset(50)
    built_in_model, custom_model = (
        OptimalBoostClassifier(learner, 3, n_estimators=5, random_state=0).fit(X, y, make_random_weights(50))
        for learner in (Stump(None), ReferenceStump())
    )
    assert_allclose(built_in_model.margins(X, y), custom_model.margins(X, y), atol=1e-6)


@pytest.mark.parametrize("weight_cap", [1.5, None, "auto"])
def test_weight_cap_applies_only_when_set(weight_cap):
    learner = ReferenceStump()
    AdaBoostStarClassifier(learner, 15, weight_cap=weight_cap).fit(*make_dataset(40))
    assert_allclose(np.sum(learner.recorded_weights, axis=1), 1)
    max_relative_weight = np.max(learner.recorded_weights) * 40
    assert max_relative_weight == pytest.approx(1.5) if weight_cap == 1.5 else max_relative_weight > 2


@pytest.mark.parametrize("learner", [LogisticRegression(), KNeighborsClassifier(3)], ids=repr)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sklearn_classifier_works_as_weak_learner(learner, n_classes):
    X = make_dataset(240, 2)[0]
    y = np.array(list("abc"))[X.sum(axis=1).argsort().argsort() * n_classes // 240]
    table = {"a": X[:, 0], "b": X[:, 1], "text": np.array(["rare", *["x", "y"] * 119, "unseen"])}
    train, test = (
        {name: values[row_slice] for name, values in table.items()} for row_slice in (slice(160), slice(160, 240))
    )
    model = OptimalBoostClassifier(learner, 3, n_estimators=3, random_state=0).fit(train, y[:160])
    assert model.score(test, y[160:]) > 0.8
    assert not hasattr(learner, "classes_")


def test_classifier_without_sample_weight_is_fitted_on_weighted_resample():
    X, y = np.arange(40.0)[:, None], np.arange(40) % 2
    weights = np.where(np.isin(np.arange(40), [0, 39]), 1, 1e-9)
    model = AdaBoostStarClassifier(KNeighborsClassifier(1), 1, random_state=0).fit(X, y, weights)
    assert_array_equal(model.predict(X), X[:, 0] > 19)


@pytest.mark.parametrize(
    ("predict", "message"), [(lambda X: np.zeros(len(X)), "not one of"), (lambda X: [1], "1 predictions for 20")]
)
def test_invalid_hypothesis_predictions_raise_descriptive_error(predict, message):
    learner = SimpleNamespace(learn=lambda *_: SimpleNamespace(predict=predict))
    with pytest.raises(ValueError, match=message):
        AdaBoostStarClassifier(learner).fit(*make_dataset(20))
