"""End-to-end tests of models on tables with text columns."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional_dependencies import import_onnxruntime
from sentences import make_ticket_dataset
from sklearn.naive_bayes import GaussianNB

import optiboost
from optiboost import Linear, OptimalBoostClassifier, RandomFeatures, Stump, Tree
from optiboost.learners.toolkit import rows

LEARNERS = [None, Linear(), Tree(3), Stump(), RandomFeatures(40)]


def fit_classifier(X, y, learner=None, **parameters):
    size_parameters = {} if learner is None else {"n_estimators": 8, "n_voters": 6}
    return OptimalBoostClassifier(learner, random_state=0, **size_parameters | parameters).fit(X, y)


def get_term_blocks(model):
    return [block for component in model._fitted.ensemble.voters.components for block in component.hypotheses.blocks]


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_every_learner_fits_saves_exports_and_explains_text(learner, tmp_path):
    model = fit_classifier(*make_ticket_dataset(200), learner)
    X, y = make_ticket_dataset(100, seed=1)
    assert model.score(X, y) > 0.9
    assert model.feature_importances_[1] > 0.8
    X["message"][:2] = ["", "Nothing known"]
    expected = model.predict_proba(X)
    model.save(tmp_path / "model")
    assert_array_equal(optiboost.load(tmp_path / "model").predict_proba(X), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    session = import_onnxruntime().InferenceSession(model.to_onnx().SerializeToString())
    (exported,) = session.run(["probabilities"], {name: values[:, None] for name, values in X.items()})
    assert_allclose(exported, expected, atol=1e-6)
    X_explained = {name: values[2:6] for name, values in X.items()}
    scores = np.mean([voter.scores(X_explained) for voter in model.voters_], axis=0)
    for background in (None, {name: values[10:15] for name, values in X.items()}):
        explanation = model.explain(X_explained, background)
        assert_allclose(explanation.base_values + explanation.values.sum(axis=1), scores, atol=1e-5)
        amount, message = np.abs(explanation.values).sum(axis=(0, 2))
        assert message > 5 * amount


def test_sklearn_classifier_supports_text_columns():
    assert fit_classifier(*make_ticket_dataset(200), GaussianNB()).score(*make_ticket_dataset(100, seed=1)) > 0.9


def test_text_without_spaces_is_learned():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    logograms = [chr(0x4E00 + index) for index in range(200)]
    texts = ["".join(rng.permutation([*rng.choice(logograms[2:], 12), logograms[label]])) for label in y]
    assert fit_classifier({"text": texts[:200]}, y[:200], Linear()).score({"text": texts[200:]}, y[200:]) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_redundant_text_does_not_absorb_column_importance(seed):
    rng = np.random.default_rng(seed)
    is_female = rng.random(500) < 0.4
    syllables = [consonant + vowel for consonant in "bdklmnrst" for vowel in "aeiou"]
    titles = np.where(is_female, rng.choice(["Mrs.", "Miss"], 500), "Mr.")
    names = [f"{title} {''.join(rng.choice(syllables, 3))}" for title in titles]
    X = {"name": names, "sex": np.where(is_female, "female", "male")}
    y = is_female ^ (rng.random(500) < 0.15)
    name, sex = fit_classifier(X, y).feature_importances_
    assert sex > name


def test_model_stores_no_ngram_unique_to_one_row():
    X, y = make_ticket_dataset(200)
    X["message"][:100:10] += [f" {letter * 6} {letter * 6}" for letter in "αβγδεζηθικ"]
    model = fit_classifier(X, y)
    ngrams = [ngram for block in get_term_blocks(model) for ngram in getattr(block, "vocabulary", ())]
    assert ngrams
    assert all(ngram.isascii() for ngram in ngrams)
    assert b"refund" not in pickle.dumps(model)


@pytest.mark.parametrize("learner", [Linear(), Tree(3)], ids=repr)
def test_voter_group_is_independent_of_oob_text(learner):
    X, y = make_ticket_dataset(200)
    X_test = make_ticket_dataset(50, seed=1)[0]
    original_model = fit_classifier(X, y, learner)
    voter_groups = original_model._fitted.ensemble.plan.get_voter_groups()
    oob_rows = original_model._fitted.ensemble.row_order.shuffle_rows().rows[voter_groups[0].oob_range]
    X["message"][oob_rows] = [f"please refund locked parcel number{index}" for index in range(len(oob_rows))]
    perturbed_model = fit_classifier(X, y, learner)
    voter = voter_groups[0].voters[0]
    assert_array_equal(perturbed_model.voters_[voter].scores(X_test), original_model.voters_[voter].scores(X_test))
    assert not np.array_equal(perturbed_model.predict_proba(X_test), original_model.predict_proba(X_test))


@pytest.mark.parametrize("learner", [Linear(), Tree(3), RandomFeatures(20)], ids=repr)
@pytest.mark.parametrize("texts", [[""] * 40, ["the same words"] * 40, [chr(0x4E00 + i) for i in range(40)]])
def test_uninformative_text_does_not_reduce_accuracy(learner, texts, tmp_path):
    X = {"number": np.arange(40.0) + 0.5, "text": texts}
    y = X["number"] > 20
    fit_classifier(X, y, learner, text_features=["text"]).save(tmp_path / "model")
    model = optiboost.load(tmp_path / "model")
    assert model.score(X, y) > 0.9
    session = import_onnxruntime().InferenceSession(model.to_onnx().SerializeToString())
    (labels,) = session.run(["label"], {"number": X["number"][:, None], "text": np.array(texts, object)[:, None]})
    assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize("learner", [Linear(), Tree(3)], ids=repr)
def test_chunks_and_threads_do_not_change_the_model(learner, monkeypatch):
    X, y = make_ticket_dataset(200)
    expected = fit_classifier(X, y, learner, n_jobs=1).predict_proba(X)
    monkeypatch.setattr(rows, "CHUNK_ROW_COUNT", 32)
    assert_array_equal(fit_classifier(X, y, learner, n_jobs=3).predict_proba(X), expected)


def test_model_file_stores_voter_group_ngrams_once(tmp_path):
    fit_classifier(*make_ticket_dataset(200), [Tree(2), Tree(3), Linear()]).save(tmp_path / "model")
    ngrams = [block for block in get_term_blocks(optiboost.load(tmp_path / "model")) if block.type_name == "ngrams"]
    assert len(set(map(id, ngrams))) == len({block.cache_key for block in ngrams}) < len(ngrams)
