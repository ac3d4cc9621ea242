"""The entry point for every check that rows are independent of each other and of the training rows."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from optiboost.bounds.sampling_units import SamplingUnits
from optiboost.data.sample_groups import find_connected_groups, find_first_rows, renumber_by_first_occurrence
from optiboost.data.table import Table
from optiboost.leakage.chunked_table import ChunkedTable, InMemoryTable
from optiboost.leakage.columns import find_entity_column, find_unique_integer_columns, select_dense_columns
from optiboost.leakage.duplicates import MIN_GROUPS, find_oversampled_class, has_duplicates
from optiboost.leakage.findings import Cause, Finding
from optiboost.leakage.interpolation import find_interpolated_rows
from optiboost.leakage.near_duplicates import find_near_duplicates
from optiboost.leakage.row_hashes import hash_rows, mix_bits
from optiboost.leakage.similar_texts import find_similar_texts
from optiboost.leakage.training_overlap import RowSketch, TrainingRowsError

_MIN_ROWS = 2 * MIN_GROUPS
_COMMON_ROW_FRACTION = 0.05
_COMMON_ROW_FACTOR = 10


@dataclass(frozen=True)
class LeakageReport:
    """The result of `detect_leakage`."""

    row_hashes: np.ndarray
    units: SamplingUnits  # declared or inferred
    findings: tuple[Finding, ...]  # the reasons for inferred groups
    has_training_rows: bool  # whether the rows are, or include many of, the rows of `reference`

    @property
    def group_ids(self) -> np.ndarray | None:
        return self.units.group_ids

    def check_no_training_rows(self) -> None:
        if self.has_training_rows:
            raise TrainingRowsError


def detect_leakage(
    table: Table | ChunkedTable,
    labels: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    reference: RowSketch | None = None,
) -> LeakageReport:
    """Find the rows of `table` that are related to each other or to a model's training rows.

    `labels` are class indices, negative where unknown. `groups` has a key for each row and disables the inference of
    groups. `reference` summarises the training rows, if `table` is meant to be new to a model.
    """
    table = InMemoryTable(table) if isinstance(table, Table) else table
    hashes = table.map_rows(hash_rows)
    findings: tuple[Finding, ...] = ()
    if groups is not None:
        units = SamplingUnits(_omit_if_unique(renumber_by_first_occurrence(groups)))
    elif reference is not None and len(np.unique(hashes)) < _MIN_ROWS and reference.has_excess_duplicates(hashes):
        findings = (Finding("duplicates", hashes),)
        units = SamplingUnits(renumber_by_first_occurrence(hashes), is_inferred=True)
    else:
        findings, units = _infer_units(table, hashes, np.full(len(hashes), -1) if labels is None else labels, reference)
    return LeakageReport(hashes, units, findings, reference is not None and reference.has_overlap(table, hashes))


def _omit_if_unique(group_ids: np.ndarray) -> np.ndarray | None:
    return group_ids if group_ids.max() + 1 < len(group_ids) else None


def _select_distinct_rows(keys: np.ndarray) -> np.ndarray:
    """Return the first row with each key, in a pseudo-random order."""
    return np.unique(mix_bits(keys), return_index=True)[1]


def _merge_findings(findings: list[Finding], n_rows: int) -> np.ndarray:
    first_rows = np.concatenate([find_first_rows(finding.keys) for finding in findings])
    return find_connected_groups(n_rows, np.tile(np.arange(n_rows), len(findings)), first_rows)


def _infer_units(
    table: ChunkedTable, hashes: np.ndarray, labels: np.ndarray, reference: RowSketch | None
) -> tuple[tuple[Finding, ...], SamplingUnits]:
    n_rows = len(hashes)
    if n_rows < _MIN_ROWS:
        return (), SamplingUnits()
    has_excess_duplicates = reference is not None and reference.has_excess_duplicates(hashes)
    first_row = table.select_rows(np.arange(1))
    column_mask = np.ones(first_row.values.shape[1], bool)
    # Copies may have record numbers of their own, so unique integers do not make rows different.
    id_columns = find_unique_integer_columns(table, _select_distinct_rows(np.arange(n_rows)))
    if 0 < len(id_columns) <= min(3, len(column_mask) - 1):
        column_mask[id_columns] = False
        hashes = table.map_rows(partial(hash_rows, column_mask=column_mask))

    findings = _find_similar_rows(table, first_row, hashes, labels, column_mask, has_excess_duplicates)
    known_keys = _merge_findings(findings, n_rows) if findings else hashes
    if (entity := find_entity_column(table, _select_distinct_rows(known_keys), labels)) is not None:
        findings.append(Finding("entity", entity.keys, entity.column, None, entity.n_candidates, entity.follows_label))
    group_ids = np.unique(hashes, return_inverse=True)[1]
    common_mask = _find_common_groups(np.bincount(group_ids), is_grouped=False)[group_ids]
    if findings:
        group_ids = _merge_findings(findings, n_rows)
        common_mask |= _find_common_groups(np.bincount(group_ids), is_grouped=True)[group_ids]
    elif common_mask.any() and _is_column_mode(table, common_mask, column_mask):
        return (), SamplingUnits()
    # As one group, a very common row would count once. Its copies are split as independent rows instead.
    group_ids = np.where(common_mask, n_rows + np.arange(n_rows), group_ids)
    return tuple(findings), SamplingUnits(
        _omit_if_unique(renumber_by_first_occurrence(group_ids)) if findings else None,
        common_mask if common_mask.any() else None,
        is_inferred=True,
        delta_fraction=1 / math.prod(finding.n_candidates for finding in findings),
    )


def _is_column_mode(table: ChunkedTable, common_mask: np.ndarray, column_mask: np.ndarray) -> bool:
    """Whether the common row's values are frequent in the other rows too, as the zeros of counts are.

    It is then the mode of the population, rather than a record that was copied.
    """
    other_rows = np.flatnonzero(~common_mask)
    sample = table.select_rows(np.append(common_mask.argmax(), other_rows[:: 1 + len(other_rows) // 500]))
    columns, values = select_dense_columns(sample)
    is_frequent = np.ones(len(column_mask), bool)
    is_frequent[columns] = (values[1:] == values[0]).mean(axis=0) >= _COMMON_ROW_FRACTION
    return bool(sample.values.ndim == 2 and is_frequent[column_mask].mean() >= 0.5)


def _find_common_groups(sizes: np.ndarray, is_grouped: bool) -> np.ndarray:
    """Return a mask of the groups that hold a large fraction of the rows, and far more than the other groups do."""
    is_large = sizes >= _COMMON_ROW_FRACTION * sizes.sum()
    other_sizes = sizes[~is_large]
    if len(other_sizes) < MIN_GROUPS:
        return np.zeros(len(sizes), bool)
    return is_large & (sizes >= _COMMON_ROW_FACTOR * (other_sizes.mean() if is_grouped else other_sizes.max()))


def _find_similar_rows(
    table: ChunkedTable,
    first_row: Table,
    hashes: np.ndarray,
    labels: np.ndarray,
    column_mask: np.ndarray,
    has_excess_duplicates: bool,
) -> list[Finding]:
    findings: list[Finding] = []
    rows = _select_distinct_rows(hashes)
    # One cluster per class is a separable table, and says nothing about how its rows were drawn.
    min_groups = max(MIN_GROUPS, 2 * (int(labels.max()) + 1))
    if len(rows) < min_groups:
        return findings
    is_duplicated = has_excess_duplicates or has_duplicates(table, hashes, column_mask)
    if len(rows) < len(hashes) and (class_index := find_oversampled_class(hashes, labels)) is not None:
        findings.append(Finding("oversampling", hashes, None, class_index, n_candidates=1 if is_duplicated else 2))
    elif is_duplicated:
        findings.append(Finding("duplicates", hashes))

    for column in first_row.texts:
        keys = find_similar_texts(table, column, rows, np.count_nonzero(column_mask) == 1)
        if keys is not None:
            findings.append(Finding("similar_texts", keys, column))
    if first_row.values.ndim > 2:
        return findings

    distinct_indices = np.empty(len(hashes), np.intp)
    distinct_indices[rows] = np.arange(len(rows))
    distinct_indices = distinct_indices[find_first_rows(hashes)] if len(rows) < len(hashes) else distinct_indices
    interpolation = find_interpolated_rows(table, rows, labels)
    if interpolation is not None:
        source_rows = interpolation.source_rows[rows][distinct_indices]
        findings.append(Finding("interpolation", source_rows, None, interpolation.class_index, n_candidates=2))
        return findings
    if (clustering := find_near_duplicates(table, rows, labels, column_mask, min_groups)) is not None:
        keys = clustering.cluster_ids[distinct_indices]
        class_index = find_oversampled_class(keys, labels)
        cause: Cause = "near_duplicates" if class_index is None else "oversampling"
        findings.append(Finding(cause, keys, None, class_index, clustering.n_candidates))
    return findings
