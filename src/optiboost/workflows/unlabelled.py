"""Tightening the certificate with unlabelled rows, in `train` and `predict`."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from optiboost.bounds.error_bounds import Disagreements
from optiboost.data.sample_groups import renumber_by_first_occurrence
from optiboost.data.table import Table
from optiboost.evaluation.training_metadata import TrainingMetadata
from optiboost.leakage.row_hashes import hash_rows
from optiboost.leakage.training_overlap import TrainingRowsError
from optiboost.model.unlabelled import DisagreementCounter
from optiboost.serialization.table_model import TableModel
from optiboost.tables import Chunk, TableError, TrainingTable
from optiboost.workflows.inputs import DataFile, Monitor, iter_file_chunks

# Fewer rows would only consume a fraction of δ. Deciding by the row count, never by the bound, keeps the bound valid.
MIN_UNLABELLED_ROWS = 50


class _SourceDisagreements(NamedTuple):
    disagreements: Disagreements
    overlaps_other_source: bool  # Whether this source shares a row or a group with the other source.


class _DisagreementCounter:
    """Counts disagreements on each source of unlabelled rows, excluding rows related to a training row."""

    def __init__(self, model: TableModel, training_table: TrainingTable, monitor: Monitor) -> None:
        self._model = model
        self._monitor = monitor
        self._has_group_column = training_table.groups is not None
        self._is_grouped = self._has_group_column or model.fitted.ensemble.row_order.groups_are_inferred
        self._training_keys = (
            self.compute_key_set(Chunk(training_table.columns, groups=training_table.groups))
            if self._is_grouped
            else set()
        )

    def _compute_group_keys(self, chunk: Chunk, table: Table | None = None) -> list[object]:
        """Return a key that is equal for related rows: the group value, or else the row hash."""
        if chunk.groups is not None:
            return chunk.groups.tolist()
        return hash_rows(self._model.encode_columns(chunk.columns) if table is None else table).tolist()

    def compute_key_set(self, chunk: Chunk) -> set[object]:
        return set(self._compute_group_keys(chunk))

    def count_source(
        self, chunks: Iterable[Chunk], source_name: str, other_keys: set[object]
    ) -> _SourceDisagreements | None:
        accumulator = DisagreementCounter(self._model.fitted, self._is_grouped)
        group_keys = []
        n_read = 0
        n_independent = 0
        overlaps_other_source = False
        with self._monitor.track_progress("Tightening the bound") as update_progress:
            for chunk in chunks:
                update_progress(len(chunk))
                n_read += len(chunk)
                table = self._model.encode_columns(chunk.columns)
                keys = self._compute_group_keys(chunk, table)
                overlaps_other_source = overlaps_other_source or not other_keys.isdisjoint(keys)
                if self._is_grouped:
                    independent_indices = [
                        row for row, key in enumerate(keys) if key is not None and key not in self._training_keys
                    ]
                    table = table.select_rows(np.array(independent_indices, np.intp))
                    group_keys += [keys[row] for row in independent_indices]
                if len(table):
                    accumulator.predict_and_count(table, self._model.n_jobs)
                    n_independent += len(table)
        if n_independent < n_read:
            self._monitor.log_diagnostic(
                f"the certificate excludes {n_read - n_independent:,} of {source_name}, "
                f"which may be related to training rows"
            )
        if not n_independent:
            return None
        group_ids = renumber_by_first_occurrence(np.array(group_keys)) if self._has_group_column else None
        try:
            disagreements = accumulator.compute_disagreements(group_ids)
        except TrainingRowsError:
            self._monitor.log_diagnostic(
                f"the certificate does not use {source_name}, since many of them are duplicates of training rows"
            )
            return None
        if disagreements.size < n_independent and self._model.fitted.ensemble.row_order.group_ids is None:
            self._monitor.log_diagnostic(
                f"the certificate does not use {source_name}, since they come in groups and the training rows do not"
            )
            return None
        if disagreements.drift is not None:
            self._monitor.log_diagnostic(
                f"{source_name} {accumulator.compare_rows().format_difference()}, so no unlabelled rows tighten the "
                "certificate, and neither it nor the out-of-bag error applies to rows like them"
            )
        return _SourceDisagreements(disagreements, overlaps_other_source)


def _merge_disagreements(sources: list[_SourceDisagreements]) -> Disagreements:
    """Merge the sources' counts. If they overlap, use only the larger source, so that no row counts twice.

    Drift in one source rejects both, since a choice between the sources would cost δ.
    """
    counts = [source.disagreements for source in sources]
    drift = next((source_counts.drift for source_counts in counts if source_counts.drift), None)
    if any(source.overlaps_other_source for source in sources):
        return max(counts, key=lambda source_counts: source_counts.size)._replace(drift=drift)
    sizes = [source_counts.size for source_counts in counts]
    rates = np.average([source_counts.rates for source_counts in counts], axis=0, weights=sizes)
    return Disagreements(tuple(rates.tolist()), sum(sizes), drift)


def _read_unlabelled_rows(training_table: TrainingTable, monitor: Monitor) -> Chunk | None:
    if not training_table.skipped:
        return None
    try:
        return training_table.unlabelled()
    except TableError as error:
        monitor.log_diagnostic(f"the certificate does not use the rows without a label: {error}")
        return None


def open_unlabelled_file(
    training_table: TrainingTable, data: DataFile, group_column: str | None, monitor: Monitor
) -> Iterable[Chunk]:
    """Open the file of `--unlabelled` eagerly, so that an invalid file is rejected before training.

    If `group_column` is set, the file must contain that column.
    """
    chunks = iter_file_chunks(data, training_table.layout, monitor, group=group_column)
    first_chunk = next(chunks, None)
    if first_chunk is None:
        raise ValueError("the file of --unlabelled has no rows")
    if group_column is not None and first_chunk.groups is None:
        raise ValueError(f"the file of --unlabelled needs the column of --group, {group_column!r}")
    return chain([first_chunk], chunks)


def count_disagreements(
    model: TableModel, training_table: TrainingTable, file_chunks: Iterable[Chunk] | None, monitor: Monitor
) -> Disagreements | None:
    """Count disagreements on the unlabelled rows of `training_table` and on `file_chunks` (`--unlabelled`).

    Log a diagnostic for unusable rows. Return None if too few are usable, or if the model has no certificate.
    """
    if not model.fitted.can_use_unlabelled_rows:
        if file_chunks is not None:
            monitor.log_diagnostic("--unlabelled was not used, since this model has no certificate")
        return None
    unlabelled_rows = _read_unlabelled_rows(training_table, monitor)
    if unlabelled_rows is None and file_chunks is None:
        return None
    counter = _DisagreementCounter(model, training_table, monitor)
    sources = []
    if unlabelled_rows is not None:
        sources.append(counter.count_source([unlabelled_rows], "the rows without a label", set()))
    if file_chunks is not None:
        other_keys = set() if unlabelled_rows is None else counter.compute_key_set(unlabelled_rows) - {None}
        sources.append(counter.count_source(file_chunks, "the rows of --unlabelled", other_keys))
    usable_sources = [source for source in sources if source is not None]
    disagreements = _merge_disagreements(usable_sources) if usable_sources else None
    if disagreements is None or disagreements.size >= MIN_UNLABELLED_ROWS:
        return disagreements
    if file_chunks is not None:
        monitor.log_diagnostic(
            f"--unlabelled was not used, since the certificate gains nothing from "
            f"under {MIN_UNLABELLED_ROWS} unrelated rows"
        )
    return None


def create_prediction_counter(model: TableModel) -> DisagreementCounter | None:
    """Return a disagreement counter for the rows of `predict`, or None if they cannot give a bound.

    A model trained on grouped rows needs rows of unseen groups, but its file cannot identify every training group.
    """
    ensemble = model.fitted.ensemble
    if not model.fitted.can_use_unlabelled_rows or ensemble.row_order.group_ids is not None:
        return None
    training_metadata = TrainingMetadata.from_model(model.fitted)
    return None if training_metadata and training_metadata.group_column else DisagreementCounter(model.fitted)
