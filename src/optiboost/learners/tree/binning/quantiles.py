"""The bins of numeric columns, for tables of every layout."""

from typing import NamedTuple

import numpy as np

from optiboost.learners.tree.kernels.bins import bin_sorted_values


class Bins(NamedTuple):
    starts: np.ndarray  # where each column's bins start in `ranges`
    ranges: np.ndarray  # bins × (min, max), with (inf, -inf) for missing values
    codes: np.ndarray  # the bin of each value, within its column


def choose_bins(values: np.ndarray, starts: np.ndarray, max_bins: int, repeats: np.ndarray | None = None) -> Bins:
    """Return up to `max_bins` bins of about equal size for each column, and one for its missing values.

    Column j is `values[starts[j] : starts[j + 1]]`, sorted with NaN last. `repeats` is the row count of each value,
    and defaults to one.
    """
    lengths = np.diff(starts)
    max_length = lengths.max(initial=0)
    bin_starts = np.empty(len(starts), np.int64)
    ranges = np.empty(((1 + np.minimum(lengths, max_bins)).sum(), 2))
    codes = np.empty(len(values), np.int32)
    repeats = np.empty(0) if repeats is None else repeats
    scratch = np.empty(max_length), np.empty(max_length, bool)
    bin_sorted_values(values, repeats, starts.astype(np.int64), max_bins, bin_starts, ranges, codes, *scratch)
    return Bins(bin_starts, ranges[: bin_starts[-1]], codes)
