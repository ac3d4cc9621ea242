"""Tests that tell duplicated rows from independent rows that are equal by coincidence."""

from functools import partial

import numpy as np

from optiboost.leakage.chunked_table import ChunkedTable
from optiboost.leakage.row_hashes import hash_rows, mix_bits

MIN_GROUPS = 10  # Fewer clusters of rows are the structure of a population, rather than repeated draws from it.
MIN_DUPLICATE_FRACTION = 0.03
_MIN_REPLICATED_ROWS = 25
_MAX_SINGLETON_RATIO = 0.5
_MAX_P_VALUE = 1e-5


def has_duplicates(table: ChunkedTable, hashes: np.ndarray, column_mask: np.ndarray) -> bool:
    """Whether the rows that are equal in `column_mask` are too many to be coincidences.

    Where rows coincide, many more rows coincide in all but a quarter of the columns. So a repeated row without
    such a neighbour is much rarer than a single row with exactly one, unless the repeats are copies.
    """
    _, first_rows, counts = np.unique(hashes, return_index=True, return_counts=True)
    if not MIN_GROUPS <= len(counts) <= (1 - MIN_DUPLICATE_FRACTION) * len(hashes):
        return False
    if len(counts) >= _MIN_REPLICATED_ROWS and np.gcd.reduce(counts) > 1:
        return True
    quarters = (column_mask.cumsum() - 1) % 4
    n_neighbours = np.zeros(len(counts))
    for quarter in range(min(4, int(column_mask.sum()))):
        partial_hashes = table.map_rows(partial(hash_rows, column_mask=column_mask & (quarters != quarter)))
        cell_indices = np.unique(partial_hashes[first_rows], return_inverse=True)[1]
        n_neighbours += np.bincount(cell_indices, counts)[cell_indices] - counts
    isolated_counts = counts[(n_neighbours == 0) & (counts > 1)]
    n_single_neighbours = int(np.count_nonzero((n_neighbours == 1) & (counts == 1)))
    return len(isolated_counts) >= MIN_GROUPS and int((isolated_counts - 1).sum()) >= n_single_neighbours


def find_oversampled_class(keys: np.ndarray, labels: np.ndarray) -> int | None:
    """Return a class whose distinct rows are repeated far more often than another class's, or None.

    Rows with equal `keys` are duplicates. A large class has more coincidences, so classes are compared at equal size.
    """
    from scipy.special import bdtr

    is_labelled = labels >= 0
    keys, labels = keys[is_labelled], labels[is_labelled]
    _, first_rows, counts = np.unique(keys.astype(np.uint64) + mix_bits(labels), return_index=True, return_counts=True)
    if len(labels) - len(counts) < MIN_GROUPS:
        return None
    n_distinct = np.bincount(labels[first_rows])
    reference_counts = counts[labels[first_rows] == n_distinct.argmax()]
    for class_index in np.flatnonzero(n_distinct >= MIN_GROUPS).tolist():
        class_counts = counts[labels[first_rows] == class_index]
        size = min(class_counts.sum(), reference_counts.sum())
        fraction, n_rows = _estimate_singleton_fraction(class_counts, size)
        reference_fraction = _estimate_singleton_fraction(reference_counts, size)[0]
        if (
            fraction <= _MAX_SINGLETON_RATIO * reference_fraction
            and bdtr(fraction * n_rows, round(n_rows), reference_fraction) < _MAX_P_VALUE
        ):
            return class_index
    return None


def _estimate_singleton_fraction(counts: np.ndarray, size: int) -> tuple[float, float]:
    """Return the expected fraction of distinct rows that occur once in a sample of `size`, and their expected count."""
    rate = size / counts.sum()
    n_distinct = float((1 - (1 - rate) ** counts).sum())
    return float((counts * rate * (1 - rate) ** (counts - 1)).sum()) / n_distinct, n_distinct
