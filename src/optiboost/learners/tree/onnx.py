"""Forests as ONNX operators."""

import numpy as np

from optiboost.learners.tree.arrays import TreeArrays
from optiboost.runtime.onnx_graph import ML_DOMAIN, GraphBuilder

_BYTES_PER_NODE = 40
_BRANCH_LEQ = 0
_BRANCH_MEMBER = 6  # TreeEnsemble's node modes

# Some versions of onnxruntime treat a root as a leaf if its leaf child and its split child have the same ID.
# Unused leaves at the start keep a tree's leaf IDs above those of its root's children.
_UNUSED_LEAVES = 2


def _assign_duplicate_inputs(forest: TreeArrays) -> np.ndarray:
    """Mark the nodes that read a duplicate of their column, so that consecutive set splits have different inputs.

    onnxruntime merges two such splits if their leaves have equal weights, even if their classes differ.
    """
    lefts = forest.left + np.repeat(forest.roots, forest.sizes)
    has_set = forest.set_size > 0
    parents = np.flatnonzero(has_set & has_set[lefts] & (forest.feature[lefts] == forest.feature))
    uses_duplicate = np.zeros(len(lefts), bool)
    while (uses_duplicate[lefts[parents]] == uses_duplicate[parents]).any():
        uses_duplicate[lefts[parents]] = ~uses_duplicate[parents]
    return uses_duplicate


def add_forest_scores(
    graph: GraphBuilder,
    table: str,
    forest: TreeArrays,
    voters: np.ndarray,
    weights: np.ndarray,
    n_voters: int,
    n_classes: int,
) -> str:
    """Add the operators that compute the forest's scores, as rows × voters × classes."""
    is_single_leaf = forest.sizes == 1  # ONNX does not support single-leaf trees.
    if not is_single_leaf.any():
        return _add_tree_ensemble(graph, table, forest, voters, weights, n_voters, n_classes)
    constant = np.zeros((n_voters, n_classes))
    np.add.at(constant, (voters[is_single_leaf], forest.label[forest.roots[is_single_leaf]]), weights[is_single_leaf])
    terms = [graph.repeat_for_rows(constant, table)]
    split_trees = np.flatnonzero(~is_single_leaf)
    if len(split_trees):
        terms.append(
            _add_tree_ensemble(
                graph, table, forest.select(split_trees), voters[split_trees], weights[split_trees], n_voters, n_classes
            )
        )
    return graph.sum_values(terms)


def _add_tree_ensemble(
    graph: GraphBuilder,
    table: str,
    forest: TreeArrays,
    voters: np.ndarray,
    weights: np.ndarray,
    n_voters: int,
    n_classes: int,
) -> str:
    """Add a TreeEnsemble with output rows × voters × classes. Every tree must have a split."""
    graph.reserve_bytes(_BYTES_PER_NODE * (len(forest.feature) + len(forest.members) // 5))
    is_leaf = forest.feature < 0
    splits = np.flatnonzero(~is_leaf)
    onnx_ids = np.where(is_leaf, is_leaf.cumsum() + _UNUSED_LEAVES, (~is_leaf).cumsum()) - 1
    leaves = np.pad(np.flatnonzero(is_leaf), (_UNUSED_LEAVES, 0), "edge")
    trees = np.repeat(np.arange(len(forest)), forest.sizes)
    has_set = forest.set_size[splits] > 0
    left = forest.left[splits] + forest.roots[trees[splits]]
    if_true = left + has_set
    if_false = left + ~has_set
    inputs, columns = np.unique(
        2 * forest.feature[splits] + _assign_duplicate_inputs(forest)[splits], return_inverse=True
    )
    set_attributes = {}
    if has_set.any():
        ends = forest.set_starts[splits[has_set] + 1]
        set_attributes["membership_values"] = graph.make_tensor(np.insert(forest.members.astype(float), ends, np.nan))
    scores = graph(
        "TreeEnsemble",
        graph("Gather", table, inputs // 2, axis=1),
        domain=ML_DOMAIN,
        n_targets=n_voters * n_classes,
        tree_roots=onnx_ids[forest.roots],
        nodes_featureids=columns,
        nodes_modes=graph.make_tensor(np.where(has_set, _BRANCH_MEMBER, _BRANCH_LEQ).astype(np.uint8)),
        nodes_splits=graph.make_tensor(forest.threshold[splits]),
        nodes_missing_value_tracks_true=~(has_set | forest.missing_right[splits]),
        nodes_truenodeids=onnx_ids[if_true],
        nodes_trueleafs=is_leaf[if_true],
        nodes_falsenodeids=onnx_ids[if_false],
        nodes_falseleafs=is_leaf[if_false],
        leaf_targetids=voters[trees[leaves]] * n_classes + forest.label[leaves],
        leaf_weights=graph.make_tensor(weights[trees[leaves]]),
        **set_attributes,
    )
    return graph("Reshape", scores, [0, n_voters, n_classes])
