"""Multiclass boosting: on rows, with a fallback to (row, incorrect class) pairs."""

from dataclasses import replace

import numpy as np

from optiboost.boosting.config import BoostingConfig
from optiboost.boosting.loop import boost_voters
from optiboost.learners.base import Batch
from optiboost.model.ensemble import BoostedLearner, BoostingHistory
from optiboost.model.voters import VoterContribution, combine_voters

_STALLED_EDGE = 0.01


def _is_stalled(history: BoostingHistory) -> bool:
    return history.stop_reason == "no_edge" or history.edges.min() < _STALLED_EDGE


def boost_on_rows_or_pairs(config: BoostingConfig, batch: Batch, counts: np.ndarray) -> BoostedLearner:
    """Boost the batch. A voter that stalls on rows is boosted again on pairs."""
    n_classes = batch.sample.n_classes
    if config.should_start_on_pairs(n_classes):
        return boost_voters(config, replace(batch, uses_pair_weights=True), counts)
    row_result = boost_voters(config, batch, counts)
    if not config.can_use_pairs(n_classes):
        return row_result
    is_stalled = np.array([_is_stalled(history) for history in row_result.histories])
    if not is_stalled.any():
        return row_result

    retained_voters = np.flatnonzero(~is_stalled)
    stalled_voters = np.flatnonzero(is_stalled)
    retry_batch = replace(
        batch,
        membership_mask=batch.membership_mask[stalled_voters],
        seeds=batch.seeds[stalled_voters],
        uses_pair_weights=True,
    )
    pair_result = boost_voters(config, retry_batch, counts[stalled_voters])
    histories = list(row_result.histories)
    for voter, history in zip(stalled_voters, pair_result.histories, strict=True):
        histories[voter] = history
    contributions = [
        VoterContribution(row_result.voters.select(retained_voters), retained_voters),
        VoterContribution(pair_result.voters, stalled_voters),
    ]
    return BoostedLearner(combine_voters(contributions, len(histories), concatenate=True), tuple(histories))
