"""Text features as blocks of terms, which hypotheses can store in a model file and export to ONNX."""

import re
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.learners.hypotheses import Hypotheses
from optiboost.learners.text.onnx import build_ngram_terms
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition, validate_integer
from optiboost.runtime.onnx_graph import GraphBuilder
from optiboost.text.embeddings import EMBEDDING_NORM, Embeddings, TextModel
from optiboost.text.ngrams import PADDING, NGrams
from optiboost.text.tokens import MAX_NGRAM_LENGTH


class NGramTerms(NGrams):
    type_name: ClassVar[str] = "ngrams"
    prediction_cost: ClassVar[int] = 300

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        def write_ngrams() -> dict[str, Any]:
            arrays = {"characters": writer.add(self.characters), "weights": writer.add(self.weights)}
            return {"column": self.column, "folds_width": self.folds_width} | arrays

        return writer.memo.get_or_compute(self.cache_key, write_ngrams)

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> NGramTerms:
        def read_ngrams() -> NGramTerms:
            characters = reader.read_array(
                entry, "characters", np.int32, (None, MAX_NGRAM_LENGTH), PADDING, sys.maxunicode
            )
            weights = reader.read_array(entry, "weights", np.float16, (len(characters),), min_value=1)
            ngrams = cls(_read_text_column(entry, encoder), characters, weights, bool(entry.get("folds_width")))
            check_condition(len(ngrams.vocabulary) == len(weights), "an n-gram is repeated")
            return ngrams

        return reader.memo.get_or_compute((cls.type_name, entry["characters"]), read_ngrams)

    def to_onnx(self, graph: GraphBuilder, table: str, coefficients: str) -> str:
        return graph(
            "MatMul", graph.memo.get_or_compute(self.cache_key, lambda: build_ngram_terms(graph, self)), coefficients
        )


class EmbeddingTerms(Embeddings):
    type_name: ClassVar[str] = "embeddings"
    prediction_cost: ClassVar[int] = 100_000

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        return {"column": self.column} | asdict(self.model)

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> Self:
        check_condition(
            isinstance(entry["name"], str) and isinstance(entry["digest"], str), "the text model has no name"
        )
        revision = entry.get("revision")
        check_condition(
            revision is None or (isinstance(revision, str) and re.fullmatch("[0-9a-f]{40}", revision) is not None),
            "the text model's revision is not a commit hash",
        )
        width = validate_integer(entry["width"], "an embedding's width", 1, 1 << 16)
        model = TextModel(entry["name"], entry["digest"], width, revision)
        return cls(_read_text_column(entry, encoder), model)

    def to_onnx(self, graph: GraphBuilder, table: str, coefficients: str) -> str:
        """Add the embeddings as a graph input, since the graph does not include the text model."""

        def build_terms() -> str:
            vectors = graph.add_input(f"{graph.text_inputs[self.column]}_embedding", np.float32, self.model.width)
            return graph("Mul", graph.cast(graph.cast(vectors, np.float16), float), EMBEDDING_NORM)

        return graph("MatMul", graph.memo.get_or_compute(self.cache_key, build_terms), coefficients)


type TextTerms = NGramTerms | EmbeddingTerms


def _read_text_column(entry: dict[str, Any], encoder: Encoder) -> int:
    column = validate_integer(entry["column"], "a column")
    check_condition(column in encoder.text_columns, f"column {column} is not a text column")
    return column


def find_text_model(hypotheses: Iterable[Hypotheses]) -> TextModel | None:
    """Return the text model that `hypotheses` were fitted with, if any. One fit uses at most one."""
    blocks = (block for collection in hypotheses for block in getattr(collection, "blocks", ()))
    return next((block.model for block in blocks if isinstance(block, EmbeddingTerms)), None)


def load_text_model(hypotheses: Iterable[Hypotheses], name: str | Path) -> None:
    """Load the text model `name` for prediction. Raise an error unless `hypotheses` were fitted with that model."""
    model = find_text_model(hypotheses)
    if model is None:
        raise ValueError(f"This model uses no text model, but got text_model={str(name)!r}.")
    model.load(name)
