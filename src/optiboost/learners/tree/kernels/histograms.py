"""A node's histograms, eight columns at a time: classes × bins × columns."""

from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH, NARROW_BINS
from optiboost.learners.tree.kernels.partition import get_segment
from optiboost.learners.tree.kernels.workspace import PREFETCH_DISTANCE, Workspace
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import Pointer, offset_pointer, prefetch
from optiboost.runtime.vectors import LANES, load, splat, store, transpose

SCRATCH_STRIDE = (NARROW_BINS + 21) * BLOCK_WIDTH  # Arrays that are iterated together must not share cache sets.
SCRATCH_SIZE = BLOCK_WIDTH * (SCRATCH_STRIDE + LANES)  # for each thread


@inlined
def is_stored(w: Workspace, node: int, block: int) -> bool:
    return w.nodes.records[node].histogram_rows >= w.histograms.min_rows_to_store[block]


@inlined
def get_histogram(w: Workspace, node: int, block: int) -> Pointer:
    histograms = w.histograms
    return offset_pointer(
        histograms.cells, w.nodes.records[node].slot * histograms.slot_size + histograms.block_starts[block]
    )


@subroutine
def clear_cells(cells: Pointer, size: int) -> None:
    for offset in range(0, size, BLOCK_WIDTH):
        store(cells, offset, splat(0.0))


@subroutine
def add_rows(w: Workspace, block: int, start: int, stop: int, first_excluded: int, histogram: Pointer) -> int:
    """Add a segment's rows before `first_excluded` to one class's histogram. Returns the index of the next row."""
    codes = offset_pointer(w.columns.codes, block * w.examples.n_rows * BLOCK_WIDTH)
    rows = w.partition.rows
    is_full = w.histograms.block_columns[block] > BLOCK_WIDTH // 2
    for i in range(start, stop):
        if rows[i] >= first_excluded:
            return i
        prefetch(offset_pointer(w.examples.quantized_weights, rows[i + PREFETCH_DISTANCE]))
        prefetch(offset_pointer(codes, rows[i + PREFETCH_DISTANCE] * BLOCK_WIDTH))
        weight = type(histogram[0])(w.examples.quantized_weights[rows[i]])
        code = offset_pointer(codes, rows[i] * BLOCK_WIDTH)
        for lane in range(BLOCK_WIDTH // 2):
            offset_pointer(histogram, lane)[code[lane] * BLOCK_WIDTH] += weight
        if is_full:
            for lane in range(BLOCK_WIDTH // 2, BLOCK_WIDTH):
                offset_pointer(histogram, lane)[code[lane] * BLOCK_WIDTH] += weight
    return stop


@subroutine
def fill_histogram(w: Workspace, node: int, block: int) -> None:
    histogram = get_histogram(w, node, block)
    class_size = w.histograms.block_bins[block] * BLOCK_WIDTH
    clear_cells(histogram, w.examples.n_classes * class_size)
    for shard in range(w.partition.n_shards):
        start = get_segment(w.partition, node, shard)[0]
        stop = get_segment(w.partition, node, shard)[1]
        while start < stop:
            label = w.examples.labels[w.partition.rows[start]]
            class_stop = w.examples.class_stops[label]
            start = add_rows(w, block, start, stop, class_stop, offset_pointer(histogram, label * class_size))


@subroutine
def fill_cost_histogram(w: Workspace, node: int, block: int, thread: int) -> None:
    """Fill the histogram for rows with one weight per class, adding eight classes per vector in a transposed buffer."""
    histogram = get_histogram(w, node, block)
    class_size = w.histograms.block_bins[block] * BLOCK_WIDTH
    scratch = offset_pointer(w.histograms.scratch, thread * SCRATCH_SIZE)
    tile = offset_pointer(scratch, BLOCK_WIDTH * SCRATCH_STRIDE)
    codes = offset_pointer(w.columns.codes, block * w.examples.n_rows * BLOCK_WIDTH)
    rows = w.partition.rows
    width = w.examples.width
    for first_class in range(0, width, LANES):
        weights = offset_pointer(w.examples.quantized_weights, first_class)
        for lane in range(BLOCK_WIDTH):
            clear_cells(offset_pointer(scratch, lane * SCRATCH_STRIDE), class_size)
        for shard in range(w.partition.n_shards):
            span = get_segment(w.partition, node, shard)
            for i in range(span[0], span[1]):
                prefetch(offset_pointer(weights, rows[i + PREFETCH_DISTANCE] * width))
                row_weights = load(weights, rows[i] * width)
                code = offset_pointer(codes, rows[i] * BLOCK_WIDTH)
                for lane in range(BLOCK_WIDTH):
                    offset = lane * SCRATCH_STRIDE + code[lane] * LANES
                    store(scratch, offset, load(scratch, offset) + row_weights)
        n_classes = LANES if first_class + LANES < width else width - first_class
        for offset in range(0, class_size, BLOCK_WIDTH):
            for lane in range(BLOCK_WIDTH):
                store(tile, lane * LANES, load(scratch, lane * SCRATCH_STRIDE + offset))
            transpose(tile)
            for k in range(n_classes):
                store(histogram, (first_class + k) * class_size + offset, load(tile, k * BLOCK_WIDTH))


@subroutine
def subtract_histogram(w: Workspace, node: int, sibling: int, block: int) -> None:
    """Subtract the histogram of `sibling` from the parent's histogram, which is in the slot of `node`."""
    histogram = get_histogram(w, node, block)
    sibling_histogram = get_histogram(w, sibling, block)
    for offset in range(0, w.examples.n_classes * w.histograms.block_bins[block] * BLOCK_WIDTH, BLOCK_WIDTH):
        store(histogram, offset, load(histogram, offset) - load(sibling_histogram, offset))
