"""Assembling the voters from the rounds of a batch: f = Σ w_t·h_t / Σ w_t."""

import numpy as np

from optiboost.boosting.distribution import Distribution
from optiboost.boosting.stopping import StoppingState
from optiboost.learners.base import HypothesisSearch
from optiboost.model.ensemble import BoostedLearner, BoostingHistory
from optiboost.model.voters import Voters, WeightedHypotheses


def _add_perfect_hypotheses(stopping: StoppingState, steps: np.ndarray, margin_sums: np.ndarray) -> None:
    """Set the steps of perfect hypotheses, which the loop leaves at zero because the formula gives infinity."""
    rule = stopping.config.rule
    for voter in np.flatnonzero(stopping.perfect_signs):
        last_round = np.count_nonzero(steps[voter])
        if rule.perfect_replaces_previous:
            steps[voter] = 0.0
            margin_sums[voter] = 0.0
        steps[voter, last_round] = stopping.perfect_signs[voter] * rule.perfect_step
        margin_sums[voter] += rule.perfect_step


def collect_voters(
    weak_learner: HypothesisSearch,
    stopping: StoppingState,
    weights: Distribution,
    errors: np.ndarray,
    steps: np.ndarray,
) -> BoostedLearner:
    """`errors` and `steps` are voters × rounds. A step of zero means that the hypothesis is not in the voter."""
    sample = stopping.batch.sample
    n_voters = len(steps)
    margin_sums = weights.compute_min_margin_sums()
    _add_perfect_hypotheses(stopping, steps, margin_sums)
    voter_indices, rounds = np.nonzero(steps)
    errors = errors[voter_indices, rounds]
    steps = steps[voter_indices, rounds]
    totals = np.bincount(voter_indices, np.abs(steps), n_voters)

    # A voter with no hypothesis outputs the class fractions, so its rarest class has the minimum margin.
    is_empty = totals == 0
    offsets = np.zeros((n_voters, max(2, len(sample.class_names))))
    offsets[np.ix_(is_empty, sample.classes)] = weights.class_fractions[is_empty]
    offsets[np.ix_(stopping.perfect_signs < 0, sample.classes)] = 1.0
    min_class_fractions = weights.class_fractions.min(axis=1, where=weights.class_fractions > 0, initial=1.0)
    margins = np.divide(margin_sums, totals, out=2.0 * min_class_fractions - 1.0, where=~is_empty).tolist()

    components = []
    if len(voter_indices):
        components.append(
            WeightedHypotheses(
                weak_learner.get_hypotheses(voter_indices, rounds), voter_indices, steps / totals[voter_indices]
            )
        )
    starts = np.searchsorted(voter_indices, np.arange(n_voters + 1)).tolist()
    histories = []
    for voter in range(n_voters):
        voter_slice = slice(starts[voter], starts[voter + 1])
        histories.append(
            BoostingHistory(errors[voter_slice], steps[voter_slice], margins[voter], stopping.reasons[voter])
        )
    return BoostedLearner(Voters(offsets, tuple(components)), tuple(histories))
