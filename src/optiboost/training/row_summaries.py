"""What a model stores about its training rows, to check later rows for overlap and for drift."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from optiboost.data.encoding import Encoder
from optiboost.data.table import Table
from optiboost.leakage.chunked_table import ChunkedTable, InMemoryTable
from optiboost.leakage.distribution_summary import MAX_SAMPLE_ROWS, DistributionSummary, sample_row_indices
from optiboost.leakage.training_overlap import GroupSketch, RowSketch


class RowSummaries(NamedTuple):
    row_sketch: RowSketch
    group_sketch: GroupSketch | None = None
    distribution: DistributionSummary | None = None


def list_used_columns(encoder: Encoder) -> np.ndarray:
    """Return the encoded columns that a model can use."""
    is_used = np.ones(encoder.n_encoded_columns, bool)
    is_used[[column for column, column_type in encoder.types.items() if column_type.is_left_out]] = False
    is_used[list(encoder.id_columns)] = False
    return np.flatnonzero(is_used)


def summarise_training_rows(
    encoder: Encoder,
    table: Table | ChunkedTable,
    is_weighted: np.ndarray,
    hashes: np.ndarray,
    groups: ArrayLike | None,
    group_ids: np.ndarray | None,
) -> RowSummaries:
    """Summarise the rows of non-zero weight, which are all that a `ChunkedTable`, `hashes` and `group_ids` cover."""
    if isinstance(table, Table):
        if table.values.ndim > 2:
            return RowSummaries(RowSketch.from_hashes(hashes))
        table = InMemoryTable(table if is_weighted.all() else table.select_rows(np.flatnonzero(is_weighted)))
    columns = list_used_columns(encoder)
    sample_rows = sample_row_indices(len(hashes), MAX_SAMPLE_ROWS)
    sample = table.select_rows(sample_rows)
    return RowSummaries(
        RowSketch.from_table(table, hashes, sample, sample_rows, columns),
        None if groups is None else GroupSketch.from_groups(np.asarray(groups).ravel()[is_weighted]),
        DistributionSummary.from_sample(sample, columns, len(hashes), group_ids),
    )
