"""Allocating, expanding and reading the buffer to which the kernel appends each tree."""

import numpy as np

from optiboost.learners.sample import TrainingSample
from optiboost.learners.tree.binning.tables import BinnedTable
from optiboost.learners.tree.binning.thresholds import place_thresholds
from optiboost.learners.tree.hypotheses import Forest
from optiboost.learners.tree.kernels.tree_buffer import MEMBERS, NODES, TREES, TreeBuffer
from optiboost.learners.tree.kernels.workspace import Workspace

_INITIAL_CAPACITY = np.array([256, 1 << 15, 1 << 14])
_ARRAYS = {
    "voters": (TREES, np.int64),
    "sizes": (TREES, np.int32),
    "depths": (TREES, np.int32),
    "feature": (NODES, np.int32),
    "threshold": (NODES, np.float64),
    "missing_right": (NODES, np.bool_),
    "left": (NODES, np.int32),
    "label": (NODES, np.int16),
    "n_rows": (NODES, np.int32),
    "gain": (NODES, np.float32),
    "set_size": (NODES, np.int32),
    "members": (MEMBERS, np.int32),
}


def _allocate_buffer(used: np.ndarray, workspace: Workspace, n_class_weights: int) -> TreeBuffer:
    max_tree_size = np.array([1, len(workspace.nodes.records), workspace.nodes.member_capacity])
    capacity = np.maximum(2 * (used + max_tree_size), _INITIAL_CAPACITY // (1 + n_class_weights // 8))
    return TreeBuffer(
        used=used,
        capacity=capacity,
        n_class_weights=n_class_weights,
        class_weights=np.empty((capacity[NODES], n_class_weights)),
        **{name: np.empty(capacity[counter_index], dtype) for name, (counter_index, dtype) in _ARRAYS.items()},
    )


def create_tree_buffer(workspace: Workspace, keeps_class_weights: bool) -> TreeBuffer:
    return _allocate_buffer(np.zeros(3, np.int64), workspace, workspace.examples.n_classes * keeps_class_weights)


def _get_used_arrays(buffer: TreeBuffer) -> dict[str, np.ndarray]:
    arrays = {name: getattr(buffer, name)[: buffer.used[counter_index]] for name, (counter_index, _) in _ARRAYS.items()}
    return arrays | {"class_weights": buffer.class_weights[: buffer.used[NODES]]}


def expand_tree_buffer(buffer: TreeBuffer, workspace: Workspace) -> TreeBuffer:
    expanded = _allocate_buffer(buffer.used, workspace, buffer.n_class_weights)
    for name, array in _get_used_arrays(buffer).items():
        getattr(expanded, name)[: len(array)] = array
    return expanded


def extract_forest(
    buffer: TreeBuffer, voters: np.ndarray, rounds: np.ndarray, table: BinnedTable, sample: TrainingSample
) -> Forest:
    """Return the trees of `voters` in `rounds`, with the original table's columns and the model's classes."""
    arrays = _get_used_arrays(buffer)
    saved_voters = arrays.pop("voters")
    by_voter = np.argsort(saved_voters, kind="stable")
    # Trees with class weights stand in for scikit-learn's, whose thresholds are exact midpoints.
    arrays["threshold"] = place_thresholds(
        table, arrays["feature"], arrays["threshold"], round_to_grid=not buffer.n_class_weights
    )
    arrays["feature"] = np.append(table.features, -1).astype(np.int32).take(arrays["feature"])
    arrays["label"] = sample.classes.astype(np.int16).take(arrays["label"])
    if buffer.n_class_weights:
        class_weights = np.zeros((buffer.used[NODES], max(2, len(sample.class_names))))
        class_weights[:, sample.classes] = arrays["class_weights"]
        arrays["class_weights"] = class_weights
    return Forest(**arrays).select(by_voter[np.searchsorted(saved_voters[by_voter], voters) + rounds])
