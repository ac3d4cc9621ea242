"""Upper bounds on the gains of up to eight narrow columns from any blocks, in a small node.

The columns' codes are interleaved and renumbered into as few bins as possible, since the cost of a histogram in a
small node is proportional to its bin count.
"""

import numpy as np

from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH, NARROW_BINS
from optiboost.learners.tree.kernels.bounds import (
    CONSTANT_COLUMN_BOUND,
    compute_category_set_bounds,
    compute_threshold_bounds,
)
from optiboost.learners.tree.kernels.histograms import clear_cells
from optiboost.learners.tree.kernels.partition import count_rows, get_segment
from optiboost.learners.tree.kernels.thresholds import interpolate_threshold
from optiboost.learners.tree.kernels.workspace import ScreeningScratch, Workspace
from optiboost.runtime.jit import subroutine
from optiboost.runtime.pointers import offset_pointer
from optiboost.runtime.vectors import load, maximum, minimum, splat, store, where

MIN_SCREENED_COLUMNS = 5  # Fewer columns are faster to evaluate individually.
MAX_SCREENED_ROWS = 2048
MAX_SCREENED_CLASSES = 64
_COMPARISONS_PER_BIN = 10  # Each bin of each class costs about as much as this many comparisons.


@subroutine
def _gather_codes(w: Workspace, node: int, n_columns: int) -> None:
    scratch = w.screening
    starts = scratch.code_starts
    for lane in range(BLOCK_WIDTH):
        starts[lane] = w.columns.code_starts[
            w.split_scratch.candidates[scratch.candidate_indices[lane if lane < n_columns else 0]]
        ]
    n_rows = 0
    for shard in range(w.partition.n_shards):
        span = get_segment(w.partition, node, shard)
        for i in range(span[0], span[1]):
            scratch.rows[n_rows] = w.partition.rows[i]
            row_codes = offset_pointer(w.columns.codes, w.partition.rows[i] * BLOCK_WIDTH)
            for lane in range(BLOCK_WIDTH):
                offset_pointer(scratch.codes, n_rows * BLOCK_WIDTH)[lane] = row_codes[starts[lane]]
            n_rows += 1


@subroutine
def rank_codes(scratch: ScreeningScratch, n_rows: int) -> None:
    """Renumber into `n_rows + 1` bins, keeping their order, with missing values still in bin 0."""
    zero = splat(np.int32(0))
    one = splat(np.int32(1))
    size = n_rows * BLOCK_WIDTH
    for offset in range(0, size, BLOCK_WIDTH):
        store(scratch.code_buffer, offset, load(scratch.codes, offset))
    for offset in range(0, size, BLOCK_WIDTH):
        code = load(scratch.code_buffer, offset)
        rank = minimum(code, one)
        for other in range(0, size, BLOCK_WIDTH):
            rank = rank + where(code > load(scratch.code_buffer, other), one, zero)
        store(scratch.codes, offset, rank)


@subroutine
def _threshold_codes(w: Workspace, n_rows: int, n_columns: int) -> None:
    """Renumber each numeric column into missing, left of its random threshold, and right of it."""
    scratch = w.screening
    zero = last = splat(np.int32(0))
    one = splat(np.int32(1))
    first = splat(np.int32(NARROW_BINS))
    for offset in range(0, n_rows * BLOCK_WIDTH, BLOCK_WIDTH):
        code = load(scratch.codes, offset)
        first = minimum(first, where(code > zero, code, splat(np.int32(NARROW_BINS))))
        last = maximum(last, code)
    split_bins = scratch.code_buffer
    last_bins = offset_pointer(split_bins, BLOCK_WIDTH)
    store(split_bins, 0, minimum(first, last))
    store(last_bins, 0, last)
    for lane in range(n_columns):
        candidate_index = scratch.candidate_indices[lane]
        start = w.columns.bin_starts[w.split_scratch.candidates[candidate_index]]
        scratch.bin_starts[lane] = start
        fraction = w.split_scratch.threshold_fractions[candidate_index]
        scratch.thresholds[lane] = interpolate_threshold(
            w.columns, start + split_bins[lane], start + last_bins[lane], fraction
        )
    for level in range(8):  # A binary search in every lane at once.
        for lane in range(n_columns):
            next_bin = split_bins[lane] + (NARROW_BINS >> (level + 1))
            is_inside = next_bin < last_bins[lane]
            bin_min = w.columns.bin_min[scratch.bin_starts[lane] + next_bin * is_inside]
            split_bins[lane] += (NARROW_BINS >> (level + 1)) * (is_inside & (bin_min <= scratch.thresholds[lane]))
    split_bin = load(split_bins, 0)
    has_sets = load(scratch.has_sets, 0) > zero
    for offset in range(0, n_rows * BLOCK_WIDTH, BLOCK_WIDTH):
        code = load(scratch.codes, offset)
        store(scratch.codes, offset, where(has_sets, code, minimum(code, one) + where(code > split_bin, one, zero)))


@subroutine
def _fill_histogram(w: Workspace, n_rows: int, n_classes: int, size: int) -> None:
    scratch = w.screening
    width = w.examples.width
    clear_cells(scratch.histogram, n_classes * size)
    for k in range(width):
        for i in range(n_rows):
            row = scratch.rows[i]
            weight = w.examples.quantized_weights[row * width + k]
            class_index = w.column_histogram.class_indices[w.examples.labels[row]] if width == 1 else k
            histogram = offset_pointer(scratch.histogram, class_index * size)
            code = offset_pointer(scratch.codes, i * BLOCK_WIDTH)
            for lane in range(BLOCK_WIDTH):
                offset_pointer(histogram, lane)[code[lane] * BLOCK_WIDTH] += weight


@subroutine
def screen_columns(w: Workspace, node: int, n_columns: int, n_classes: int) -> None:
    """Set `SplitScratch.bounds` at `ScreeningScratch.candidate_indices`. With random splits, the bounds are exact."""
    scratch = w.screening
    n_rows = count_rows(w.partition, node, w.partition.n_shards)
    n_bins = 3
    any_sets = False
    store(scratch.has_sets, 0, splat(np.int32(0)))
    for lane in range(n_columns):
        column = w.split_scratch.candidates[scratch.candidate_indices[lane]]
        n_codes = w.columns.bin_starts[column + 1] - w.columns.bin_starts[column]
        scratch.has_sets[lane] = w.columns.has_sets[column]
        any_sets |= w.columns.has_sets[column] != 0
        n_bins = n_codes if (n_codes > n_bins) & (w.columns.has_sets[column] | (not w.rules.random_splits)) else n_bins
    _gather_codes(w, node, n_columns)
    if w.rules.random_splits:
        _threshold_codes(w, n_rows, n_columns)
    if n_rows * n_rows < _COMPARISONS_PER_BIN * (1 + n_classes) * (n_bins - n_rows - 1):
        rank_codes(scratch, n_rows)
        n_bins = n_rows + 1
    size = n_bins * BLOCK_WIDTH
    _fill_histogram(w, n_rows, n_classes, size)
    totals = w.column_histogram.totals
    bounds = compute_threshold_bounds(
        w.rules, scratch.histogram, size, totals, n_classes, n_columns, w.histograms.scratch
    )
    if any_sets:
        set_gain_bounds = where(
            bounds > splat(CONSTANT_COLUMN_BOUND),
            compute_category_set_bounds(scratch.histogram, size, totals, n_classes),
            bounds,
        )
        bounds = where(load(scratch.has_sets, 0) > splat(np.int32(0)), set_gain_bounds, bounds)
    store(scratch.bounds, 0, bounds)
    for lane in range(n_columns):
        w.split_scratch.bounds[scratch.candidate_indices[lane]] = scratch.bounds[lane]
