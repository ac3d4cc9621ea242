"""Hashes of the pool's raw cells, to recognise the pool on resume and to find duplicate rows."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from optiboost.data.columns import Column, is_sparse
from optiboost.data.containers import read_input
from optiboost.data.table import Table
from optiboost.labelling.pool import Pool
from optiboost.leakage.row_hashes import hash_rows, mix_bits

_MISSING_HASH = np.uint64(0x7FF8000000000000)
_MIN_DISTINCT_FRACTION = 0.9
_MIN_DISTINCT_MEASUREMENTS = 30
_MIN_WORDS_PER_TEXT = 3
_SMALL_GROUP_SIZE = 10
_MAX_GROUP_FRACTION = 0.01


class PoolFingerprint(NamedTuple):
    """Unlike hashes of encoded rows, these do not change when rows are appended."""

    row_hashes: np.ndarray
    is_distinctive: np.ndarray  # Whether another row can equal this one only by being a copy of it.

    def compute_digest(self, row_count: int | None = None) -> str:
        """Return the SHA-256 digest of the first `row_count` rows."""
        return hashlib.sha256(self.row_hashes[:row_count].astype("<u8").tobytes()).hexdigest()

    def validate_prefix(self, row_count: int, digest: str) -> None:
        """Raise unless the pool starts with the rows that have this digest."""
        if len(self.row_hashes) < row_count:
            raise ValueError(f"X has {len(self.row_hashes):,} rows, but the review's pool has {row_count:,}.")
        if self.compute_digest(row_count) != digest:
            raise ValueError(
                f"The first {row_count:,} rows of X differ from the review's pool. Rows and columns cannot be edited, "
                "removed or reordered. To keep the labels, start a new Review with labels=."
            )

    def find_duplicates(self, merge: bool | str, previous: DuplicateGroups | None = None) -> DuplicateGroups:
        """Group identical rows. The rows of `previous` keep their groups, since their answers are shared already."""
        first_rows = np.arange(len(self.row_hashes))
        rows = np.flatnonzero(self.is_distinctive if merge == "auto" else np.full(len(first_rows), merge))
        _, first_indices, inverse, sizes = np.unique_all(self.row_hashes[rows])
        # One answer should not settle a large part of the pool unchecked, so such rows stay subject to sampling.
        max_size = max(_SMALL_GROUP_SIZE, _MAX_GROUP_FRACTION * len(first_rows)) if merge == "auto" else np.inf
        first_rows[rows] = np.where(sizes[inverse] <= max_size, rows[first_indices][inverse], rows)
        if previous is not None:
            first_rows[: len(previous.first_rows)] = previous.first_rows
        return DuplicateGroups(first_rows)


def hash_strings(strings: Iterable[str]) -> np.ndarray:
    """Return 64-bit hashes. With 32 bits, a million distinct texts would have about a hundred collisions."""
    digests = (hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest() for text in strings)
    return np.frombuffer(b"".join(digests), "<u8")


def read_pool(X: Any) -> tuple[Pool, PoolFingerprint]:
    """Accept a table without columns too, since suggestions alone suffice for a review."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    pool = Pool(np.zeros((shape[0], 1)) if len(shape) == 2 and not shape[1] else X)
    return pool, _compute_fingerprint(pool.source)


def _compute_fingerprint(X: Any) -> PoolFingerprint:
    """Hash each row, and decide which rows are distinctive.

    Rows with a few coarse columns coincide by chance and can have different labels. A row is distinctive if it has
    a sentence, or two continuous measurements, in columns that nearly identify the pool's distinct rows.
    """
    table = read_input(X, allow_nd=False)
    row_count, column_count = table.shape
    if is_sparse(table.source):
        return PoolFingerprint(
            hash_rows(Table(table.source.tocsr(), np.zeros(column_count, bool))), np.zeros(row_count, bool)
        )
    columns = table.read_columns()
    hashes = np.zeros(row_count, np.uint64)
    for column in columns:
        hashes = mix_bits(hashes ^ _hash_cells(column))
    distinct_count = len(np.unique(hashes))
    scores = np.zeros(row_count, int)
    for column in columns:
        if weight := _get_identifying_weight(column, distinct_count):
            scores += weight * (_hash_cells(column) != _MISSING_HASH)
    return PoolFingerprint(hashes, scores >= 2)


def _hash_cells(column: Column) -> np.ndarray:
    values = column.values
    if column.codes is not None:
        is_missing = np.array([not text for text in column.texts])
        return column.expand_to_rows(np.where(is_missing, _MISSING_HASH, hash_strings(column.texts)))
    if values.dtype.kind in "Mm":
        return values.astype(f"{values.dtype.kind}8[us]").view(np.uint64)
    # An integer column becomes a float column when a missing value is appended, so both hash alike.
    numbers = values.astype(float) + 0.0
    return np.where(np.isnan(numbers), _MISSING_HASH, numbers.view(np.uint64))


def _get_identifying_weight(column: Column, distinct_row_count: int) -> int:
    """Return 2 for a column of sentences, 1 for one of continuous measurements, and 0 otherwise."""
    if column.codes is not None:
        texts = column.texts
        is_prose = sum(text.count(" ") + 1 for text in texts) >= _MIN_WORDS_PER_TEXT * len(texts)
        return 2 * (is_prose and len(texts) >= max(2, _MIN_DISTINCT_FRACTION * distinct_row_count / 2))
    if column.values.dtype.kind != "f":
        return 0
    values = np.unique(column.values)
    fractional_count = np.count_nonzero(np.isfinite(values) & (values != np.rint(values)))
    return int(fractional_count >= max(_MIN_DISTINCT_MEASUREMENTS, _MIN_DISTINCT_FRACTION * distinct_row_count))


class DuplicateGroups:
    """Sets of identical rows that share one answer. Other rows form singleton groups."""

    def __init__(self, first_rows: np.ndarray) -> None:
        self.first_rows = first_rows  # Identifies each row's group.
        self._members = np.argsort(self.first_rows, kind="stable")
        self._offsets = np.append(0, np.bincount(self.first_rows, minlength=len(first_rows)).cumsum())

    def select_distinct(self, rows: np.ndarray) -> np.ndarray:
        """Return the first of `rows` from each group, in their order."""
        return rows[np.sort(np.unique(self.first_rows[rows], return_index=True)[1])]

    def expand(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return all members of the rows' groups, and for each the index in `rows` of a row of its group."""
        groups, indices = np.unique(self.first_rows[rows], return_index=True)
        starts, sizes = self._offsets[groups], self._offsets[groups + 1] - self._offsets[groups]
        offsets = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
        return self._members[np.repeat(starts, sizes) + offsets], np.repeat(indices, sizes)
