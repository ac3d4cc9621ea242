"""Loading and running sentence-embedding models."""

import hashlib
import json
import shutil

import numpy as np
import onnx
import pytest
from embedding_models import MINI_LM, WORDS, add_bert_weights, load_pretrained_model, write_embedding_model
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file
from sklearn.preprocessing import normalize

from optiboost.text import embeddings
from optiboost.text.embeddings import TextModel
from optiboost.text.pretrained import SentenceEncoder

hub = pytest.importorskip("huggingface_hub")


@pytest.fixture(autouse=True)
def empty_encoder_cache(monkeypatch):
    monkeypatch.setattr(embeddings, "_ENCODER_CACHE", {})


@pytest.fixture
def model_directory(tmp_path):
    write_embedding_model(tmp_path / "embedder")
    return tmp_path / "embedder"


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_pooling_follows_model_config(model_directory, pooling):
    vectors = write_embedding_model(model_directory)[[WORDS.index("refund"), WORDS.index("today")]]
    (model_directory / "1_Pooling").mkdir()
    flags = {"pooling_mode_cls_token": pooling == "cls", "pooling_mode_mean_tokens": pooling == "mean"}
    (model_directory / "1_Pooling/config.json").write_text(json.dumps(flags))
    expected = vectors.mean(axis=0) if pooling == "mean" else vectors[0]
    embedded = TextModel.from_name(model_directory).load().embed(["my", "Refund today", " "])
    assert_allclose(embedded[1], expected / np.linalg.norm(expected), atol=1e-6)


def test_truncated_text_emits_warning(model_directory):
    encoder = TextModel.from_name(model_directory).load()
    encoder.embed(["refund " * 200])
    with pytest.warns(UserWarning, match="only the first 256 tokens"):
        encoder.embed(["refund " * 300])


@pytest.mark.parametrize("passes_name", [False, True])
def test_onnx_file_is_preferred_unless_digest_identifies_safetensors(model_directory, passes_name):
    (model_directory / "model.onnx").unlink()
    bert_vectors = add_bert_weights(model_directory)
    saved_model = TextModel.from_name(model_directory)
    onnx_vectors = normalize(write_embedding_model(model_directory))
    embeddings._ENCODER_CACHE.clear()
    assert_allclose(TextModel.from_name(model_directory).load().embed([WORDS[1]])[0], onnx_vectors[1], atol=1e-6)
    encoder = saved_model.load(model_directory if passes_name else None)
    assert_allclose(encoder.embed([WORDS[1]])[0], bert_vectors[1], atol=1e-6)


def test_saved_model_loads_from_hub_cache_without_onnx_file(model_directory, monkeypatch):
    def download_snapshot(name, allow_patterns, **options):
        if any(file.endswith(".onnx") for file in allow_patterns):
            raise hub.errors.LocalEntryNotFoundError(name)
        return model_directory

    (model_directory / "model.onnx").unlink()
    add_bert_weights(model_directory)
    digest = SentenceEncoder(str(model_directory), allow_download=False).digest
    monkeypatch.setattr(hub, "snapshot_download", download_snapshot)
    assert TextModel("some/model", digest, 24).load().digest == digest


def test_saved_model_never_downloads_text_model(monkeypatch):
    calls = []

    def raise_not_found(name, **options):
        calls.append(options["local_files_only"])
        raise FileNotFoundError

    monkeypatch.setattr(hub, "snapshot_download", raise_not_found)
    with pytest.raises(FileNotFoundError, match="has not been downloaded"):
        TextModel("some/model", "0" * 64, 8).load()
    assert calls == [True]


@pytest.mark.parametrize("is_cached", [True, False])
def test_proxy_error_falls_back_to_the_cache(tmp_path, monkeypatch, is_cached):
    from httpx2 import ProxyError

    def download_snapshot(name, local_files_only, **options):
        if not local_files_only:
            raise ProxyError("407 Proxy Authentication Required")
        if not is_cached:
            raise hub.errors.LocalEntryNotFoundError(name)
        return tmp_path

    write_embedding_model(tmp_path)
    monkeypatch.setattr(hub, "snapshot_download", download_snapshot)
    if is_cached:
        assert TextModel.from_name("some/model").digest == TextModel.from_name(tmp_path).digest
    else:
        with pytest.raises(FileNotFoundError, match="could not be downloaded"):
            TextModel.from_name("some/model")


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("modules.json", [{"type": "own_code.Layer"}], "module 'Layer' is not supported"),
        ("1_Pooling/config.json", {"pooling_mode_max_tokens": True}, "pools by max"),
        ("modules.json", [{"type": "Pooling", "path": "pooling"}], "has no pooling/config.json"),
        ("modules.json", [{"type": "Pooling", "path": "../pooling"}], "outside its directory"),
        ("config_sentence_transformers.json", {"default_prompt_name": "query"}, "default prompt 'query'"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("model.onnx", None, "no onnx/model.onnx"),
    ],
)
def test_unsupported_text_model_is_rejected(model_directory, file, content, message):
    (model_directory / file).parent.mkdir(exist_ok=True)
    (model_directory / file).unlink(missing_ok=True)
    if content is not None:
        (model_directory / file).write_text(json.dumps(content))
    with pytest.raises(ValueError, match=message):
        TextModel.from_name(model_directory)


@pytest.mark.parametrize(
    ("configs", "expected_words"),
    [
        ({"sentence_bert_config.json": {"do_lower_case": True}}, ["refund", "today", "my"]),
        ({"tokenizer_config.json": {"model_max_length": 2}}, ["refund", "[UNK]"]),
        ({"tokenizer_config.json": {"model_max_length": 1e30}}, ["refund", "[UNK]", "my"]),
        (
            {"modules.json": [{"type": "Pooling", "path": "pool"}], "pool/config.json": {"pooling_mode": "cls"}},
            ["refund"],
        ),
        (
            {"config_sentence_transformers.json": {"default_prompt_name": "query", "prompts": {"query": "today "}}},
            ["today", "refund", "[UNK]", "my"],
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The text model embeds only the first 2 tokens")
def test_settings_apply_to_new_fits_and_not_to_models_saved_without_them(model_directory, configs, expected_words):
    vectors = write_embedding_model(model_directory)
    tokenizer = json.loads((model_directory / "tokenizer.json").read_text()) | {"normalizer": None}
    for file, config in (configs | {"tokenizer.json": tokenizer}).items():
        (model_directory / file).parent.mkdir(exist_ok=True)
        (model_directory / file).write_text(json.dumps(config))
    paths = [model_directory / f for f in ["model.onnx", "tokenizer.json", "modules.json", "sentence_bert_config.json"]]
    released_digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths if path.exists())).hexdigest()
    for model, words in [
        (TextModel.from_name(model_directory), expected_words),
        (TextModel(str(model_directory), released_digest, 24), ["refund", "[UNK]", "my"]),
    ]:
        embeddings._ENCODER_CACHE.clear()
        expected = normalize([sum(vectors[WORDS.index(word)] for word in words)])
        assert_allclose(model.load().embed(["refund TODAY my"]), expected, atol=1e-6)


def test_bert_with_bfloat16_and_tensorflow_names_is_converted(model_directory):
    (model_directory / "model.onnx").unlink()
    expected = add_bert_weights(model_directory)
    path = model_directory / "model.safetensors"
    tensors = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor.view("<u2")[
            ..., 1::2
        ].copy()
        for name, tensor in load_file(path).items()
    }
    save_file(tensors, path)
    content = path.read_bytes()
    header_end = 8 + int.from_bytes(content[:8], "little")
    header = content[8:header_end].replace(b'"U16"', b'"BF16"')
    path.write_bytes(len(header).to_bytes(8, "little") + header + content[header_end:])
    config = json.loads((model_directory / "config.json").read_text())
    del config["layer_norm_eps"]
    (model_directory / "config.json").write_text(json.dumps(config))
    assert_allclose(TextModel.from_name(model_directory).load().embed(WORDS[1:]), expected[1:], atol=5e-3)


def test_missing_bert_tensor_is_named(model_directory):
    (model_directory / "model.onnx").unlink()
    add_bert_weights(model_directory)
    save_file({"other": np.zeros(1)}, model_directory / "model.safetensors")
    with pytest.raises(ValueError, match=r"word_embeddings\.weight' is missing"):
        TextModel.from_name(model_directory)


def test_onnx_file_with_external_data_is_rejected(model_directory, monkeypatch):
    path = model_directory / "model.onnx"
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights.bin")
    monkeypatch.chdir(model_directory)
    with pytest.raises(ValueError, match="external data"):
        TextModel.from_name(model_directory)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The text model embeds only the first 512 tokens")
def test_bert_graph_matches_published_onnx_export(tmp_path):
    texts = ["Where is my card?", "Hello there", "Hello world", "中文 é", "word " * 1000]
    load_pretrained_model(MINI_LM)
    files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    for file in files:  # Without an ONNX file, the graph is built from the weights.
        shutil.copy(hub.hf_hub_download(MINI_LM, file), tmp_path)
    embedded = TextModel.from_name(tmp_path).load().embed(texts)
    assert_allclose(embedded, load_pretrained_model("Xenova/all-MiniLM-L6-v2").embed(texts), atol=1e-5)
