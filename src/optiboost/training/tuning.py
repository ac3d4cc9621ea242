"""Tuning of a voter group's mixture and, by default, its calibration, on rows that only some of its voters train on.

The voter group's out-of-bag block is not used, so tuning does not loosen the certificate.
"""

from typing import NamedTuple

import numpy as np

from optiboost.model.calibration import MAX_CALIBRATION_SCORES, Calibration
from optiboost.model.ensemble import BoostedLearner
from optiboost.runtime.progress import ProgressMonitor
from optiboost.sampling.plans import VoterGroup
from optiboost.training.executors import Executor
from optiboost.training.job import TrainingJob
from optiboost.training.log_loss import fit_calibration, fit_mixture_weights
from optiboost.training.out_of_bag import OutOfBagScores, OutOfBagTask

_INTERCEPT_PENALTY = 8.0  # A voter group has few tuning rows, so its intercepts are strongly regularised.
_MAX_OOB_MASK_SIZE = 1 << 25  # voters × rows


class TuningResult(NamedTuple):
    mixture_weights: np.ndarray  # for each learner
    calibration: Calibration | None


def _get_tuning_block(job: TrainingJob, voter_group: VoterGroup) -> range:
    block_size = max(500, MAX_CALIBRATION_SCORES // job.n_scores // len(job.voter_groups))
    return voter_group.tuning_range[: min(block_size, _MAX_OOB_MASK_SIZE // len(voter_group.voters))]


def _tune_voter_group(job: TrainingJob, voter_group: VoterGroup, results: list[OutOfBagScores]) -> TuningResult:
    rows = job.order.get_rows(_get_tuning_block(job, voter_group))[results[0].scored_mask]
    labels = job.labels[rows]
    mean_scores = np.array([result.mean_scores for result in results])
    weights = None
    if len(rows) and job.calibrates_voter_groups:
        weights = job.weighting.factorize_weights(rows, labels, job.n_scores).within_class_weights
    elif len(rows):
        weights = job.weighting.compute_clipped_weights(rows, labels)
    weights = np.ones(len(rows)) if weights is None else weights
    mixture_weights = fit_mixture_weights(mean_scores, labels, weights)
    if not job.calibrates_voter_groups:
        return TuningResult(mixture_weights, None)
    calibration = fit_calibration(
        np.einsum("l,lkr->kr", mixture_weights, mean_scores), labels, weights, _INTERCEPT_PENALTY
    )
    voter_group_rows = job.get_voter_group_rows(voter_group)
    factored_weights = job.weighting.factorize_weights(voter_group_rows, job.labels[voter_group_rows], job.n_scores)
    return TuningResult(mixture_weights, calibration.shift_logits(factored_weights.log_class_factors))


def tune_voter_groups(
    job: TrainingJob, learners: list[BoostedLearner], executor: Executor, monitor: ProgressMonitor
) -> list[TuningResult]:
    if len(learners) == 1 and not job.calibrates_voter_groups:
        return [TuningResult(np.ones(1), None)] * len(job.voter_groups)
    if not len(job.voter_groups[0].tuning_range):
        empty_scores = OutOfBagScores(np.zeros(0, bool), np.zeros(0), np.zeros(0), np.zeros((job.n_scores, 0)))
        return [_tune_voter_group(job, voter_group, [empty_scores] * len(learners)) for voter_group in job.voter_groups]
    tasks = []
    for voter_group_index, voter_group in enumerate(job.voter_groups):
        voter_sets = tuple(learner.voters.select(voter_group.voters) for learner in learners)
        tasks.append(OutOfBagTask(voter_group_index, voter_sets, _get_tuning_block(job, voter_group), len(job.rows)))
    results = executor.score_oob_tasks(job, tasks, monitor)
    return [
        _tune_voter_group(job, voter_group, scores)
        for voter_group, scores in zip(job.voter_groups, results, strict=True)
    ]
