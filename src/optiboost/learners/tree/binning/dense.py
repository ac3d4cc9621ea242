"""Binning a dense table.

Numeric columns whose codes fit in one byte get their bin edges from a subsample of the rows, and are then encoded in
one pass over the table. Every other column is binned separately, from all its rows.
"""

from typing import NamedTuple

import numpy as np

from optiboost.data.table import MIN_CATEGORY_COUNT
from optiboost.learners.sample import TrainingSample
from optiboost.learners.tree.binning.quantiles import choose_bins
from optiboost.learners.tree.binning.tables import DenseBins
from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH, NARROW_BINS, encode_rows
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.pointers import as_read_only
from optiboost.runtime.threads import map_on_threads

_ROWS_FOR_QUANTILES = 1 << 15
_MIN_PARALLEL_CELLS = 1 << 17
_CELLS_PER_CHUNK = 1 << 14
_EMPTY_RANGE = (np.inf, -np.inf)


class _BinnedColumn(NamedTuple):
    codes: np.ndarray
    ranges: np.ndarray  # bins × (min, max)


class _BinEdges(NamedTuple):
    bin_min: np.ndarray  # columns × NARROW_BINS, as `encode_rows` takes them
    is_exact: np.ndarray  # whether each distinct sampled value has a separate bin


class _CodeLayout(NamedTuple):
    lanes: np.ndarray
    code_starts: np.ndarray
    n_bytes: int


def _bin_categories(category_codes: np.ndarray) -> _BinnedColumn:
    is_present = ~np.isnan(category_codes)
    present_codes = category_codes[is_present].astype(np.intp)
    has_bin = np.bincount(present_codes) >= MIN_CATEGORY_COUNT
    codes = np.zeros(len(category_codes), np.int32)
    codes[is_present] = (has_bin.cumsum() * has_bin)[present_codes]
    return _BinnedColumn(codes, np.vstack([_EMPTY_RANGE, np.flatnonzero(has_bin)[:, None].repeat(2, axis=1)]))


def _bin_numeric_values(values: np.ndarray, max_bins: int) -> _BinnedColumn:
    order = np.argsort(values)
    bins = choose_bins(values[order], np.array([0, len(values)]), max_bins)
    codes = np.empty_like(bins.codes)
    codes[order] = bins.codes
    return _BinnedColumn(codes, bins.ranges)


def _bin_full_column(sample: TrainingSample, feature: int, max_bins: int) -> _BinnedColumn:
    sample.monitor.advance()
    table = sample.table
    if table.is_sparse:
        values = table.to_dense(columns=np.array([feature]))[sample.rows, 0]
    else:
        values = table.values[sample.rows, feature].astype(float, copy=False)
    codes, ranges = (
        _bin_categories(values) if table.categorical_mask[feature] else _bin_numeric_values(values, max_bins)
    )
    return _BinnedColumn(codes.astype(np.min_scalar_type(len(ranges) - 1)), ranges)


def _compute_bin_edges(values: np.ndarray, max_bins: int) -> _BinEdges:
    n_rows, n_columns = values.shape
    by_column = np.array(values.T, order="C")
    by_column.sort(axis=1)
    bins = choose_bins(by_column.ravel(), n_rows * np.arange(n_columns + 1), max_bins)
    bin_edges = np.full((n_columns, NARROW_BINS), np.inf)
    bin_edges[np.arange(NARROW_BINS) < np.diff(bins.starts)[:, None]] = bins.ranges[:, 0]
    bin_edges[:, 1] = -np.inf
    is_merged = bins.ranges[:, 0] < bins.ranges[:, 1]
    return _BinEdges(bin_edges, ~np.logical_or.reduceat(is_merged, bins.starts[:-1]))


def _estimate_bin_edges(sample: TrainingSample, features: np.ndarray, max_bins: int, n_threads: int) -> _BinEdges:
    n_sampled = min(len(sample), _ROWS_FOR_QUANTILES)
    sampled_rows: np.ndarray | slice = slice(None) if len(sample) == len(sample.table) else sample.rows
    if n_sampled < len(sample):
        sampled_rows = sample.rows[np.sort(np.random.default_rng(0).choice(len(sample), n_sampled, replace=False))]
    chunk_edges = map_on_threads(
        lambda chunk: _compute_bin_edges(sample.table.to_dense(sampled_rows, features[chunk]), max_bins),
        make_chunk_slices(len(features), n_sampled, max(_CELLS_PER_CHUNK, n_sampled * len(features) // 64)),
        n_threads,
    )
    if not chunk_edges:
        return _BinEdges(np.zeros((0, NARROW_BINS)), np.zeros(0, bool))
    return _BinEdges(*(np.concatenate(arrays) for arrays in zip(*chunk_edges, strict=True)))


def _encode_columns(
    sample: TrainingSample,
    features: np.ndarray,
    bin_edges: np.ndarray,
    codes: np.ndarray,
    code_starts: np.ndarray,
    n_threads: int,
) -> np.ndarray:
    """Write the codes of the columns `features`. Returns columns × NARROW_BINS × (min, max)."""

    def encode_chunks(row_chunks: list[slice]) -> np.ndarray:
        ranges = np.tile(_EMPTY_RANGE, (len(features), NARROW_BINS, 1))
        for rows in row_chunks:
            sample.monitor.advance()
            values = as_read_only(sample.table.to_dense(sample.rows[rows]))
            encode_rows(values, features, bin_edges, codes, code_starts + rows.start * BLOCK_WIDTH, ranges)
        return ranges

    row_chunks = (
        make_chunk_slices(len(sample), min(sample.table.values.shape[1], 128), _CELLS_PER_CHUNK)
        if len(features)
        else []
    )
    by_thread = [row_chunks[thread::n_threads] for thread in range(n_threads)]
    ranges, *other_ranges = map_on_threads(encode_chunks, by_thread, n_threads, sample.monitor)
    for thread_ranges in other_ranges:
        np.minimum(ranges[..., 0], thread_ranges[..., 0], out=ranges[..., 0])
        np.maximum(ranges[..., 1], thread_ranges[..., 1], out=ranges[..., 1])
    return ranges


def _compute_layout(n_bins: np.ndarray, n_rows: int) -> _CodeLayout:
    """Assign code offsets. A block's cost is that of its largest column, so columns are grouped by bin count."""
    is_wide = n_bins > NARROW_BINS
    narrow = np.flatnonzero((n_bins > 0) & ~is_wide)
    lanes = np.full(len(n_bins), -1)
    lanes[narrow[np.argsort(n_bins[narrow], kind="stable")]] = np.arange(len(narrow))
    block_bytes = (lanes.max(initial=-1) // BLOCK_WIDTH + 1) * BLOCK_WIDTH * n_rows
    narrow_starts = lanes // BLOCK_WIDTH * BLOCK_WIDTH * n_rows + lanes % BLOCK_WIDTH
    wide_starts = block_bytes + 4 * n_rows * (is_wide.cumsum() - 1)
    n_bytes = block_bytes + 4 * n_rows * is_wide.sum() + 4  # Kernels read four bytes at once.
    return _CodeLayout(lanes, np.where(is_wide, wide_starts, narrow_starts), n_bytes)


def bin_dense(sample: TrainingSample, max_bins: int) -> DenseBins:
    table = sample.table
    n_rows = len(sample)
    has_values = np.ones(len(table.categorical_mask), bool)
    has_values[list(table.texts)] = False
    uses_sampled_edges = has_values & ~table.categorical_mask & (max_bins < NARROW_BINS)
    sampled_features = np.flatnonzero(uses_sampled_edges)
    n_threads = sample.n_threads if n_rows * len(sampled_features) > _MIN_PARALLEL_CELLS else 1

    n_bins = np.zeros(len(has_values), np.int64)
    bin_edges = _estimate_bin_edges(sample, sampled_features, max_bins, n_threads)
    n_bins[sampled_features] = 1 + np.count_nonzero(bin_edges.bin_min < np.inf, axis=1)
    full_columns = {}
    for feature in np.flatnonzero(has_values & ~uses_sampled_edges).tolist():
        column = _bin_full_column(sample, feature, max_bins)
        if column.codes.min() < column.codes.max():
            full_columns[feature] = column
            n_bins[feature] = len(column.ranges)

    layout = _compute_layout(n_bins, n_rows)
    codes = np.zeros(layout.n_bytes, np.uint8)
    sampled_ranges = _encode_columns(
        sample, sampled_features, bin_edges.bin_min, codes, layout.code_starts[uses_sampled_edges], n_threads
    )
    n_bins[sampled_features] = 1 + np.count_nonzero(sampled_ranges[..., 0] < np.inf, axis=1)
    # A column with unused bins may have rare values that the subsample missed.
    for feature in sampled_features[
        bin_edges.is_exact & (sampled_ranges[..., 0] < sampled_ranges[..., 1]).any(axis=1)
    ].tolist():
        full_columns[feature] = _bin_full_column(sample, feature, max_bins)

    ranges = {feature: column.ranges for feature, column in full_columns.items()}
    for feature, column_ranges in zip(sampled_features.tolist(), sampled_ranges, strict=True):
        column_codes = codes[layout.code_starts[feature] :][: n_rows * BLOCK_WIDTH : BLOCK_WIDTH]
        if n_bins[feature] > 2 or (n_bins[feature] == 2 and not column_codes.all()):
            ranges.setdefault(feature, column_ranges[: n_bins[feature]])
    features = np.array(sorted(ranges), np.int64)
    bin_min, bin_max = np.concatenate([np.zeros((0, 2)), *(ranges[feature] for feature in features)]).T.copy()
    result = DenseBins(
        features=features,
        categorical=table.categorical_mask[features],
        bin_starts=np.cumsum([0, *(len(ranges[feature]) for feature in features)]),
        bin_min=bin_min,
        bin_max=bin_max,
        n_rows=n_rows,
        codes=codes,
        code_starts=layout.code_starts[features],
        lanes=layout.lanes[features],
    )
    for column_index, feature in enumerate(features.tolist()):
        if feature in full_columns:
            result.get_column_codes(column_index)[:] = full_columns.pop(feature).codes
    return result
