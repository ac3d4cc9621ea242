"""Exact Shapley values of trees, where an absent column takes a background row's value.

As without a background, the first class is skipped.
"""

from typing import NamedTuple

import numpy as np

from optiboost.learners.tree.kernels.shapley import ShapForest, is_routed_right
from optiboost.runtime.jit import inlined, kernel, subroutine
from optiboost.runtime.pointers import Pointer, as_pointers, get_pointer, offset_pointer

MAX_BACKGROUND_ROWS = 63  # per chunk, so that a row mask is a non-negative int64


class Background(NamedTuple):
    """A chunk of background rows, and scratch space. A subset of the rows is an integer bitmask."""

    n_rows: int
    rows: np.ndarray  # columns × rows
    # [n, k]: the probability that k specific columns of n precede another, and the rest follow it
    shapley_weights: np.ndarray
    max_path_features: int  # the width of `shapley_weights`
    right_masks: np.ndarray  # a row mask for each node of one tree, or -1 if not yet computed
    forks: np.ndarray  # 2 · column + 1 if the value is from the explained row, 2 · column if from the background
    stack: np.ndarray  # frames of (node, row mask, fork count, last fork)


@inlined
def _get_right_mask(trees: ShapForest, background: Background, root: int, node: int) -> int:
    if background.right_masks[node - root] < 0:
        column = offset_pointer(background.rows, trees.columns[node] * background.n_rows)
        mask = 0
        for i in range(background.n_rows):
            mask |= is_routed_right(trees, node, column[i]) << i
        background.right_masks[node - root] = mask
    return background.right_masks[node - root]


@inlined
def _push_branch(background: Background, top: int, node: int, background_mask: int, n_forks: int, fork: int) -> int:
    background.stack[top] = node
    background.stack[top + 1] = background_mask
    background.stack[top + 2] = n_forks
    background.stack[top + 3] = fork
    return top + 4 * (background_mask != 0)


@inlined
def _add_fork_contributions(
    background: Background, background_mask: int, n_forks: int, weight: float, values: Pointer
) -> None:
    n_background_rows = n_from_row = 0
    while background_mask:
        background_mask &= background_mask - 1
        n_background_rows += 1
    for k in range(1, n_forks + 1):
        n_from_row += background.forks[k] & 1
    for k in range(1, n_forks + 1):
        is_from_row = background.forks[k] & 1
        coefficient = background.shapley_weights[
            (n_forks - 1) * background.max_path_features + n_from_row - is_from_row
        ] * (2 * is_from_row - 1)
        values[background.forks[k] >> 1] += weight * n_background_rows * coefficient


@subroutine
def _explain_row(trees: ShapForest, background: Background, tree: int, x: Pointer, values: np.ndarray) -> None:
    """Add one row's values for one tree. Where background rows diverge, each branch fixes the column value's source."""
    forks = background.forks  # numbered from 1
    top = _push_branch(background, 0, trees.roots[tree], ~(-1 << background.n_rows), 0, 0)
    while top:
        top -= 4
        node = background.stack[top]
        background_mask = background.stack[top + 1]
        n_forks = background.stack[top + 2]
        forks[n_forks] = background.stack[top + 3]
        while background_mask and trees.columns[node] >= 0:
            column = trees.columns[node]
            right = np.int64(is_routed_right(trees, node, x[column]))
            taken = trees.lefts[node] + right
            not_taken = trees.lefts[node] + 1 - right
            fork = -1
            for k in range(1, n_forks + 1):
                fork = forks[k] if forks[k] >> 1 == column else fork
            if fork != 2 * column + 1:
                diverging_mask = background_mask & (
                    _get_right_mask(trees, background, trees.roots[tree], node) ^ -right
                )
                background_mask ^= diverging_mask
                if fork < 0:
                    top = _push_branch(background, top, taken, diverging_mask, n_forks + 1, 2 * column + 1)
                    top = _push_branch(background, top, not_taken, diverging_mask, n_forks + 1, 2 * column)
                else:
                    top = _push_branch(background, top, not_taken, diverging_mask, n_forks, forks[n_forks])
            node = taken
        if background_mask and trees.labels[node]:
            _add_fork_contributions(
                background, background_mask, n_forks, trees.weights[tree], get_pointer(values[trees.labels[node]])
            )


@kernel
def add_background_values(
    forest_arrays: ShapForest, background_chunk: Background, x: np.ndarray, values: np.ndarray
) -> None:
    """Shapley values, summed over the background rows.

    `x` is rows × columns, and `values` is rows × classes × columns.
    """
    trees = as_pointers(forest_arrays)
    background = as_pointers(background_chunk)
    for tree in range(trees.n_trees):
        for node in range(trees.sizes[tree]):
            background.right_masks[node] = -1
        for row in range(len(x)):
            _explain_row(trees, background, tree, get_pointer(x[row]), values[row])
