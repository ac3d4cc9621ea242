"""Infer the encoder of a full Dask collection from per-block summaries.

A summary lists a column's distinct values with their counts, and the schema is fitted to the merged summaries.
Above `MAX_LISTED` values it lists those with the smallest hashes, which do not depend on how the rows are chunked.
The categories of such a column take two more passes, in which values that occur once are transferred as hashes.
"""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from pandas.util import hash_array

from optiboost.data.columns import Column, to_object_array
from optiboost.data.containers import read_input, resolve_declared_types
from optiboost.data.encoding import Encoder, find_empty_columns
from optiboost.data.errors import ColumnError, Diagnostic
from optiboost.data.normalization import compute_match_keys, compute_membership_mask
from optiboost.data.numbers import has_large_integers
from optiboost.data.schema import ORDERED, ParseOptions

MAX_LISTED = 20_000

# Applies a function to each non-empty block, with further arguments, and returns the results.
MapBlocks = Callable[..., list[Any]]


class ColumnSummary(NamedTuple):
    counts: Counter[Any]
    declared_type: str | None
    is_complete: bool
    is_numeric: bool  # A numeric array, of which only one value is listed.
    time_zone: str | None = None


class BlockSummary(NamedTuple):
    n_rows: int
    untyped_encoder: Encoder
    declared_types: dict[int, str]
    matrix_dtype: np.dtype | None  # Set if the block is all numeric. `columns` then has only its empty columns.
    columns: dict[int, ColumnSummary]


def _hash_values(column: Column) -> np.ndarray:
    """Hash the column's values after normalisation, so that variants of one value have equal hashes."""
    return hash_array(to_object_array(compute_match_keys(column.texts)), categorize=False)


def _make_counted_column(counts: Counter[Any], declared_type: str | None = None) -> Column:
    value_counts = np.array(list(counts.values()), int)
    return Column(
        to_object_array(list(counts)), np.arange(len(counts)), declared_type=declared_type, value_counts=value_counts
    )


def _count_values(column: Column, selected: np.ndarray | slice = slice(None)) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    for value, count in zip(column.values[selected].tolist(), column.counts[selected].tolist(), strict=True):
        counts[value] += count
    return counts


def _truncate_summary(column: Column) -> ColumnSummary:
    if len(column.values) <= MAX_LISTED or column.declared_type == ORDERED:
        return ColumnSummary(
            _count_values(column), column.declared_type, is_complete=True, is_numeric=False, time_zone=column.time_zone
        )
    hashes = _hash_values(column)
    selected = hashes <= np.partition(hashes, MAX_LISTED)[MAX_LISTED]
    return ColumnSummary(
        _count_values(column, selected),
        column.declared_type,
        is_complete=False,
        is_numeric=False,
        time_zone=column.time_zone,
    )


def _summarise_column(column: Column, list_values: bool) -> ColumnSummary:
    values = column.values
    if list_values or column.codes is not None or values.dtype.kind not in "iuf" or has_large_integers(values):
        return _truncate_summary(column.to_dictionary_encoded())
    return ColumnSummary(Counter(values[values == values][:1].tolist()), None, is_complete=False, is_numeric=True)


def summarise_block(
    block: Any, categorical_features: Any, text_features: Any, listed_columns: Collection[int] = ()
) -> BlockSummary:
    """Summarise one block. The values of `listed_columns` are listed even if they are numeric."""
    input_table = read_input(block, allow_nd=False)
    declared_types = resolve_declared_types(categorical_features, text_features, input_table)
    untyped_encoder = Encoder.from_input(input_table)
    if not (declared_types or listed_columns) and (matrix := input_table.to_numeric_matrix()) is not None:
        empty_summary = ColumnSummary(Counter(), None, is_complete=True, is_numeric=True)
        dtype = untyped_encoder.transform(block).values.dtype
        return BlockSummary(
            input_table.shape[0],
            untyped_encoder,
            declared_types,
            dtype,
            dict.fromkeys(find_empty_columns(matrix), empty_summary),
        )
    columns = {
        index: _summarise_column(column, index in declared_types or index in listed_columns)
        for index, column in enumerate(input_table.read_columns())
    }
    return BlockSummary(input_table.shape[0], untyped_encoder, declared_types, None, columns)


def _merge_summaries(key: str | int, summaries: list[ColumnSummary]) -> tuple[Column, bool]:
    """Return a column that represents all the blocks' values, and whether it lists every value."""
    if len({tuple(summary.counts) for summary in summaries if summary.declared_type == ORDERED}) > 1:
        hint = "Convert it with astype(CategoricalDtype(categories, ordered=True))"
        raise ColumnError(
            Diagnostic(key, "the partitions have different ordered categories, so their order is unknown", hint)
        )
    counts: Counter[Any] = Counter()
    for summary in summaries:
        counts.update(summary.counts)
    merged_summary = _truncate_summary(_make_counted_column(counts, summaries[0].declared_type))
    column = _make_counted_column(merged_summary.counts, merged_summary.declared_type)
    return replace(column, time_zone=summaries[0].time_zone), all(
        summary.is_complete for summary in (merged_summary, *summaries)
    )


def _count_repeated_in_block(
    block: Any, shared_hashes: dict[int, np.ndarray]
) -> dict[int, tuple[Counter[Any], np.ndarray]]:
    """Per column, count the values that repeat in the block or are in `shared_hashes`, and hash the others."""
    columns = read_input(block, allow_nd=False).read_columns()
    results = {}
    for index, column_hashes in shared_hashes.items():
        column = columns[index].to_dictionary_encoded()
        hashes = _hash_values(column)
        _, inverse = np.unique(hashes, return_inverse=True)
        listed = (np.bincount(inverse, column.counts)[inverse] > 1) | np.isin(hashes, column_hashes)
        unlisted = (
            ~listed & (column.counts > 0) & ~compute_membership_mask(column.texts, ParseOptions().missing_markers)
        )
        results[index] = _count_values(column, listed), hashes[unlisted]
    return results


def _count_repeated_values(map_blocks: MapBlocks, indices: list[int]) -> dict[int, tuple[Counter[Any], int]]:
    """Per column, return the counts of the values that occur more than once, and the number that occur once."""
    shared_hashes = {index: np.empty(0, np.uint64) for index in indices}
    results = map_blocks(_count_repeated_in_block, shared_hashes)
    for index in indices:
        singleton_hashes = np.sort(np.concatenate([result[index][1] for result in results]))
        listed = np.concatenate([_hash_values(_make_counted_column(result[index][0])) for result in results])
        shared_hashes[index] = np.union1d(
            singleton_hashes[1:][singleton_hashes[1:] == singleton_hashes[:-1]],
            np.intersect1d(singleton_hashes, listed),
        )
    if any(map(len, shared_hashes.values())):
        results = map_blocks(_count_repeated_in_block, shared_hashes)
    repeated = {}
    for index in indices:
        counts: Counter[Any] = Counter()
        for result in results:
            counts.update(result[index][0])
        repeated[index] = counts, sum(len(result[index][1]) for result in results)
    return repeated


def infer_encoder(
    map_blocks: MapBlocks, summaries: list[BlockSummary], categorical_features: Any, text_features: Any
) -> tuple[Encoder, list[Diagnostic]]:
    untyped_encoder = summaries[0].untyped_encoder
    if all(summary.matrix_dtype is not None for summary in summaries):
        empty_indices = set.intersection(*(set(summary.columns) for summary in summaries))
        return untyped_encoder.with_empty_columns(empty_indices), []
    listed_columns = {
        index for summary in summaries for index, column in summary.columns.items() if not column.is_numeric
    }
    if any(
        summary.matrix_dtype is not None or any(summary.columns[index].is_numeric for index in listed_columns)
        for summary in summaries
    ):
        # Some block has only numbers or missing values in a column that is non-numeric elsewhere.
        summaries = map_blocks(summarise_block, categorical_features, text_features, listed_columns or {0})
    merged = [
        _merge_summaries(key, [summary.columns[index] for summary in summaries])
        for index, key in enumerate(untyped_encoder.column_keys)
    ]
    columns = [column for column, _ in merged]
    truncated_index_by_key = {
        untyped_encoder.column_keys[index]: index for index, (_, is_complete) in enumerate(merged) if not is_complete
    }

    def count_categories(keys: list[str | int]) -> dict[str | int, tuple[Column, int]]:
        indices = [truncated_index_by_key[key] for key in keys if key in truncated_index_by_key]
        repeated = _count_repeated_values(map_blocks, indices) if indices else {}
        return {
            untyped_encoder.column_keys[index]: (
                _make_counted_column(counts + Counter([None]), columns[index].declared_type),
                n_unlisted,
            )
            for index, (counts, n_unlisted) in repeated.items()
        }

    encoder, fit = untyped_encoder.fit_columns(
        columns, summaries[0].declared_types, text_features, count_categories=count_categories
    )
    return encoder, fit.diagnostics
