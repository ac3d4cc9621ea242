"""The minimum node size at which a histogram is cost-effective, for each block of columns."""

from typing import NamedTuple

import numpy as np

from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH
from optiboost.learners.tree.kernels.screening import MAX_SCREENED_CLASSES, MAX_SCREENED_ROWS, MIN_SCREENED_COLUMNS
from optiboost.learners.tree.parameters import TreeParameters
from optiboost.runtime.vectors import LANES

NEVER = 1 << 31
_MIN_STREAMED_CLASSES = 9  # With fewer classes, the speedup does not offset the compilation time.
_NODE_SIZES = 2.0 ** np.arange(1, 31)[:, None]


class HistogramPlan(NamedTuple):
    min_rows_to_stream: np.ndarray  # for each block; at most `min_rows_to_store`
    min_rows_to_store: np.ndarray


def get_max_screened_rows(params: TreeParameters) -> int:
    return MAX_SCREENED_ROWS if params.has_bounds and params.max_features >= MIN_SCREENED_COLUMNS else 0


def _find_min_node_size(is_cheaper: np.ndarray) -> np.ndarray:
    """Return, for each block, the node size from which `is_cheaper` is always true."""
    is_always_cheaper = np.logical_and.accumulate(is_cheaper[::-1])[::-1]
    return np.where(is_always_cheaper, _NODE_SIZES, NEVER).min(axis=0).astype(np.int64)


def plan_histograms(
    block_bins: np.ndarray,
    block_columns: np.ndarray,
    n_columns: int,
    params: TreeParameters,
    n_classes: int,
    has_costs: bool,
) -> HistogramPlan:
    """Compare estimated nanoseconds per block and node: with no histogram, a stored one, and a streamed one."""
    rows = _NODE_SIZES
    n_tried = block_columns * params.max_features / max(1, n_columns)
    is_screened = (rows <= get_max_screened_rows(params)) & (np.minimum(rows, n_classes) <= MAX_SCREENED_CLASSES)
    screened_bins = 3 if params.random_splits else np.minimum(block_bins, 2 * rows)
    screening_cost = 250 + 9.0 * rows * (n_classes if has_costs else 1) + 3.0 * n_classes * screened_bins
    row_scan_cost = 150 + (3.0 if has_costs else 1.5) * rows + 2.0 * n_classes * np.minimum(block_bins, rows)
    direct_cost = n_tried * np.where(is_screened, screening_cost / BLOCK_WIDTH, row_scan_cost)

    cost_per_row = 3.0 * -(-n_classes // LANES) if has_costs else 1.5  # Most histograms are obtained by subtraction.
    stored_cost = 80 + cost_per_row * rows + 3.0 * n_classes * block_bins
    if params.random_splits or not params.has_bounds:  # Most columns are then read from the histogram.
        stored_cost += n_tried * n_classes * (block_bins - 2)
    streamed_cost = np.full_like(stored_cost, np.inf)
    if n_classes >= _MIN_STREAMED_CLASSES and params.has_bounds and not (has_costs or params.random_splits):
        streamed_cost = 5.6 * rows + n_classes * (40 + 1.2 * block_bins)
    return HistogramPlan(
        min_rows_to_stream=_find_min_node_size(np.minimum(stored_cost, streamed_cost) < direct_cost),
        min_rows_to_store=_find_min_node_size(stored_cost < np.minimum(streamed_cost, direct_cost)),
    )
