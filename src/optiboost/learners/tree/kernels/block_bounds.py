"""Upper bounds on the gains of all columns of a block, for nodes that are large enough to have a histogram."""

from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH
from optiboost.learners.tree.kernels.bounds import compute_category_set_bounds, compute_threshold_bounds
from optiboost.learners.tree.kernels.histograms import SCRATCH_SIZE, get_histogram, is_stored
from optiboost.learners.tree.kernels.streaming import compute_streamed_bounds
from optiboost.learners.tree.kernels.workspace import Histograms, StreamingScratch, Workspace
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import Pointer, offset_pointer
from optiboost.runtime.vectors import store


@inlined
def get_sibling_bounds(histograms: Histograms, sibling: int) -> Pointer:
    """Return the threshold bound of every lane, followed by the category-set bound of every lane."""
    return offset_pointer(histograms.bounds, 2 * sibling * histograms.n_blocks * BLOCK_WIDTH)


@subroutine
def compute_block_bounds(
    w: Workspace, streams: StreamingScratch | None, node: int, block: int, thread: int, bounds: Pointer
) -> None:
    """Write the block's gain bounds to `bounds`. Category-set bounds are not computed for a streamed block."""
    if streams is not None:  # noqa: SIM102  Numba eliminates the dead branch only for a simple condition.
        if not is_stored(w, node, block):
            store(bounds, block * BLOCK_WIDTH, compute_streamed_bounds(w, streams, node, block, thread))
            return
    histograms = w.histograms
    histogram = get_histogram(w, node, block)
    size = histograms.block_bins[block] * BLOCK_WIDTH
    n_classes = w.examples.n_classes
    n_columns = histograms.block_columns[block]
    totals = offset_pointer(w.nodes.class_weights, node * n_classes)
    scratch = offset_pointer(histograms.scratch, thread * SCRATCH_SIZE)
    store(
        bounds,
        block * BLOCK_WIDTH,
        compute_threshold_bounds(w.rules, histogram, size, totals, n_classes, n_columns, scratch),
    )
    if histograms.block_has_sets[block]:
        store(
            bounds,
            (histograms.n_blocks + block) * BLOCK_WIDTH,
            compute_category_set_bounds(histogram, size, totals, n_classes),
        )
