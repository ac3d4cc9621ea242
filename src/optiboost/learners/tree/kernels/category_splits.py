"""Splitting a categorical column by a set of categories, from its `ColumnHistogram`."""

import math

import numpy as np

from optiboost.learners.tree.kernels.gains import is_better_gain, scan_splits, select_split
from optiboost.learners.tree.kernels.partition import compute_weight_difference
from optiboost.learners.tree.kernels.splitmix64 import draw_integer, draw_uniform
from optiboost.learners.tree.kernels.workspace import GINI, ColumnHistogram, SplitScratch, Workspace
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import Pointer, offset_pointer

_MAX_CLASS_ORDERS = 8
_SMALL_CATEGORY_COUNT = 16


@subroutine
def sort_by_key(order: Pointer, keys: Pointer, size: int) -> None:
    """Sort `order` by `keys` with Shellsort, which compiles quickly and is fast enough for few categories."""
    gap = size
    while gap > 1:
        gap = gap * 5 // 11 if gap > 2 else 1
        for i in range(gap, size):
            item = order[i]
            j = i
            while j >= gap and keys[order[j - gap]] > keys[item]:
                order[j] = order[j - gap]
                j -= gap
            order[j] = item


@subroutine
def _sort_into_buckets(scratch: SplitScratch, size: int) -> None:
    """Bucket `order` by keys in [0, 1], which avoids most branch mispredictions in the sort that follows."""
    starts = scratch.bucket_starts
    for bucket in range(size + 2):
        starts[bucket] = 0
    for index in range(size):
        starts[np.int64(scratch.keys[index] * size) + 1] += 1
    for bucket in range(size):
        starts[bucket + 1] += starts[bucket]
    for index in range(size):
        start = offset_pointer(starts, np.int64(scratch.keys[index] * size))
        scratch.order[start[0]] = index
        start[0] += 1


@inlined
def _get_bin_weight(histogram: ColumnHistogram, k: int, index: int) -> float:
    prefix_sums = offset_pointer(histogram.prefix_sums, k * histogram.stride + index)
    return prefix_sums[1] - prefix_sums[0]


@subroutine
def _sort_categories(w: Workspace, n_bins: int, n_classes: int, sort_class: int) -> None:
    """Sort the categories by the weight fraction of `sort_class`, or at random, and compute their prefix sums."""
    order = w.split_scratch.order
    for index in range(n_bins):
        if w.rules.random_splits:
            w.split_scratch.keys[order[index]] = draw_uniform(w.split_scratch.random_state)
            continue
        total = 0.0
        for k in range(n_classes):
            total += _get_bin_weight(w.column_histogram, k, index)
        w.split_scratch.keys[index] = _get_bin_weight(w.column_histogram, sort_class, index) / total
    if n_bins > _SMALL_CATEGORY_COUNT:
        _sort_into_buckets(w.split_scratch, n_bins)
    sort_by_key(order, w.split_scratch.keys, n_bins)
    for k in range(n_classes):
        total = 0.0
        for i in range(n_bins):
            total += _get_bin_weight(w.column_histogram, k, np.int64(order[i]))
            w.split_scratch.ordered_prefix_sums[k * w.column_histogram.stride + i + 1] = total


@subroutine
def _adjust_gain_for_cardinality(
    histogram: ColumnHistogram, gain: float, n_rows: int, n_categories: int, n_classes: int
) -> float:
    """Return `gain` minus the expected gain on pure noise from the categories beyond `_SMALL_CATEGORY_COUNT`.

    Each category's mean adds about one row's fraction of the impurity, and a binary split retains 2/π of that.
    Without this correction, a high-cardinality column such as a ticket number would outrank informative columns.
    """
    total = squares = 0.0
    for k in range(n_classes):
        total += histogram.totals[k]
        squares += histogram.totals[k] * histogram.totals[k]
    impurity = total - squares / total
    adjusted_gain = gain - 2.0 / math.pi * (n_categories - _SMALL_CATEGORY_COUNT) * impurity / (
        n_rows * (n_classes - 1)
    )
    return adjusted_gain if adjusted_gain > 1e-6 * gain else 1e-6 * gain


@subroutine
def _store_category_set(w: Workspace, node: int, n_bins: int, split_index: int) -> None:
    """Store the split. Missing and unseen categories go left: the side with missing values, or else more weight."""
    split = w.nodes.records[node]
    n_classes = w.examples.n_classes
    node_weights = offset_pointer(w.nodes.class_weights, node * n_classes)
    left_weights = offset_pointer(w.nodes.left_class_weights, node * n_classes)
    swaps_sides = compute_weight_difference(w, node) < 0.0
    for i in range(n_bins if w.column_histogram.bins[0] == 0 else 0):
        if w.split_scratch.order[i] == 0:
            swaps_sides = i >= split_index
    for label in range(n_classes if swaps_sides else 0):
        left_weights[label] = node_weights[label] - left_weights[label]
    goes_right = w.partition.goes_right
    for i in range(n_bins):
        goes_right[w.split_scratch.order[i]] = (i >= split_index) != swaps_sides
    set_size = 0
    for index in range(n_bins):  # In this order the set is sorted.
        w.nodes.members[split.set_start + set_size] = w.column_histogram.bins[index]
        set_size += goes_right[index]
    split.set_size = set_size
    split.missing_right = 0
    split.threshold = np.inf


@subroutine
def try_category_splits(w: Workspace, node: int, column: int, n_bins: int, n_classes: int) -> None:
    """Update the node's split if a set of categories has a higher gain.

    Sorting the categories by one class's weight fraction finds the optimal set for two classes. With more classes,
    the sort orders of several classes are tried.
    """
    split = w.nodes.records[node]
    if split.set_start + n_bins > w.nodes.member_capacity:
        w.nodes.n_members[0] = w.nodes.member_capacity + 1
        return
    n_orders = n_classes
    first_class = 0
    if n_classes > _MAX_CLASS_ORDERS:
        n_orders = _MAX_CLASS_ORDERS
        first_class = draw_integer(w.split_scratch.random_state, n_classes)
    if n_classes == 2 or n_bins == 2 or w.rules.random_splits:
        n_orders = 1
    for index in range(n_bins):
        w.split_scratch.order[index] = index
    n_skipped = np.int64(0)  # Missing values are treated as an ordinary category.
    for attempt in range(n_orders):
        _sort_categories(w, n_bins, n_classes, (first_class + attempt) % n_classes)
        first = 1
        stop = n_bins
        if w.rules.random_splits:
            first += draw_integer(w.split_scratch.random_state, n_bins - 1)
            stop = first + 1
        gain = raw_gain = scan_splits(w, w.split_scratch.ordered_prefix_sums, n_classes, n_skipped, first, stop)
        if n_bins > _SMALL_CATEGORY_COUNT and w.rules.criterion == GINI and not w.rules.random_splits and gain > 0.0:
            gain = _adjust_gain_for_cardinality(w.column_histogram, gain, np.int64(split.n_rows), n_bins, n_classes)
        if is_better_gain(w, node, gain):
            split.column = column
            split.gain = gain
            _store_category_set(
                w,
                node,
                n_bins,
                select_split(w, node, w.split_scratch.ordered_prefix_sums, n_classes, n_skipped, first, raw_gain),
            )
