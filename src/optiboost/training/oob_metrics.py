"""Metrics and calibration of a trained ensemble on its out-of-bag blocks. They do not change the predicted classes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optiboost.bounds.binomial import compute_effective_size
from optiboost.bounds.error_bounds import OutOfBagErrors
from optiboost.bounds.evidence import Evidence
from optiboost.bounds.sampling_units import SamplingUnits
from optiboost.leakage.distribution_summary import MAX_SAMPLE_ROWS, stack_predictions
from optiboost.model.calibration import MAX_CALIBRATION_SCORES, Calibration, compute_softmax
from optiboost.model.ensemble import Ensemble
from optiboost.runtime.progress import ProgressMonitor
from optiboost.training.executors import Executor
from optiboost.training.group_structure import GroupStructure
from optiboost.training.job import TrainingJob
from optiboost.training.log_loss import fit_calibration
from optiboost.training.out_of_bag import OutOfBagScores, OutOfBagTask

MAX_OOB_SCORES = 1 << 25  # rows × classes, above which the out-of-bag probabilities are not stored
_INTERCEPT_PENALTY = 3.0
# The calibration is fitted to one voter group's scores. The mean of three is less noisy, so its logits are scaled up.
_FULL_MODEL_LOGIT_SCALE = 1.1


class TrainingResult(NamedTuple):
    ensemble: Ensemble
    evidence: Evidence
    oob_probabilities: np.ndarray | None = None  # table rows × classes, NaN for rows that are never out-of-bag
    oob_predictions: np.ndarray | None = None  # the result of `stack_predictions` for a sample of those rows


class _ScoredBlock(NamedTuple):
    rows: np.ndarray  # indices into the table
    is_misclassified: np.ndarray
    scores: OutOfBagScores


def _build_scored_block(job: TrainingJob, shuffled_range: range, scores: OutOfBagScores) -> _ScoredBlock:
    rows = job.order.get_rows(shuffled_range)[scores.scored_mask]
    return _ScoredBlock(rows, scores.predicted_classes != job.labels[rows], scores)


def _select_units(units: SamplingUnits, ensemble: Ensemble, rows: np.ndarray) -> SamplingUnits:
    """`rows` index the table, whereas `units` omit the rows of weight zero."""
    return units.select_rows(rows - np.searchsorted(ensemble.row_order.dropped_rows, rows))


def _compute_oob_errors(
    job: TrainingJob, ensemble: Ensemble, blocks: list[_ScoredBlock], group_structure: GroupStructure
) -> OutOfBagErrors | str:
    if reason := job.plan.get_no_certificate_reason():
        return reason
    if len(ensemble.row_order.dropped_rows):
        return "rows of weight zero were dropped, so the error on such rows is unknown"
    n_votes = np.bincount(ensemble.voting_rule.get_groups_by_vote(job.plan.get_voter_group_indices()))
    vote_losses, majority_losses = [], []
    for block, vote_count in zip(blocks, n_votes, strict=True):
        units = _select_units(group_structure.units, ensemble, block.rows)
        error_fractions = np.rint(block.scores.mean_vote_errors * vote_count) / vote_count  # Undo the float32 rounding.
        vote_losses.append(units.compute_mean_loss(error_fractions))
        majority_losses.append(units.compute_error_rate(block.is_misclassified, job.plan.seed))
    return OutOfBagErrors(
        mean_vote_errors=tuple(loss.rate for loss in vote_losses),
        block_sizes=tuple(loss.size for loss in majority_losses),
        n_votes=tuple(n_votes.tolist()),
        majority_errors=tuple(loss.rate for loss in majority_losses),
        is_grouped=group_structure.units.group_ids is not None,
        delta_fraction=group_structure.units.delta_fraction,
        group_cause=group_structure.cause,
        excludes_common_rows=2 * sum(loss.excludes_common_rows for loss in majority_losses) > len(blocks),
    )


def _reorder_weights_by_row(job: TrainingJob, weights: np.ndarray | None) -> np.ndarray:
    """Convert `weights` from the shuffled order to the table's row order."""
    if weights is None:
        return np.broadcast_to(1.0, len(job.labels))
    row_weights = np.zeros(len(job.labels))
    row_weights[job.rows] = weights
    return row_weights


def _compute_oob_accuracy(
    job: TrainingJob, ensemble: Ensemble, blocks: list[_ScoredBlock], units: SamplingUnits
) -> tuple[float, float]:
    """Return the weighted out-of-bag accuracy, under the worst reading of `units`, and its effective sample size."""
    rows = np.concatenate([block.rows for block in blocks])
    row_weights = _reorder_weights_by_row(job, job.weighting.compute_weights(job.rows, job.labels[job.rows]))[rows]
    is_misclassified = np.concatenate([block.is_misclassified for block in blocks])
    units = _select_units(units, ensemble, rows)
    readings = [factors * row_weights for factors in units.compute_row_weights(len(rows))]
    weights = max(
        (weights / weights.sum() for weights in readings), key=lambda weights: weights[is_misclassified].sum()
    )
    effective_size = compute_effective_size(is_misclassified, weights, units.group_ids)
    return 1 - float(weights[is_misclassified].sum()), effective_size


def _fit_calibrations(job: TrainingJob, blocks: list[_ScoredBlock], n_rows: int) -> tuple[Calibration, Calibration]:
    """Return the calibrations for one voter group's scores and for the full model's scores."""
    mean_scores = np.hstack([block.scores.mean_scores[:, :n_rows] for block in blocks])
    rows = np.concatenate([block.rows[:n_rows] for block in blocks])
    labels = job.labels[job.rows]
    if not job.calibrates_voter_groups:
        weights = _reorder_weights_by_row(job, job.weighting.compute_clipped_weights(job.rows, labels))
        calibration = fit_calibration(mean_scores, job.labels[rows], weights[rows])
        return calibration, calibration
    factored_weights = job.weighting.factorize_weights(job.rows, labels, job.n_scores)
    calibration = fit_calibration(
        mean_scores,
        job.labels[rows],
        _reorder_weights_by_row(job, factored_weights.within_class_weights)[rows],
        _INTERCEPT_PENALTY,
    )
    logit_scale = _FULL_MODEL_LOGIT_SCALE if len(blocks) >= 3 else 1.0
    return calibration.shift_logits(factored_weights.log_class_factors), calibration.scale_logits(
        logit_scale
    ).shift_logits(factored_weights.log_class_factors)


def _compute_oob_probabilities(job: TrainingJob, blocks: list[_ScoredBlock], calibration: Calibration) -> np.ndarray:
    probabilities = np.full((len(job.labels), job.n_scores), np.nan)
    for block in blocks:
        logits = calibration.compute_logits(block.scores.mean_scores.T.astype(float), block.scores.predicted_classes)
        probabilities[block.rows] = compute_softmax(logits)
    return probabilities


def _sample_oob_predictions(blocks: list[_ScoredBlock]) -> np.ndarray:
    """Take equally many rows from each block. A block is in random order."""
    n_rows = min(MAX_SAMPLE_ROWS, *(block.scores.mean_scores.shape[1] for block in blocks))
    return np.hstack(
        [
            stack_predictions(block.scores.predicted_classes[:n_rows], block.scores.mean_scores[:, :n_rows])
            for block in blocks
        ]
    )


def compute_oob_metrics(
    job: TrainingJob, ensemble: Ensemble, executor: Executor, monitor: ProgressMonitor, group_structure: GroupStructure
) -> TrainingResult:
    """Calibrate `ensemble`, and measure its out-of-bag errors and accuracy."""
    baseline_error = 1 - float(np.bincount(job.labels).max()) / len(job.labels)
    empty_evidence = Evidence(
        job.plan.get_no_certificate_reason() or "no row is out-of-bag", baseline_error=baseline_error
    )
    if not len(job.voter_groups[0].oob_range):
        return TrainingResult(ensemble, empty_evidence)
    n_calibration_rows = max(500, MAX_CALIBRATION_SCORES // job.n_scores) // len(job.voter_groups) + 1
    stores_probabilities = len(job.labels) * job.n_scores <= MAX_OOB_SCORES
    max_score_rows = len(job.labels) if stores_probabilities else n_calibration_rows
    tasks = [
        OutOfBagTask(
            voter_group_index,
            (ensemble.voters.select_voter_group(voter_group_index, voter_group.voters),),
            voter_group.oob_range,
            max_score_rows,
        )
        for voter_group_index, voter_group in enumerate(job.voter_groups)
    ]
    results = executor.score_oob_tasks(job, tasks, monitor)
    blocks = [_build_scored_block(job, task.block, scores) for task, (scores,) in zip(tasks, results, strict=True)]
    if not any(len(block.rows) for block in blocks):
        return TrainingResult(ensemble, empty_evidence)
    accuracy, effective_size = _compute_oob_accuracy(job, ensemble, blocks, group_structure.units)
    voter_group_calibration, model_calibration = _fit_calibrations(job, blocks, n_calibration_rows)
    return TrainingResult(
        replace(ensemble, calibration=model_calibration),
        Evidence(_compute_oob_errors(job, ensemble, blocks, group_structure), accuracy, effective_size, baseline_error),
        _compute_oob_probabilities(job, blocks, voter_group_calibration) if stores_probabilities else None,
        _sample_oob_predictions(blocks),
    )
