"""The preparation of related training rows: their groups, the columns that number them, and the warnings."""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from optiboost.bounds.sampling_units import SamplingUnits
from optiboost.data.encoding import Encoder
from optiboost.data.errors import warn_at_caller
from optiboost.data.sample_groups import encode_groups, renumber_by_first_occurrence
from optiboost.data.table import Table
from optiboost.leakage.chunked_table import ChunkedTable, InMemoryTable
from optiboost.leakage.columns import find_record_number_columns, warn_about_record_numbers
from optiboost.leakage.detection import LeakageReport, detect_leakage
from optiboost.leakage.findings import format_causes
from optiboost.leakage.row_hashes import hash_rows
from optiboost.training.targets import Targets


class RelatedRowsWarning(UserWarning):
    """The rows do not appear to be independent, so `fit` inferred groups of related rows.

    Pass `groups` to `fit` to say which rows are related, or set `independent_rows=True` if none are.
    """


@dataclass(frozen=True)
class GroupStructure:
    """Its arrays cover the rows of non-zero weight."""

    units: SamplingUnits = field(default_factory=SamplingUnits)
    source_rows: np.ndarray | None = None  # the row of the same group whose values each row trains with
    id_columns: tuple[int, ...] = ()  # Training and prediction read them as 0.
    cause: str | None = None  # why groups were inferred

    @property
    def has_inferred_groups(self) -> bool:
        return self.units.is_inferred and self.units.group_ids is not None


class RowInspection(NamedTuple):
    hashes: np.ndarray  # of the rows of non-zero weight, as the fitted encoder will encode them
    group_structure: GroupStructure


def read_group_structure(groups: ArrayLike, targets: Targets) -> GroupStructure:
    group_ids = renumber_by_first_occurrence(encode_groups(groups, len(targets.labels))[~targets.zero_weight_mask])
    return GroupStructure(SamplingUnits(group_ids if group_ids.max() + 1 < len(group_ids) else None))


def inspect_training_rows(
    encoder: Encoder,
    table: Table | ChunkedTable,
    targets: Targets,
    groups: ArrayLike | None,
    independent_rows: bool,
    id_columns: tuple[int, ...] | None,
) -> RowInspection:
    """Inspect the rows of non-zero weight, which are all that a `ChunkedTable` has. None detects the `id_columns`."""
    if independent_rows and groups is not None:
        raise ValueError("groups cannot be passed with independent_rows=True, which declares that there are none.")
    is_weighted = ~targets.zero_weight_mask
    if isinstance(table, Table):
        table = InMemoryTable(table if is_weighted.all() else table.select_rows(np.flatnonzero(is_weighted)))
    group_ids = None if groups is None else encode_groups(groups, len(is_weighted))[is_weighted]
    report = detect_leakage(
        table, targets.labels[is_weighted], np.arange(len(table)) if independent_rows else group_ids
    )
    if id_columns is None:
        id_columns = _find_id_columns(encoder, table, report)
        warn_about_record_numbers(encoder, id_columns)
    hashes = report.row_hashes
    if id_columns:
        hashes = table.map_rows(partial(hash_rows, column_mask=~np.isin(range(encoder.n_encoded_columns), id_columns)))
    if report.units.group_ids is None or not report.findings:
        return RowInspection(hashes, GroupStructure(report.units, id_columns=id_columns))

    cause = format_causes(report.findings, encoder, targets.classes)
    source_rows = next((finding.keys for finding in report.findings if finding.cause == "interpolation"), None)
    if source_rows is not None:
        # A very common row is split among groups, and its interpolations with it.
        is_in_source_group = report.units.group_ids[source_rows] == report.units.group_ids
        source_rows = np.where(is_in_source_group, source_rows, np.arange(len(source_rows)))
    warn_at_caller(_format_warning(cause, report, source_rows is not None), RelatedRowsWarning)
    return RowInspection(hashes, GroupStructure(report.units, source_rows, id_columns, cause))


def _find_id_columns(encoder: Encoder, table: ChunkedTable, report: LeakageReport) -> tuple[int, ...]:
    """Return the numeric columns that number the rows or their groups."""
    columns = set(find_record_number_columns(table, np.arange(len(table)), encoder))
    if report.group_ids is not None:
        first_rows = np.unique(report.group_ids, return_index=True)[1]
        # An entity's ID is useful for known entities, and is harmless for new ones unless it follows the label.
        columns |= set(find_record_number_columns(table, first_rows, encoder)) - {
            finding.column for finding in report.findings if not finding.follows_label
        }
    return tuple(sorted(columns)) if len(columns) < encoder.n_columns else ()


def _format_warning(cause: str, report: LeakageReport, is_interpolated: bool) -> str:
    assert report.group_ids is not None
    sentences = [
        f"The rows are not independent: {cause}.",
        f"The {len(report.group_ids):,} rows were split and evaluated as {report.group_ids.max() + 1:,} groups.",
    ]
    if is_interpolated:
        sentences.append("Each interpolated row trains as a copy of a row that it came from.")
    if any(finding.is_oversampling for finding in report.findings):
        sentences.append('Pass the original rows with class_weight="balanced" (--class-weight balanced) instead.')
    else:
        sentences.append("To name the groups, pass groups= (--group).")
    return " ".join([*sentences, "If the rows are independent, set independent_rows=True (--independent-rows)."])


def prepare_table(table: Table, targets: Targets, group_structure: GroupStructure) -> Table:
    """Return the table to train on."""
    if group_structure.source_rows is not None:
        table = table.select_rows(get_table_source_rows(targets, group_structure.source_rows))
    return table.clear_columns(group_structure.id_columns)


def get_table_source_rows(targets: Targets, source_rows: np.ndarray) -> np.ndarray:
    """Extend `source_rows` to the rows of weight zero."""
    rows = np.arange(len(targets.labels))
    weighted_rows = rows[~targets.zero_weight_mask]
    rows[weighted_rows] = weighted_rows[source_rows]
    return rows
