"""Finding a node's best split: which columns to evaluate, and in what order.

Columns are drawn at random until `max_features` of them are non-constant in the node. The highest gain is selected,
with ties broken by draw order. Most columns get only an upper bound on their gain, and are evaluated only if it could
improve the current split.
"""

import numpy as np

from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH
from optiboost.learners.tree.kernels.bounds import CONSTANT_COLUMN_BOUND
from optiboost.learners.tree.kernels.category_splits import try_category_splits
from optiboost.learners.tree.kernels.column_histogram import accumulate_rows, collect_bins, list_classes, read_histogram
from optiboost.learners.tree.kernels.histograms import is_stored
from optiboost.learners.tree.kernels.screening import MAX_SCREENED_CLASSES, MIN_SCREENED_COLUMNS, screen_columns
from optiboost.learners.tree.kernels.sparse import accumulate_entries, bound_sparse_candidate, list_columns
from optiboost.learners.tree.kernels.splitmix64 import draw_integer, draw_uniform
from optiboost.learners.tree.kernels.thresholds import try_thresholds
from optiboost.learners.tree.kernels.workspace import EDGE, TIE_FACTOR, SparseEntries, Workspace
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import Pointer

_UNKNOWN_BOUND = np.inf


@subroutine
def _try_column(w: Workspace, entries: SparseEntries | None, node: int, candidate_index: int, n_classes: int) -> bool:
    """Update the node's split if the candidate improves it. Returns whether the column is non-constant in the node."""
    column = w.split_scratch.candidates[candidate_index]
    w.split_scratch.bounds[candidate_index] = CONSTANT_COLUMN_BOUND  # Prevents a second evaluation.
    lane = w.columns.lanes[column]
    n_codes = w.columns.bin_starts[column + 1] - w.columns.bin_starts[column]
    if lane >= 0 and is_stored(w, node, lane // BLOCK_WIDTH):
        n_bins = read_histogram(w, node, lane, n_codes, n_classes)
    else:
        if entries is None:
            accumulate_rows(w, node, column, n_classes)
        else:
            accumulate_entries(w, entries, column, n_classes)
        n_bins = collect_bins(w.column_histogram, n_codes, n_classes)
    if n_bins < 2:
        return False
    split = w.nodes.records[node]
    best_gain = split.gain
    if candidate_index < split.candidate_index:
        split.gain = best_gain / (TIE_FACTOR * TIE_FACTOR)  # so that an equal gain replaces the current split
    if w.columns.categorical[column]:
        try_category_splits(w, node, column, n_bins, n_classes)
    else:
        try_thresholds(w, node, column, n_bins, n_classes, w.split_scratch.threshold_fractions[candidate_index])
    if split.column == column:
        split.candidate_index = candidate_index
    else:
        split.gain = best_gain
    return True


@inlined
def _get_block_bound(w: Workspace, node: int, column: int, block_bounds: Pointer) -> float:
    lane = w.columns.lanes[column]
    if lane < 0 or w.nodes.records[node].histogram_rows < w.histograms.min_rows_to_stream[lane // BLOCK_WIDTH]:
        return _UNKNOWN_BOUND
    if not w.columns.has_sets[column] or block_bounds[lane] == CONSTANT_COLUMN_BOUND:
        return block_bounds[lane]
    return (
        block_bounds[w.histograms.n_blocks * BLOCK_WIDTH + lane]
        if is_stored(w, node, lane // BLOCK_WIDTH)
        else _UNKNOWN_BOUND
    )


@subroutine
def _draw_candidates(
    w: Workspace,
    node: int,
    first: int,
    stop: int,
    n_required: int,
    in_order: bool,
    n_classes: int,
    block_bounds: Pointer,
) -> int:
    """Draw and bound the next candidates, starting at index `first`. Returns the index after the last one."""
    candidates = w.split_scratch.candidates
    n_rows = w.nodes.records[node].n_rows
    should_screen = n_rows <= w.screening.max_rows and n_classes <= MAX_SCREENED_CLASSES
    if first:  # Some previous columns were constant, so draw extra ones.
        n_required += BLOCK_WIDTH // 2
    n_screened = 0
    candidate_index = first
    while (
        candidate_index < stop and n_screened < BLOCK_WIDTH and (n_required > 0 or n_screened >= MIN_SCREENED_COLUMNS)
    ):
        drawn_index = (
            candidate_index
            if in_order
            else candidate_index + draw_integer(w.split_scratch.random_state, stop - candidate_index)
        )
        column = candidates[drawn_index]
        candidates[drawn_index] = candidates[candidate_index]
        candidates[candidate_index] = column
        if w.rules.random_splits:
            w.split_scratch.threshold_fractions[candidate_index] = draw_uniform(w.split_scratch.random_state)
        bound = _get_block_bound(w, node, column, block_bounds) if w.rules.has_bounds else _UNKNOWN_BOUND
        w.split_scratch.bounds[candidate_index] = bound
        w.screening.candidate_indices[n_screened] = candidate_index
        n_screened += should_screen & (bound == _UNKNOWN_BOUND) & (w.columns.lanes[column] >= 0)
        n_required -= bound > CONSTANT_COLUMN_BOUND
        candidate_index += 1
    if n_screened >= MIN_SCREENED_COLUMNS:
        screen_columns(w, node, n_screened, n_classes)
    return candidate_index


@subroutine
def _find_best_candidate(w: Workspace, node: int, n_candidates: int) -> int:
    """Return the index of the first maximum bound that could still improve the split, or -1."""
    split = w.nodes.records[node]
    best_index = -1
    best_bound = -1e-300
    for candidate_index in range(n_candidates):
        bound = w.split_scratch.bounds[candidate_index]
        can_improve = (
            bound * TIE_FACTOR > split.gain
            if candidate_index < split.candidate_index
            else bound > split.gain * TIE_FACTOR
        )
        is_best = can_improve & (bound > best_bound * TIE_FACTOR)
        best_index += (candidate_index - best_index) * is_best  # A branch here is often mispredicted.
        best_bound = bound if is_best else best_bound
    return best_index


@subroutine
def find_split(w: Workspace, entries: SparseEntries | None, node: int, block_bounds: Pointer) -> None:
    split = w.nodes.records[node]
    split.set_start = w.nodes.n_members[0]
    split.column = split.candidate_index = -1
    n_classes = list_classes(w, node)
    n_candidates = w.columns.n_columns
    in_order = w.rules.criterion == EDGE  # This keeps stumps deterministic.
    if entries is not None:
        n_candidates = list_columns(w, entries, node)
        in_order |= w.rules.max_features == w.columns.n_columns  # Sequential access to the entries is fastest.
    n_required = w.rules.max_features
    n_drawn = n_counted = np.int64(0)
    for candidate_index in range(n_candidates):
        if not n_required:
            break
        if candidate_index == n_drawn:
            n_drawn = _draw_candidates(
                w, node, candidate_index, n_candidates, n_required, in_order, n_classes, block_bounds
            )
        if entries is not None:
            bound_sparse_candidate(w, entries, node, candidate_index, n_classes)
        if w.split_scratch.bounds[candidate_index] == _UNKNOWN_BOUND:
            n_required -= _try_column(w, entries, node, candidate_index, n_classes)
        else:
            n_required -= w.split_scratch.bounds[candidate_index] > CONSTANT_COLUMN_BOUND
        n_counted += 1
    for _ in range(n_counted):
        candidate_index = _find_best_candidate(w, node, n_counted)
        if candidate_index < 0:
            break
        _try_column(w, entries, node, candidate_index, n_classes)
    w.nodes.n_members[0] += split.set_size
