"""Placement of a fitted tree's thresholds between the bins, so that they disclose no training value."""

import numpy as np

from optiboost.learners.tree.binning.tables import BinnedTable

_GRID_BITS = 5  # The grid step is at most 1/16 of the distance from the threshold to the nearest bin.
_GRID_OFFSET = (5**0.5 - 1) / 2  # In steps. It is irrational, so no grid point is a round number.


def _make_search_keys(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """NumPy orders complex numbers lexicographically, so these sort by column and then by value."""
    keys = columns.astype(complex)
    keys.imag = values
    return keys


def place_thresholds(
    table: BinnedTable, columns: np.ndarray, thresholds: np.ndarray, round_to_grid: bool
) -> np.ndarray:
    """Return thresholds that route each node's training rows as `thresholds` do, and that lie in no bin's range.

    A threshold within a bin's range moves to the middle of the gap above it. If `round_to_grid` is set, every
    threshold is then rounded, since exact midpoints are linear equations from which the values can be solved.
    `columns` are indices into `table.features`.
    """
    if table.is_unbinned:
        return thresholds
    splits = np.flatnonzero(thresholds < np.inf)
    bin_min = table.bin_min.copy()
    bin_min[table.bin_starts[:-1]] = -np.inf  # The bin of the missing values.
    bin_keys = _make_search_keys(np.arange(len(table.features)).repeat(table.n_bins), bin_min)
    next_bins = bin_keys.searchsorted(_make_search_keys(columns[splits], thresholds[splits]), side="right")
    low, high = table.bin_max[next_bins - 1], bin_min[next_bins]
    placed = np.where(thresholds[splits] > low, thresholds[splits], 0.5 * low + 0.5 * high)
    if round_to_grid:
        with np.errstate(all="ignore"):
            step = np.ldexp(1.0, np.frexp(np.minimum(placed - low, high - placed))[1] - _GRID_BITS)
            rounded = (np.floor(placed / step) + _GRID_OFFSET) * step
        placed = np.where((low < rounded) & (rounded < high), rounded, placed)
    result = thresholds.copy()
    result[splits] = np.where(placed < high, placed, low)  # No float lies between two adjacent ones.
    return result
