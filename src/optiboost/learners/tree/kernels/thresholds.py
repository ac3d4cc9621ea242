"""Splitting a numeric column at a threshold, from its `ColumnHistogram`."""

import numpy as np

from optiboost.learners.tree.kernels.gains import is_better_gain, scan_splits, select_split
from optiboost.learners.tree.kernels.workspace import Columns, Workspace
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import Pointer, offset_pointer


@inlined
def interpolate_threshold(columns: Columns, first_bin: int, last_bin: int, fraction: float) -> float:
    return (1.0 - fraction) * columns.bin_max[first_bin] + fraction * columns.bin_min[last_bin]


@inlined
def _find_split_index(bins: Pointer, bin_min: Pointer, first: int, stop: int, threshold: float) -> int:
    """Return the split in `first` to `stop - 1` after the last bin whose minimum is at most `threshold`."""
    count = stop - first
    while count > 1:
        half = count >> 1
        first += half * (bin_min[bins[first + half - 1]] <= threshold)
        count -= half
    return first


@subroutine
def try_thresholds(w: Workspace, node: int, column: int, n_bins: int, n_classes: int, fraction: float) -> None:
    """Update the node's split if a threshold has a higher gain, trying missing values on either side.

    With random splits, the only threshold is at `fraction` of the range of the node's values.
    """
    split = w.nodes.records[node]
    bins = w.column_histogram.bins
    start = w.columns.bin_starts[column]
    bin_min = offset_pointer(w.columns.bin_min, start)
    bin_max = offset_pointer(w.columns.bin_max, start)
    n_missing = np.int64(bins[0] == 0)
    first = n_missing + 1
    stop = n_bins
    random_threshold = np.nan
    is_random = w.rules.random_splits and first < stop
    if is_random:
        random_threshold = interpolate_threshold(w.columns, start + bins[n_missing], start + bins[n_bins - 1], fraction)
        first = _find_split_index(bins, bin_min, first, stop, random_threshold)
        stop = first + 1
    for missing_right in range(n_missing + 1):
        if missing_right and not is_random:
            stop += 1  # One more split separates the missing values from all other values.
        gain = scan_splits(w, w.column_histogram.prefix_sums, n_classes, missing_right, first, stop)
        if not is_better_gain(w, node, gain):
            continue
        split_index = select_split(w, node, w.column_histogram.prefix_sums, n_classes, missing_right, first, gain)
        split.column = column
        split.gain = gain
        split.set_size = 0
        split.missing_right = missing_right if n_missing else -1
        if split_index == n_bins:
            split.split_bin = w.columns.bin_starts[column + 1] - start - 1
            split.threshold = np.inf
        else:
            left_max = bin_max[bins[split_index - 1]]
            right_min = bin_min[bins[split_index]]
            threshold = random_threshold if random_threshold >= left_max else 0.5 * left_max + 0.5 * right_min
            split.split_bin = bins[split_index - 1]
            split.threshold = threshold if threshold < right_min else left_max
