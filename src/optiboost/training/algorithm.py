"""Algorithm 2: boost a voter on each sub-sample, then tune and evaluate on out-of-bag rows."""

import numpy as np

from optiboost.model.ensemble import BoostedLearner, Ensemble
from optiboost.model.vote import VotingRule
from optiboost.runtime.progress import track_progress
from optiboost.sampling.order import RowOrder
from optiboost.training.assembly import assemble_learners, drop_unused_hypotheses
from optiboost.training.executors import Executor
from optiboost.training.group_structure import GroupStructure
from optiboost.training.job import TrainingJob
from optiboost.training.oob_metrics import TrainingResult, compute_oob_metrics
from optiboost.training.tuning import TuningResult, tune_voter_groups


def _find_reusable_learners(job: TrainingJob, previous_ensemble: Ensemble | None) -> list[BoostedLearner | None]:
    """Return the learners that all previous voters kept. A single voter is not reused: its stump search differs."""
    if previous_ensemble is None or previous_ensemble.plan.n_voters == 1:
        return [None] * len(job.configs)
    pairs = zip(previous_ensemble.boosted_learners, previous_ensemble.mixture_weights, strict=True)
    return [learner if mixture_weights.all() else None for learner, mixture_weights in pairs]


def _build_ensemble(
    job: TrainingJob, row_order: RowOrder, learners: list[BoostedLearner], tuning_results: list[TuningResult]
) -> Ensemble:
    weights_by_voter_group = np.column_stack([tuning_result.mixture_weights for tuning_result in tuning_results])
    mixture_weights = weights_by_voter_group.take(job.plan.get_voter_group_indices(), axis=1)
    calibrations = tuple(
        tuning_result.calibration for tuning_result in tuning_results if tuning_result.calibration is not None
    )
    return Ensemble(
        boosted_learners=tuple(map(drop_unused_hypotheses, learners, mixture_weights, strict=True)),
        mixture_weights=mixture_weights,
        plan=job.plan,
        row_order=row_order,
        voting_rule=VotingRule(job.votes_by_voter_group, calibrations),
    )


def train_ensemble(
    job: TrainingJob,
    row_order: RowOrder,
    executor: Executor,
    verbose: int | str,
    group_structure: GroupStructure,
    previous_ensemble: Ensemble | None = None,
) -> TrainingResult:
    """Train an ensemble, reusing the voters of `previous_ensemble`, which is for the same job with fewer voters."""
    reused_learners = _find_reusable_learners(job, previous_ensemble)
    n_fitted_voters = [len(learner.histories) if learner else 0 for learner in reused_learners]
    with track_progress(
        verbose, job.plan.n_voters * len(n_fitted_voters) - sum(n_fitted_voters), "Boosting"
    ) as monitor:
        learners = assemble_learners(job, reused_learners, executor.boost_voters(job, n_fitted_voters, monitor))
        tuning_results = tune_voter_groups(job, learners, executor, monitor)
        ensemble = _build_ensemble(job, row_order, learners, tuning_results)
        del learners
        return compute_oob_metrics(job, ensemble, executor, monitor, group_structure)
