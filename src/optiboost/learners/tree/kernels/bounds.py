"""Upper bounds on the Gini gain of eight columns, computed from their histogram in one pass.

The bounds avoid a full scan of most columns. With left and total weights L and T, of which class k has L_k and T_k, a
split gains Σ_k (L_k·T − L·T_k)² / (L·(T − L)·T). The term in brackets is the class's excess. An empty side divides by
zero, and the result never compares as larger, so a constant column keeps the bound CONSTANT_COLUMN_BOUND.
"""

import numpy as np

from optiboost.learners.tree.kernels.bins import BLOCK_WIDTH
from optiboost.learners.tree.kernels.histograms import SCRATCH_STRIDE, clear_cells
from optiboost.learners.tree.kernels.workspace import SplitRules
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import Pointer, offset_pointer
from optiboost.runtime.vectors import Vector, floor, load, maximum, splat, store, where

CONSTANT_COLUMN_BOUND = -np.inf


@inlined
def _compute_scaled_gain(rules: SplitRules, squares: Vector, left: Vector, total: Vector) -> Vector:
    """Return the gain multiplied by `total`. It is negative if a side has too few rows."""
    right = total - left
    if rules.min_leaf_fraction:
        min_fraction = splat(rules.min_leaf_fraction)
        squares = where(min_fraction > left - floor(left), splat(-1.0), squares)
        squares = where(min_fraction > right - floor(right), splat(-1.0), squares)
    return squares / (left * right)


@subroutine
def _compute_max_binary_gain(rules: SplitRules, histogram: Pointer, size: int, totals: Pointer, first: int) -> Vector:
    total0 = splat(totals[0])
    total1 = splat(totals[1])
    left0 = left1 = splat(0.0)
    best = splat(CONSTANT_COLUMN_BOUND)
    for offset in range(first, size, BLOCK_WIDTH):
        left0 = left0 + load(histogram, offset)
        left1 = left1 + load(histogram, size + offset)
        excess = left1 * total0 - left0 * total1
        best = maximum(_compute_scaled_gain(rules, excess * excess, left0 + left1, total0 + total1), best)
    return best + best  # The other class has the same excess.


@subroutine
def init_squares(scratch: Pointer, first: int, size: int) -> None:
    """Convert the all-class histogram at the start of `scratch` to prefix sums, and zero the squares after it."""
    left = splat(0.0)
    for offset in range(first, size, BLOCK_WIDTH):
        left = left + load(scratch, offset)
        store(scratch, offset, left)
        store(scratch, SCRATCH_STRIDE + offset, splat(0.0))


@subroutine
def add_squares(scratch: Pointer, histogram: Pointer, first: int, size: int, class_weight: float, total: float) -> None:
    """Add one class's squared excess at each split."""
    squares = offset_pointer(scratch, SCRATCH_STRIDE)
    class_left = splat(0.0)
    for offset in range(first, size, BLOCK_WIDTH):
        class_left = class_left + load(histogram, offset)
        excess = class_left * splat(total) - load(scratch, offset) * splat(class_weight)
        store(squares, offset, load(squares, offset) + excess * excess)


@subroutine
def compute_max_gain(rules: SplitRules, scratch: Pointer, first: int, size: int, total: float) -> Vector:
    best = splat(CONSTANT_COLUMN_BOUND)
    for offset in range(first, size, BLOCK_WIDTH):
        best = maximum(
            _compute_scaled_gain(rules, load(scratch, SCRATCH_STRIDE + offset), load(scratch, offset), splat(total)),
            best,
        )
    return best


@subroutine
def has_missing(first_bins: Pointer, n_columns: int) -> bool:
    missing_weight = 0.0
    for lane in range(n_columns):
        missing_weight += first_bins[lane]
    return missing_weight > 0.0


@subroutine
def sum_class_weights(class_weights: Pointer, n_classes: int) -> float:
    total = 0.0
    for k in range(n_classes):
        total += class_weights[k]
    return total


@subroutine
def compute_threshold_bounds(
    rules: SplitRules, histogram: Pointer, size: int, totals: Pointer, n_classes: int, n_columns: int, scratch: Pointer
) -> Vector:
    """Return the maximum gain over all threshold splits. `histogram` is classes × `size`."""
    total = sum_class_weights(totals, n_classes)
    best = splat(CONSTANT_COLUMN_BOUND)
    for first in range(0, 2 * BLOCK_WIDTH, BLOCK_WIDTH):  # Missing values go left, and then right.
        if n_classes == 2:
            best = maximum(_compute_max_binary_gain(rules, histogram, size, totals, first), best)
            store(scratch, 0, load(histogram, 0) + load(histogram, size))
        else:
            clear_cells(scratch, size)
            for k in range(n_classes):
                for offset in range(0, size if totals[k] else 0, BLOCK_WIDTH):
                    store(scratch, offset, load(scratch, offset) + load(histogram, k * size + offset))
            init_squares(scratch, first, size)
            for k in range(n_classes):
                if totals[k]:
                    add_squares(scratch, offset_pointer(histogram, k * size), first, size, totals[k], total)
            best = maximum(compute_max_gain(rules, scratch, first, size, total), best)
        if not has_missing(scratch, n_columns):
            break
    return best * splat(1.0 / total)


@subroutine
def compute_category_set_bounds(histogram: Pointer, size: int, totals: Pointer, n_classes: int) -> Vector:
    """Return the gain of one leaf per bin, which is an upper bound on the gain of any category set."""
    total = sum_class_weights(totals, n_classes)
    gain = zero = splat(0.0)
    for offset in range(0, size, BLOCK_WIDTH):
        bin_weight = squares = zero
        for k in range(n_classes):
            bin_weight = bin_weight + load(histogram, k * size + offset)
        for k in range(n_classes):
            excess = load(histogram, k * size + offset) * splat(total) - bin_weight * splat(totals[k])
            squares = squares + excess * excess
        gain = gain + maximum(squares / bin_weight, zero)
    return gain * splat(1.0 / (total * total))
