"""Boosting of one batch of voters. The result depends only on the job and the voter indices."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optiboost.boosting.multiclass import boost_on_rows_or_pairs
from optiboost.learners.base import Batch
from optiboost.learners.sample import TrainingSample
from optiboost.model.ensemble import BoostedLearner
from optiboost.runtime.progress import ProgressMonitor
from optiboost.sampling.plans import VoterGroup
from optiboost.training.job import TrainingJob


class BoostingTask(NamedTuple):
    """A batch of voters from one voter group, to be boosted with one weak learner."""

    learner_index: int
    voter_group_index: int
    voter_indices: np.ndarray


class BoostedBatch(NamedTuple):
    task: BoostingTask
    boosted_learner: BoostedLearner  # its voters are numbered from 0


def generate_voter_seeds(seed: int, learner_index: int, n_voters: int) -> np.ndarray:
    return np.random.RandomState([seed, 3, learner_index]).randint(2**31, size=n_voters, dtype=np.int64)


def _build_voter_group_sample(
    job: TrainingJob, voter_group: VoterGroup, monitor: ProgressMonitor, n_threads: int
) -> TrainingSample:
    rows = job.get_voter_group_rows(voter_group)
    unit_indices = np.concatenate([job.order.get_unit_indices(block) for block in voter_group.training_ranges])
    class_order = np.argsort(job.labels[rows], kind="stable")
    rows = rows[class_order]
    unit_indices = unit_indices[class_order]
    del class_order
    labels = job.labels[rows]
    is_class_present = np.bincount(labels, minlength=2) > 0
    if is_class_present.sum() == 1:
        is_class_present[is_class_present.argmin()] = True
    if job.calibrates_voter_groups:
        weights = job.weighting.factorize_weights(rows, labels, job.n_scores).within_class_weights
    else:
        weights = job.weighting.compute_weights(rows, labels)
    table = job.table
    if job.rare_category_rule is not None:
        table = job.rare_category_rule.mask_rare_categories(table, rows, unit_indices)
        rows = np.arange(len(rows), dtype=rows.dtype)
    return TrainingSample(
        table=table,
        rows=rows,
        unit_indices=unit_indices,
        labels=(is_class_present.cumsum() - 1).astype(np.int16)[labels],
        classes=np.flatnonzero(is_class_present),
        class_names=job.class_names,
        weights=weights,
        monitor=monitor,
        n_threads=n_threads,
    )


def release_voter_group(job: TrainingJob, voter_group_index: int) -> None:
    """Free the voter group's sample and bins, once the batches that use them have finished."""
    job.cache.discard(("sample", voter_group_index))


def boost_batch(job: TrainingJob, task: BoostingTask, monitor: ProgressMonitor, n_threads: int = 1) -> BoostedBatch:
    monitor.advance()
    plan = job.plan
    voter_group = job.voter_groups[task.voter_group_index]
    config = job.configs[task.learner_index]
    sample = job.cache.get_or_compute(
        ("sample", task.voter_group_index), lambda: _build_voter_group_sample(job, voter_group, monitor, n_threads)
    )
    seeds = job.cache.get_or_compute(
        ("seeds", task.learner_index), lambda: generate_voter_seeds(plan.seed, task.learner_index, plan.n_voters)
    )
    counts = plan.count_occurrences(task.voter_indices, sample.unit_indices)
    batch = Batch(
        sample=replace(sample, monitor=monitor, n_threads=n_threads),
        membership_mask=counts > 0,
        seeds=seeds[task.voter_indices],
        voter_group_seed=(plan.seed, task.learner_index, voter_group.oob_range.start),
        uses_pair_weights=False,
        is_single_voter=plan.n_voters == 1,
        stores_class_weights=config.stores_class_weights,
    )
    return BoostedBatch(task, boost_on_rows_or_pairs(config, batch, counts))
