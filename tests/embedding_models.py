"""Tiny synthetic embedding models. A real one is downloaded, unless HF_HUB_OFFLINE=1."""

import json

import numpy as np
import onnx
import pytest
from optional_dependencies import import_onnxruntime
from safetensors.numpy import save_file
from sentences import FILLER_WORDS, TOPIC_WORDS
from sklearn.preprocessing import normalize

from optiboost.text.embeddings import TextModel

import_onnxruntime()
hub = pytest.importorskip("huggingface_hub")

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = ["[UNK]", *FILLER_WORDS, *(word for topic in TOPIC_WORDS for word in topic)]


def write_embedding_model(directory, seed=0):
    """Write a model with a random vector per word, and return the vectors."""
    directory.mkdir(exist_ok=True)
    vectors = np.random.default_rng(seed).standard_normal((len(WORDS), 24), np.float32)
    header = '<ir_version: 10, opset_import: ["": 21]>'
    model = onnx.parser.parse_model(
        f"{header} g (int64[N, T] input_ids) => (float[N, T, 24] y) {{y = Gather(v, input_ids)}}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(vectors, "v"))
    onnx.save(model, directory / "model.onnx")
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": {word: i for i, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
    }
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    return vectors


def add_bert_weights(directory):
    """Add the safetensors file of a BERT without encoder layers, and return its normalised word embeddings."""
    vectors = np.random.default_rng(1).standard_normal((len(WORDS), 24), np.float32)
    tensors = {
        "word_embeddings.weight": vectors,
        "position_embeddings.weight": np.zeros((8, 24), np.float32),
        "token_type_embeddings.weight": np.zeros((1, 24), np.float32),
        "LayerNorm.weight": np.ones(24, np.float32),
        "LayerNorm.bias": np.zeros(24, np.float32),
    }
    save_file({f"embeddings.{name}": tensor for name, tensor in tensors.items()}, directory / "model.safetensors")
    sizes = {"hidden_size": 24, "num_attention_heads": 1, "num_hidden_layers": 0}
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12, **sizes}
    (directory / "config.json").write_text(json.dumps(config))
    return normalize(vectors - vectors.mean(axis=1, keepdims=True))


def load_pretrained_model(name):
    try:
        return TextModel.from_name(name).load()
    except FileNotFoundError:
        if hub.constants.HF_HUB_OFFLINE:
            pytest.skip(f"{name} is not cached, and HF_HUB_OFFLINE is set")
        raise
