"""A voter group's rows as bin indices, called codes.

Bin 0 of every column holds its missing values. The other bins of a numeric column are in ascending order, and each
stores its minimum and maximum value, so trees can use real-valued thresholds. A category has a bin if it is frequent
enough in the voter group; rarer ones count as missing, so an identifier column is empty. Columns that cannot be split
are excluded.
"""

from dataclasses import replace

from optiboost.learners.sample import TrainingSample
from optiboost.learners.tree.binning.dense import bin_dense
from optiboost.learners.tree.binning.sparse import bin_sparse
from optiboost.learners.tree.binning.tables import BinnedTable

_MIN_DENSITY_FOR_DENSE = 1 / 8  # From this density, one byte per cell uses less memory than the sparse entries.


def get_binned_table(sample: TrainingSample, max_bins: int | None) -> BinnedTable:
    """Return the sample's binned table, which is computed once and cached for all voters of the voter group."""
    return sample.cache.get_or_compute(
        ("bins", max_bins), lambda: replace(_bin_sample(sample, max_bins or len(sample)), is_unbinned=max_bins is None)
    )


def _bin_sample(sample: TrainingSample, max_bins: int) -> BinnedTable:
    if sample.table.is_sparse:
        rows = sample.table.values[sample.rows]
        if rows.nnz < _MIN_DENSITY_FOR_DENSE * rows.shape[0] * rows.shape[1]:
            return bin_sparse(rows.tocoo(), max_bins)
    return bin_dense(sample, max_bins)
