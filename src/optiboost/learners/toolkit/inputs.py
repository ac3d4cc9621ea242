"""The transformation of table values into the bounded inputs of a linear or Fourier model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition
from optiboost.learners.toolkit.input_kernels import MAX_Z_SCORE, MISSING_CODE, NUMERIC_CODE, transform_inputs
from optiboost.runtime.onnx_graph import GraphBuilder
from optiboost.runtime.pointers import as_read_only

__all__ = ["MAX_Z_SCORE", "MISSING_CODE", "NUMERIC_CODE", "InputTransformer"]


@dataclass(frozen=True)
class InputTransformer:
    """Computes model inputs, each from one column x of the table.

    A `NUMERIC_CODE` input is z / √(1 + z²/9), where z = (x − mean)·scale, clipped to ±MAX_Z_SCORE, and is 0 if x is
    missing. A `MISSING_CODE` input is `scale` where x is missing, and a category input is `scale` where x equals its
    code. Both are 0 elsewhere.

    Attributes
    ----------
    feature : ndarray of int32
        The column of each input.
    code : ndarray of int32
        `NUMERIC_CODE`, `MISSING_CODE` or a category code.
    mean, scale : ndarray of float64
    """

    feature: np.ndarray
    code: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    def __len__(self) -> int:
        return len(self.feature)

    def select(self, indices: np.ndarray | slice) -> InputTransformer:
        """Return a transformer for the inputs at `indices`."""
        return InputTransformer(self.feature[indices], self.code[indices], self.mean[indices], self.scale[indices])

    def transform(self, table: Table) -> np.ndarray:
        """Return rows × inputs, in double precision."""
        if table.is_sparse or table.values.shape[1] > 2 * len(self):
            values = table.to_dense(columns=self.feature)
            features = np.arange(len(self), dtype=np.int32)
        else:
            values = table.to_dense()
            features = self.feature
        inputs = np.empty((len(values), len(self)))
        transform_inputs(*map(as_read_only, (values, features, self.code, self.mean, self.scale)), inputs)
        return inputs

    def to_arrays(self, writer: ArrayWriter) -> dict[str, Any]:
        """Add the arrays to `writer`, and return the manifest keys that reference them."""
        arrays = {"feature": self.feature, "level": self.code, "mean": self.mean, "scale": self.scale}
        return {name: writer.add(array) for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, entry: dict[str, Any], reader: ArrayReader, encoder: Encoder) -> InputTransformer:
        """Invert `to_arrays`, validating every value."""
        feature = reader.read_array(entry, "feature", np.int32, min_value=0, max_value=encoder.n_encoded_columns - 1)
        code = reader.read_array(entry, "level", np.int32, feature.shape, MISSING_CODE)
        n_categories = {column: len(names) for column, names in encoder.categories.items()}
        limits = [n_categories.get(column, 0) for column in feature.tolist()]
        check_condition((code < limits).all(), "an input has a category code that is out of range for its column")
        max_float = np.finfo(float).max
        return cls(
            feature,
            code,
            reader.read_array(entry, "mean", np.float64, feature.shape, -max_float, max_float),
            reader.read_array(entry, "scale", np.float64, feature.shape, -max_float, max_float),
        )

    def to_onnx(self, graph: GraphBuilder, table: str) -> str:
        """Add nodes equivalent to `transform`. There must be at least one input."""
        x = graph("Gather", table, self.feature, axis=1)
        missing = graph("IsNaN", x)
        z = graph("Mul", graph("Sub", x, self.mean), self.scale)
        z = graph("Where", missing, 0.0, z)
        z = graph("Clip", z, -MAX_Z_SCORE, MAX_Z_SCORE)
        divisor = graph("Sqrt", graph("Add", graph("Div", graph("Mul", z, z), 9.0), 1.0))
        numeric_inputs = graph("Div", z, divisor)
        if (self.code == NUMERIC_CODE).all():
            return numeric_inputs
        codes = graph("Where", missing, float(MISSING_CODE), x)
        indicators = graph("Where", graph("Equal", codes, self.code.astype(float)), self.scale, 0.0)
        return graph("Where", self.code == NUMERIC_CODE, numeric_inputs, indicators)
