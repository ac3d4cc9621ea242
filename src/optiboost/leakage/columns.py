"""Columns that identify records or repeated entities, such as patients."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.errors import format_count, format_values, warn_at_caller
from optiboost.data.row_numbers import find_record_numbers
from optiboost.data.schema import PLAIN_NUMBER
from optiboost.data.table import Table
from optiboost.leakage.chunked_table import ChunkedTable
from optiboost.leakage.row_hashes import hash_texts
from optiboost.runtime.chunks import make_chunk_slices

_ID_SAMPLE_SIZE = 2000
_MIN_ENTITIES = 25
_MAX_CATEGORIES = 200  # Up to this many values, a column is a category unless its rows are evidently not independent.
_MAX_ENTITY_FRACTION = 1 / 15  # A more frequent value is a category or a sentinel.
_MAX_RELATIVE_COUNT = 10  # A few frequent values would dominate the measured agreement.
_MIN_REPEAT_FRACTION = 1 / 3  # equivalent to at least 1.5 rows per entity
_MIN_EXCESS_AGREEMENT = 0.4  # as a fraction of the maximum possible excess
_MIN_CONSTANT_AGREEMENT = 0.99
_MIN_ENTITIES_PER_SIZE = 4  # The axis of a grid has as many values as rows per value. An identifier has more.
_MIN_EXPECTED_UNUSED_VALUES = 8
_Z_THRESHOLD = 4.5


class EntityColumn(NamedTuple):
    column: int
    keys: np.ndarray  # of each row; NaN where the value is missing or is too frequent for an entity
    n_candidates: int  # the number of alternatives among which the labels chose
    follows_label: bool  # whether it has numbers that were assigned in label order


def select_dense_columns(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and values of the columns, omitting those of a sparse table that are mostly zero."""
    if table.values.ndim > 2:
        return np.arange(0), np.empty((len(table), 0))
    if not table.is_sparse:
        return np.arange(table.values.shape[1]), table.values
    columns, counts = np.unique(table.values.indices, return_counts=True)
    columns = columns[2 * counts >= len(table)]
    return columns, table.to_dense(columns=columns)


def get_column_keys(table: Table, column: int) -> np.ndarray:
    """Return the values of a column, or the hashes of its texts, with NaN for a missing value."""
    if column in table.texts:
        texts = table.texts[column]
        return np.where(texts == "", np.nan, hash_texts(texts))
    return table.to_dense(columns=np.array([column]))[:, 0]


def find_unique_integer_columns(table: ChunkedTable, rows: np.ndarray) -> list[int]:
    """Return the numeric columns whose values are unique integers in the first few of `rows`."""
    sample = table.select_rows(rows[:_ID_SAMPLE_SIZE])
    columns, values = select_dense_columns(sample)
    is_integer = (values[:8] == np.rint(values[:8], dtype=float)).all(axis=0) & ~sample.categorical_mask[columns]
    sorted_values = np.sort(values[:, is_integer], axis=0).astype(float)
    is_unique = (sorted_values[1:] > sorted_values[:-1]).all(axis=0) & (sorted_values % 1 == 0).all(axis=0)
    return columns[is_integer][is_unique].tolist()


def find_record_number_columns(table: ChunkedTable, rows: np.ndarray, encoder: Encoder) -> list[int]:
    """Return the numeric columns that number `rows`, which are ascending."""
    candidates = (
        (column, table.map_rows(partial(get_column_keys, column=column))[rows])
        for column in find_unique_integer_columns(table, rows)
        if column < encoder.n_columns and encoder.get_column_type(column) == PLAIN_NUMBER
    )
    return find_record_numbers(candidates, encoder.n_columns)


def warn_about_record_numbers(encoder: Encoder, columns: Sequence[int]) -> None:
    if columns:
        warn_at_caller(
            f"Training excludes {format_count(len(columns), 'column')} of record numbers: "
            f"{format_values(map(encoder.get_column_key, columns))}. A model would learn their order, which new rows "
            "do not follow. Set id_features=None to keep them."
        )


def _iter_candidate_columns(sample: Table) -> Iterator[int]:
    """Yield the columns in which many values repeat."""
    for column, texts in sample.texts.items():
        counts = np.unique(hash_texts(texts[texts != ""]), return_counts=True)[1]
        # A few very frequent values indicate job titles or survey responses, rather than names.
        if len(counts) >= _MIN_ENTITIES and counts.max() < max(0.03 * counts.sum(), 8 * counts.mean()):
            yield column
    columns, values = select_dense_columns(sample)
    for chunk in make_chunk_slices(len(columns), len(sample)):
        sorted_values = np.sort(values[:, chunk].T, axis=1)
        is_repeat = sorted_values[:, 1:] == sorted_values[:, :-1]
        n_repeated = (is_repeat[:, 1:] & ~is_repeat[:, :-1]).sum(axis=1)
        yield from columns[chunk][n_repeated >= _MIN_ENTITIES - 1].tolist()


def _mask_frequent_keys(keys: np.ndarray, max_relative_count: float = math.inf) -> np.ndarray:
    """Replace with NaN the keys that are too frequent in the table, or relative to the mean of the repeated keys."""
    values, counts = np.unique(keys[~np.isnan(keys)], return_counts=True)
    repeated_counts = counts[counts > 1]
    max_count = min(
        _MAX_ENTITY_FRACTION * len(keys),
        max_relative_count * max(1, repeated_counts.sum() / max(1, len(repeated_counts))),
    )
    return np.where(np.isin(keys, values[counts > max_count]), np.nan, keys)


class _LabelAgreement(NamedTuple):
    """How often two rows with equal keys have equal labels, compared with two baselines."""

    is_constant: bool = False
    exceeds_random: bool = False
    exceeds_adjacent: bool = False  # A smooth numeric effect also makes the labels of adjacent values agree.
    excess: float = 0.0


def _measure_label_agreement(keys: np.ndarray, labels: np.ndarray) -> _LabelAgreement:
    order = np.argsort(keys, kind="stable")[: np.count_nonzero(~np.isnan(keys))]
    labels, keys = labels[order], keys[order]
    pair_indices = np.flatnonzero(keys[1:] == keys[:-1])
    if not len(pair_indices) or labels.min() == labels.max():
        return _LabelAgreement()
    counts = np.unique(keys, return_counts=True)[1]
    adjacent_indices = (pair_indices + counts.repeat(counts)[pair_indices]) % len(labels)
    within = np.mean(labels[pair_indices] == labels[pair_indices + 1])
    random = np.square(np.bincount(labels) / len(labels)).sum()

    def exceeds(baseline: float) -> bool:
        standard_error = math.sqrt((within * (1 - within) + baseline * (1 - baseline)) / len(pair_indices))
        return within - baseline > max(_Z_THRESHOLD * standard_error, _MIN_EXCESS_AGREEMENT * (1 - random))

    excess = (within - random) / (1 - random)
    adjacent = np.mean(labels[pair_indices] == labels[adjacent_indices])
    return _LabelAgreement(
        excess >= _MIN_CONSTANT_AGREEMENT, exceeds(random), exceeds(random) and exceeds(adjacent), excess
    )


def _is_enumerated(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the values' counts are too even, or their range of integers too complete, for independent rows."""
    from scipy.special import chdtr

    if chdtr(len(counts) - 1, len(counts) * counts.var() / counts.mean()) < 1e-6 and counts.min() > 1:
        return True
    n_once, n_twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    n_expected_unused = n_once**2 / (2 * n_twice + 2)  # Chao's estimator
    return bool(n_expected_unused >= _MIN_EXPECTED_UNUSED_VALUES and (np.diff(values) == 1).all())


def _is_entity_key(keys: np.ndarray, agreement: _LabelAgreement, is_ordered: bool, n_classes: int) -> bool:
    """Distinguish an identifier from an informative category or number. `keys` are in table order."""
    keys = keys[~np.isnan(keys)]
    values, counts = np.unique(keys, return_counts=True)
    if len(values) < max(_MIN_ENTITIES, 2 * n_classes):
        return False
    is_enumerated = _is_enumerated(values, counts)
    if is_ordered and not agreement.exceeds_adjacent:
        # Identifiers that were assigned in label order resemble a smooth effect, except in their counts.
        return is_enumerated and len(values) >= _MIN_ENTITIES_PER_SIZE * float(counts.mean())
    is_contiguous = int(np.count_nonzero(keys[1:] == keys[:-1])) >= (len(keys) - len(values)) / 2
    return len(values) > _MAX_CATEGORIES or is_enumerated or is_contiguous or agreement.is_constant


def find_entity_column(table: ChunkedTable, rows: np.ndarray, labels: np.ndarray) -> EntityColumn | None:
    """Return a column with many values, each with a few rows that tend to have the same label, or None.

    `rows` are in random order, and have one row of each group that is already known.
    """
    labelled_rows = rows[labels[rows] >= 0]
    if len(labelled_rows) < _MIN_ENTITIES:
        return None
    sample_size = max(20_000, 30 * math.isqrt(len(rows)))  # Hundreds of pairs, even at two rows per entity.
    sample_rows = labelled_rows[:sample_size]
    sample = table.select_rows(np.append(sample_rows, rows[labels[rows] < 0][:sample_size]))
    columns = list(_iter_candidate_columns(sample))
    ascending_rows = np.sort(rows)
    best: tuple[tuple[float, bool], EntityColumn] | None = None
    for column in columns:
        sample_keys = _mask_frequent_keys(get_column_keys(sample, column), _MAX_RELATIVE_COUNT)[: len(sample_rows)]
        agreement = _measure_label_agreement(sample_keys, labels[sample_rows])
        if not agreement.exceeds_random:
            continue
        keys = _mask_frequent_keys(table.map_rows(partial(get_column_keys, column=column)))
        present_keys = keys[rows][~np.isnan(keys[rows])]
        if len(present_keys) - len(np.unique(present_keys)) < _MIN_REPEAT_FRACTION * len(rows) * len(rows) / len(keys):
            continue
        is_ordered = column not in sample.texts and not sample.categorical_mask[column]
        if _is_entity_key(keys[ascending_rows], agreement, is_ordered, int(labels.max()) + 1):
            # An entity's attributes repeat with its ID. The ID is more often categorical, and has a lower index.
            rank = (round(agreement.excess, 1), not is_ordered)
            if best is None or rank > best[0]:
                best = (
                    rank,
                    EntityColumn(column, keys, 2 * len(columns) + 1, is_ordered and not agreement.exceeds_adjacent),
                )
    return None if best is None else best[1]
