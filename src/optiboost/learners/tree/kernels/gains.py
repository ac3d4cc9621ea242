"""The gain of each split of a list of bins, computed eight splits at a time.

`prefix_sums` is classes × `ColumnHistogram.stride`, with the weight in the first 0, 1, 2, … bins of the list. Split c
has the first c bins on its left, except for the first `n_skipped`, which is how missing values are sent right.
"""

import math

from optiboost.learners.tree.kernels.workspace import (
    EDGE,
    GINI,
    NO_GAIN,
    TIE_FACTOR,
    ColumnHistogram,
    SplitRules,
    Workspace,
)
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import Pointer, offset_pointer
from optiboost.runtime.vectors import LANES, Vector, floor, load, maximum, reduce_max, splat, store, where


@inlined
def _mask_small_leaves(rules: SplitRules, side_weight: Vector, gain: Vector) -> Vector:
    gain = where(splat(rules.min_leaf_fraction) > side_weight - floor(side_weight), splat(NO_GAIN), gain)
    return where(splat(rules.min_leaf_weight) > side_weight, splat(NO_GAIN), gain)


@inlined
def _load_left_class_weight(
    histogram: ColumnHistogram, prefix_sums: Pointer, k: int, split_index: int, n_skipped: int
) -> Vector:
    return load(prefix_sums, k * histogram.stride + split_index) - splat(prefix_sums[k * histogram.stride + n_skipped])


@inlined
def _compute_x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0.0 else 0.0


@subroutine
def _compute_entropy_gain(
    histogram: ColumnHistogram,
    prefix_sums: Pointer,
    n_classes: int,
    split_index: int,
    n_skipped: int,
    parent_score: float,
) -> float:
    gain = left = right = 0.0
    for k in range(n_classes):
        class_left = prefix_sums[k * histogram.stride + split_index] - prefix_sums[k * histogram.stride + n_skipped]
        class_right = histogram.totals[k] - class_left
        gain += _compute_x_log_x(class_left) + _compute_x_log_x(class_right)
        left += class_left
        right += class_right
    gain = gain - parent_score + _compute_x_log_x(left + right) - _compute_x_log_x(left) - _compute_x_log_x(right)
    return gain if gain > 0.0 else 0.0


@subroutine
def scan_splits(w: Workspace, prefix_sums: Pointer, n_classes: int, n_skipped: int, first: int, stop: int) -> float:
    """Write the gains of splits `first` to `stop - 1` to `SplitScratch.gains`, and return the maximum."""
    histogram = w.column_histogram
    criterion = w.rules.criterion
    node_weight = parent_score = 0.0
    for k in range(n_classes):
        node_weight += histogram.totals[k]
        if criterion == EDGE:
            parent_score = histogram.totals[k] if histogram.totals[k] > parent_score else parent_score
        elif criterion != GINI:
            parent_score += _compute_x_log_x(histogram.totals[k])
    zero = splat(0.0)
    total = splat(node_weight)
    best = no_gain = splat(NO_GAIN)
    for split_index in range(first, stop, LANES):
        left = zero
        for k in range(n_classes):
            left = left + _load_left_class_weight(histogram, prefix_sums, k, split_index, n_skipped)
        if criterion == GINI:
            squares = zero
            for k in range(n_classes):
                excess = _load_left_class_weight(
                    histogram, prefix_sums, k, split_index, n_skipped
                ) * total - left * splat(histogram.totals[k])
                squares = squares + excess * excess
            gain = squares / (left * (total - left) * total)
        elif criterion == EDGE:
            max_left = max_right = zero
            for k in range(n_classes):
                class_left = _load_left_class_weight(histogram, prefix_sums, k, split_index, n_skipped)
                max_left = maximum(max_left, class_left)
                max_right = maximum(max_right, splat(histogram.totals[k]) - class_left)
            gain = max_left + max_right - splat(parent_score)
            gain = where(gain > zero, gain, no_gain)
        else:
            for lane_split in range(split_index, split_index + LANES if split_index + LANES < stop else stop):
                w.split_scratch.gains[lane_split] = _compute_entropy_gain(
                    histogram, prefix_sums, n_classes, lane_split, n_skipped, parent_score
                )
            gain = load(w.split_scratch.gains, split_index)
        is_out_of_range = load(w.split_scratch.lane_indices, 0) > splat(stop - 1.0 - split_index)
        gain = _mask_small_leaves(w.rules, left, gain)
        gain = _mask_small_leaves(w.rules, total - left, gain)
        gain = where(is_out_of_range, no_gain, gain)
        store(w.split_scratch.gains, split_index, gain)
        best = maximum(best, gain)
    return reduce_max(best)


@subroutine
def select_split(
    w: Workspace, node: int, prefix_sums: Pointer, n_classes: int, n_skipped: int, first: int, gain: float
) -> int:
    """Store the left class weights of the first split that `scan_splits` gave `gain`, and return its index."""
    split_index = first
    while w.split_scratch.gains[split_index] * TIE_FACTOR < gain:
        split_index += 1
    left_weights = offset_pointer(w.nodes.left_class_weights, node * w.examples.n_classes)
    for label in range(w.examples.n_classes):
        left_weights[label] = 0.0
    for k in range(n_classes):
        left_weights[w.column_histogram.classes[k]] = (
            prefix_sums[k * w.column_histogram.stride + split_index]
            - prefix_sums[k * w.column_histogram.stride + n_skipped]
        )
    return split_index


@inlined
def is_better_gain(w: Workspace, node: int, gain: float) -> bool:
    return (gain >= 0.0) & (gain > w.nodes.records[node].gain * TIE_FACTOR)
