"""Appending a finished tree to the tree buffer of a batch."""

from typing import NamedTuple

import numpy as np

from optiboost.learners.tree.kernels.partition import count_rows
from optiboost.learners.tree.kernels.workspace import Workspace
from optiboost.runtime.jit import inlined, subroutine
from optiboost.runtime.pointers import offset_pointer

TREES, NODES, MEMBERS = range(3)


class TreeBuffer(NamedTuple):
    """The arrays of a `Forest`, with spare capacity. Indices refer to the binned columns and the sample's classes."""

    used: np.ndarray  # the number of TREES, NODES and MEMBERS
    capacity: np.ndarray  # indexed like `used`
    n_class_weights: int  # for each node
    voters: np.ndarray  # of each tree
    sizes: np.ndarray
    depths: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    left: np.ndarray
    label: np.ndarray
    n_rows: np.ndarray
    gain: np.ndarray
    set_size: np.ndarray
    members: np.ndarray
    class_weights: np.ndarray


@inlined
def has_capacity(w: Workspace, buffer: TreeBuffer) -> bool:
    """Whether the largest possible tree would fit."""
    return (
        (buffer.used[TREES] < buffer.capacity[TREES])
        & (buffer.used[NODES] + 2 * w.rules.max_leaves <= buffer.capacity[NODES])
        & (buffer.used[MEMBERS] + w.nodes.member_capacity <= buffer.capacity[MEMBERS])
    )


@subroutine
def _save_category_set(w: Workspace, buffer: TreeBuffer, node: int) -> None:
    split = w.nodes.records[node]
    bins = offset_pointer(w.nodes.members, split.set_start)
    categories = offset_pointer(w.columns.bin_min, w.columns.bin_starts[split.column])
    for i in range(split.set_size):
        buffer.members[buffer.used[MEMBERS] + i] = categories[bins[i]]
    buffer.used[MEMBERS] += split.set_size


@subroutine
def save_tree(w: Workspace, buffer: TreeBuffer, voter: int) -> int:
    """Save the nodes in breadth-first order, leave them in `Nodes.queue` in that order, and return their count."""
    queue = w.nodes.queue
    root = buffer.used[NODES]
    queue[0] = 0
    n_nodes = 1
    n_saved = 0
    total_gain = 1e-300
    while n_saved < n_nodes:
        node = queue[n_saved]
        record = w.nodes.records[node]
        node_index = root + n_saved
        n_saved += 1
        is_split = record.left > 0
        buffer.feature[node_index] = record.column if is_split else -1
        buffer.threshold[node_index] = record.threshold if is_split else np.inf
        buffer.missing_right[node_index] = is_split & (record.missing_right == 1)
        buffer.left[node_index] = n_nodes * is_split
        buffer.label[node_index] = record.label
        buffer.n_rows[node_index] = count_rows(w.partition, node, w.partition.n_segments)
        buffer.set_size[node_index] = record.set_size * is_split
        for label in range(buffer.n_class_weights):
            weight = w.nodes.class_weights[node * w.examples.n_classes + label]
            buffer.class_weights[node_index * buffer.n_class_weights + label] = weight / w.examples.weight_scale
        if buffer.set_size[node_index]:
            _save_category_set(w, buffer, node)
        record.gain = record.gain if is_split else 0.0
        total_gain += record.gain
        queue[n_nodes] = record.left
        queue[n_nodes + 1] = record.left + 1
        n_nodes += 2 * is_split
    for i in range(n_nodes):
        buffer.gain[root + i] = w.nodes.records[queue[i]].gain / total_gain
    tree = buffer.used[TREES]
    buffer.voters[tree] = voter
    buffer.sizes[tree] = n_nodes
    buffer.depths[tree] = w.nodes.records[queue[n_nodes - 1]].depth
    buffer.used[TREES] += 1
    buffer.used[NODES] += n_nodes
    return n_nodes
