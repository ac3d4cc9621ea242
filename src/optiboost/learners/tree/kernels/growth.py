"""Growing trees, one split after another."""

import numpy as np

from optiboost.learners.tree.kernels import jobs
from optiboost.learners.tree.kernels.block_bounds import get_sibling_bounds
from optiboost.learners.tree.kernels.jobs import run_job
from optiboost.learners.tree.kernels.partition import adjust_split_for_passive_rows, assign_bin_sides, count_rows
from optiboost.learners.tree.kernels.sparse import init_entries, partition_entries
from optiboost.learners.tree.kernels.splits import find_split
from optiboost.learners.tree.kernels.tree_buffer import TreeBuffer, has_capacity, save_tree
from optiboost.learners.tree.kernels.workspace import NO_GAIN, NO_SLOT, Nodes, SparseEntries, Workspace
from optiboost.runtime.jit import inlined, kernel, subroutine
from optiboost.runtime.pointers import as_pointers, offset_pointer

SEED_STEP = 2654435761  # seed increment per round
SEED_LIMIT = 2**31
_MIN_PARALLEL_ROWS = 2048


@subroutine
def _init_node(w: Workspace, node: int, depth: int) -> None:
    """Initialise the record of a new node whose rows and class weights are already set."""
    class_weights = offset_pointer(w.nodes.class_weights, node * w.examples.n_classes)
    majority_label = n_present = 0
    for label in range(w.examples.n_classes):
        n_present += class_weights[label] > 0.0
        majority_label = label if class_weights[label] > class_weights[majority_label] else majority_label
    n_rows = count_rows(w.partition, node, w.partition.n_shards)
    record = w.nodes.records[node]
    record.left = 0
    record.gain = NO_GAIN
    record.set_size = 0
    record.slot = NO_SLOT
    record.histogram_rows = 0
    record.label = majority_label
    record.n_rows = n_rows
    record.depth = depth
    record.splittable = (depth < w.rules.max_depth) & (n_rows >= w.rules.min_rows_to_split) & (n_present > 1)


@subroutine
def _init_root(w: Workspace, entries: SparseEntries | None) -> None:
    run_job(w, np.int64(jobs.START), w.partition.n_shards, w.examples.n_rows >= _MIN_PARALLEL_ROWS)
    for label in range(w.examples.n_classes):
        w.nodes.class_weights[label] = 0.0
        for shard in range(w.partition.n_shards):
            w.nodes.class_weights[label] += w.partition.shard_class_weights[shard * w.examples.n_classes + label]
    _init_node(w, np.int64(0), np.int64(0))
    if entries is not None:
        init_entries(w, entries)
    for column in range(w.columns.n_columns):
        w.split_scratch.candidates[column] = column
    w.nodes.n_members[0] = 0


@inlined
def _acquire_slot(w: Workspace) -> int:
    w.histograms.n_free_slots[0] -= 1
    return w.histograms.free_slots[w.histograms.n_free_slots[0]]


@subroutine
def _release_slot(w: Workspace, node: int) -> None:
    record = w.nodes.records[node]
    if record.slot != NO_SLOT:
        w.histograms.free_slots[w.histograms.n_free_slots[0]] = record.slot
        w.histograms.n_free_slots[0] += 1
        record.slot = NO_SLOT


@subroutine
def _build_histograms(w: Workspace, parent: int, small: int, large: int) -> None:
    """Build the histograms that are cost-effective for two new nodes. For the root, `parent` and `large` are -1."""
    records = w.nodes.records
    if large >= 0 and not records[large].splittable:
        large = -1
    reference_node = records[large if large >= 0 else small]
    if not reference_node.splittable or reference_node.n_rows < w.histograms.min_rows_to_stream_any:
        return
    should_store = reference_node.n_rows >= w.histograms.min_rows_to_store_any
    should_subtract = should_store and large >= 0 and records[parent].slot != NO_SLOT
    if should_subtract or records[small].splittable:
        records[small].histogram_rows = reference_node.n_rows
        records[small].slot = _acquire_slot(w) if should_store else NO_SLOT
    if large >= 0:
        records[large].histogram_rows = reference_node.n_rows
        if should_subtract:
            records[large].slot = records[parent].slot
            records[parent].slot = NO_SLOT
        elif should_store:
            records[large].slot = _acquire_slot(w)
    w.job_queue.state[jobs.SMALL_CHILD] = small
    w.job_queue.state[jobs.LARGE_CHILD] = large
    w.job_queue.state[jobs.SUBTRACTS] = should_subtract
    run_job(w, np.int64(jobs.HISTOGRAMS), w.histograms.n_blocks, w.histograms.n_blocks > 1)


@subroutine
def _pop_next_node(w: Workspace, n_queued: int) -> int:
    """Remove the node to split next from the queue: the newest, or the best when leaves are limited."""
    queue = w.nodes.queue
    selected_index = n_queued - 1
    if w.rules.best_first:
        for i in range(n_queued):
            if w.nodes.records[queue[i]].gain > w.nodes.records[queue[selected_index]].gain:
                selected_index = i
    node = queue[selected_index]
    queue[selected_index] = queue[n_queued - 1]
    return node


@subroutine
def _split_node(w: Workspace, entries: SparseEntries | None, parent: int, left: int) -> bool:
    """Make the nodes `left` and `left + 1` the parent's children. Returns whether the right one is the larger."""
    split = w.nodes.records[parent]
    split.left = left
    if w.rules.resamples:
        adjust_split_for_passive_rows(w, parent)
    assign_bin_sides(w, parent)
    if entries is not None:
        partition_entries(w, entries, parent)
    w.job_queue.state[jobs.PARENT] = parent
    run_job(w, np.int64(jobs.PARTITION), w.partition.n_segments, split.n_rows >= _MIN_PARALLEL_ROWS)
    n_classes = w.examples.n_classes
    for label in range(n_classes):
        left_weight = w.nodes.left_class_weights[parent * n_classes + label]
        w.nodes.class_weights[left * n_classes + label] = left_weight
        w.nodes.class_weights[(left + 1) * n_classes + label] = (
            w.nodes.class_weights[parent * n_classes + label] - left_weight
        )
    _init_node(w, left, split.depth + 1)
    _init_node(w, left + 1, split.depth + 1)
    right_is_larger = w.nodes.records[left].n_rows <= w.nodes.records[left + 1].n_rows
    if split.missing_right < 0:
        split.missing_right = right_is_larger
    return right_is_larger


@subroutine
def prune_tree(nodes: Nodes, n_nodes: int) -> None:
    """Convert to a leaf every node whose leaves all have the same label."""
    for node in range(n_nodes - 1, -1, -1):  # Children come after their parent.
        record = nodes.records[node]
        left = nodes.records[record.left]
        right = nodes.records[record.left + 1]
        if (record.left > 0) & (left.left == 0) & (right.left == 0) & (left.label == right.label):
            record.left = 0
            record.label = left.label


@subroutine
def _grow_tree(w: Workspace, entries: SparseEntries | None) -> None:
    """Grow a tree on the weights whose address is in `JobQueue.state`."""
    _init_root(w, entries)
    n_nodes = 1
    n_queued = small = 0
    parent = large = -1
    while n_nodes < 2 * w.rules.max_leaves - 1:
        _build_histograms(w, parent, small, large)
        if parent >= 0:
            _release_slot(w, parent)
        for sibling in range(np.int64(large >= 0), -1, -1):  # The small one last, so that it is split first.
            node = large if sibling else small
            record = w.nodes.records[node]
            if record.splittable:
                find_split(w, entries, node, get_sibling_bounds(w.histograms, sibling))
            w.nodes.queue[n_queued] = node
            n_queued += record.gain >= 0.0
            needs_slot = (record.gain >= 0.0) & (record.depth + 1 < w.rules.max_depth)
            if not needs_slot or w.histograms.n_free_slots[0] < 2:  # The next children may need two.
                _release_slot(w, node)
        if n_queued == 0:
            break
        parent = _pop_next_node(w, n_queued)
        n_queued -= 1
        right_is_larger = _split_node(w, entries, parent, n_nodes)
        large = n_nodes + right_is_larger
        small = n_nodes + 1 - right_is_larger
        n_nodes += 2
    for node in range(n_nodes):
        _release_slot(w, node)
    if w.rules.prunes:
        prune_tree(w.nodes, n_nodes)


@subroutine
def _write_predictions(w: Workspace, n_nodes: int) -> None:
    w.job_queue.state[jobs.N_NODES] = n_nodes
    run_job(w, np.int64(jobs.LABEL), w.partition.n_segments, w.examples.n_rows >= _MIN_PARALLEL_ROWS)


@kernel
def grow_trees(
    workspace: Workspace,
    saved_trees: TreeBuffer,
    voters: np.ndarray,
    seeds: np.ndarray,
    weights: np.ndarray,
    predictions: np.ndarray,
) -> int:
    """Grow and save a tree for each listed voter, write its predictions, and advance the voter's seed.

    `seeds` and `predictions` have one row per voter of the batch. `weights` has one row per voter, or a single row.
    Returns the number of trees grown, which is less than `len(voters)` if `saved_trees` or the buffer of category
    sets needs more capacity.
    """
    w = as_pointers(workspace)
    saved = as_pointers(saved_trees)
    job_state = w.job_queue.state
    for i in range(len(voters)):
        voter = voters[i]
        if not has_capacity(w, saved):
            return i
        w.split_scratch.random_state[0] = seeds[voter]
        w.examples.resample_threshold[0] = w.examples.resample_thresholds[voter]
        job_state[jobs.WEIGHTS] = weights.ctypes.data + weights.strides[0] * voter * (len(weights) > 1)
        job_state[jobs.PREDICTIONS] = predictions.ctypes.data + predictions.strides[0] * voter
        _grow_tree(w, w.entries)
        if w.nodes.n_members[0] > w.nodes.member_capacity:
            return i
        _write_predictions(w, save_tree(w, saved, voter))
        seeds[voter] = (seeds[voter] + SEED_STEP) % SEED_LIMIT
    return len(voters)
