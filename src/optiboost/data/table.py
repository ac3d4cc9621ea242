"""Encoded rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optiboost.runtime.memo import Memo

MIN_CATEGORY_COUNT = 2  # A rarer category counts as missing, so a model stores no values of an identifier column.
MIN_ANONYMOUS_COUNT = 5  # A value in fewer rows may single out a person.


@dataclass(frozen=True)
class Table:
    """A numeric table with NaN for missing values. A categorical column holds category codes."""

    values: Any  # An array, which is the caller's where possible, or a CSR or CSC matrix.
    categorical_mask: np.ndarray
    # Free text by column, as object arrays with "" for missing. Such a column of `values` is all NaN.
    texts: dict[int, np.ndarray] = field(default_factory=dict)
    # Results computed per string, such as embeddings. Shared with the tables that `select_rows` returns.
    text_cache: Memo = field(default_factory=Memo, compare=False, repr=False)
    # Results computed from exactly these rows.
    cache: Memo = field(default_factory=Memo, init=False, compare=False, repr=False)

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    def select_rows(self, rows: Any) -> Table:
        texts = {column: cells[rows] for column, cells in self.texts.items()}
        return Table(self.values[rows], self.categorical_mask, texts, self.text_cache)

    def clear_columns(self, columns: Sequence[int]) -> Table:
        """Return a table in which `columns` are 0, or are empty if they hold text."""
        if not columns:
            return self
        values = self.values.tocsr(copy=True) if self.is_sparse else self.values.copy(order="K")
        if self.is_sparse:
            values.data[np.isin(values.indices, columns)] = 0
            values.eliminate_zeros()
        else:
            values[:, [column for column in columns if column not in self.texts]] = 0
        texts = {
            column: np.full_like(cells, "") if column in columns else cells for column, cells in self.texts.items()
        }
        return Table(values, self.categorical_mask, texts, self.text_cache)

    def to_row_major(self) -> Table:
        return Table(self.values.tocsr(), self.categorical_mask) if self.is_sparse else self

    def to_dense(self, rows: Any = slice(None), columns: np.ndarray | None = None) -> np.ndarray:
        """Return a C-ordered float64 array. It may alias the caller's input, so it must not be modified."""
        if columns is None:
            block = self.values[rows]
        elif isinstance(rows, slice) or self.is_sparse:
            block = self.values[rows][:, columns]
        else:
            block = self.values[rows[:, None], columns]
        return np.ascontiguousarray(block.toarray() if self.is_sparse else block, np.float64)
