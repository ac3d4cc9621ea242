"""Scoring of a block of rows by those voters of one voter group that were not trained on them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from optiboost.model.vote import VoteResult
from optiboost.model.voters import Voters
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.progress import ProgressMonitor
from optiboost.runtime.threads import map_on_threads
from optiboost.training.job import TrainingJob

_ROWS_PER_CHUNK = 4096
_CELLS_PER_CHUNK = 1 << 20


class OutOfBagTask(NamedTuple):
    voter_group_index: int
    voter_sets: tuple[Voters, ...]  # one or more sets of the voter group's voters, in the voter group's order
    block: range
    max_score_rows: int  # the maximum number of rows whose mean scores are stored


class OutOfBagScores(NamedTuple):
    """Except for `scored_mask`, each array covers the block's rows that are out-of-bag for some voter, in order."""

    scored_mask: np.ndarray  # for each row of the block
    predicted_classes: np.ndarray
    mean_vote_errors: np.ndarray  # the fraction of incorrect votes
    mean_scores: np.ndarray  # classes × the first `max_score_rows` rows


def _compute_oob_mask(job: TrainingJob, task: OutOfBagTask) -> np.ndarray | None:
    """Return the out-of-bag mask (voters × rows), or None if the entire block is out-of-bag for every voter."""
    voter_group = job.voter_groups[task.voter_group_index]
    if not any(
        training_range.start < task.block.stop and task.block.start < training_range.stop
        for training_range in voter_group.training_ranges
    ):
        return None
    return job.plan.count_occurrences(voter_group.voters, job.order.get_unit_indices(task.block)) == 0


def _compute_masked_vote(voters: Voters, scores: np.ndarray, oob_mask: np.ndarray) -> VoteResult:
    """Compute each row's majority vote among the voters for which it is out-of-bag."""
    votes = voters.compute_vote(scores).votes
    classes = np.arange(voters.n_classes)[:, None]
    vote_counts = ((votes[:, None] == classes) & oob_mask[:, None]).sum(axis=0)
    mean_scores = (scores * oob_mask[:, None]).sum(axis=0) / oob_mask.sum(axis=0)
    return VoteResult((vote_counts + mean_scores / 2).argmax(axis=0), mean_scores, votes)


def score_out_of_bag(
    job: TrainingJob, task: OutOfBagTask, monitor: ProgressMonitor, n_threads: int = 1
) -> list[OutOfBagScores]:
    """Return one result per voter set. The sets share each chunk of rows, so its text is processed once."""
    table = job.cache.get_or_compute("row_major_table", job.table.to_row_major)
    rows = job.order.get_rows(task.block)
    oob_mask = _compute_oob_mask(job, task)
    scored_mask = np.ones(len(rows), bool) if oob_mask is None else np.asarray(oob_mask.any(axis=0))
    rows = rows[scored_mask]
    oob_mask = None if oob_mask is None else oob_mask[:, scored_mask]
    results = [
        OutOfBagScores(
            scored_mask=scored_mask,
            predicted_classes=np.empty(len(rows), np.int16),
            mean_vote_errors=np.empty(len(rows), np.float32),
            mean_scores=np.empty((job.n_scores, min(len(rows), task.max_score_rows)), np.float32),
        )
        for _ in task.voter_sets
    ]

    def store_scores(
        voters: Voters, result: OutOfBagScores, start: int, scores: np.ndarray, chunk_slice: slice
    ) -> None:
        row_slice = slice(start + (chunk_slice.start or 0), start + chunk_slice.stop)
        vote_result = (
            voters.compute_vote(scores)
            if oob_mask is None
            else _compute_masked_vote(voters, scores, oob_mask[:, row_slice])
        )
        result.predicted_classes[row_slice] = vote_result.predicted_classes
        result.mean_vote_errors[row_slice] = (vote_result.votes != job.labels[rows[row_slice]]).mean(axis=0)
        result.mean_scores[:, row_slice] = vote_result.mean_scores[:, : max(0, task.max_score_rows - row_slice.start)]

    def score_chunk(chunk: slice) -> None:
        chunk_table = table.select_rows(rows[chunk])
        for voters, result in zip(task.voter_sets, results, strict=True):
            monitor.advance()
            voters.map_scores(partial(store_scores, voters, result, chunk.start), chunk_table, monitor=monitor)

    # The chunk size does not depend on `n_threads`, since BLAS rounding depends on the chunk size.
    cells_per_row = 1 if table.is_sparse else table.values[:1].size
    chunk_rows = min(_ROWS_PER_CHUNK, max(64, _CELLS_PER_CHUNK // cells_per_row))
    map_on_threads(score_chunk, make_chunk_slices(len(rows), 1, chunk_rows), n_threads, monitor)
    return results
