"""Uniform access to encoded rows that are in memory, streamed from a file or partitioned across workers."""

import pickle
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import Any

import numpy as np

from optiboost.data.table import Table

_MAX_SPOOL_MEMORY_BYTES = 1 << 27

type ChunkFunction = Callable[[Table], Any]


class ChunkedTable(ABC):
    """A table of which only one chunk at a time needs to be in memory."""

    @abstractmethod
    def get_chunk_rows(self) -> Sequence[np.ndarray]:
        """Return, for each chunk, the indices that its rows have in the whole table."""

    @abstractmethod
    def apply_to_chunks(self, functions: Sequence[ChunkFunction]) -> list[Any]:
        """Call the i-th function on the i-th chunk."""

    def __len__(self) -> int:
        return sum(map(len, self.get_chunk_rows()))

    def map_rows(self, function: Callable[[Table], np.ndarray]) -> np.ndarray:
        """Apply a row-wise `function` to every chunk, and return its results in table order."""
        chunk_rows = self.get_chunk_rows()
        results = np.concatenate(self.apply_to_chunks([function] * len(chunk_rows)))
        return results[self._storage_indices]

    def select_rows(self, rows: np.ndarray) -> Table:
        """Load `rows` into memory, in the given order."""
        storage_indices = self._storage_indices[rows]
        order = np.argsort(storage_indices)
        offsets = np.cumsum([0, *map(len, self.get_chunk_rows())])
        indices_by_chunk = np.split(storage_indices[order], np.searchsorted(storage_indices[order], offsets[1:-1]))
        functions = [
            partial(Table.select_rows, rows=indices - offset)
            for indices, offset in zip(indices_by_chunk, offsets[:-1], strict=True)
        ]
        return _concatenate_tables(self.apply_to_chunks(functions)).select_rows(np.argsort(order))

    @property
    def _storage_indices(self) -> np.ndarray:
        """The index of each row in the concatenation of the chunks."""
        rows = np.concatenate(self.get_chunk_rows())
        storage_indices = np.empty_like(rows)
        storage_indices[rows] = np.arange(len(rows))
        return storage_indices


def _concatenate_tables(tables: Sequence[Table]) -> Table:
    if tables[0].is_sparse:
        from scipy import sparse

        values = sparse.vstack([table.values for table in tables], "csr")
    else:
        values = np.concatenate([table.values for table in tables])
    texts = {column: np.concatenate([table.texts[column] for table in tables]) for column in tables[0].texts}
    return Table(values, tables[0].categorical_mask, texts)


class InMemoryTable(ChunkedTable):
    """A table of one chunk."""

    def __init__(self, table: Table) -> None:
        self._table = table.to_row_major()

    def get_chunk_rows(self) -> Sequence[np.ndarray]:
        return [np.arange(len(self._table))]

    def apply_to_chunks(self, functions: Sequence[ChunkFunction]) -> list[Any]:
        return [functions[0](self._table)]

    def map_rows(self, function: Callable[[Table], np.ndarray]) -> np.ndarray:
        return function(self._table)

    def select_rows(self, rows: np.ndarray) -> Table:
        return self._table.select_rows(rows)


class SpooledTable(ChunkedTable):
    """Collects a stream of chunks, in an anonymous temporary file once they are large."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._chunk_rows: list[np.ndarray] = []

    def append(self, chunk: Table) -> None:
        pickle.dump(chunk.to_row_major(), self._file, pickle.HIGHEST_PROTOCOL)
        self._chunk_rows.append(len(self) + np.arange(len(chunk)))

    def get_chunk_rows(self) -> Sequence[np.ndarray]:
        return self._chunk_rows

    def apply_to_chunks(self, functions: Sequence[ChunkFunction]) -> list[Any]:
        self._file.seek(0)
        return [function(pickle.load(self._file)) for function in functions]
