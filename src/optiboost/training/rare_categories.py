"""Removal of the rare categories of high-cardinality columns, which may single out a person.

They are removed after leakage detection, since a value that two rows share is evidence that the rows are related.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from optiboost.data.encoding import Encoder
from optiboost.data.errors import ColumnWarning, format_count, format_values, warn_at_caller
from optiboost.data.sample_groups import encode_groups
from optiboost.data.schema import ColumnType
from optiboost.data.table import MIN_ANONYMOUS_COUNT, MIN_CATEGORY_COUNT, Table
from optiboost.leakage.chunked_table import ChunkedTable, InMemoryTable


def _count_anonymous_categories(codes: np.ndarray, group_ids: np.ndarray | None, category_count: int) -> np.ndarray:
    """Return each category's row count, or 0 if it has too few rows or occurs in only one group."""
    is_present = ~np.isnan(codes)
    present_codes = codes[is_present].astype(np.intp)
    counts = np.bincount(present_codes, minlength=category_count)
    is_anonymous = counts >= MIN_ANONYMOUS_COUNT
    if group_ids is not None:
        reference_groups = np.zeros(len(counts), group_ids.dtype)
        reference_groups[present_codes] = group_ids[is_present]
        is_other_group = group_ids[is_present] != reference_groups[present_codes]
        is_anonymous &= np.bincount(present_codes[is_other_group], minlength=len(counts)) > 0
    return counts * is_anonymous


def _map_codes(codes: np.ndarray, code_map: np.ndarray) -> np.ndarray:
    return np.append(code_map, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


@dataclass(frozen=True)
class RareCategoryRule:
    """The high-cardinality columns, and whether the user declared groups, of which a category then needs two."""

    columns: tuple[int, ...]
    has_declared_groups: bool

    def mask_rare_categories(self, table: Table, rows: np.ndarray, unit_indices: np.ndarray) -> Table:
        """Return a copy of a voter group's `rows`, in which the categories that are rare among them are missing.

        This includes all that the encoder has removed, so the voter group does not depend on its out-of-bag block.
        """
        selected = table.select_rows(rows)
        for column in self.columns:
            codes = selected.values[:, column]
            counts = _count_anonymous_categories(codes, unit_indices if self.has_declared_groups else None, 0)
            codes[:] = _map_codes(codes, np.where(counts > 0, np.arange(len(counts)), np.nan))
        return selected


@dataclass(frozen=True)
class CategoryRemoval:
    """The encoder without the rare categories, and each changed column's new code by old code, or NaN."""

    rule: RareCategoryRule
    encoder: Encoder
    code_maps: dict[int, np.ndarray]

    def recode_table(self, table: Table) -> Table:
        if not self.code_maps:
            return table
        values = table.values.copy(order="K")
        for column, code_map in self.code_maps.items():
            values[:, column] = _map_codes(values[:, column], code_map)
        return replace(table, values=values)


def _select_categories(column_type: ColumnType, codes: np.ndarray, counts: np.ndarray) -> ColumnType:
    # Update the leave-one-out estimate: a row is known if its category is retained without that row.
    previous_counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp))
    previously_known_count = previous_counts[previous_counts > MIN_CATEGORY_COUNT].sum()
    known_ratio = counts[counts > MIN_ANONYMOUS_COUNT].sum() / max(1, previously_known_count)
    return replace(
        column_type,
        levels=tuple(column_type.levels[code] for code in np.flatnonzero(counts)),
        unknown_share=float(1 - (1 - column_type.unknown_share) * known_ratio),
    )


def _get_column(table: Table, column: int) -> np.ndarray:
    return table.values[:, column]


def plan_category_removal(
    encoder: Encoder, rows: Table | ChunkedTable, groups: ArrayLike | None, is_weighted: np.ndarray
) -> CategoryRemoval | None:
    """Find the rare categories in the rows of non-zero weight. Return None if no column has a high cardinality."""
    columns = tuple(column for column, column_type in encoder.types.items() if column_type._is_high_cardinality)
    if not columns:
        return None
    if isinstance(rows, Table):
        rows = InMemoryTable(rows if is_weighted.all() else rows.select_rows(np.flatnonzero(is_weighted)))
    group_ids = None if groups is None else encode_groups(groups, len(is_weighted))[is_weighted]
    types = dict(encoder.types)
    code_maps = {}
    for column in columns:
        codes = rows.map_rows(partial(_get_column, column=column))
        counts = _count_anonymous_categories(codes, group_ids, len(types[column].levels))
        types[column] = _select_categories(types[column], codes, counts)
        if not counts.all():
            code_maps[column] = np.where(counts > 0, (counts > 0).cumsum() - 1, np.nan)
    if excluded_keys := [encoder.get_column_key(column) for column in code_maps if types[column].is_left_out]:
        warn_at_caller(
            f"Training excludes {format_count(len(excluded_keys), 'column')} in which every value is rare enough to "
            f"single out a person: {format_values(excluded_keys, 20)}.",
            ColumnWarning,
        )
    return CategoryRemoval(RareCategoryRule(columns, groups is not None), replace(encoder, types=types), code_maps)
