"""Exact Shapley values of trees.

The kernels skip the first class. Its values follow from the others', because a row's scores always sum to 1.

Without a background, an absent column follows the distribution of the training rows. Let z_j be the fraction of them
that pass a leaf's tests on column j, and o_j be 1 if the row passes them and otherwise 0. The leaf gives column i

    (o_i − z_i) · ∫ ∏_{j ≠ i} (z_j·(1 − t) + o_j·t) dt,   from 0 to 1.

The integrand is a polynomial, so Gauss–Legendre quadrature is exact, with half as many points as the path has
columns. Only o depends on the row, so the inner loops run over rows, without branches or divisions.

That is the integral of the product over all columns, times the slope (o_i − z_i) / (z_i·(1 − t) + o_i·t). So the
leaves of a class are summed bottom-up, and each step adds that sum times its change of slope to its column's value.
"""

from typing import NamedTuple

import numpy as np

from optiboost.learners.tree.kernels.traversal import has_member
from optiboost.runtime.jit import inlined, kernel, polynomial_kernel
from optiboost.runtime.pointers import Pointer, as_pointers, get_pointer, offset_pointer
from optiboost.runtime.vectors import LANES, Vector, load, splat, store, where


class ShapForest(NamedTuple):
    """A forest's nodes, laid out for SHAP computation."""

    n_trees: int
    roots: np.ndarray
    sizes: np.ndarray
    weights: np.ndarray
    columns: np.ndarray  # among those that the forest uses; -1 in a leaf
    thresholds: np.ndarray
    missing_right: np.ndarray
    lefts: np.ndarray
    labels: np.ndarray
    n_rows: np.ndarray
    set_starts: np.ndarray
    members: np.ndarray


class PathScratch(NamedTuple):
    """Scratch space. Entry k of each array describes the step down to depth k, and entry 0 the root."""

    n_rows: int  # a multiple of LANES
    n_classes: int
    n_points: int  # of the quadrature on [0, 1]
    points: np.ndarray
    quadrature_weights: np.ndarray
    nodes: np.ndarray
    columns: np.ndarray
    previous_depths: np.ndarray  # the depth of the last step that tested the same column, or 0
    pass_fractions: np.ndarray  # z, over all tests of the column so far
    passes: np.ndarray  # o, for each row
    products: np.ndarray  # the product over all columns, for each point and row
    terms: np.ndarray  # for each point: the step's factor if a row passes and if it has just failed; likewise its slope
    sums: np.ndarray  # of the products at the leaves below, for each class, point and row
    is_summed: np.ndarray  # for each class
    summed_classes: np.ndarray  # those classes
    n_summed: np.ndarray


@inlined
def is_routed_right(trees: ShapForest, node: int, value: float) -> bool:
    if trees.set_starts[node] == trees.set_starts[node + 1]:
        return (value > trees.thresholds[node]) | ((value != value) & (trees.missing_right[node] != 0))
    return has_member(trees.set_starts, trees.members, node, value)


@inlined
def _compute_child_fraction(trees: ShapForest, parent: int, child: int) -> float:
    """Return the fraction of the parent's training rows that reach `child`."""
    total = float(trees.n_rows[trees.lefts[parent]]) + trees.n_rows[trees.lefts[parent] + 1]
    return trees.n_rows[child] / total if total else 0.5


@inlined
def _evaluate_split(trees: ShapForest, path: PathScratch, depth: int, x: Pointer) -> None:
    parent = path.nodes[depth - 1]
    is_right = path.nodes[depth] != trees.lefts[parent]
    column = offset_pointer(x, path.columns[depth] * path.n_rows)
    passed = offset_pointer(path.passes, path.previous_depths[depth] * path.n_rows)
    passes = offset_pointer(path.passes, depth * path.n_rows)
    if trees.set_starts[parent] == trees.set_starts[parent + 1]:
        threshold = trees.thresholds[parent]
        missing_right = trees.missing_right[parent] != 0
        for i in range(path.n_rows):
            right = (column[i] > threshold) | ((column[i] != column[i]) & missing_right)
            passes[i] = passed[i] * (right == is_right)
    else:
        for i in range(path.n_rows):
            passes[i] = passed[i] * (is_routed_right(trees, parent, column[i]) == is_right)


@inlined
def _load_pass_masks(path: PathScratch, depth: int, i: int) -> tuple[Vector, Vector]:
    """Return whether each of a vector of rows passed the column's previous tests, and whether it also passes this."""
    passed = load(path.passes, path.previous_depths[depth] * path.n_rows + i) > splat(0.0)
    passes = load(path.passes, depth * path.n_rows + i) > splat(0.0)
    return passed, passes


@inlined
def _extend_path(trees: ShapForest, path: PathScratch, depth: int, x: Pointer) -> None:
    parent = path.nodes[depth - 1]
    column = trees.columns[parent]
    child_fraction = _compute_child_fraction(trees, parent, path.nodes[depth])
    previous_depth = 0
    for k in range(1, depth):
        previous_depth = k if path.columns[k] == column else previous_depth
    old_fraction = path.pass_fractions[previous_depth]
    new_fraction = old_fraction * child_fraction
    path.columns[depth] = column
    path.previous_depths[depth] = previous_depth
    path.pass_fractions[depth] = new_fraction
    _evaluate_split(trees, path, depth, x)
    n_points = path.n_points
    terms = offset_pointer(path.terms, 4 * depth * n_points)
    for q in range(n_points):
        t = path.points[q]
        inverse_of_old = 1 / (old_fraction * (1 - t) + t)
        new = new_fraction * (1 - t) + t
        terms[4 * q] = new * inverse_of_old
        terms[4 * q + 1] = new_fraction * (1 - t) * inverse_of_old
        terms[4 * q + 2] = path.quadrature_weights[q] * ((1 - new_fraction) / new - (1 - old_fraction) * inverse_of_old)
        terms[4 * q + 3] = path.quadrature_weights[q] * inverse_of_old / (t - 1)
    parent_products = offset_pointer(path.products, (depth - 1) * n_points * path.n_rows)
    products = offset_pointer(path.products, depth * n_points * path.n_rows)
    for i in range(0, path.n_rows, LANES):
        passed, passes = _load_pass_masks(path, depth, i)
        for q in range(n_points):
            factor = where(passes, splat(terms[4 * q]), where(passed, splat(terms[4 * q + 1]), splat(child_fraction)))
            at = i * n_points + q * LANES
            store(products, at, load(parent_products, at) * factor)


@inlined
def _accumulate_to_parent(path: PathScratch, depth: int, label: int, subtree_sums: Pointer, values: Pointer) -> None:
    """Add the contribution of one class's sum to the step's column, and add that sum to the parent's."""
    n_points = path.n_points
    first = (depth - 1) * path.n_classes
    terms = offset_pointer(path.terms, 4 * depth * n_points)
    sums = offset_pointer(path.sums, (first + label) * n_points * path.n_rows)
    has_sum = path.is_summed[first + label]
    if not has_sum:
        path.is_summed[first + label] = 1
        path.summed_classes[first + path.n_summed[depth - 1]] = label
        path.n_summed[depth - 1] += 1
    for i in range(0, path.n_rows, LANES):
        if_passes = if_fails = splat(0.0)
        for q in range(n_points):
            at = i * n_points + q * LANES
            product = load(subtree_sums, at)
            if_passes = if_passes + splat(terms[4 * q + 2]) * product
            if_fails = if_fails + splat(terms[4 * q + 3]) * product
            store(sums, at, product + load(sums, at) if has_sum else product)
        passed, passes = _load_pass_masks(path, depth, i)
        store(values, i, load(values, i) + where(passes, if_passes, where(passed, if_fails, splat(0.0))))


@polynomial_kernel
def add_path_values(forest_arrays: ShapForest, scratch: PathScratch, x: np.ndarray, values: np.ndarray) -> None:
    """Shapley values where absent columns follow the training rows.

    `x` is columns × rows, and `values` is classes × columns × rows. `is_summed` and `n_summed` start at zero.
    """
    trees = as_pointers(forest_arrays)
    path = as_pointers(scratch)
    n_cells = path.n_points * path.n_rows
    path.pass_fractions[0] = 1.0
    for i in range(path.n_rows):
        path.passes[i] = 1.0
    for tree in range(trees.n_trees):
        for i in range(n_cells):
            path.products[i] = trees.weights[tree]
        path.nodes[0] = trees.roots[tree]
        depth = 0
        while True:
            node = path.nodes[depth]
            is_leaf = trees.columns[node] < 0
            if depth and (not is_leaf or trees.labels[node]):
                _extend_path(trees, path, depth, get_pointer(x))
            if not is_leaf:
                depth += 1
                path.nodes[depth] = trees.lefts[node]
                continue
            while depth:  # Backtrack to the nearest left child.
                first = depth * path.n_classes
                for k in range(trees.labels[node] != 0 if is_leaf else path.n_summed[depth]):
                    label = trees.labels[node] if is_leaf else path.summed_classes[first + k]
                    sums = offset_pointer(path.sums, (first + label) * n_cells)
                    subtree_sums = offset_pointer(path.products, depth * n_cells) if is_leaf else sums
                    _accumulate_to_parent(
                        path, depth, label, subtree_sums, get_pointer(values[label, path.columns[depth]])
                    )
                    path.is_summed[first + label] = 0
                path.n_summed[depth] = 0
                is_leaf = False
                if path.nodes[depth] == trees.lefts[path.nodes[depth - 1]]:
                    break
                depth -= 1
            if not depth:
                break
            path.nodes[depth] += 1
        for k in range(path.n_summed[0]):
            path.is_summed[path.summed_classes[k]] = 0
        path.n_summed[0] = 0


@kernel
def add_expectations(forest_arrays: ShapForest, node_weights: np.ndarray, expected: np.ndarray) -> None:
    """Add each class's mean score on the training rows to `expected`. `node_weights` is per-node scratch space."""
    trees = as_pointers(forest_arrays)
    for tree in range(trees.n_trees):
        node_weights[trees.roots[tree]] = trees.weights[tree]
    for node in range(len(node_weights)):
        if trees.columns[node] < 0:
            expected[trees.labels[node]] += node_weights[node]
        else:
            for child in range(trees.lefts[node], trees.lefts[node] + 2):
                node_weights[child] = node_weights[node] * _compute_child_fraction(trees, node, child)
