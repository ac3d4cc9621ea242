"""Static embeddings: a text's vector is the mean of one stored vector per token."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from optiboost.text.model_files import read_tensors


class StaticModel:
    """The weights of a Model2Vec model, or of a Sentence Transformers `StaticEmbedding`."""

    def __init__(self, weights_path: Path, tokenizer_config: Mapping[str, Any], tokenizer: Any) -> None:
        tensors = read_tensors(weights_path)
        vectors = tensors.get("embeddings", tensors.get("embedding.weight"))
        if vectors is None or vectors.ndim != 2:
            raise ValueError(f"{weights_path.name} has no matrix named 'embeddings' or 'embedding.weight'")
        self._vectors = vectors
        # With a quantized vocabulary, several tokens share a vector, and each token has its own weight.
        self._vector_indices = tensors.get("mapping", np.arange(len(vectors)))
        self._token_weights = tensors.get("weights", np.ones(len(self._vector_indices))).astype(np.float32)
        token_count = min(len(self._vector_indices), len(self._token_weights))
        if token_count < tokenizer.get_vocab_size() or self._vector_indices.max() >= len(vectors):
            raise ValueError(f"{weights_path.name} lacks a vector for some tokens of tokenizer.json")
        unknown_token = tokenizer_config.get("unk_token")
        unknown_id = tokenizer.token_to_id(unknown_token) if unknown_token else tokenizer_config.get("unk_id")
        if unknown_id is not None:
            self._token_weights[unknown_id] = 0

    def embed_tokens(self, tokens: Sequence[Sequence[int]]) -> np.ndarray:
        """Return the sum of each text's token vectors, which has the direction of their mean."""
        sums = np.zeros((len(tokens), self._vectors.shape[1]), np.float32)
        for index, ids in enumerate(tokens):
            sums[index] = (self._vectors[self._vector_indices[ids]] * self._token_weights[ids, None]).sum(axis=0)
        return sums
