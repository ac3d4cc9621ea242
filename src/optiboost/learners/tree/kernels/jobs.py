"""The steps of tree growth that can run on several threads.

A tree has too many short steps to dispatch from Python, and Numba's thread pools are not safe with forks or
concurrent callers. So the leader thread posts each step as a job in shared memory, and worker threads poll for it and
claim its items. The leader also claims items and waits only for those in progress, so an idle worker that is
not scheduled causes no delay.
"""

import numpy as np

from optiboost.learners.tree.kernels.block_bounds import compute_block_bounds, get_sibling_bounds
from optiboost.learners.tree.kernels.histograms import (
    fill_cost_histogram,
    fill_histogram,
    is_stored,
    subtract_histogram,
)
from optiboost.learners.tree.kernels.partition import partition_segment, write_segment_predictions
from optiboost.learners.tree.kernels.quantized_weights import init_shard
from optiboost.learners.tree.kernels.workspace import Workspace
from optiboost.runtime.atomics import atomic_add, atomic_exchange, atomic_load, pause, yield_cpu
from optiboost.runtime.jit import inlined, kernel, subroutine
from optiboost.runtime.pointers import as_pointers, cast_to_pointer

START, PARTITION, HISTOGRAMS, LABEL = range(4)

# Indices into `JobQueue.state`: the job's type and item count, then the arguments of each job type.
JOB_TYPE, N_ITEMS = 0, 1
WEIGHTS = 2  # an address, for START
PARENT = 3  # for PARTITION
SMALL_CHILD, LARGE_CHILD, SUBTRACTS = (
    4,
    5,
    6,
)  # two siblings or -1, and whether the second has its parent's slot, for HISTOGRAMS
N_NODES, PREDICTIONS = 7, 8  # a count and an address, for LABEL
N_POSTED, N_FINISHED = 16, 24  # Threads poll these, so each is on a separate cache line.
JOB_STATE_SIZE = 32
CLAIM_STRIDE = 8
SHUTDOWN = -1  # sentinel value of N_POSTED

_POLLS_PER_YIELD = 128
_MAX_IDLE_POLLS = 40_000  # About a millisecond, which is longer than the Python overhead between two small trees.


@inlined
def _spin_wait(n_polls: int) -> None:
    """Pause, and periodically yield the CPU so that busy threads can run when there are more threads than cores."""
    pause()
    if n_polls % _POLLS_PER_YIELD == 0:
        yield_cpu()


@subroutine
def _build_block_histograms(w: Workspace, block: int, thread: int) -> None:
    state = w.job_queue.state
    for sibling in range(2):
        node = state[SMALL_CHILD + sibling]
        if node < 0 or w.nodes.records[node].histogram_rows < w.histograms.min_rows_to_stream[block]:
            continue
        if is_stored(w, node, block):
            if sibling == 1 and state[SUBTRACTS]:
                subtract_histogram(w, node, state[SMALL_CHILD], block)
            elif w.examples.width > 1:
                fill_cost_histogram(w, node, block, thread)
            else:
                fill_histogram(w, node, block)
        if w.rules.has_bounds and w.nodes.records[node].splittable:
            compute_block_bounds(w, w.streams, node, block, thread, get_sibling_bounds(w.histograms, sibling))


@subroutine
def _process_items(w: Workspace, thread: int, is_parallel: bool) -> None:
    """Process the current job's unclaimed items. A thread starts with the same items each time, for cache locality."""
    state = w.job_queue.state
    n_items = state[N_ITEMS]
    item = thread * n_items // w.partition.n_shards if is_parallel else 0
    n_done = 0
    for _ in range(n_items):
        claim = item * CLAIM_STRIDE
        if not is_parallel or (
            atomic_load(w.job_queue.claims, claim) and atomic_exchange(w.job_queue.claims, claim, 0)
        ):
            n_done += 1
            if state[JOB_TYPE] == START:
                init_shard(w, item, cast_to_pointer(state[WEIGHTS], w.examples.quantized_weights))
            elif state[JOB_TYPE] == PARTITION:
                partition_segment(w, state[PARENT], item)
            elif state[JOB_TYPE] == HISTOGRAMS:
                _build_block_histograms(w, item, thread)
            else:
                write_segment_predictions(
                    w, state[N_NODES], item, cast_to_pointer(state[PREDICTIONS], w.examples.labels)
                )
        item = item + 1 if item + 1 < n_items else 0
    if is_parallel and n_done:
        atomic_add(state, N_FINISHED, n_done)


@subroutine
def run_job(w: Workspace, job_type: int, n_items: int, should_parallelize: bool) -> None:
    """Run a job and return when all its items are finished. Its arguments must be in `JobQueue.state`."""
    state = w.job_queue.state
    state[JOB_TYPE] = job_type
    state[N_ITEMS] = n_items
    is_parallel = should_parallelize and w.partition.n_shards > 1
    if is_parallel:
        atomic_exchange(state, N_FINISHED, 0)
        for item in range(n_items):
            atomic_exchange(w.job_queue.claims, item * CLAIM_STRIDE, 1)
        atomic_add(state, N_POSTED, 1)
    _process_items(w, np.int64(0), is_parallel)
    n_polls = 0
    while is_parallel and atomic_load(state, N_FINISHED) < n_items:
        n_polls += 1
        _spin_wait(n_polls)


@kernel
def run_worker(workspace: Workspace, thread: int) -> None:
    """Process the leader's jobs until `_MAX_IDLE_POLLS` polls find no new job, or until shutdown."""
    w = as_pointers(workspace)
    last_n_posted = n_polls = 0
    while n_polls < _MAX_IDLE_POLLS:
        n_posted = atomic_load(w.job_queue.state, N_POSTED)
        if n_posted == SHUTDOWN:
            return
        n_polls += 1
        if n_posted == last_n_posted:
            _spin_wait(n_polls)
        else:
            last_n_posted = n_posted
            n_polls = 0
            _process_items(w, thread, w.partition.n_shards > 1)
