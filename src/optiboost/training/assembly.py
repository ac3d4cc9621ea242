"""Merging of boosted batches. The result does not depend on how the voters were split into batches."""

from collections import defaultdict

import numpy as np

from optiboost.model.ensemble import BoostedLearner, BoostingHistory
from optiboost.model.voters import VoterContribution, Voters, WeightedHypotheses, combine_voters
from optiboost.sampling.plans import VoterGroup
from optiboost.training.batches import BoostedBatch
from optiboost.training.job import TrainingJob

_EMPTY_HISTORY = BoostingHistory(np.zeros(0), np.zeros(0), 0.0, "max_rounds")


def _merge_contributions(voter_group: VoterGroup, contributions: list[VoterContribution], n_voters: int) -> Voters:
    """Merge `contributions` into one component, ordered as `voter_group.voters`."""
    merged = combine_voters(contributions, n_voters, concatenate=True)
    if not merged.components:
        return merged
    voter_ranks = np.zeros(n_voters, int)
    voter_ranks[voter_group.voters] = np.arange(len(voter_group.voters))
    hypothesis_ranks = voter_ranks[merged.components[0].voter_indices]
    if (np.diff(hypothesis_ranks) >= 0).all():
        return merged
    return Voters(merged.offsets, (merged.components[0].select(np.argsort(hypothesis_ranks, kind="stable")),))


def assemble_learners(
    job: TrainingJob, reused_learners: list[BoostedLearner | None], batches: list[BoostedBatch]
) -> list[BoostedLearner]:
    """Build each learner for all voters. Empties `batches`, so at most one voter group is held in memory twice."""
    n_voters = job.plan.n_voters
    contributions: dict[tuple[int, int], list[VoterContribution]] = defaultdict(list)
    histories = [
        dict(enumerate(previous_learner.histories if previous_learner else ())) for previous_learner in reused_learners
    ]
    while batches:
        task, boosted = batches.pop(0)
        contributions[task.learner_index, task.voter_group_index].append(
            VoterContribution(boosted.voters, task.voter_indices)
        )
        histories[task.learner_index].update(zip(task.voter_indices.tolist(), boosted.histories, strict=True))
    learners = []
    for learner_index, previous_learner in enumerate(reused_learners):
        offsets = np.zeros((n_voters, job.n_scores))
        components: list[WeightedHypotheses] = []
        for voter_group_index, voter_group in enumerate(job.voter_groups):
            group_contributions = contributions.pop((learner_index, voter_group_index), [])
            if previous_learner and len(
                reused_voters := voter_group.voters[voter_group.voters < len(previous_learner.histories)]
            ):
                group_contributions.insert(
                    0, VoterContribution(previous_learner.voters.select(reused_voters), reused_voters)
                )
            merged = _merge_contributions(voter_group, group_contributions, n_voters)
            offsets += merged.offsets
            components += merged.components
        ordered_histories = tuple(histories[learner_index][voter] for voter in range(n_voters))
        learners.append(BoostedLearner(Voters(offsets, tuple(components)), ordered_histories))
    return learners


def drop_unused_hypotheses(learner: BoostedLearner, mixture_weights: np.ndarray) -> BoostedLearner:
    """Drop the hypotheses of voter groups whose weight for `learner` is zero. `mixture_weights` has one per voter."""
    components = tuple(
        component for component in learner.voters.components if mixture_weights[component.voter_indices[0]]
    )
    histories = tuple(
        history if mixture_weight else _EMPTY_HISTORY
        for history, mixture_weight in zip(learner.histories, mixture_weights, strict=True)
    )
    return BoostedLearner(Voters(learner.voters.offsets, components), histories)
