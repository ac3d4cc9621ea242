"""Detection of training rows and training groups among evaluation rows, from sketches that identify neither."""

import math
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from optiboost.bounds.binomial import compute_clopper_pearson_upper
from optiboost.data.table import Table
from optiboost.leakage.chunked_table import ChunkedTable
from optiboost.leakage.distribution_summary import select_columns
from optiboost.leakage.row_hashes import count_unique_hashes, hash_rows, hash_texts, mix_bits
from optiboost.runtime.chunks import make_chunk_slices

_MIN_ROWS_PER_BUCKET = 8  # A bucket's sum then reveals almost nothing about an individual row.
_MIN_BUCKETS = 8
_MAX_BUCKETS = 1 << 15
_Z_THRESHOLD = 5.0
_OVERLAP_Z_THRESHOLD = 4.3  # a false alarm rate of about 1e-5
_MAX_GRID_COLUMNS = 24  # Each column is another opportunity for rounding to move a row into the next cell.
_MAX_GRID_COLLISION_RATE = 0.02
_GRID_RESOLUTIONS = (4, 16, 64, 256, 4096, 65536)  # cells per spread of a column
_GRID_OFFSET = 0.382  # Keeps round numbers away from the cell boundaries.
_BITS_PER_GROUP = 1.4  # About half of the bits are then set.
_GROUP_FALSE_ALARM_RATE = 1e-4


class TrainingRowsError(ValueError):
    """The evaluation rows are, or include many of, the training rows, or belong to the training groups."""

    def __init__(
        self,
        message: str = "These rows are, or include many of, the rows that the model was trained on, so a bound from "
        "them would be invalid. Pass rows that were not used in training.",
    ) -> None:
        super().__init__(message)


@dataclass(frozen=True)
class Grid:
    """Cells so small that new rows seldom share one with a training row, and so large that rounded copies do."""

    columns: np.ndarray
    steps: np.ndarray | None  # None: each single-precision value is a cell

    def hash_cells(self, table: Table) -> np.ndarray:
        """Hash the cell of each row. A row has the same cell after a cast to float32."""
        table = table.to_row_major()
        hashes = np.empty(len(table), np.uint64)
        cells_per_row = 1 + table.values.size // max(1, len(table))
        with np.errstate(over="ignore"):
            for rows in make_chunk_slices(len(table), max(cells_per_row, _MAX_GRID_COLUMNS), 1 << 18):
                hashes[rows] = self._hash_chunk(table.select_rows(rows))
        return hashes

    def _hash_chunk(self, table: Table) -> np.ndarray:
        if self.steps is None:
            column_mask = np.zeros(table.values.shape[1], bool)
            column_mask[self.columns] = True
            return hash_rows(replace(table, values=table.values.astype(np.float32)), column_mask)
        cells = np.floor(table.to_dense(columns=self.columns).astype(np.float32) / self.steps + _GRID_OFFSET)
        cells[np.isnan(cells)] = 0.5
        texts = {index: table.texts[column] for index, column in enumerate(self.columns) if column in table.texts}
        return hash_rows(Table(cells, table.categorical_mask[self.columns], texts))


def _compute_duplicate_rate(counts: np.ndarray) -> float:
    return float(counts[counts > 1].sum() / counts.sum())


def _fit_grid(sample: Table, columns: np.ndarray, sample_hashes: np.ndarray, n_rows: int) -> Grid:
    """Find the coarsest grid that separates the distinct rows of `sample`, which has some of `n_rows` rows."""
    grid_columns = select_columns(sample, columns, _MAX_GRID_COLUMNS)
    if not len(grid_columns):
        return Grid(columns, None)
    sorted_values = np.sort(sample.to_dense(columns=grid_columns).T, axis=1)
    n_present = np.count_nonzero(sorted_values == sorted_values, axis=1, keepdims=True)
    low, high = np.take_along_axis(sorted_values, (n_present * [0.1, 0.9]).astype(np.intp), axis=1).T
    with np.errstate(all="ignore"):
        spreads = np.exp2(np.rint(np.log2(np.where(high > low, high - low, 1.0)))).clip(2.0**-100, 2.0**100)
    max_rate = _compute_duplicate_rate(count_unique_hashes(sample_hashes)[1]) + _MAX_GRID_COLLISION_RATE
    # The whole table has more collisions than the sample, in proportion to its size.
    refinement = 2.0 ** math.ceil(math.log2(n_rows / len(sample)) / min(2, len(grid_columns)))
    is_categorical = sample.categorical_mask[grid_columns]
    for resolution in _GRID_RESOLUTIONS:
        grid = Grid(grid_columns, np.where(is_categorical, 1.0, spreads / resolution))
        if _compute_duplicate_rate(count_unique_hashes(grid.hash_cells(sample))[1]) <= max_rate:
            return Grid(grid_columns, np.where(is_categorical, 1.0, spreads / resolution / refinement))
    return Grid(columns, None)


def _compute_count_sketch(hashes: np.ndarray, n_buckets: int) -> np.ndarray:
    """A count sketch: each hash adds 1 or −1 to one bucket."""
    signs = 2.0 * (hashes >> 63) - 1.0
    buckets = ((hashes & np.uint64(2**32 - 1)) * np.uint64(n_buckets) >> 32).astype(np.intp)
    return np.bincount(buckets, signs, n_buckets).astype(np.int64)


@dataclass(frozen=True)
class RowSketch:
    """Aggregates of the training rows' hashes, invariant to row order."""

    checksum: int  # the sum of all row hashes
    buckets: np.ndarray  # a count sketch of the distinct cells
    duplicate_rate: float  # the fraction of rows with a duplicate; estimates how often a new row equals a training row
    collision_rate: float  # likewise, the fraction of rows that share their cell
    grid: Grid | None = None  # None: each distinct row is a cell

    @classmethod
    def from_hashes(cls, hashes: np.ndarray) -> RowSketch:
        """Build a sketch that matches only exact copies of the rows."""
        unique_hashes, counts = count_unique_hashes(hashes)
        n_buckets = min(_MAX_BUCKETS, max(1, len(unique_hashes) // _MIN_ROWS_PER_BUCKET))
        duplicate_rate = _compute_duplicate_rate(counts)
        return cls(int(hashes.sum()), _compute_count_sketch(unique_hashes, n_buckets), duplicate_rate, duplicate_rate)

    @classmethod
    def from_table(
        cls, table: ChunkedTable, hashes: np.ndarray, sample: Table, sample_rows: np.ndarray, columns: np.ndarray
    ) -> RowSketch:
        """Build a sketch that also matches rounded copies, on `columns`. `sample` holds the rows at `sample_rows`."""
        grid = _fit_grid(sample, columns, hashes[sample_rows], len(hashes))
        cell_sketch = cls.from_hashes(table.map_rows(partial(Grid.hash_cells, grid)))
        duplicate_rate = _compute_duplicate_rate(count_unique_hashes(hashes)[1])
        return replace(cell_sketch, checksum=int(hashes.sum()), duplicate_rate=duplicate_rate, grid=grid)

    @property
    def _n_rows(self) -> int:
        """An approximate lower bound on the number of rows that the rates were measured on."""
        return len(self.buckets) * _MIN_ROWS_PER_BUCKET

    def _compute_upper_limit(self, rate: float) -> float:
        return rate + _Z_THRESHOLD * math.sqrt((rate + 1 / self._n_rows) / self._n_rows)

    def has_excess_duplicates(self, hashes: np.ndarray) -> bool:
        """Whether `hashes` has too many duplicates to be independent draws from the training population."""
        counts = count_unique_hashes(hashes)[1]
        # The duplicate rate grows with the row count, so compute it for a sample of the training set's size.
        sampled_fraction = min(1.0, self._n_rows / len(hashes))
        duplicate_rate = float(np.average(1 - (1 - sampled_fraction) ** (counts - 1), weights=counts))
        max_rate = self._compute_upper_limit(self.duplicate_rate)
        return duplicate_rate > max_rate + _Z_THRESHOLD * math.sqrt(2 * max_rate / len(hashes))

    def has_overlap(self, table: ChunkedTable, hashes: np.ndarray) -> bool:
        """Whether `table`, with row `hashes`, has significantly more training rows than independent draws have."""
        if int(hashes.sum()) == self.checksum:
            return True
        n_buckets = len(self.buckets)
        if n_buckets < _MIN_BUCKETS:
            return False
        cell_hashes = hashes if self.grid is None else table.map_rows(self.grid.hash_cells)
        sums = _compute_count_sketch(count_unique_hashes(cell_hashes)[0], n_buckets).astype(float)
        # The inner product of two count sketches estimates the number of cells that they share.
        n_excess = float((sums * self.buckets).sum()) - self._compute_upper_limit(self.collision_rate) * len(hashes)
        squared_norms = float(np.square(sums).sum() * np.square(self.buckets, dtype=float).sum())
        # The cosine c of independent sketches has P(cosine > c) ≈ P(Z > z), where z² = −(n_buckets − 1.5) ln(1 − c²).
        min_squared_cosine = -math.expm1(-(_OVERLAP_Z_THRESHOLD**2) / (n_buckets - 1.5))
        return n_excess > math.sqrt(min_squared_cosine * squared_norms)


def _format_group_key(key: object) -> str:
    """Return one text for 7, 7.0 and "7"."""
    return str(int(key)) if isinstance(key, Real) and float(key).is_integer() else str(key)  # type: ignore[call-overload]


def _hash_group_keys(groups: ArrayLike) -> np.ndarray:
    """Hash the distinct keys. Keys that only number the rows declare them independent, and have no hashes."""
    keys = np.asarray(groups).ravel()
    if keys.dtype.kind in "iu" and len(keys) and keys[0] in (0, 1) and (np.diff(keys) == 1).all():
        return np.empty(0, np.uint64)
    texts = {_format_group_key(key) for key in set(keys.tolist()) if key is not None}
    return mix_bits(hash_texts(np.array(list(texts), object)))


@dataclass(frozen=True)
class GroupSketch:
    """A Bloom filter of the training groups' keys, so small that about half of all other keys match it too."""

    bits: np.ndarray

    @classmethod
    def from_groups(cls, groups: ArrayLike) -> GroupSketch | None:
        hashes = _hash_group_keys(groups)
        if not len(hashes):
            return None
        bits = np.zeros(int(_BITS_PER_GROUP * len(hashes)), bool)
        bits[hashes % np.uint64(len(bits))] = True
        return cls(bits)

    def has_overlap(self, groups: ArrayLike) -> bool:
        """Whether significantly more keys of `groups` match than new keys would."""
        hashes = _hash_group_keys(groups)
        n_unmatched = int(np.count_nonzero(~self.bits[hashes % np.uint64(len(self.bits))]))
        max_unmatched_rate = compute_clopper_pearson_upper(n_unmatched, len(hashes), _GROUP_FALSE_ALARM_RATE)
        return max_unmatched_rate < 1 - float(self.bits.mean())
