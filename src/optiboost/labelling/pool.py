"""Row selection from a pool in any supported container."""

import math
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from optiboost.data.columns import is_sparse
from optiboost.data.containers import read_input
from optiboost.data.encoding import Encoder
from optiboost.data.errors import ColumnWarning
from optiboost.data.labels import reject_multiple_labels
from optiboost.data.normalization import is_missing
from optiboost.data.numbers import BOOLEAN_LITERALS
from optiboost.data.table import Table
from optiboost.leakage.chunked_table import InMemoryTable
from optiboost.leakage.columns import find_record_number_columns, warn_about_record_numbers

_MIN_ID_ROWS = 2000


def suppress_column_warnings() -> AbstractContextManager[Any]:
    """Ignore `ColumnWarning`: a small labelled subset is expected to lack most of the pool's categories."""
    return warnings.catch_warnings(action="ignore", category=ColumnWarning)


class Pool:
    """The user's table. It is not copied, and only selected rows are encoded."""

    def __init__(self, X: Any) -> None:
        input_table = read_input(X, allow_nd=False)
        self.source = input_table.source.tocsr() if is_sparse(input_table.source) else input_table.source
        self._input_table = replace(input_table, source=self.source)
        self.n_rows, self.n_columns = input_table.shape
        self.column_type_parameters: dict[str, Any] = {"categorical_features": "auto", "text_features": "auto"}

    def infer_column_types(self, sample_indices: np.ndarray, estimator_parameters: Mapping[str, Any]) -> None:
        """Infer column types from a large sample, where `estimator_parameters` does not specify them.

        Forty rows may have too little text to be detected as text, or only "1" and "2" of a category with "3+".
        """
        self.column_type_parameters |= {
            name: estimator_parameters[name] for name in self.column_type_parameters if name in estimator_parameters
        }
        if self._input_table.is_parsed or is_sparse(self.source):
            return
        encoder, _ = Encoder.fit(self.select_rows(sample_indices), **self.column_type_parameters)
        ambiguous_columns = [
            column for column, categories in encoder.categories.items() if any(map(_is_ambiguous_category, categories))
        ]
        for name, columns in {
            "categorical_features": ambiguous_columns,
            "text_features": list(encoder.text_columns),
        }.items():
            if columns and isinstance(self.column_type_parameters[name], str):
                self.column_type_parameters[name] = columns

    def find_id_columns(self, rows: np.ndarray) -> list[int]:
        """Find record numbers in a large sample of `rows`, since the labelled rows are too few to show them."""
        if self._input_table.is_parsed:  # The file reader has removed them.
            return []
        encoder, table = self.encode_rows(np.sort(rows[: max(_MIN_ID_ROWS, 30 * math.isqrt(len(rows)))]))
        columns = find_record_number_columns(InMemoryTable(table), np.arange(len(table)), encoder)
        warn_about_record_numbers(encoder, columns)
        return columns

    def select_rows(self, rows: np.ndarray) -> Any:
        """Return `rows` in the same container type as the pool."""
        return self._input_table.select_rows(rows)

    def encode_rows(self, rows: np.ndarray) -> tuple[Encoder, Table]:
        """Encode `rows` with an encoder that is fitted to those rows only."""
        with suppress_column_warnings():
            return Encoder.fit(self.select_rows(rows), **self.column_type_parameters)

    def parse_labels(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return a copy of the labels and a mask of the labelled rows."""
        if y is None:
            return np.full(self.n_rows, np.nan), np.zeros(self.n_rows, bool)
        reject_multiple_labels(y)
        if isinstance(y, np.ma.MaskedArray):
            y = y.tolist()
        # NumPy would convert a NaN among strings to "nan".
        labels = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y).copy()
        if labels.shape not in ((self.n_rows,), (self.n_rows, 1)):
            raise ValueError(
                f"y needs one entry for each of the pool's {self.n_rows:,} rows, with NaN or None where there is "
                f"no label, but its shape is {labels.shape}."
            )
        labels = labels.ravel()
        if labels.dtype.kind in "OUS":
            is_unlabelled = np.array([is_missing(label) or label == "" for label in labels.tolist()])
            return labels, ~is_unlabelled
        return labels, labels == labels


def _is_ambiguous_category(category: str) -> bool:
    """Whether a column of only such categories would be parsed as numbers, dates or booleans."""
    return category.lower() in BOOLEAN_LITERALS or any(map(str.isdigit, category))
