"""Splitting of a job into batches, and the choice of their concurrency. Neither changes the result.

Local training aims to use less working memory than the table's size. If necessary, fewer batches run concurrently
(idle threads then parallelise the growth of each tree), and batches of stumps are smaller.
"""

from collections.abc import Sequence
from itertools import zip_longest
from math import ceil
from typing import NamedTuple

from optiboost.training.batches import BoostingTask
from optiboost.training.job import TrainingJob
from optiboost.training.resources import estimate_footprint, estimate_model_bytes

_BYTES_PER_THREAD = 40 << 20  # the minimum budget, regardless of the table's size
_JOB_BYTES_PER_ROW = 16  # labels, the shuffled order, and scratch space to sort a voter group's rows by class


class Stage(NamedTuple):
    tasks: list[BoostingTask]
    n_concurrent: int


def _compute_batch_size(job: TrainingJob, learner_index: int, n_threads: int) -> int:
    """Return the number of voters per batch."""
    weak_learner = job.configs[learner_index].learner
    batch_size = weak_learner.batch_size(job.table, job.n_rows_per_voter_group, len(job.class_names))
    if n_threads > 1 and not weak_learner.shares_work:  # Create enough batches to balance the threads' load.
        n_batches = ceil(3 * n_threads / len(job.configs))
        batch_size = min(batch_size, weak_learner.lanes * ceil(job.plan.n_voters / (n_batches * weak_learner.lanes)))
    return min(batch_size, max(len(voter_group.voters) for voter_group in job.voter_groups))


def _split_into_batches(
    job: TrainingJob, learner_index: int, n_fitted_voters: int, batch_size: int
) -> list[list[BoostingTask]]:
    """Return each voter group's tasks for its voters from index `n_fitted_voters` on."""
    tasks_by_voter_group = []
    for voter_group_index, voter_group in enumerate(job.voter_groups):
        pending_voters = voter_group.voters[voter_group.voters >= n_fitted_voters]
        tasks_by_voter_group.append(
            [
                BoostingTask(learner_index, voter_group_index, pending_voters[i : i + batch_size])
                for i in range(0, len(pending_voters), batch_size)
            ]
        )
    return tasks_by_voter_group


def _split_into_largest_batches(
    job: TrainingJob, n_fitted_voters: Sequence[int], n_threads: int
) -> list[list[list[BoostingTask]]]:
    """Return the tasks indexed by learner, then by voter group."""
    return [
        _split_into_batches(job, learner_index, n_fitted, _compute_batch_size(job, learner_index, n_threads))
        for learner_index, n_fitted in enumerate(n_fitted_voters)
    ]


def order_tasks_by_voter_group(job: TrainingJob, n_fitted_voters: Sequence[int], n_threads: int) -> list[BoostingTask]:
    """Return the tasks in the order that keeps the fewest voter groups in memory."""
    tasks_by_learner = _split_into_largest_batches(job, n_fitted_voters, n_threads)
    return [
        task
        for voter_group_tasks in zip(*tasks_by_learner, strict=True)
        for tasks in voter_group_tasks
        for task in tasks
    ]


def _interleave_voter_groups(job: TrainingJob, n_fitted_voters: Sequence[int], n_threads: int) -> list[BoostingTask]:
    """Return the fastest task order: long batches first, and no two threads initially wait for the same bins."""
    tasks_by_learner = _split_into_largest_batches(job, n_fitted_voters, n_threads)
    tasks: list[BoostingTask] = []
    for learner_index in sorted(
        range(len(n_fitted_voters)), key=lambda index: not job.configs[index].learner.shares_work
    ):
        tasks += [
            task
            for round_robin_tasks in zip_longest(*tasks_by_learner[learner_index])
            for task in round_robin_tasks
            if task is not None
        ]
    return tasks


def _plan_stage_within_budget(
    budget_bytes: int, job: TrainingJob, learner_index: int, n_fitted_voters: int, n_threads: int
) -> Stage:
    """Plan a stage with as many concurrently trained voters as `budget_bytes` allows, and at least one."""
    config = job.configs[learner_index]
    footprint = estimate_footprint(job, config)
    max_batch_size = _compute_batch_size(job, learner_index, n_threads)
    min_voter_group_size = min(len(voter_group.voters) for voter_group in job.voter_groups)

    def compute_batch_size(n_concurrent: int) -> int:
        n_voter_groups = min(
            len(job.voter_groups), 1 + ceil((n_concurrent - 1) * max_batch_size / min_voter_group_size)
        )
        return min(
            max_batch_size,
            ((budget_bytes - n_voter_groups * footprint.voter_group_bytes) // n_concurrent - footprint.batch_bytes)
            // footprint.voter_bytes,
        )

    n_concurrent = max(range(1, n_threads + 1), key=lambda count: count * max(0, compute_batch_size(count)))
    tasks = [
        task
        for tasks in _split_into_batches(job, learner_index, n_fitted_voters, max(1, compute_batch_size(n_concurrent)))
        for task in tasks
    ]
    return Stage(tasks, n_concurrent if config.learner.uses_spare_threads else n_threads)


def plan_stages(job: TrainingJob, n_fitted_voters: Sequence[int], n_threads: int) -> list[Stage]:
    """Plan the sequential stages that boost each learner's voters, from `n_fitted_voters` on, on one machine."""
    available_bytes = job.table_bytes - _JOB_BYTES_PER_ROW * len(job.table)
    model_bytes = estimate_model_bytes(job)
    if model_bytes < available_bytes:  # A larger model dominates peak memory, so throttling would not help.
        available_bytes -= model_bytes
    budget_bytes = max(available_bytes, n_threads * _BYTES_PER_THREAD)
    footprints = [estimate_footprint(job, config) for config in job.configs]
    voter_group_bytes = len(job.voter_groups) * max(footprint.voter_group_bytes for footprint in footprints)
    batch_bytes = max(
        footprint.compute_batch_bytes(_compute_batch_size(job, learner_index, n_threads))
        for learner_index, footprint in enumerate(footprints)
    )
    tasks = _interleave_voter_groups(job, n_fitted_voters, n_threads)
    if voter_group_bytes + min(n_threads, len(tasks)) * batch_bytes <= budget_bytes:
        return [Stage(tasks, n_threads)]
    return [
        _plan_stage_within_budget(budget_bytes, job, learner_index, n_fitted, n_threads)
        for learner_index, n_fitted in enumerate(n_fitted_voters)
    ]
