"""Kernels that choose bin edges and encode values as bin codes."""

import numpy as np

from optiboost.runtime.jit import inlined, kernel, subroutine
from optiboost.runtime.pointers import Pointer, get_pointer, offset_pointer

BLOCK_WIDTH = 8  # Number of columns whose one-byte codes are interleaved.
NARROW_BINS = 256  # Includes bin 0, for missing values.


@inlined
def _cap_count(count: float, target_size: float) -> float:
    return count if count < target_size else target_size


@subroutine
def _compute_target_bin_size(counts: Pointer, first: int, stop: int, n_bins: int) -> float:
    """Return the target row count of a bin, given that a value with a larger count occupies exactly one bin."""
    target_size = np.inf
    for _ in range(8):
        n_infrequent_rows = 0.0
        bins_left = n_bins
        for i in range(first, stop):
            bins_left -= counts[i] > target_size
            n_infrequent_rows += 0.0 if counts[i] > target_size else counts[i]
        previous = target_size
        target_size = n_infrequent_rows / (bins_left if bins_left > 1 else 1)
        if target_size == previous:
            break
    return target_size


@subroutine
def _merge_values(counts: Pointer, n_values: int, max_bins: int, is_bin_start: Pointer) -> None:
    """Mark which of a column's distinct values start a new bin, given how often each occurs."""
    for i in range(n_values):
        is_bin_start[i] = True
    if n_values <= max_bins:
        return
    # The minimum and maximum, which may be sentinel values such as -999, each get a separate bin.
    first = np.int64(max_bins >= 16)
    stop = n_values - first
    bins_left = max_bins - 2 * first
    target_size = _compute_target_bin_size(counts, first, stop, bins_left)
    remaining = 0.0
    for i in range(first, stop):
        remaining += _cap_count(counts[i], target_size)
    bin_size = _cap_count(counts[first], target_size)
    for i in range(first + 1, stop):
        size = _cap_count(counts[i], target_size)
        is_full = (
            bin_size + 0.5 * size > remaining / bins_left or counts[i] >= target_size or counts[i - 1] >= target_size
        )
        is_bin_start[i] = is_full and bins_left > 1
        if is_bin_start[i]:
            remaining -= bin_size
            bins_left -= 1
            bin_size = 0.0
        bin_size += size


@kernel
def bin_sorted_values(
    values: np.ndarray,
    repeats: np.ndarray,
    starts: np.ndarray,
    max_bins: int,
    bin_starts: np.ndarray,
    ranges: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
    is_bin_start: np.ndarray,
) -> None:
    """Fill `bin_starts`, `ranges` and `codes` as `choose_bins` returns them. The last two arrays are scratch space."""
    value = get_pointer(values)
    count = get_pointer(counts)
    bin_starts[0] = 0
    for column in range(len(starts) - 1):
        start = starts[column]
        stop = starts[column + 1]
        while stop > start and value[stop - 1] != value[stop - 1]:
            stop -= 1
            codes[stop] = 0
        n_values = 0
        previous = np.nan
        n_value_rows = 0.0
        for i in range(start, stop):
            is_new = value[i] != previous
            previous = value[i]
            n_values += is_new
            n_value_rows = (0.0 if is_new else n_value_rows) + (repeats[i] if len(repeats) else 1.0)
            count[n_values - 1] = n_value_rows
        _merge_values(count, n_values, max_bins, get_pointer(is_bin_start))
        column_ranges = offset_pointer(get_pointer(ranges), 2 * bin_starts[column])
        column_ranges[0] = np.inf
        column_ranges[1] = -np.inf
        n_values = code = 0
        previous = np.nan
        for i in range(start, stop):
            is_new = value[i] != previous
            previous = value[i]
            n_values += is_new
            if is_new & is_bin_start[n_values - 1]:
                code += 1
                column_ranges[2 * code] = value[i]
            column_ranges[2 * code + 1] = value[i]
            codes[i] = code
        bin_starts[column + 1] = bin_starts[column] + code + 1


@kernel
def encode_rows(
    values: np.ndarray,
    features: np.ndarray,
    bin_edges: np.ndarray,
    codes: np.ndarray,
    code_starts: np.ndarray,
    ranges: np.ndarray,
) -> None:
    """Write the bin of each value in the columns `features`, and extend the bin's (min, max) in `ranges` to it.

    A row of `bin_edges` has the minimum value of each bin: -inf for the first, and inf after the last.
    """
    n_rows, width = values.shape
    for j in range(len(features)):
        column = offset_pointer(get_pointer(values), features[j])
        column_edges = offset_pointer(get_pointer(bin_edges), j * NARROW_BINS)
        code = offset_pointer(get_pointer(codes), code_starts[j])
        column_ranges = offset_pointer(get_pointer(ranges), 2 * j * NARROW_BINS)
        last = n_rows - 1
        for row in range(0, n_rows, 4):  # Four interleaved binary searches hide the load latency.
            rows = (row, min(row + 1, last), min(row + 2, last), min(row + 3, last))
            x = (column[rows[0] * width], column[rows[1] * width], column[rows[2] * width], column[rows[3] * width])
            a = b = c = d = 0
            for level in range(8):
                step = NARROW_BINS >> (level + 1)
                a += step * (column_edges[a + step] <= x[0])
                b += step * (column_edges[b + step] <= x[1])
                c += step * (column_edges[c + step] <= x[2])
                d += step * (column_edges[d + step] <= x[3])
            for k in range(4):
                bin_index = (a, b, c, d)[k]  # All comparisons with NaN are false, so it is in bin 0.
                code[rows[k] * BLOCK_WIDTH] = bin_index
                column_ranges[2 * bin_index] = (
                    x[k] if x[k] < column_ranges[2 * bin_index] else column_ranges[2 * bin_index]
                )
                column_ranges[2 * bin_index + 1] = (
                    x[k] if x[k] > column_ranges[2 * bin_index + 1] else column_ranges[2 * bin_index + 1]
                )
