"""Growing a tree on a sparse table, in time proportional to its number of stored entries."""

import numpy as np

from optiboost.learners.tree.kernels.bounds import CONSTANT_COLUMN_BOUND
from optiboost.learners.tree.kernels.column_histogram import add_row
from optiboost.learners.tree.kernels.partition import count_rows, get_segment
from optiboost.learners.tree.kernels.quantized_weights import sum_row
from optiboost.learners.tree.kernels.workspace import NO_GAIN, TIE_FACTOR, SparseEntries, SplitRules, Workspace
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import offset_pointer


@subroutine
def _flag_rows(w: Workspace, node: int, flag: int) -> None:
    """Write `flag` for the node's rows to `Columns.codes`, a one-column scratch buffer for sparse tables."""
    for index in range(w.partition.n_segments):
        span = get_segment(w.partition, node, index)
        for i in range(span[0], span[1]):
            w.columns.codes[4 * w.partition.rows[i]] = flag


@subroutine
def init_entries(w: Workspace, entries: SparseEntries) -> None:
    """Assign the entries of the rows with nonzero weight to the root."""
    flags = w.columns.codes
    for row in range(w.examples.n_rows):
        flags[4 * row] = 0
    _flag_rows(w, np.int64(0), np.int64(1))
    end = 0
    for entry in range(entries.n_entries):
        entries.order[end] = entry
        end += flags[4 * entries.rows[entry]]
    entries.node_spans[0] = 0
    entries.node_spans[1] = end


@subroutine
def list_columns(w: Workspace, entries: SparseEntries, node: int) -> int:
    """Set the candidates to the columns that have entries in the node, and store their `column_spans`."""
    n_candidates = 0
    previous = -1
    for i in range(entries.node_spans[2 * node], entries.node_spans[2 * node + 1]):
        column = entries.columns[entries.order[i]]
        if column != previous:
            w.split_scratch.candidates[n_candidates] = column
            entries.column_spans[2 * column] = i
            n_candidates += 1
            previous = column
        entries.column_spans[2 * column + 1] = i + 1
    return n_candidates


@subroutine
def accumulate_entries(w: Workspace, entries: SparseEntries, column: int, n_classes: int) -> None:
    """Add a column's entries to the column histogram, and add the remaining weight to the bin of zero."""
    examples = w.examples
    remaining_weights = entries.side_weights
    for k in range(n_classes):
        remaining_weights[k] = w.column_histogram.totals[k]
    for i in range(entries.column_spans[2 * column], entries.column_spans[2 * column + 1]):
        entry = entries.order[i]
        row = np.int64(entries.rows[entry])
        if w.rules.resamples and not sum_row(examples, examples.quantized_weights, row):
            continue
        add_row(w, row, np.int64(entries.codes[entry]), n_classes)
        if examples.width == 1:
            remaining_weights[w.column_histogram.class_indices[examples.labels[row]]] -= examples.quantized_weights[row]
        else:
            for k in range(n_classes):
                remaining_weights[k] -= examples.quantized_weights[row * n_classes + k]
    zero_bin = entries.zero_bins[column]
    for k in range(n_classes):
        w.column_histogram.bin_weights[zero_bin * n_classes + k] += remaining_weights[k]
        w.column_histogram.occupied[zero_bin] |= remaining_weights[k] > 0.0


@inlined
def _is_nonconstant(w: Workspace, entries: SparseEntries, node: int, column: int) -> bool:
    first = entries.column_spans[2 * column]
    last = entries.column_spans[2 * column + 1] - 1
    has_zeros = last - first + 1 < count_rows(w.partition, node, w.partition.n_segments)
    return has_zeros or entries.codes[entries.order[first]] != entries.codes[entries.order[last]]


@inlined
def _is_large_enough(rules: SplitRules, side_weight: float) -> bool:
    return side_weight - np.floor(side_weight) >= rules.min_leaf_fraction and side_weight >= rules.min_leaf_weight


@inlined
def _can_improve_split(w: Workspace, entries: SparseEntries, node: int, column: int, n_classes: int) -> bool:
    """Whether a column may improve the node's split by the Gini criterion, in one step per entry.

    The entries are sorted by value, so the side without the zeros is a prefix or a suffix of them.
    """
    start = entries.column_spans[2 * column]
    stop = entries.column_spans[2 * column + 1]
    gain = w.nodes.records[node].gain * TIE_FACTOR
    has_missing = entries.codes[entries.order[stop - 1]] == 0  # Missing values may go to either side.
    if gain < 0.0 or has_missing or not w.rules.has_bounds or w.examples.width > 1:
        return True
    totals = w.column_histogram.totals
    total = total_squares = 0.0
    for k in range(n_classes):
        total += totals[k]
        total_squares += totals[k] * totals[k]
    for step in (1, -1):
        for k in range(n_classes):
            entries.side_weights[k] = 0.0
        side_weight = squares = products = 0.0
        i = start if step == 1 else stop - 1
        end = stop if step == 1 else start - 1
        while i != end and (entries.codes[entries.order[i]] - entries.zero_bins[column]) * step < 0:
            entry = entries.order[i]
            i += step
            weight = w.examples.quantized_weights[entries.rows[entry]]
            k = w.column_histogram.class_indices[w.examples.labels[entries.rows[entry]]]
            k *= weight > 0.0  # A passive row's class may have no valid index.
            side_weight += weight
            if n_classes == 2:
                products += weight * totals[1 - k] * (2 * k - 1)
                excess = 2.0 * products * products
            else:
                products += weight * totals[k]
                squares += weight * (2.0 * entries.side_weights[k] + weight)
                entries.side_weights[k] += weight
                excess = (
                    total * (total * squares - 2.0 * side_weight * products) + side_weight * side_weight * total_squares
                )
            if excess > gain * total * side_weight * (total - side_weight):
                ends_bin = i == end or entries.codes[entries.order[i]] != entries.codes[entry]
                if (
                    ends_bin
                    and _is_large_enough(w.rules, side_weight)
                    and _is_large_enough(w.rules, total - side_weight)
                ):
                    return True
    return False


@inlined
def bound_sparse_candidate(
    w: Workspace, entries: SparseEntries, node: int, candidate_index: int, n_classes: int
) -> None:
    """Give a candidate a negative bound if it cannot improve the node's split."""
    column = w.split_scratch.candidates[candidate_index]
    if not _can_improve_split(w, entries, node, column, n_classes):
        w.split_scratch.bounds[candidate_index] = (
            NO_GAIN if _is_nonconstant(w, entries, node, column) else CONSTANT_COLUMN_BOUND
        )


@subroutine
def partition_entries(w: Workspace, entries: SparseEntries, node: int) -> None:
    """Partition the node's entries, and write each row's side to `Columns.codes` as a two-bin column."""
    split = w.nodes.records[node]
    goes_right = w.partition.goes_right
    sides = w.columns.codes
    order = entries.order
    start = entries.node_spans[2 * node]
    stop = entries.node_spans[2 * node + 1]
    _flag_rows(w, node, np.int64(goes_right[entries.zero_bins[split.column]]))
    low = start
    high = stop
    while low < high:
        middle = (low + high) >> 1
        if entries.columns[order[middle]] < split.column:
            low = middle + 1
        else:
            high = middle
    while low < stop and entries.columns[order[low]] == split.column:
        sides[4 * entries.rows[order[low]]] = goes_right[entries.codes[order[low]]]
        low += 1
    goes_right[0] = 0
    goes_right[1] = 1
    if split.depth + 1 == w.rules.max_depth:
        return
    middle = start
    n_right = 0
    for i in range(start, stop):
        entry = order[i]
        side = sides[4 * entries.rows[entry]]
        order[middle] = entry
        entries.order_buffer[n_right] = entry
        middle += 1 - side
        n_right += side
    for i in range(n_right):
        order[middle + i] = entries.order_buffer[i]
    child_spans = offset_pointer(entries.node_spans, 2 * split.left)
    child_spans[0] = start
    child_spans[1] = child_spans[2] = middle
    child_spans[3] = stop
