"""Executors, which run a job's tasks."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from optiboost.runtime.progress import ProgressMonitor
from optiboost.runtime.threads import map_on_threads
from optiboost.training.batches import BoostedBatch, BoostingTask, boost_batch, release_voter_group
from optiboost.training.job import TrainingJob
from optiboost.training.out_of_bag import OutOfBagScores, OutOfBagTask, score_out_of_bag
from optiboost.training.resources import check_resources
from optiboost.training.schedule import Stage, plan_stages

_MIN_ROWS_PER_THREAD = 8192


class Executor(Protocol):
    def boost_voters(
        self, job: TrainingJob, n_fitted_voters: Sequence[int], monitor: ProgressMonitor
    ) -> list[BoostedBatch]:
        """Split each learner's voters from index `n_fitted_voters` on into batches, and call `boost_batch` on each."""

    def score_oob_tasks(
        self, job: TrainingJob, tasks: Sequence[OutOfBagTask], monitor: ProgressMonitor
    ) -> list[list[OutOfBagScores]]:
        """Call `score_out_of_bag` on each task, and return the results in order."""


class InMemoryTableExecutor(Executor, Protocol):
    def check_job(self, job: TrainingJob) -> None:
        """Raise an error if `job` exceeds the resource limits."""


@dataclass(frozen=True)
class ThreadExecutor:
    n_threads: int

    def check_job(self, job: TrainingJob) -> None:
        check_resources(job, self.n_threads)

    def boost_voters(
        self, job: TrainingJob, n_fitted_voters: Sequence[int], monitor: ProgressMonitor
    ) -> list[BoostedBatch]:
        return [
            batch
            for stage in plan_stages(job, n_fitted_voters, self.n_threads)
            for batch in self._run_stage(job, stage, monitor)
        ]

    def _run_stage(self, job: TrainingJob, stage: Stage, monitor: ProgressMonitor) -> list[BoostedBatch]:
        # Threads in excess of the concurrent tasks are used within each task.
        threads_per_task = self.n_threads // max(1, min(stage.n_concurrent, len(stage.tasks)))
        pending_counts = Counter(task.voter_group_index for task in stage.tasks)
        lock = threading.Lock()

        def run_boosting_task(task: BoostingTask) -> BoostedBatch:
            result = boost_batch(job, task, monitor, threads_per_task)
            with lock:
                pending_counts[task.voter_group_index] -= 1
                if not pending_counts[task.voter_group_index]:
                    release_voter_group(job, task.voter_group_index)
            return result

        return map_on_threads(run_boosting_task, stage.tasks, stage.n_concurrent, monitor)

    def score_oob_tasks(
        self, job: TrainingJob, tasks: Sequence[OutOfBagTask], monitor: ProgressMonitor
    ) -> list[list[OutOfBagScores]]:
        if len(tasks[0].block) >= _MIN_ROWS_PER_THREAD * self.n_threads:
            return [score_out_of_bag(job, task, monitor, self.n_threads) for task in tasks]
        threads_per_task = max(1, self.n_threads // len(tasks))

        def run_scoring_task(task: OutOfBagTask) -> list[OutOfBagScores]:
            return score_out_of_bag(job, task, monitor, threads_per_task)

        return map_on_threads(run_scoring_task, tasks, self.n_threads, monitor)
