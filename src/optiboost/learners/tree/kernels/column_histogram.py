"""One column's weight by class and bin in one node, read from a stored histogram or accumulated from the rows."""

from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH
from optiboost.learners.tree.kernels.histograms import get_histogram
from optiboost.learners.tree.kernels.partition import get_column_layout, get_segment
from optiboost.learners.tree.kernels.workspace import ColumnHistogram, Workspace
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import load_uint32, offset_pointer
from optiboost.runtime.vectors import LANES, count_trailing_zeros, load, mask_nonzero_bytes, splat, store, where


@subroutine
def list_classes(w: Workspace, node: int) -> int:
    """Store the node's classes and their weights, and return the class count. With costs, all classes are listed."""
    n_classes = 0
    for label in range(w.examples.n_classes):
        weight = w.nodes.class_weights[node * w.examples.n_classes + label]
        w.column_histogram.classes[n_classes] = label
        w.column_histogram.class_indices[label] = n_classes
        w.column_histogram.totals[n_classes] = weight
        n_classes += (weight > 0.0) | (w.examples.width > 1)
    return n_classes


@inlined
def add_row(w: Workspace, row: int, code: int, n_classes: int) -> None:
    examples = w.examples
    w.column_histogram.occupied[code] = 1
    bin_weights = offset_pointer(w.column_histogram.bin_weights, code * n_classes)
    if examples.width == 1:
        bin_weights[w.column_histogram.class_indices[examples.labels[row]]] += examples.quantized_weights[row]
        return
    for k in range(0, n_classes, LANES):
        is_out_of_range = load(w.split_scratch.lane_indices, 0) > splat(n_classes - 1.0 - k)
        row_weights = where(is_out_of_range, splat(0.0), load(examples.quantized_weights, row * n_classes + k))
        store(bin_weights, k, load(bin_weights, k) + row_weights)


@subroutine
def accumulate_rows(w: Workspace, node: int, column: int, n_classes: int) -> None:
    codes, stride, mask = get_column_layout(w.columns, column)
    for shard in range(w.partition.n_shards):
        span = get_segment(w.partition, node, shard)
        for i in range(span[0], span[1]):
            row = w.partition.rows[i]
            add_row(w, row, load_uint32(codes, row * stride) & mask, n_classes)


@subroutine
def collect_bins(column_histogram: ColumnHistogram, n_codes: int, n_classes: int) -> int:
    """Move the weights that `add_row` accumulated into `bins` and `prefix_sums`. Returns the number of bins."""
    n_bins = 0
    sum0 = sum1 = 0.0
    for first in range(0, n_codes, 64):
        bits = mask_nonzero_bytes(column_histogram.occupied, first)
        while bits:
            code = first + count_trailing_zeros(bits)
            bits &= bits - 1
            column_histogram.occupied[code] = 0
            column_histogram.bins[n_bins] = code
            n_bins += 1
            bin_weights = offset_pointer(column_histogram.bin_weights, code * n_classes)
            prefix_sums = offset_pointer(column_histogram.prefix_sums, n_bins)
            if n_classes == 2:  # The usual case keeps its sums in registers.
                sum0 += bin_weights[0]
                sum1 += bin_weights[1]
                prefix_sums[0] = sum0
                prefix_sums[column_histogram.stride] = sum1
                bin_weights[0] = bin_weights[1] = 0.0
                continue
            for k in range(n_classes):
                prefix_sums[k * column_histogram.stride] = prefix_sums[k * column_histogram.stride - 1] + bin_weights[k]
                bin_weights[k] = 0.0
    return n_bins


@subroutine
def read_histogram(w: Workspace, node: int, lane: int, n_codes: int, n_classes: int) -> int:
    """Fill `bins` and `prefix_sums` from the node's stored histogram. Returns the number of bins."""
    column_histogram = w.column_histogram
    histogram = offset_pointer(get_histogram(w, node, lane // BLOCK_WIDTH), lane % BLOCK_WIDTH)
    class_size = w.histograms.block_bins[lane // BLOCK_WIDTH] * BLOCK_WIDTH
    n_bins = 0
    for code in range(n_codes):
        total = 0.0
        for k in range(n_classes):
            total += histogram[column_histogram.classes[k] * class_size + code * BLOCK_WIDTH]
        column_histogram.bins[n_bins] = code
        n_bins += total > 0.0
    for k in range(n_classes):
        class_histogram = offset_pointer(histogram, column_histogram.classes[k] * class_size)
        total = 0.0
        for i in range(n_bins):
            total += class_histogram[column_histogram.bins[i] * BLOCK_WIDTH]
            column_histogram.prefix_sums[k * column_histogram.stride + i + 1] = total
    return n_bins
