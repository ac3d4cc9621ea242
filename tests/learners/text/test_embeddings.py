"""Classifiers on pretrained embeddings."""

import pytest
from embedding_models import MINI_LM, add_bert_weights, load_pretrained_model, write_embedding_model
from numpy.testing import assert_allclose, assert_array_equal
from optional_dependencies import import_onnxruntime
from sentences import make_ticket_dataset
from sklearn.base import clone

import optiboost
from optiboost import Linear, OptimalBoostClassifier, Tree
from optiboost.text import embeddings
from optiboost.text.embeddings import TextModel
from optiboost.text.pretrained import SentenceEncoder

onnxruntime = import_onnxruntime()


@pytest.fixture(autouse=True)
def empty_encoder_cache(monkeypatch):
    monkeypatch.setattr(embeddings, "_ENCODER_CACHE", {})


@pytest.fixture
def model_directory(tmp_path):
    write_embedding_model(tmp_path / "embedder")
    return tmp_path / "embedder"


def fit_classifier(text_model, learner=None):
    model = OptimalBoostClassifier(learner or Linear(), 3, n_estimators=8, text_model=text_model, random_state=0)
    return model.fit(*make_ticket_dataset(150))


@pytest.mark.parametrize("learner", [Linear(), Tree(3)], ids=repr)
def test_model_with_embeddings_is_saved_and_exported(model_directory, tmp_path, learner):
    model = fit_classifier(model_directory, learner)
    X, y = make_ticket_dataset(60, seed=1)
    assert model.score(X, y) > 0.8
    model.save(tmp_path / "model")
    embeddings._ENCODER_CACHE.clear()
    assert_array_equal(optiboost.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))
    inputs = {name: values[:, None] for name, values in X.items()}
    inputs["message_embedding"] = TextModel.from_name(model_directory).load().embed(X["message"])
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    assert_allclose(session.run(["probabilities"], inputs)[0], model.predict_proba(X), atol=1e-6)


def test_warm_start_keeps_safetensors_file_when_onnx_file_exists(model_directory):
    (model_directory / "model.onnx").unlink()
    add_bert_weights(model_directory)
    X, y = make_ticket_dataset(150)
    model = fit_classifier(model_directory)
    expected = clone(model).set_params(n_voters=4).fit(X, y).predict_proba(X)
    write_embedding_model(model_directory)
    assert_array_equal(model.set_params(n_voters=4, warm_start=True).fit(X, y).predict_proba(X), expected)


def test_fit_embeds_every_text_once(model_directory, monkeypatch):
    texts = []
    embed = SentenceEncoder.embed
    monkeypatch.setattr(SentenceEncoder, "embed", lambda self, batch: texts.extend(batch) or embed(self, batch))
    X, y = make_ticket_dataset(150)
    OptimalBoostClassifier(text_model=model_directory, n_jobs=1).fit(X, y)
    assert sorted(text for text in texts if text in X["message"]) == sorted(set(X["message"]))


@pytest.mark.parametrize("learner", [Linear(), Tree(3)], ids=repr)
def test_load_rejects_modified_text_model_and_accepts_moved_one(model_directory, tmp_path, learner):
    X = make_ticket_dataset(20, seed=1)[0]
    model = fit_classifier(model_directory, learner)
    expected = model.predict_proba(X)
    model.save(tmp_path / "model")
    moved_directory = model_directory.rename(tmp_path / "moved")
    write_embedding_model(model_directory, seed=1)
    embeddings._ENCODER_CACHE.clear()
    with pytest.raises(ValueError, match="was fitted with the text model"):
        optiboost.load(tmp_path / "model").predict(X)
    with pytest.raises(ValueError, match="was fitted with the text model"):
        optiboost.load(tmp_path / "model", text_model=model_directory)
    assert_array_equal(optiboost.load(tmp_path / "model", text_model=moved_directory).predict_proba(X), expected)


@pytest.mark.slow
def test_embeddings_generalise_to_unseen_words():
    load_pretrained_model(MINI_LM)
    messages = ["I want my money back", "The box never arrived at my house", "I cannot sign in"]
    X = {"amount": [0.5] * 3, "message": messages}
    assert_array_equal(fit_classifier(MINI_LM).predict(X), [0, 1, 2])
