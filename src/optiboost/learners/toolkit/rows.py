"""Tables of a sample's rows. A small sample has a single table, so that all learners share its cached results."""

from collections.abc import Iterator

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.sample import TrainingSample
from optiboost.runtime.chunks import make_chunk_slices

CHUNK_ROW_COUNT = 20_000


def subsample_indices(n_rows: int, max_rows: int) -> np.ndarray:
    """Draw at most `max_rows` distinct indices below `n_rows`, in ascending order."""
    if n_rows <= max_rows:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, max_rows, replace=False))


def subsample_rows(sample: TrainingSample, max_rows: int) -> tuple[np.ndarray, Table]:
    """Return at most `max_rows` indices into `sample`, and the table of those rows."""
    indices = subsample_indices(len(sample), max_rows)

    def build_table() -> Table:
        return sample.table.select_rows(sample.rows[indices]).to_row_major()

    is_cached = sample.table.texts and len(indices) <= CHUNK_ROW_COUNT
    return indices, sample.cache.get_or_compute(("rows", len(indices)), build_table) if is_cached else build_table()


def iter_sample_chunks(sample: TrainingSample) -> Iterator[tuple[slice, Table]]:
    """Yield consecutive slices of `sample`, each with the table of its rows."""
    for chunk in make_chunk_slices(len(sample), 1, CHUNK_ROW_COUNT):
        sample.monitor.advance()
        is_single_chunk = len(sample) <= CHUNK_ROW_COUNT
        yield (
            chunk,
            subsample_rows(sample, CHUNK_ROW_COUNT)[1]
            if is_single_chunk
            else sample.table.select_rows(sample.rows[chunk]),
        )
