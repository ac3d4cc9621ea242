"""The blocks of terms of a linear model, one class per encoding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition
from optiboost.learners.toolkit.inputs import MAX_Z_SCORE, InputTransformer
from optiboost.runtime.onnx_graph import ML_DOMAIN, GraphBuilder
from optiboost.runtime.pickling import PickleFieldsMixin


@dataclass(frozen=True)
class DenseTerms:
    """Standardised numeric columns and indicators of frequent categories."""

    type_name: ClassVar[str] = "common"
    prediction_cost: ClassVar[int] = 10

    inputs: InputTransformer

    @property
    def columns(self) -> np.ndarray:
        return self.inputs.feature

    def transform(self, table: Table) -> np.ndarray:
        return self.inputs.transform(table)

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        return self.inputs.to_arrays(writer)

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> DenseTerms:
        return cls(InputTransformer.from_arrays(entry, reader, encoder))

    def to_onnx(self, graph: GraphBuilder, table: str, coefficients: str) -> str:
        return graph("MatMul", self.inputs.to_onnx(graph, table), coefficients)


@dataclass(frozen=True)
class SparseCategoryTerms(PickleFieldsMixin):
    """One-hot indicators of rare categories, sorted by column and then by category code."""

    type_name: ClassVar[str] = "levels"
    prediction_cost: ClassVar[int] = 10

    columns: np.ndarray  # int32
    category_codes: np.ndarray  # int32

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct columns, and a sorted key for each term."""
        return np.unique(self.columns), self._encode_keys(self.columns, self.category_codes)

    @staticmethod
    def _encode_keys(columns: np.ndarray, category_codes: np.ndarray) -> np.ndarray:
        return columns * 2.0**31 + category_codes

    def transform(self, table: Table) -> sparse.csr_array:
        columns, keys = self._lookup
        query_keys = self._encode_keys(columns, table.to_dense(columns=columns))
        terms = keys.searchsorted(query_keys).clip(max=len(keys) - 1)
        match_mask = keys[terms] == query_keys
        indptr = np.append(0, match_mask.sum(axis=1).cumsum())
        return sparse.csr_array((np.ones(indptr[-1]), terms[match_mask], indptr), (len(table), len(keys)))

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        return {"columns": writer.add(self.columns), "levels": writer.add(self.category_codes)}

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> SparseCategoryTerms:
        columns = reader.read_array(entry, "columns", np.int32, min_value=0, max_value=encoder.n_encoded_columns - 1)
        category_codes = reader.read_array(entry, "levels", np.int32, columns.shape, min_value=0)
        n_categories = [len(encoder.categories.get(column, ())) for column in columns.tolist()]
        check_condition(
            (category_codes < n_categories).all(), "a term has a category code that is out of range for its column"
        )
        check_condition(
            (np.diff(cls._encode_keys(columns, category_codes)) > 0).all(),
            "the category terms of a linear model are not sorted",
        )
        return cls(columns, category_codes)

    def to_onnx(self, graph: GraphBuilder, table: str, coefficients: str) -> str:
        columns, keys = self._lookup
        codes = graph("Gather", table, columns, axis=1)
        codes = graph("Where", graph("IsNaN", codes), -1.0, codes)
        query_keys = graph.cast(graph("Add", codes, self._encode_keys(columns, np.zeros(1))), np.int64)
        terms = graph(
            "LabelEncoder",
            query_keys,
            domain=ML_DOMAIN,
            keys_int64s=keys,
            values_int64s=np.arange(len(keys)),
            default_int64=len(keys),
        )
        padded = graph("Pad", coefficients, [0, 0, 1, 0])
        return graph("ReduceSum", graph("Gather", padded, terms), [1], keepdims=0)


@dataclass(frozen=True)
class SparseNumericTerms:
    """Columns that are nearly always zero. A term is its column times its scale, clipped, and 0 where missing."""

    type_name: ClassVar[str] = "numbers"
    prediction_cost: ClassVar[int] = 10

    columns: np.ndarray  # int32
    scales: np.ndarray  # float64

    def transform(self, table: Table) -> sparse.csr_array:
        terms = sparse.csr_array(table.values[:, self.columns], dtype=float)
        with np.errstate(over="ignore"):
            terms.data = np.nan_to_num(terms.data * self.scales[terms.indices]).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        return terms

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        return {"columns": writer.add(self.columns), "scales": writer.add(self.scales)}

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> SparseNumericTerms:
        columns = reader.read_array(entry, "columns", np.int32, min_value=0, max_value=encoder.n_encoded_columns - 1)
        return cls(columns, reader.read_array(entry, "scales", np.float64, columns.shape, 0, np.finfo(float).max))

    def to_onnx(self, graph: GraphBuilder, table: str, coefficients: str) -> str:
        scaled = graph("Mul", graph("Gather", table, self.columns, axis=1), self.scales)
        imputed = graph("Where", graph("IsNaN", scaled), 0.0, scaled)
        return graph("MatMul", graph("Clip", imputed, -MAX_Z_SCORE, MAX_Z_SCORE), coefficients)
