"""Partitioning a node's rows at each split, and writing their predictions at the leaves."""

import numpy as np

from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH
from optiboost.learners.tree.kernels.workspace import PREFETCH_DISTANCE, Columns, Partition, Workspace
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import Pointer, load_uint32, offset_pointer, prefetch


@inlined
def get_segment(partition: Partition, node: int, index: int) -> Pointer:
    """Return a pointer to the start and stop of one of the node's segments."""
    return offset_pointer(partition.segments, 2 * (node * partition.n_segments + index))


@inlined
def get_column_layout(columns: Columns, column: int) -> tuple[Pointer, int, int]:
    """Return `codes`, `stride` and `mask` such that a row's code is `load_uint32(codes, row * stride) & mask`."""
    codes = offset_pointer(columns.codes, columns.code_starts[column])
    if columns.lanes[column] >= 0:
        return codes, BLOCK_WIDTH, 0xFF
    return codes, 4, 0xFFFFFFFF


@subroutine
def count_rows(partition: Partition, node: int, n_segments: int) -> int:
    n_rows = 0
    for index in range(n_segments):
        span = get_segment(partition, node, index)
        n_rows += span[1] - span[0]
    return n_rows


@subroutine
def adjust_split_for_passive_rows(w: Workspace, node: int) -> None:
    """Adjust the split so that passive rows in bins without weight are routed as the saved tree will route them."""
    split = w.nodes.records[node]
    start = w.columns.bin_starts[split.column]
    if split.missing_right < 0:
        split.missing_right = compute_weight_difference(w, node) <= 0.0
    if split.threshold < np.inf:
        while w.columns.bin_min[start + split.split_bin + 1] <= split.threshold:
            split.split_bin += 1
        if w.columns.bin_max[start + split.split_bin] > split.threshold:
            split.threshold = w.columns.bin_max[start + split.split_bin]


@subroutine
def compute_weight_difference(w: Workspace, node: int) -> float:
    """Return the left weight minus the right weight of the node's split."""
    difference = 0.0
    for offset in range(node * w.examples.n_classes, (node + 1) * w.examples.n_classes):
        difference += 2.0 * w.nodes.left_class_weights[offset] - w.nodes.class_weights[offset]
    return difference


@subroutine
def assign_bin_sides(w: Workspace, node: int) -> None:
    """Fill `Partition.goes_right` with the side of each bin in the node's split."""
    split = w.nodes.records[node]
    goes_right = w.partition.goes_right
    n_bins = w.columns.bin_starts[split.column + 1] - w.columns.bin_starts[split.column]
    for code in range(n_bins):
        goes_right[code] = 0
    for code in range(n_bins if split.set_size else split.split_bin + 1, n_bins):
        goes_right[code] = 1
    goes_right[0] = split.missing_right == 1
    for i in range(split.set_size):
        goes_right[w.nodes.members[split.set_start + i]] = 1


@subroutine
def partition_segment(w: Workspace, node: int, index: int) -> None:
    """Stably partition one segment of the node's rows between its children."""
    split = w.nodes.records[node]
    codes, stride, mask = get_column_layout(w.columns, np.int64(split.column))
    rows = w.partition.rows
    start = get_segment(w.partition, node, index)[0]
    stop = get_segment(w.partition, node, index)[1]
    right_rows = offset_pointer(w.partition.row_buffer, start)
    middle = start
    n_right = 0
    for i in range(start, stop):
        prefetch(offset_pointer(codes, rows[i + PREFETCH_DISTANCE] * stride))
        row = rows[i]
        goes_right = w.partition.goes_right[load_uint32(codes, row * stride) & mask]
        rows[middle] = row  # Writing to both sides costs less than a branch.
        right_rows[n_right] = row
        middle += 1 - goes_right
        n_right += goes_right
    for i in range(n_right):
        rows[middle + i] = right_rows[i]
    left = get_segment(w.partition, np.int64(split.left), index)
    left[0] = start
    left[1] = middle
    right = get_segment(w.partition, split.left + 1, index)
    right[0] = middle
    right[1] = stop


@subroutine
def write_segment_predictions(w: Workspace, n_nodes: int, index: int, predictions: Pointer) -> None:
    """Write the finished tree's prediction for each of its rows."""
    for saved_index in range(n_nodes):
        node = w.nodes.queue[saved_index]
        if w.nodes.records[node].left == 0:
            label = saved_index if w.rules.predicts_leaves else w.nodes.records[node].label
            span = get_segment(w.partition, node, index)
            for i in range(span[0], span[1]):
                predictions[w.partition.rows[i]] = label
