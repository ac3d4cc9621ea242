"""Static embedding models, which must work without ONNX Runtime."""

import json
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optional_dependencies import import_onnxruntime
from safetensors.numpy import save_file
from sentences import FILLER_WORDS, TOPIC_WORDS, make_ticket_dataset
from sklearn.preprocessing import normalize

import optiboost
from optiboost import OptimalBoostClassifier
from optiboost.text import embeddings
from optiboost.text.embeddings import TextModel

hub = pytest.importorskip("huggingface_hub")

WORDS = ["[UNK]", "[CLS]", "[SEP]", *FILLER_WORDS, *(word for topic in TOPIC_WORDS for word in topic)]
VECTORS = np.random.default_rng(0).standard_normal((len(WORDS), 16), np.float32)


@pytest.fixture(autouse=True)
def empty_encoder_cache(monkeypatch):
    monkeypatch.setattr(embeddings, "_ENCODER_CACHE", {})


def write_static_model(directory, **tensors):
    directory.mkdir(parents=True, exist_ok=True)
    save_file(tensors or {"embeddings": VECTORS}, directory / "model.safetensors")
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {"type": "WordLevel", "vocab": {word: i for i, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
    }
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    (directory / "config.json").write_text(json.dumps({"model_type": "model2vec"}))
    return directory


def fit_classifier(text_model):
    return OptimalBoostClassifier(n_voters=5, text_model=text_model, random_state=0).fit(*make_ticket_dataset(90))


@pytest.mark.parametrize("layout", ["model2vec", "quantized", "sentence_transformers"])
def test_embedding_is_the_mean_of_known_tokens(tmp_path, monkeypatch, layout):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    vectors = VECTORS
    if layout == "model2vec":
        write_static_model(tmp_path)
    elif layout == "quantized":
        mapping, weights = np.arange(len(WORDS)) % 5, np.linspace(1, 3, len(WORDS))
        shared_vectors = (30 * VECTORS[:5]).astype(np.int8)
        write_static_model(tmp_path, embeddings=shared_vectors, mapping=mapping, weights=weights)
        vectors = shared_vectors[mapping] * weights[:, None]
    else:
        write_static_model(tmp_path / "0_Static", **{"embedding.weight": VECTORS})
        (tmp_path / "modules.json").write_text(json.dumps([{"type": "models.StaticEmbedding", "path": "0_Static"}]))
    refund, today = vectors[WORDS.index("refund")], vectors[WORDS.index("today")]
    texts = ["refund zzz today refund", "zzz \ud800", "", "today " * 512 + "refund " * 512]
    expected = normalize([2 * refund + today, 0 * today, 0 * today, today])
    with pytest.warns(UserWarning, match="only the first 512 tokens"):
        embedded = TextModel.from_name(tmp_path).load().embed(texts)
    assert_allclose(embedded, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("tensors", "message"), [({"embeddings": VECTORS[:-1]}, "lacks a vector"), ({"other": VECTORS}, "has no matrix")]
)
def test_invalid_weights_are_rejected(tmp_path, tensors, message):
    with pytest.raises(ValueError, match=f"cannot be used: model.safetensors {message}"):
        TextModel.from_name(write_static_model(tmp_path, **tensors))


def test_saved_model_uses_its_revision_after_the_main_branch_changes(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    download = hub.snapshot_download

    def read_snapshot(name, **options):
        return download(name, **options | {"cache_dir": tmp_path, "local_files_only": True})

    def publish_revision(revision, vectors):
        write_static_model(tmp_path / "models--some--model/snapshots" / revision, embeddings=vectors)
        (tmp_path / "models--some--model/refs").mkdir(exist_ok=True)
        (tmp_path / "models--some--model/refs/main").write_text(revision)

    monkeypatch.setattr(hub, "snapshot_download", read_snapshot)
    publish_revision("a" * 40, VECTORS)
    model = fit_classifier("some/model")
    X, y = make_ticket_dataset(40, seed=1)
    assert model.score(X, y) > 0.8
    expected = model.predict_proba(X)
    model.save(tmp_path / "model")
    publish_revision("b" * 40, VECTORS[::-1].copy())
    for name in [None, "some/model"]:
        embeddings._ENCODER_CACHE.clear()
        assert_array_equal(optiboost.load(tmp_path / "model", text_model=name).predict_proba(X), expected)


def test_onnx_graph_takes_static_embeddings_as_input(tmp_path):
    runtime = import_onnxruntime()
    model = fit_classifier(write_static_model(tmp_path))
    X = make_ticket_dataset(20, seed=1)[0]
    inputs = {name: values[:, None] for name, values in X.items()}
    inputs["message_embedding"] = TextModel.from_name(tmp_path).load().embed(X["message"])
    session = runtime.InferenceSession(model.to_onnx().SerializeToString())
    assert_allclose(session.run(["probabilities"], inputs)[0], model.predict_proba(X), atol=1e-5)


@pytest.mark.slow
@pytest.mark.skipif(hub.is_offline_mode(), reason="HF_HUB_OFFLINE is set")
def test_published_static_model_matches_paraphrases():
    model = TextModel.from_name("minishlab/potion-base-8M")
    assert (model.width, len(model.revision)) == (256, 40)
    queries = model.load().embed(["I want my money back", "The box never arrived", "I cannot sign in"])
    topics = model.load().embed(["refund payment", "parcel delivery", "login password"])
    assert_array_equal((queries @ topics.T).argmax(axis=1), [0, 1, 2])
