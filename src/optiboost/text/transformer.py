"""Inference with a transformer, through ONNX Runtime."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.optional_dependencies import import_optional
from optiboost.text.bert import build_bert_graph
from optiboost.text.model_files import read_tensors

_TOKENS_PER_BATCH = 512


def _has_external_data(graph: Any) -> bool:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    tensors = [*graph.initializer, *(attribute.t for attribute in attributes)]
    return any(tensor.external_data for tensor in tensors) or any(
        _has_external_data(attribute.g) for attribute in attributes if attribute.HasField("g")
    )


def _load_graph(weights_path: Path, config: Mapping[str, Any]) -> bytes:
    if weights_path.suffix == ".safetensors":
        try:
            return build_bert_graph(config, read_tensors(weights_path))
        except KeyError as error:
            raise ValueError(f"{error} is missing from config.json or {weights_path.name}") from error
    content = weights_path.read_bytes()
    # The digest would not cover external data, and ONNX Runtime would look for it in the working directory.
    if _has_external_data(import_optional("onnx", "embeddings").load_from_string(content).graph):
        raise ValueError(f"{weights_path.name} stores its weights as external data, and must be a single file")
    return content


class TransformerModel:
    """An ONNX file or a BERT's safetensors file, followed by "mean" or "cls" pooling."""

    def __init__(self, weights_path: Path, config: Mapping[str, Any], pooling_mode: str) -> None:
        runtime = import_optional("onnxruntime", "embeddings")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # The callers parallelise over texts, so that `n_jobs` is respected.
        graph = _load_graph(weights_path, config)
        self._session = runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._pooling_mode = pooling_mode

    def embed_tokens(self, tokens: Sequence[Sequence[int]]) -> np.ndarray:
        """Return one vector per text. Texts are batched by token count, so that none depends on the other texts."""
        tokens = [ids or [0] for ids in tokens]
        indices_by_length = defaultdict(list)
        for index, ids in enumerate(tokens):
            indices_by_length[len(ids)].append(index)
        vectors: dict[int, np.ndarray] = {}
        for length, indices in indices_by_length.items():
            for chunk in make_chunk_slices(len(indices), length, _TOKENS_PER_BATCH):
                batch = np.array([tokens[index] for index in indices[chunk]], np.int64)
                vectors.update(zip(indices[chunk], self._embed_batch(batch), strict=True))
        return np.array([vectors[index] for index in range(len(tokens))])

    def _embed_batch(self, tokens: np.ndarray) -> np.ndarray:
        inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        hidden_states = self._session.run(
            None, {model_input.name: inputs[model_input.name] for model_input in self._session.get_inputs()}
        )[0]
        return hidden_states.mean(axis=1) if self._pooling_mode == "mean" else hidden_states[:, 0]
