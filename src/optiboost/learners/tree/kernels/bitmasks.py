"""Batch prediction with row bitmasks.

A mask has one bit for each of 512 rows, and fits in one vector. For each tile of 512 rows, every distinct threshold of
the forest gets the mask of the rows above it. A split then partitions all the rows that reach it in two operations,
so the cost of a tree is proportional to its node count instead of its depth times the row count.
"""

from typing import NamedTuple

import numpy as np

from optiboost.runtime.jit import inlined, kernel, subroutine
from optiboost.runtime.pointers import Pointer, as_pointers, get_pointer, offset_pointer
from optiboost.runtime.vectors import LANES, Vector, load, reduce_any, splat, store, unpack_bits, where

MASK_ROWS = 64 * LANES


class BitmaskForest(NamedTuple):
    """A forest's nodes, laid out for bitmask prediction. Node indices are relative to the tree's root.

    Masks are indexed in this order: the empty mask, the missing values of each column, one for each category set of
    the current tree, and from `first_free_mask` those of the thresholds.
    """

    n_columns: int
    features: np.ndarray
    threshold_starts: np.ndarray  # for each column
    thresholds: np.ndarray  # ascending, and ending with inf in each column
    first_free_mask: int
    n_trees: int
    split_starts: np.ndarray  # for each tree
    splits: np.ndarray  # × (node, left child, threshold, a mask of additional rows that go right)
    member_starts: np.ndarray  # for each tree
    members: np.ndarray  # × (the set's mask, the thresholds just below and above the category)
    leaf_starts: np.ndarray  # for each tree
    leaves: np.ndarray  # × (node, label)


class BitmaskScratch(NamedTuple):
    masks: np.ndarray
    mask_indices: np.ndarray  # for each threshold
    values: np.ndarray  # of one column
    ranks: np.ndarray  # number of thresholds below each value
    node_masks: np.ndarray  # a mask for each node
    class_masks: np.ndarray  # a mask for each class, empty between uses


@inlined
def _load_mask(masks: Pointer, mask_index: int) -> Vector:
    return load(masks, mask_index * LANES)


@subroutine
def _rank_values(scratch: BitmaskScratch, thresholds: Pointer, n_thresholds: int, n_rows: int) -> None:
    """Compute `scratch.ranks` by a binary search over all rows at once. A missing value has rank 0."""
    for i in range(n_rows):
        scratch.ranks[i] = 0
    while n_thresholds > 1:
        half = n_thresholds >> 1
        for i in range(n_rows):
            scratch.ranks[i] += half * (scratch.values[i] > thresholds[scratch.ranks[i] + half - 1])
        n_thresholds -= half


@subroutine
def _build_column_masks(
    forest: BitmaskForest, scratch: BitmaskScratch, column: int, n_rows: int, first_mask: int
) -> int:
    """Build the masks of the column in `scratch.values`. Returns the index of the next free mask.

    Thresholds with no row between them share a mask, so there are no more masks than rows, plus one.
    """
    start = forest.threshold_starts[column]
    n_thresholds = forest.threshold_starts[column + 1] - start
    _rank_values(scratch, offset_pointer(forest.thresholds, start), n_thresholds, n_rows)
    mask_indices = offset_pointer(scratch.mask_indices, start)
    for j in range(n_thresholds):
        mask_indices[j] = 0
    for i in range(n_rows):
        mask_indices[scratch.ranks[i]] = 1
    last_mask = first_mask
    for j in range(n_thresholds):
        last_mask += mask_indices[j]
        mask_indices[j] = last_mask
    empty = splat(np.int64(0))
    for mask_index in range(first_mask, last_mask + 1):
        store(scratch.masks, mask_index * LANES, empty)
    missing = offset_pointer(scratch.masks, (1 + column) * LANES)
    store(missing, 0, empty)
    for i in range(n_rows):
        scratch.masks[(mask_indices[scratch.ranks[i]] - 1) * LANES + (i >> 6)] |= 1 << (i & 63)
        if scratch.values[i] != scratch.values[i]:
            missing[i >> 6] |= 1 << (i & 63)
    above = empty
    for mask_index in range(last_mask, first_mask - 1, -1):
        above = above | _load_mask(scratch.masks, mask_index)
        store(scratch.masks, mask_index * LANES, above)
    return last_mask + 1


@subroutine
def _build_set_masks(forest: BitmaskForest, scratch: BitmaskScratch, tree: int) -> None:
    rows = splat(np.int64(0))
    previous_set = -1
    for i in range(forest.member_starts[tree], forest.member_starts[tree + 1]):
        member = offset_pointer(forest.members, 3 * i)
        at_or_above_category = _load_mask(scratch.masks, scratch.mask_indices[member[1]])
        above_category = _load_mask(scratch.masks, scratch.mask_indices[member[2]])
        rows = (rows & splat(-np.int64(member[0] == previous_set))) | (at_or_above_category ^ above_category)
        store(scratch.masks, member[0] * LANES, rows)
        previous_set = member[0]


@subroutine
def _route_rows(forest: BitmaskForest, scratch: BitmaskScratch, tree: int) -> None:
    """Fill `scratch.class_masks` with the rows predicted as each class. The root's mask is never overwritten."""
    for i in range(forest.split_starts[tree], forest.split_starts[tree + 1]):
        split = offset_pointer(forest.splits, 4 * i)
        rows = _load_mask(scratch.node_masks, split[0])
        right = rows & (_load_mask(scratch.masks, scratch.mask_indices[split[2]]) | _load_mask(scratch.masks, split[3]))
        children = offset_pointer(scratch.node_masks, split[1] * LANES)
        store(children, 0, rows ^ right)
        store(children, LANES, right)
    for i in range(forest.leaf_starts[tree], forest.leaf_starts[tree + 1]):
        label = forest.leaves[2 * i + 1]
        rows = _load_mask(scratch.node_masks, forest.leaves[2 * i])
        store(scratch.class_masks, label * LANES, _load_mask(scratch.class_masks, label) | rows)


@subroutine
def _add_weight(mask: Pointer, weight: float, scores: Pointer, n_rows: int) -> None:
    """Add `weight` to the score of each row in `mask`, and clear the mask."""
    empty = splat(np.int64(0))
    if not reduce_any((load(mask, 0) > empty) | (empty > load(mask, 0))):
        return
    for word in range(n_rows >> 6):
        bits = mask[word]
        for i in range(0, 64, LANES):
            added = where(unpack_bits(bits >> i), splat(weight), splat(0.0))
            store(scores, 64 * word + i, load(scores, 64 * word + i) + added)
    for i in range(n_rows & -64, n_rows):
        scores[i] += weight * ((mask[i >> 6] >> (i & 63)) & 1)
    store(mask, 0, empty)


@kernel
def add_votes_by_bitmasks(
    forest_arrays: BitmaskForest,
    scratch_space: BitmaskScratch,
    values: np.ndarray,
    voters: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
) -> None:
    """scores[voters[t], label of tree t, row] += weights[t], for every tree and row."""
    forest = as_pointers(forest_arrays)
    scratch = as_pointers(scratch_space)
    n_rows, width = values.shape
    n_classes = scores.shape[1]
    store(scratch.masks, 0, splat(np.int64(0)))
    store(scratch.node_masks, 0, splat(np.int64(-1)))
    for first in range(0, n_rows, MASK_ROWS):
        size = MASK_ROWS if first + MASK_ROWS < n_rows else n_rows - first
        free_mask = forest.first_free_mask
        for column in range(forest.n_columns):
            for i in range(size):
                scratch.values[i] = get_pointer(values)[(first + i) * width + forest.features[column]]
            free_mask = _build_column_masks(forest, scratch, column, size, free_mask)
        for tree in range(forest.n_trees):
            _build_set_masks(forest, scratch, tree)
            _route_rows(forest, scratch, tree)
            for label in range(n_classes):
                score = offset_pointer(get_pointer(scores), (voters[tree] * n_classes + label) * n_rows + first)
                _add_weight(offset_pointer(scratch.class_masks, label * LANES), weights[tree], score, size)
