"""Out-of-bag estimates."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from synthetic import make_dataset, make_random_weights, make_small_mixture

import optiboost
from optiboost import OptimalBoostClassifier

X, y = make_dataset(200, n_classes=3)


def test_oob_score_is_accuracy_on_oob_blocks():
    model = make_small_mixture(shuffle=False).fit(X, y)
    is_correct = [
        voter.predict(X[block]) == y[block]
        for block in np.arange(50, 200).reshape(3, -1)
        for voter in model.voters_
        if block[0] not in voter.rows
    ]
    assert_array_equal(np.shape(is_correct), (3, 50))
    assert model.oob_score_ == pytest.approx(np.mean(is_correct))


@pytest.mark.parametrize(("sampling", "n_oob_rows"), [("hanneke", 147), ("partition", 199), ("bootstrap", None)])
def test_oob_probabilities_match_oob_score(sampling, n_oob_rows):
    weights = make_random_weights(200) * (np.arange(200) != 7)
    model = OptimalBoostClassifier(sampling=sampling, random_state=0).fit(X, y, weights)
    probabilities = model.oob_decision_function_
    scored_mask = ~np.isnan(probabilities[:, 0])
    oob_mask = np.any([~np.isin(np.arange(200), voter.rows) for voter in model.voters_], axis=0)
    assert scored_mask.sum() == (n_oob_rows or oob_mask.sum() - 1)
    assert not scored_mask[7]
    assert_allclose(probabilities[scored_mask].sum(axis=1), 1)
    is_correct = probabilities[scored_mask].argmax(axis=1) == y[scored_mask]
    assert model.oob_score_ == pytest.approx(np.average(is_correct, weights=weights[scored_mask]))


def test_flipped_labels_get_the_lowest_probabilities():
    rows, labels = make_dataset(600, noise=0)
    flipped_rows = np.abs(make_small_mixture().fit(rows, labels).decision_function(rows)).argsort()[-20:]
    labels[flipped_rows] = 1 - labels[flipped_rows]
    probabilities = OptimalBoostClassifier(random_state=0).fit(rows, labels).oob_decision_function_
    lowest_probability_rows = np.argsort(probabilities[np.arange(600), labels])[:8]
    assert np.isin(lowest_probability_rows, flipped_rows).mean() >= 0.75


def test_oob_probabilities_are_stored_in_pickle_but_not_model_file(tmp_path):
    model = make_small_mixture().fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).oob_decision_function_, model.oob_decision_function_)
    model.save(tmp_path / "model")
    loaded = optiboost.load(tmp_path / "model")
    assert loaded.oob_interval() == model.oob_interval()
    with pytest.raises(AttributeError, match="not stored in a model file"):
        loaded.oob_decision_function_  # noqa: B018


def test_compressed_model_has_no_oob_metrics():
    compressed = make_small_mixture().fit(X, y).compress(X, 1)
    assert not hasattr(compressed, "oob_decision_function_")
    with pytest.raises(ValueError, match="compressed"):
        compressed.oob_interval()
