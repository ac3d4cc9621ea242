"""Growing trees for a batch of voters: calling the kernel, and managing its worker threads."""

import threading
import time
from typing import cast

import numpy as np

from optiboost.learners.base import Batch, HypothesisSearch, PairWeights, Weights
from optiboost.learners.tree.allocation import allocate_workspace, expand_set_capacity
from optiboost.learners.tree.binning.tables import BinnedTable, DenseBins
from optiboost.learners.tree.buffer_allocation import create_tree_buffer, expand_tree_buffer, extract_forest
from optiboost.learners.tree.hypotheses import Forest
from optiboost.learners.tree.kernels.growth import SEED_LIMIT, SEED_STEP, grow_trees
from optiboost.learners.tree.kernels.jobs import N_POSTED, SHUTDOWN, run_worker
from optiboost.learners.tree.kernels.tree_buffer import NODES
from optiboost.learners.tree.kernels.workspace import MAX_THREADS
from optiboost.learners.tree.parameters import TreeParameters
from optiboost.runtime.pointers import pack_struct
from optiboost.runtime.threads import count_available_cores

_CELLS_PER_THREAD = 20_000
_IDLE_SLEEP_SECONDS = 1e-4


def derive_tree_seed(voter_seed: int, round_index: int) -> int:
    return (voter_seed + SEED_STEP * round_index) % SEED_LIMIT


def _choose_thread_count(table: BinnedTable, n_threads: int) -> int:
    """Return the thread count. Workers busy-wait, so more threads than cores would only slow the others."""
    if n_threads == 1 or not isinstance(table, DenseBins):
        return 1
    n_cells = table.n_rows * np.count_nonzero(table.lanes >= 0)
    return max(1, min(n_threads, count_available_cores(), int(n_cells) // _CELLS_PER_THREAD, MAX_THREADS))


class TreeSearch(HypothesisSearch):
    def __init__(self, table: BinnedTable, batch: Batch, params: TreeParameters) -> None:
        self._table = table
        self._batch = batch
        self._n_threads = _choose_thread_count(table, batch.sample.n_threads)
        self._workspace = allocate_workspace(table, batch, params, self._n_threads)
        self._tree_buffer = create_tree_buffer(self._workspace, batch.stores_class_weights)
        self._pack_arguments()
        self._seeds = batch.seeds.astype(np.int64)
        self._predictions = np.zeros(batch.membership_mask.shape, np.int16)
        self._samples_classes = self._workspace.rules.predicts_leaves
        self._generators = [np.random.default_rng(seed) for seed in batch.seeds if self._samples_classes]
        self._workers: list[threading.Thread] = []

    def _pack_arguments(self) -> None:
        self._packed_arguments = pack_struct(self._workspace), pack_struct(self._tree_buffer)

    def fit_round(self, weights: Weights, voters: np.ndarray) -> np.ndarray:
        if not self._batch.uses_pair_weights:
            self._grow_trees(voters, weights.current)
            return self._predictions
        for i, voter in enumerate(voters.tolist()):
            if self._samples_classes:
                self._grow_on_class_subset(voter, cast(PairWeights, weights))
            else:
                self._grow_trees(voters[i : i + 1], weights.get_voter_weights(voter).reshape(1, -1))
        return self._predictions

    def _grow_on_class_subset(self, voter: int, weights: PairWeights) -> None:
        """Choose the splits on a random subset of the classes, then label each leaf with the best of all classes."""
        classes = weights.draw_classes(voter, self._workspace.examples.n_classes, self._generators[voter])
        leaves = self._predictions[voter]
        leaves[:] = 0  # The kernel does not write rows outside the voter's sub-sample.
        root = int(self._tree_buffer.used[NODES])
        self._grow_trees(np.array([voter]), weights.get_voter_weights(voter, classes).reshape(1, -1))
        labels = self._tree_buffer.label[root : self._tree_buffer.used[NODES]]
        labels[:] = weights.find_best_labels(voter, leaves, len(labels))
        leaves[:] = labels.take(leaves)

    def _grow_trees(self, voters: np.ndarray, weights: np.ndarray) -> None:
        n_grown = grow_trees(*self._packed_arguments, voters, self._seeds, weights, self._predictions)
        if n_grown < len(voters):
            nodes = self._workspace.nodes
            if nodes.n_members[0] > nodes.member_capacity:
                self._workspace = expand_set_capacity(self._workspace)
            self._tree_buffer = expand_tree_buffer(self._tree_buffer, self._workspace)
            self._pack_arguments()
            self._grow_trees(voters[n_grown:], weights)
        for thread in range(1 + len(self._workers), self._n_threads):  # The kernel is compiled by this point.
            self._workers.append(threading.Thread(target=self._run_worker, args=(thread,), name="optiboost"))
            self._workers[-1].start()

    def _run_worker(self, thread: int) -> None:
        while self._workspace.job_queue.state[N_POSTED] != SHUTDOWN:
            run_worker(self._packed_arguments[0], thread)
            time.sleep(_IDLE_SLEEP_SECONDS)

    def close(self) -> None:
        self._workspace.job_queue.state[N_POSTED] = SHUTDOWN
        for worker in self._workers:
            worker.join()

    def get_hypotheses(self, voters: np.ndarray, rounds: np.ndarray) -> Forest:
        return extract_forest(self._tree_buffer, voters, rounds, self._table, self._batch.sample)
