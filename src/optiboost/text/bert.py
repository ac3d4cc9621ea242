"""BERT as an ONNX graph, for the sentence-embedding models that come with weights but no graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optiboost.runtime.onnx_graph import GraphBuilder


def is_bert(config: Mapping[str, Any]) -> bool:
    position_embedding_type = config.get("position_embedding_type", "absolute")
    return (config.get("model_type"), config.get("hidden_act"), position_embedding_type) == ("bert", "gelu", "absolute")


def _normalize_tensor_name(name: str) -> str:
    """Checkpoints converted from TensorFlow name a LayerNorm's parameters gamma and beta."""
    return name.removeprefix("bert.").replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")


def build_bert_graph(config: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> bytes:
    """Serialize a graph that maps `input_ids` (texts × tokens, without padding) to texts × tokens × features."""
    weights = {_normalize_tensor_name(name): tensor.astype(np.float32) for name, tensor in tensors.items()}
    n_heads = config["num_attention_heads"]
    hidden_size = config["hidden_size"]
    graph = GraphBuilder()

    def build_dense(inputs: str, name: str) -> str:
        return graph("Add", graph("MatMul", inputs, weights[f"{name}.weight"].T), weights[f"{name}.bias"])

    def build_residual_norm(first: str, second: str, name: str) -> str:
        scale_and_bias = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        total = graph("Add", first, second)
        return graph("LayerNormalization", total, *scale_and_bias, epsilon=float(config.get("layer_norm_eps", 1e-12)))

    def split_heads(inputs: str, name: str, axes: list[int]) -> str:
        return graph("Transpose", graph("Reshape", build_dense(inputs, name), [0, 0, n_heads, -1]), perm=axes)

    def build_attention(inputs: str, name: str) -> str:
        queries = split_heads(inputs, f"{name}.query", [0, 2, 1, 3])
        keys = split_heads(inputs, f"{name}.key", [0, 2, 3, 1])
        values = split_heads(inputs, f"{name}.value", [0, 2, 1, 3])
        attention_scores = graph("Mul", graph("MatMul", queries, keys), np.float32(np.sqrt(n_heads / hidden_size)))
        context = graph("MatMul", graph("Softmax", attention_scores), values)
        return graph("Reshape", graph("Transpose", context, perm=[0, 2, 1, 3]), [0, 0, hidden_size])

    tokens = graph.add_input("input_ids", np.int64, "tokens")
    word_embeddings = graph("Gather", weights["embeddings.word_embeddings.weight"], tokens)
    position_embeddings = (
        weights["embeddings.position_embeddings.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
    )
    hidden_states = build_residual_norm(
        word_embeddings, graph("Slice", position_embeddings, [0], graph("Shape", tokens, start=1)), "embeddings"
    )
    for layer_index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{layer_index}"
        attention_output = build_dense(
            build_attention(hidden_states, f"{layer}.attention.self"), f"{layer}.attention.output.dense"
        )
        hidden_states = build_residual_norm(hidden_states, attention_output, f"{layer}.attention.output")
        intermediate = graph("Gelu", build_dense(hidden_states, f"{layer}.intermediate.dense"))
        hidden_states = build_residual_norm(
            hidden_states, build_dense(intermediate, f"{layer}.output.dense"), f"{layer}.output"
        )
    graph.add_output("states", hidden_states, np.float32, "tokens", hidden_size)
    return graph.build_model({}).SerializeToString()
