"""Bounds for a block with many classes, whose histograms would not fit in the cache.

Each class's histogram is built, used and discarded, in single precision. Only the sum over all classes is exact, so
the bounds are increased by more than the maximum rounding error.
"""

import numpy as np

from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH
from optiboost.learners.tree.kernels.bounds import (
    CONSTANT_COLUMN_BOUND,
    compute_max_gain,
    has_missing,
    init_squares,
    sum_class_weights,
)
from optiboost.learners.tree.kernels.histograms import SCRATCH_SIZE, SCRATCH_STRIDE, add_rows, clear_cells
from optiboost.learners.tree.kernels.partition import get_segment
from optiboost.learners.tree.kernels.workspace import MAX_THREADS, StreamingScratch, Workspace
from optiboost.runtime.jit import subroutine
from optiboost.runtime.pointers import Pointer, offset_pointer
from optiboost.runtime.vectors import Vector, load, maximum, splat, store

STREAM_SIZE = 3 * SCRATCH_STRIDE  # for each thread
_ROUNDING_ERROR_BOUND = (
    2.0**-21
)  # An addition loses up to 2⁻²⁴ of a class's weight, and a gain at most four times as much.


@subroutine
def _stream_class_rows(w: Workspace, node: int, block: int, cursors: Pointer, label: int, histogram: Pointer) -> int:
    """Add the node's rows from the cursors to the end of a class. Returns their number."""
    n_rows = 0
    for shard in range(w.partition.n_shards):
        start = cursors[shard]
        stop = get_segment(w.partition, node, shard)[1]
        cursors[shard] = add_rows(w, block, start, stop, w.examples.class_stops[label], histogram)
        n_rows += cursors[shard] - start
    return n_rows


@subroutine
def _reset_cursors(w: Workspace, node: int, cursors: Pointer) -> None:
    for shard in range(w.partition.n_shards):
        cursors[shard] = get_segment(w.partition, node, shard)[0]


@subroutine
def _add_squares(
    squares: Pointer, histogram: Pointer, left_fractions: Pointer, first: int, size: int, weight: float
) -> None:
    """Add the square of one class's excess over the total, and clear its histogram."""
    class_left = zero = splat(np.float32(0.0))
    class_weight = splat(np.float32(weight))
    for offset in range(first, size, BLOCK_WIDTH):
        class_left = class_left + load(histogram, offset)
        store(histogram, offset, zero)
        excess = class_left - load(left_fractions, offset) * class_weight
        store(squares, offset, load(squares, offset) + excess * excess)
    store(histogram, 0, zero)


@subroutine
def compute_streamed_bounds(w: Workspace, streams: StreamingScratch, node: int, block: int, thread: int) -> Vector:
    n_classes = w.examples.n_classes
    totals = offset_pointer(w.nodes.class_weights, node * n_classes)
    total = sum_class_weights(totals, n_classes)
    size = w.histograms.block_bins[block] * BLOCK_WIDTH
    cursors = offset_pointer(streams.cursors, thread * MAX_THREADS)
    left_weights = offset_pointer(w.histograms.scratch, thread * SCRATCH_SIZE)
    histogram = offset_pointer(streams.scratch, thread * STREAM_SIZE)  # zero between uses
    left_fractions = offset_pointer(histogram, SCRATCH_STRIDE)
    squares = offset_pointer(histogram, 2 * SCRATCH_STRIDE)
    best = splat(CONSTANT_COLUMN_BOUND)
    tolerance = 0.0
    for first in range(0, 2 * BLOCK_WIDTH, BLOCK_WIDTH):  # Missing values go left, and then right.
        clear_cells(left_weights, size)
        _reset_cursors(w, node, cursors)
        _stream_class_rows(w, node, block, cursors, n_classes - 1, left_weights)
        init_squares(left_weights, first, size)
        for offset in range(first, size):
            left_fractions[offset] = left_weights[offset] / total
            squares[offset] = 0.0
        _reset_cursors(w, node, cursors)
        for label in range(n_classes):
            if totals[label]:
                n_rows = _stream_class_rows(w, node, block, cursors, label, histogram)
                _add_squares(squares, histogram, left_fractions, first, size, totals[label])
                tolerance = max(tolerance, _ROUNDING_ERROR_BOUND * (n_rows + n_classes) * totals[label])
        for offset in range(first, size):
            is_valid_split = (left_weights[offset] > 0.0) & (left_weights[offset] < total)
            left_weights[SCRATCH_STRIDE + offset] = is_valid_split * total * total * squares[offset]
        best = maximum(compute_max_gain(w.rules, left_weights, first, size, total), best)
        if not has_missing(left_weights, w.histograms.block_columns[block]):
            break
    return best * splat(1.0 / total) + splat(tolerance)
