"""Dask executors, which either replicate the table on every worker or partition it across workers."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import Any

from distributed import Future

from optiboost.dask import worker
from optiboost.dask.capacity import check_worker_memory
from optiboost.dask.cluster import (
    MAX_SEND_ATTEMPTS,
    ClusterSession,
    LostResult,
    make_killed_workers_error,
    make_lost_input_error,
)
from optiboost.runtime.progress import ProgressMonitor
from optiboost.training.batches import BoostedBatch
from optiboost.training.job import TrainingJob
from optiboost.training.out_of_bag import OutOfBagScores, OutOfBagTask
from optiboost.training.resources import check_resources
from optiboost.training.schedule import order_tasks_by_voter_group

type JobFunction = Callable[[TrainingJob], Any]


def _collect_results(cluster: ClusterSession, futures: list[Future], monitor: ProgressMonitor) -> list[Any]:
    results = [LostResult] * len(futures)
    for index, result in cluster.as_completed(futures):
        results[index] = result
        monitor.advance(len(result.task.voter_indices) if isinstance(result, BoostedBatch) else 0)
    return results


def _compute_threads_per_task(cluster: ClusterSession, n_tasks: int) -> int:
    """Return the thread count per task, so that threads without a task of their own are still used."""
    workers = cluster.wait_for_workers()
    return max(1, min(worker_info.n_threads for worker_info in workers) // ceil(n_tasks / len(workers)))


class ReplicatedExecutor:
    """Sends the job to each worker once. Tasks then carry only voter indices."""

    def __init__(self, cluster: ClusterSession) -> None:
        self._cluster = cluster
        self._job_future: Future | None = None

    def check_job(self, job: TrainingJob) -> None:
        check_resources(job, self._cluster.count_threads(), is_local=False)
        check_worker_memory(job, self._cluster.wait_for_workers())

    def boost_voters(
        self, job: TrainingJob, n_fitted_voters: Sequence[int], monitor: ProgressMonitor
    ) -> list[BoostedBatch]:
        tasks = order_tasks_by_voter_group(job, n_fitted_voters, self._cluster.count_threads())
        n_threads = _compute_threads_per_task(self._cluster, len(tasks))
        return self._run_tasks(
            "boost", [partial(worker.run_boosting_task, task, n_threads, True) for task in tasks], job, monitor
        )

    def score_oob_tasks(
        self, job: TrainingJob, tasks: Sequence[OutOfBagTask], monitor: ProgressMonitor
    ) -> list[list[OutOfBagScores]]:
        n_threads = _compute_threads_per_task(self._cluster, len(tasks))
        return self._run_tasks(
            "score", [partial(worker.run_scoring_task, task, n_threads) for task in tasks], job, monitor
        )

    def _run_tasks(
        self, task_name: str, calls: Sequence[JobFunction], job: TrainingJob, monitor: ProgressMonitor
    ) -> list[Any]:
        results = [LostResult] * len(calls)
        pending_indices = list(range(len(calls)))
        n_failed_attempts = 0
        while pending_indices:
            if n_failed_attempts == MAX_SEND_ATTEMPTS:
                raise make_killed_workers_error()
            if self._job_future is None or self._job_future.status != "finished":
                self._job_future = self._cluster.scatter(job)
            futures = [
                self._cluster.submit(task_name, calls[index], self._job_future, priority=-index, **placement)
                for index, placement in zip(
                    pending_indices, self._assign_workers(task_name, len(pending_indices)), strict=True
                )
            ]
            for index, result in zip(pending_indices, _collect_results(self._cluster, futures, monitor), strict=True):
                results[index] = result
            lost_indices = [index for index in pending_indices if results[index] is LostResult]
            n_failed_attempts = n_failed_attempts + 1 if lost_indices == pending_indices else 0
            pending_indices = lost_indices
        return results

    def _assign_workers(self, task_name: str, n_tasks: int) -> list[dict[str, Any]]:
        """Assign adjacent batches, which share bins, to the same worker. Idle workers may steal them."""
        if task_name == "score":  # Scoring tasks are too short to justify transferring the table.
            return [{}] * n_tasks
        thread_addresses = [
            worker_info.address
            for worker_info in self._cluster.wait_for_workers()
            for _ in range(worker_info.n_threads)
        ]
        return [
            {"workers": [thread_addresses[i * len(thread_addresses) // n_tasks]], "allow_other_workers": True}
            for i in range(n_tasks)
        ]


class PartitionedExecutor:
    """Runs each task on the one partition that it needs. Dask recomputes a lost partition."""

    def __init__(self, cluster: ClusterSession, partitions: list[Future]) -> None:
        self._cluster = cluster
        self._partitions = partitions

    def boost_voters(
        self, job: TrainingJob, n_fitted_voters: Sequence[int], monitor: ProgressMonitor
    ) -> list[BoostedBatch]:
        n_threads = _compute_threads_per_task(self._cluster, len(self._partitions))
        calls = [
            (partial(worker.run_boosting_task, task, n_threads, False), task.voter_group_index)
            for task in order_tasks_by_voter_group(job, n_fitted_voters, 1)
        ]
        return self._run_tasks("boost", calls, monitor)

    def score_oob_tasks(
        self, job: TrainingJob, tasks: Sequence[OutOfBagTask], monitor: ProgressMonitor
    ) -> list[list[OutOfBagScores]]:
        n_threads = _compute_threads_per_task(self._cluster, len(tasks))
        partition_by_start = {
            voter_group.training_ranges[0].start: partition_index
            for partition_index, voter_group in enumerate(job.voter_groups)
        }
        calls = [
            (partial(worker.run_scoring_task, task, n_threads), partition_by_start[task.block.start]) for task in tasks
        ]
        return self._run_tasks("score", calls, monitor)

    def map_partitions(self, calls: Sequence[JobFunction]) -> list[Any]:
        """Run the i-th call on the i-th partition."""
        return self._run_tasks("inspect", [(call, index) for index, call in enumerate(calls)], ProgressMonitor())

    def _run_tasks(
        self, task_name: str, calls: Sequence[tuple[JobFunction, int]], monitor: ProgressMonitor
    ) -> list[Any]:
        futures = [
            self._cluster.submit(task_name, call, self._partitions[partition_index]) for call, partition_index in calls
        ]
        results = _collect_results(self._cluster, futures, monitor)
        if any(result is LostResult for result in results):
            raise make_lost_input_error()
        return results
