"""Dimensionality reduction of text features, for learners that cannot handle thousands of columns."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.text.terms import EmbeddingTerms, NGramTerms, TextTerms
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition
from optiboost.learners.toolkit.design import DesignMatrix
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.onnx_graph import GraphBuilder
from optiboost.runtime.pickling import PickleFieldsMixin

_MIN_TEXTS_PER_COMPONENT = 3  # With as many components as texts, the texts could be reconstructed from the axes.
_N_OVERSAMPLES = 8  # The last axes of a randomised SVD are inaccurate.
_READERS = {terms.type_name: terms.from_arrays for terms in (NGramTerms, EmbeddingTerms)}
_MAX_DECORRELATED_INPUTS = 4
# The fraction of an input's variance that the text must explain, beyond that expected at random.
_REDUNDANCY_THRESHOLD = 0.5


@dataclass(frozen=True)
class TextComponents(PickleFieldsMixin):
    """The principal components of a text column's terms.

    They are rounded to single precision, so that tree splits do not depend on the low-order bits of the sums.
    """

    terms: TextTerms
    axes: np.ndarray  # int8, terms × components

    @classmethod
    def fit(cls, terms: TextTerms, table: Table, n_components: int, inputs: np.ndarray) -> TextComponents:
        """Fit at most `n_components` components. `inputs` (rows × inputs) encodes the table's other columns."""
        n_components = min(n_components, max(1, len(set(table.texts[terms.column])) // _MIN_TEXTS_PER_COMPONENT))
        design = DesignMatrix.from_blocks([np.zeros((len(table), 0)), terms.transform(table)])
        axes, mean_squares = design.compute_principal_axes(n_components + _N_OVERSAMPLES)
        axes = axes[:, mean_squares > 1e-6][:, :n_components]
        axes = axes @ _compute_decorrelation_matrix(design.multiply(axes).T, inputs)
        return cls(terms, np.rint(127 * axes / np.abs(axes).max(axis=0).clip(1e-6)).astype(np.int8))

    def __len__(self) -> int:
        return self.axes.shape[1]

    @cached_property
    def cache_key(self) -> tuple[object, bytes]:
        return self.terms.cache_key, hashlib.sha256(self.axes.tobytes()).digest()

    @cached_property
    def _float64_axes(self) -> np.ndarray:
        return self.axes.astype(float)

    def transform(self, table: Table) -> np.ndarray:
        with serial_blas:
            return (self.terms.transform(table) @ self._float64_axes).astype(np.float32)

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        axes = writer.memo.get_or_compute(self.cache_key, lambda: writer.add(self.axes))
        return {"terms": {"kind": self.terms.type_name} | self.terms.to_arrays(writer), "axes": axes}

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> TextComponents:
        def read_components() -> TextComponents:
            terms = _READERS[entry["terms"]["kind"]](entry["terms"], reader, encoder)
            axes = reader.read_array(entry, "axes", np.int8, (len(terms.columns), None))
            check_condition(axes.size, "a text column has no components")
            return cls(terms, axes)

        return reader.memo.get_or_compute(("components", entry["axes"]), read_components)

    def to_onnx(self, graph: GraphBuilder, table: str) -> str:
        def build_projection() -> str:
            sums = self.terms.to_onnx(graph, table, graph.cast(self.axes, float))
            return graph.cast(graph.cast(sums, np.float32), float)

        return graph.memo.get_or_compute(self.cache_key, build_projection)


def append_components(table: Table, components: Sequence[TextComponents]) -> Table:
    """Return `table` with `components` appended as columns. The result is cached for a voter group's learners."""

    def build_table() -> Table:
        values = np.hstack([table.values, *(projection.transform(table) for projection in components)])
        values[:, list(table.texts)] = 0  # Many scikit-learn classifiers reject NaN.
        return Table(values, np.pad(table.categorical_mask, (0, values.shape[1] - len(table.categorical_mask))))

    return table.cache.get_or_compute(("extended", *(projection.cache_key for projection in components)), build_table)


def _compute_decorrelation_matrix(components: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Return a square matrix that transforms `components` to be uncorrelated with the `inputs` that they predict.

    Otherwise components that duplicate a column, as a title in a name duplicates a sex column, would be sampled more
    often than that column, and would absorb its importance.

    Both arguments have a row for each training row. The result is still a function of the text alone.
    """
    n_rows, n_components = components.shape
    components = components - components.mean(axis=0, dtype=float)
    inputs = inputs - inputs.mean(axis=0)
    inputs /= np.linalg.norm(inputs, axis=0).clip(1e-30)
    gram = components.T @ components
    covariances = components.T @ inputs
    expected_null_r2 = n_components / max(n_rows - 1, n_components)
    decorrelation = np.eye(n_components)
    for _ in range(min(_MAX_DECORRELATED_INPUTS, n_components - 1)):
        coefficients = np.linalg.pinv(gram, 1e-10, hermitian=True) @ covariances
        r2_scores = (coefficients * covariances).sum(axis=0)
        redundancy_scores = (covariances**2).sum(axis=0) * (
            r2_scores > expected_null_r2 + _REDUNDANCY_THRESHOLD * (1 - expected_null_r2)
        )
        if not redundancy_scores.any():
            break
        input_index = redundancy_scores.argmax()
        projection = (
            np.eye(n_components)
            - np.outer(coefficients[:, input_index], covariances[:, input_index]) / r2_scores[input_index]
        )
        gram = projection.T @ gram @ projection
        covariances = projection.T @ covariances
        decorrelation = decorrelation @ projection
    return decorrelation
