"""Forest prediction with row bitmasks, which is faster than traversal for many rows and trees of moderate size."""

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.tree.arrays import TreeArrays
from optiboost.learners.tree.kernels.bitmasks import MASK_ROWS, BitmaskForest, BitmaskScratch, add_votes_by_bitmasks
from optiboost.runtime.pointers import allocate_aligned_zeros, as_read_only, pack_struct
from optiboost.runtime.vectors import LANES

MIN_BITMASK_ROWS = 2 * MASK_ROWS  # Fewer rows do not offset the cost of building the `BitmaskForest`.


def should_use_bitmasks(forest: TreeArrays) -> bool:
    """Compare the estimated nanoseconds per row of bitmask prediction and traversal."""
    has_sets = np.add.reduceat(forest.set_size, forest.roots) > 0
    cost_without_sets = np.where(forest.depths > 1, 1.5 * np.maximum(forest.depths - 2, 0.5), 0.2)
    traversal_cost = np.where(has_sets, 2.5 * forest.depths, cost_without_sets).sum()
    n_columns = np.count_nonzero(np.bincount(forest.feature + 1)[1:])
    routing_cost = 2.5 * (len(forest.feature) + len(forest.members)) / MASK_ROWS
    accumulation_cost = 0.12 * np.minimum(int(forest.label.max()) + 1, forest.sizes).sum()
    return bool(n_columns > 0 and 10.0 * n_columns + routing_cost + accumulation_cost < traversal_cost)


def _deduplicate_thresholds(columns: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the columns and thresholds of the sorted unique pairs, and the index of each input pair among them."""
    order = np.argsort(thresholds)
    narrow_columns = columns.astype(np.min_scalar_type(columns.max()))  # NumPy sorts these in linear time.
    order = order[np.argsort(narrow_columns[order], kind="stable")]
    columns = columns[order]
    thresholds = thresholds[order]
    is_new = np.append(True, (columns[1:] != columns[:-1]) | (thresholds[1:] != thresholds[:-1]))
    threshold_indices = np.empty(len(order), np.int32)
    threshold_indices[order] = is_new.cumsum() - 1
    return columns[is_new], thresholds[is_new], threshold_indices


def _interleave_fields(*fields: np.ndarray) -> np.ndarray:
    return np.stack(fields, axis=1, dtype=np.int32).ravel()


class BitmaskPredictor:
    def __init__(self, forest: TreeArrays) -> None:
        splits = np.flatnonzero(forest.feature >= 0)
        leaves = np.flatnonzero(forest.feature < 0)
        tree_bounds = np.append(forest.roots, len(forest.feature))
        relative_indices = np.arange(len(forest.feature)) - np.repeat(forest.roots, forest.sizes)
        is_used = np.bincount(forest.feature[splits]) > 0
        n_columns = int(is_used.sum())
        columns = (is_used.cumsum() - 1)[forest.feature[splits]]

        # A category code lies between two thresholds, and the last threshold of every column is inf.
        member_splits = np.repeat(np.arange(len(splits)), forest.set_size[splits])
        member_columns = columns[member_splits]
        threshold_columns, thresholds, threshold_indices = _deduplicate_thresholds(
            np.concatenate([columns, member_columns, member_columns, np.arange(n_columns)]),
            np.concatenate(
                [forest.threshold[splits], forest.members - 0.5, forest.members + 0.5, [np.inf] * n_columns]
            ),
        )
        split_thresholds, lower_thresholds, upper_thresholds, _ = np.split(
            threshold_indices, np.cumsum([len(splits), *[len(member_splits)] * 2])
        )
        threshold_starts = np.searchsorted(threshold_columns, np.arange(n_columns + 1))

        first_set_mask = 1 + n_columns
        set_masks = first_set_mask + relative_indices[splits]
        extra_masks = np.where(forest.set_size[splits] > 0, set_masks, (1 + columns) * forest.missing_right[splits])
        self._max_node_count = int(forest.sizes.max())
        self._n_thresholds = len(thresholds)
        first_free_mask = first_set_mask + self._max_node_count
        self._n_masks = first_free_mask + int((1 + np.minimum(np.diff(threshold_starts), MASK_ROWS)).sum())
        forest_arrays = BitmaskForest(
            n_columns=n_columns,
            features=np.flatnonzero(is_used),
            threshold_starts=threshold_starts,
            thresholds=thresholds,
            first_free_mask=first_free_mask,
            n_trees=len(forest),
            split_starts=np.searchsorted(splits, tree_bounds),
            splits=_interleave_fields(relative_indices[splits], forest.left[splits], split_thresholds, extra_masks),
            member_starts=forest.set_starts[tree_bounds],
            members=_interleave_fields(set_masks[member_splits], lower_thresholds, upper_thresholds),
            leaf_starts=np.searchsorted(leaves, tree_bounds),
            leaves=_interleave_fields(relative_indices[leaves], forest.label[leaves]),
        )
        self._forest_arrays = pack_struct(forest_arrays)

    def add_scores(self, table: Table, voters: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
        scratch = BitmaskScratch(
            masks=allocate_aligned_zeros(self._n_masks * LANES, np.int64),
            mask_indices=np.empty(self._n_thresholds, np.int32),
            values=np.empty(MASK_ROWS),
            ranks=np.empty(MASK_ROWS, np.int64),
            node_masks=allocate_aligned_zeros(self._max_node_count * LANES, np.int64),
            class_masks=allocate_aligned_zeros(scores.shape[1] * LANES, np.int64),
        )
        add_votes_by_bitmasks(self._forest_arrays, scratch, as_read_only(table.to_dense()), voters, weights, scores)
