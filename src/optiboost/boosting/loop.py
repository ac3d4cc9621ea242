"""The boosting loop, Algorithm A.1. It advances a batch of voters one round at a time."""

from contextlib import closing

import numpy as np

from optiboost.boosting.config import BoostingConfig
from optiboost.boosting.distribution import Distribution, RowDistribution
from optiboost.boosting.pair_distribution import PairDistribution
from optiboost.boosting.stopping import StoppingState
from optiboost.boosting.voter_assembly import collect_voters
from optiboost.learners.base import Batch
from optiboost.model.ensemble import BoostedLearner


def boost_voters(config: BoostingConfig, batch: Batch, counts: np.ndarray) -> BoostedLearner:
    """Boost each voter of the batch. `counts` (voters × rows) is the multiplicity of each row in each sub-sample.

    The comments are the lines of Algorithm A.1, which writes e for an edge, 1 − 2 × error.
    """
    weights = _create_distribution(config, batch, counts)  # D = uniform
    stopping = StoppingState(config, batch, weights)
    max_errors = np.zeros(len(counts))
    errors_by_round = []
    steps_by_round = []
    with closing(config.learner.start(batch)) as weak_learner:
        while len(stopping.active):  # for t = 1..T
            predictions = weak_learner.fit_round(weights, stopping.active)  # h_t = weak learner(D)
            outcomes = weights.compute_outcomes(predictions)  # y_i · h_t(x_i)
            errors = weights.compute_errors(outcomes)  # e_t = edge of h_t under D
            usable_errors = stopping.check_edges(errors, outcomes)  # if |e_t| = 1, return ±h_t
            if config.long_steps_on_pairs:
                usable_errors = weights.compute_decided_errors(usable_errors)
            max_errors = np.maximum(max_errors, usable_errors)  # ρ_t = min(e_1..e_t) − ν
            steps = config.rule.compute_steps(usable_errors, max_errors)  # w_t = atanh(e_t) − atanh(ρ_t)
            steps[stopping.stopped] = 0.0
            weights.update(outcomes, steps, errors)  # D(i) ∝ D(i) · exp(−w_t · y_i · h_t(x_i))
            errors_by_round.append(errors)
            steps_by_round.append(steps)
            stopping.finish_round(steps)
    return collect_voters(weak_learner, stopping, weights, np.array(errors_by_round).T, np.array(steps_by_round).T)


def _create_distribution(config: BoostingConfig, batch: Batch, counts: np.ndarray) -> Distribution:
    sample = batch.sample
    priors = counts.astype(float) if sample.weights is None else counts * sample.weights
    distribution_class = PairDistribution if batch.uses_pair_weights else RowDistribution
    return distribution_class(priors, sample.labels, sample.n_classes, config.rule.weight_floor, config.weight_cap)
