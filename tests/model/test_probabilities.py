"""The majority vote, its tie-breaking rule, and the consistency of probabilities with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import make_dataset, make_small_mixture

from optiboost import AdaBoostStarClassifier, OptimalBoostClassifier, Stump, Tree


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("n_voters", [2, 4, 9])
@pytest.mark.parametrize("learner", [Tree(3, splitter="random"), [Tree(2), Stump()]], ids=repr)
def test_prediction_methods_match_flat_vote(learner, n_voters, n_classes):
    X, y = make_dataset(100, 3, n_classes, noise=3)
    model = make_small_mixture(n_voters=n_voters).set_params(estimator=learner).fit(X, y)
    X_test = make_dataset(1000, seed=1)[0]
    vote_counts = sum(np.eye(n_classes)[voter.predict(X_test)] for voter in model.voters_)
    mean_scores = sum(voter.scores(X_test) for voter in model.voters_) / n_voters
    predicted = model.predict(X_test)
    assert_array_equal(
        predicted, np.where(vote_counts == vote_counts.max(axis=1)[:, None], mean_scores, -1).argmax(axis=1)
    )
    proba, decision = model.predict_proba(X_test), model.decision_function(X_test)
    assert_array_equal(proba.argmax(axis=1), predicted)
    assert_array_equal(decision > 0 if n_classes == 2 else decision.argmax(axis=1), predicted)
    assert_allclose(proba.sum(axis=1), 1)
    assert_allclose(model.predict_log_proba(X_test), np.log(proba))


def test_exact_tie_predicts_first_class():
    model = OptimalBoostClassifier(Stump(), 2, sampling="partition", shuffle=False).fit([[0], [1]], ["b", "a"])
    assert model.predict([[0], [1]]).tolist() == ["a", "a"]
    assert (model.predict_proba([[0], [1]])[:, 0] > 0.5).all()


def test_scores_vary_within_a_unanimous_vote():
    model, X_test = make_small_mixture().fit(*make_dataset(200)), make_dataset(300, seed=1)[0]
    unanimous = X_test[np.all([voter.predict(X_test) == 1 for voter in model.voters_], axis=0)]
    assert len(np.unique(model.decision_function(unanimous))) > len(unanimous) / 2 > 20


@pytest.mark.parametrize(("class_weight", "expected"), [(None, 0.2), ("balanced", 0.5)])
def test_probabilities_describe_the_weighted_population(class_weight, expected):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = X[:, 0] + rng.normal(size=3000) > 0.8416 * 2**0.5
    model = make_small_mixture(class_weight=class_weight).fit(X[:1500], y[:1500])
    weights = None if class_weight is None else 1 / np.bincount(y)[1 * y[1500:]]
    assert np.average(model.predict_proba(X[1500:])[:, 1], weights=weights) == pytest.approx(expected, abs=0.04)


def test_probabilities_match_label_noise_rate():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(3000, 1))
    y = X[:, 0] ^ (rng.random(3000) < 0.2)
    assert_allclose(make_small_mixture().fit(X, y).predict_proba([[0], [1]])[:, 1], [0.2, 0.8], atol=0.03)


def test_single_row_prediction_matches_batch_prediction():
    X, y = make_dataset(300, missing=0.1)
    for model in (make_small_mixture().fit(X, y), AdaBoostStarClassifier().fit(X, y)):
        assert_allclose([model.predict_proba(row[None])[0] for row in X[::30]], model.predict_proba(X)[::30])
