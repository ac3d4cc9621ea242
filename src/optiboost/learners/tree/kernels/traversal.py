"""Prediction by tree traversal.

Rows are copied one tile at a time into column-major order, and all rows of a tile descend a tree together, without
branches. A leaf is its own child. Missing values need no test: they are -inf in the copy of a column that is read by
nodes that send them left, and inf in the other copy.
"""

from typing import NamedTuple

import numpy as np

from optiboost.runtime.jit import inlined, kernel, subroutine
from optiboost.runtime.pointers import Pointer, as_pointers, get_pointer, offset_pointer
from optiboost.runtime.vectors import LANES, Vector, load, splat, store, where

TILE_ROWS = 128
_VECTORIZED_DEPTH = 3  # To this depth, testing all seven nodes with vectors is faster than traversing row by row.
_Split = tuple[Pointer, float, int, int]  # a node's column in the tile, its threshold, and its two children


class TraversalForest(NamedTuple):
    """A forest's nodes, laid out for traversal."""

    n_sources: int
    fill_values: np.ndarray  # the replacement for missing values in each column of the tile
    n_trees: int
    roots: np.ndarray
    depths: np.ndarray
    has_sets: np.ndarray
    columns: np.ndarray  # where in the tile each node's column starts
    thresholds: np.ndarray
    lefts: np.ndarray
    labels: np.ndarray
    set_bits: np.ndarray  # a node's bit c + 1 is set if category c goes right; its last bit, if a larger category does
    first_bits: np.ndarray
    last_bits: np.ndarray  # relative to `first_bits`
    set_starts: np.ndarray
    members: np.ndarray  # sorted within each node


@inlined
def has_member(set_starts: Pointer, members: Pointer, node: int, category: float) -> bool:
    """Return whether `category` is in the node's set, which must not be empty."""
    low = set_starts[node]
    high = set_starts[node + 1]
    while high - low > 1:
        middle = (low + high) >> 1
        if members[middle] <= category:
            low = middle
        else:
            high = middle
    return members[low] == category


@inlined
def _load_split(forest: TraversalForest, node: int, tile: Pointer) -> _Split:
    left = forest.lefts[node]
    right: int = np.uint32(left + (left != node))  # type: ignore[assignment]
    return offset_pointer(tile, forest.columns[node]), forest.thresholds[node], left, right


@inlined
def _select_by_split(split: _Split, first_row: int, if_left: Vector, if_right: Vector) -> Vector:
    return where(load(split[0], first_row) > splat(split[1]), if_right, if_left)


@inlined
def _select_child(split: _Split, first_row: int) -> Vector:
    return _select_by_split(split, first_row, splat(split[2]), splat(split[3]))


@subroutine
def _traverse_vectorized(forest: TraversalForest, root: int, tile: Pointer, n_rows: int, nodes: Pointer) -> None:
    top = _load_split(forest, root, tile)
    left = _load_split(forest, top[2], tile)
    right = _load_split(forest, top[3], tile)
    left_left = _load_split(forest, left[2], tile)
    left_right = _load_split(forest, left[3], tile)
    right_left = _load_split(forest, right[2], tile)
    right_right = _load_split(forest, right[3], tile)
    for i in range(0, n_rows, LANES):
        if_left = _select_by_split(left, i, _select_child(left_left, i), _select_child(left_right, i))
        if_right = _select_by_split(right, i, _select_child(right_left, i), _select_child(right_right, i))
        store(nodes, i, _select_by_split(top, i, if_left, if_right))


@subroutine
def _advance_with_sets(forest: TraversalForest, tile: Pointer, n_rows: int, nodes: Pointer) -> None:
    for i in range(n_rows):
        node = nodes[i]
        value = tile[forest.columns[node] + i]
        last = forest.last_bits[node]
        bit_index = value + 1.0 if value > -1.0 else 0.0
        bit = np.int64(bit_index if bit_index < last else last)
        is_bit_set = (forest.set_bits[(forest.first_bits[node] + bit) >> 3] >> (bit & 7)) & 1
        goes_right = (value > forest.thresholds[node]) | is_bit_set
        if is_bit_set & (bit == last):
            goes_right = has_member(forest.set_starts, forest.members, node, value)
        nodes[i] = forest.lefts[node] + goes_right


@subroutine
def _find_leaves(forest: TraversalForest, tree: int, tile: Pointer, n_rows: int, nodes: Pointer) -> None:
    root = np.uint32(forest.roots[tree])
    n_steps = forest.depths[tree]
    if forest.has_sets[tree] or n_rows < LANES:
        for i in range(n_rows):
            nodes[i] = root
    else:
        _traverse_vectorized(forest, root, tile, n_rows, nodes)
        n_steps -= _VECTORIZED_DEPTH
    for _ in range(n_steps):
        if forest.has_sets[tree]:
            _advance_with_sets(forest, tile, n_rows, nodes)
            continue
        for i in range(n_rows):
            node = nodes[i]
            nodes[i] = forest.lefts[node] + (offset_pointer(tile, i)[forest.columns[node]] > forest.thresholds[node])


@subroutine
def _fill_tile(
    forest: TraversalForest, sources: Pointer, rows: Pointer, width: int, n_rows: int, tile: Pointer
) -> None:
    for j in range(forest.n_sources):
        fill_value = forest.fill_values[j]
        tile_column = offset_pointer(tile, j * TILE_ROWS)
        if j and sources[j] == sources[j - 1]:  # The first copy is quicker to read than the table.
            for i in range(n_rows):
                tile_column[i] = fill_value if tile_column[i - TILE_ROWS] == -fill_value else tile_column[i - TILE_ROWS]
            continue
        for i in range(n_rows):
            value = rows[i * width + sources[j]]
            tile_column[i] = value if value == value else fill_value


@subroutine
def _add_stump_votes(
    forest: TraversalForest, root: int, tile: Pointer, n_rows: int, weight: float, scores: Pointer, stride: int
) -> None:
    column = offset_pointer(tile, forest.columns[root])
    threshold = forest.thresholds[root]
    left = offset_pointer(scores, forest.labels[forest.lefts[root]] * stride)
    right = offset_pointer(scores, forest.labels[forest.lefts[root] + 1] * stride)
    for i in range(n_rows):
        right_weight = weight if column[i] > threshold else 0.0
        left[i] += weight - right_weight
        right[i] += right_weight


@kernel
def add_votes(
    forest_arrays: TraversalForest,
    values: np.ndarray,
    sources: np.ndarray,
    voters: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    tiles: np.ndarray,
    nodes: np.ndarray,
) -> None:
    """scores[voters[t], label of tree t, row] += weights[t], for every tree and row.

    `sources` maps each column of a tile to a column of `values`. `tiles` and `nodes` are scratch space. Each tree is
    applied to all the tiles that fit in `tiles` before the next tree is loaded.
    """
    forest = as_pointers(forest_arrays)
    n_rows, width = values.shape
    span = len(tiles) // forest.n_sources
    for start in range(0, n_rows, span):
        stop = start + span if start + span < n_rows else n_rows
        for first in range(start, stop, TILE_ROWS):
            tile = offset_pointer(get_pointer(tiles), (first - start) * forest.n_sources)
            size = TILE_ROWS if first + TILE_ROWS < stop else stop - first
            _fill_tile(
                forest, get_pointer(sources), offset_pointer(get_pointer(values), first * width), width, size, tile
            )
        for tree in range(forest.n_trees):
            weight = weights[tree]
            for first in range(start, stop, TILE_ROWS):
                tile = offset_pointer(get_pointer(tiles), (first - start) * forest.n_sources)
                size = TILE_ROWS if first + TILE_ROWS < stop else stop - first
                score = offset_pointer(get_pointer(scores), voters[tree] * scores.shape[1] * n_rows + first)
                if forest.depths[tree] == 1 and not forest.has_sets[tree]:
                    _add_stump_votes(forest, forest.roots[tree], tile, size, weight, score, n_rows)
                    continue
                leaves = get_pointer(nodes)
                _find_leaves(forest, tree, tile, size, leaves)
                for i in range(size):
                    score[forest.labels[leaves[i]] * n_rows + i] += weight
