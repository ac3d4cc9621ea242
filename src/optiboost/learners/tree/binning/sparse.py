"""Binning a sparse table without making it dense."""

import numpy as np
from scipy import sparse

from optiboost.learners.tree.binning.quantiles import choose_bins
from optiboost.learners.tree.binning.tables import SparseBins


def _sort_by_column_and_value(values: np.ndarray, columns: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices that sort the entries by column and value, and the start of each column in that order."""
    by_value = np.argsort(values)
    # SciPy's conversion to columns is a stable counting sort, several times faster than NumPy's sort.
    by_column = sparse.csr_array((by_value, columns[by_value], [0, len(values)]), (1, n_columns)).tocsc()
    return by_column.data, by_column.indptr


def bin_sparse(entries: sparse.coo_array, max_bins: int) -> SparseBins:
    n_stored = np.bincount(entries.col, minlength=entries.shape[1])
    features = np.flatnonzero(n_stored)
    n_zeros = entries.shape[0] - n_stored[features]
    column_of_feature = (n_stored > 0).cumsum() - 1

    # One extra entry per column represents all of its zeros.
    with_zeros = np.flatnonzero(n_zeros)
    values = np.concatenate([entries.data, np.zeros(len(with_zeros))], dtype=float)
    columns = np.concatenate([column_of_feature[entries.col], with_zeros], dtype=np.int32)
    order, starts = _sort_by_column_and_value(values, columns, len(features))
    is_extra = order >= entries.nnz
    repeats = np.ones(len(order))
    repeats[is_extra] = n_zeros[with_zeros]

    bins = choose_bins(values[order], starts, max_bins, repeats)
    zero_bins = np.zeros(len(features), np.int32)
    zero_bins[with_zeros] = bins.codes[is_extra]
    stored = order[~is_extra]
    return SparseBins(
        features=features,
        categorical=np.zeros(len(features), bool),
        bin_starts=bins.starts,
        bin_min=bins.ranges[:, 0].copy(),
        bin_max=bins.ranges[:, 1].copy(),
        entry_rows=entries.row[stored].astype(np.int32),
        entry_columns=columns[stored],
        entry_codes=bins.codes[~is_extra],
        zero_bins=zero_bins,
    )
