"""The task functions that run on a Dask worker."""

from concurrent.futures import CancelledError

from distributed import get_worker

from optiboost.runtime.progress import ProgressMonitor
from optiboost.training.batches import BoostedBatch, BoostingTask, boost_batch, release_voter_group
from optiboost.training.job import TrainingJob
from optiboost.training.out_of_bag import OutOfBagScores, OutOfBagTask, score_out_of_bag


class _TaskMonitor(ProgressMonitor):
    """Polls the task's state: Dask cannot interrupt a thread, and only marks a task on cancellation or disconnect."""

    def __init__(self) -> None:
        super().__init__()
        worker = get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]

    def advance(self, steps: float = 0) -> None:
        if self._task.state == "cancelled":
            raise CancelledError
        super().advance(steps)


def _release_other_voter_groups(job: TrainingJob, retained_voter_group: int | None) -> None:
    for voter_group in range(len(job.voter_groups)):
        if voter_group != retained_voter_group:
            release_voter_group(job, voter_group)


def run_boosting_task(task: BoostingTask, n_threads: int, keep_sample: bool, job: TrainingJob) -> BoostedBatch:
    # Batches arrive in voter-group order, but any may be stolen, so none is certain to be its voter group's last.
    _release_other_voter_groups(job, task.voter_group_index)
    try:
        return boost_batch(job, task, _TaskMonitor(), n_threads)
    finally:
        if not keep_sample:
            release_voter_group(job, task.voter_group_index)


def run_scoring_task(task: OutOfBagTask, n_threads: int, job: TrainingJob) -> list[OutOfBagScores]:
    _release_other_voter_groups(job, None)
    return score_out_of_bag(job, task, _TaskMonitor(), n_threads)
