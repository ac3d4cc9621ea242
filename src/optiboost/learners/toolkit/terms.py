"""The interface of a block of terms: features that are computed from a table and multiplied by coefficients."""

from typing import Any, ClassVar, Protocol

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.toolkit.arrays import ArrayWriter
from optiboost.learners.toolkit.design import Matrix
from optiboost.runtime.onnx_graph import GraphBuilder


class TermBlock(Protocol):
    type_name: ClassVar[str]  # the identifier of the class in a model file
    prediction_cost: ClassVar[int]  # approximate prediction time, relative to one tree

    @property
    def columns(self) -> np.ndarray:
        """The source column of each term."""

    def transform(self, table: Table) -> Matrix:
        """Return rows × terms. The caller must not modify the result."""

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]: ...

    def to_onnx(self, graph: GraphBuilder, table: str, coefficients: str) -> str:
        """Add nodes that compute `transform(table) @ coefficients`."""
