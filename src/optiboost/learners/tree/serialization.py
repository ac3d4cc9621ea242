"""Reading and writing forests in a model file."""

from typing import Any

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.learners.toolkit.arrays import ArrayReader, ArrayWriter, check_condition
from optiboost.learners.tree.arrays import TreeArrays


def _compute_depths(sizes: np.ndarray, splits: np.ndarray, left: np.ndarray) -> np.ndarray:
    """Validate that the nodes form trees, and return the depth of each tree."""
    ends = sizes.cumsum(dtype=np.int64)
    roots = ends - sizes
    trees = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    split_trees = trees[splits]
    children = roots[split_trees] + left
    check_condition(
        ((children > splits) & (children + 1 < ends[split_trees])).all(), "'left' has an out-of-range child index"
    )
    is_reachable = np.zeros(len(trees), bool)
    is_reachable[roots] = is_reachable[children] = is_reachable[children + 1] = True
    check_condition(is_reachable.all() and len(trees) == len(roots) + 2 * len(splits), "the nodes do not form trees")
    first_child = np.zeros(len(trees), np.int64)
    first_child[splits] = children
    depths = np.zeros(len(sizes), np.int32)
    frontier = roots
    depth = 0
    while len(frontier := first_child[frontier].compress(first_child[frontier] > 0)):
        depth += 1
        depths[trees[frontier]] = depth
        frontier = np.concatenate([frontier, frontier + 1])
    return depths


def _validate_category_sets(forest: TreeArrays, encoder: Encoder) -> None:
    nodes = np.flatnonzero(forest.set_size)
    features, inverse = np.unique(forest.feature[nodes], return_inverse=True)
    n_categories = np.array([len(encoder.categories.get(feature, ())) for feature in features.tolist()], int)[inverse]
    member_nodes = np.repeat(np.arange(len(nodes)), forest.set_size[nodes])
    check_condition(
        (forest.members < n_categories[member_nodes]).all(), "'members' has a category code that is out of range"
    )
    check_condition(
        ((np.diff(forest.members) > 0) | (np.diff(member_nodes) > 0)).all(), "a set in 'members' is not sorted"
    )
    check_condition(
        (forest.threshold[nodes] == np.inf).all() and not forest.missing_right[nodes].any(),
        "a split has both a set and a threshold",
    )


def write_forest(forest: TreeArrays, writer: ArrayWriter) -> dict[str, Any]:
    splits = np.flatnonzero(forest.feature >= 0)
    return {
        "sizes": writer.add(forest.sizes),
        "feature": writer.add(forest.feature),
        "label": writer.add(forest.label),
        "n_rows": writer.add(forest.n_rows),
        "class_weights": writer.add(forest.class_weights),
        "members": writer.add(forest.members),
        "threshold": writer.add(forest.threshold[splits]),
        "missing_right": writer.add(forest.missing_right[splits]),
        "left": writer.add(forest.left[splits]),
        "gain": writer.add(forest.gain[splits]),
        "set_size": writer.add(forest.set_size[splits]),
    }


def read_forest[Trees: TreeArrays](
    cls: type[Trees], entry: dict[str, Any], reader: ArrayReader, encoder: Encoder, n_classes: int
) -> Trees:
    sizes = reader.read_array(entry, "sizes", np.int32, min_value=1)
    n_nodes = int(sizes.sum(dtype=np.int64))
    feature = reader.read_array(entry, "feature", np.int32, (n_nodes,), -1, encoder.n_encoded_columns - 1)
    splits = np.flatnonzero(feature >= 0)

    def read_split_field(name: str, dtype: Any, leaf_value: float, *limits: float) -> np.ndarray:
        values = np.full(n_nodes, leaf_value, dtype)
        values[splits] = reader.read_array(entry, name, dtype, (len(splits),), *limits)
        return values

    left = read_split_field("left", np.int32, 0, 1)
    set_size = read_split_field("set_size", np.int32, 0, 0)
    forest = cls(
        sizes=sizes,
        depths=_compute_depths(sizes, splits, left[splits]),
        feature=feature,
        threshold=read_split_field("threshold", np.float64, np.inf, -np.finfo(float).max, np.inf),
        missing_right=read_split_field("missing_right", bool, False),
        left=left,
        label=reader.read_array(entry, "label", np.int16, (n_nodes,), 0, n_classes - 1),
        n_rows=reader.read_array(entry, "n_rows", np.int32, (n_nodes,), 0),
        gain=read_split_field("gain", np.float32, 0),
        set_size=set_size,
        members=reader.read_array(entry, "members", np.int32, (int(set_size.sum(dtype=np.int64)),), 0),
        class_weights=reader.read_array(entry, "class_weights", np.float64, (n_nodes, None)),
    )
    check_condition(forest.class_weights.shape[1] in (0, n_classes), "'class_weights' has the wrong shape")
    if len(forest.members):
        _validate_category_sets(forest, encoder)
    return forest
