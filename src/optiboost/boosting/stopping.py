"""The stopping criteria and stop reasons of the voters in a batch."""

import numpy as np

from optiboost.boosting.config import BoostingConfig
from optiboost.boosting.distribution import Distribution
from optiboost.learners.base import Batch
from optiboost.model.ensemble import StopReason

_PLACEHOLDER_ERROR = 0.25  # Replaces a stopped voter's error, so that no step rule divides by zero.


class StoppingState:
    def __init__(self, config: BoostingConfig, batch: Batch, weights: Distribution) -> None:
        n_voters = len(batch.seeds)
        self.config = config
        self.batch = batch
        self.active = np.arange(n_voters)
        self.stopped = np.zeros(n_voters, bool)
        self.reasons: list[StopReason] = ["max_rounds"] * n_voters
        self.perfect_signs = np.zeros(n_voters)  # ±1 for a voter that ended on a hypothesis with that edge
        self._weights = weights
        self._step_sums = np.zeros(n_voters)
        self._round = 0
        if config.n_rounds is None:
            assert config.gamma is not None
            self._round_limits = config.rule.compute_required_rounds(weights.compute_effective_sizes(), config.gamma)
        else:
            self._round_limits = np.full(n_voters, config.n_rounds)
        self._min_round_limit = int(self._round_limits.min())
        self._max_round_limit = int(self._round_limits.max())

    def _stop_voters(self, voters: np.ndarray, reason: StopReason) -> None:
        for voter in voters.tolist():
            self.reasons[voter] = reason
        self.stopped[voters] = True
        self.active = np.flatnonzero(~self.stopped)

    def check_edges(self, errors: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        """Stop the voters whose hypothesis is perfect or has no edge. Return errors that a step rule can use."""
        random_guess_error = self.config.rule.random_guess_error
        errors = np.maximum(errors, self.config.min_error)
        errors[self.stopped] = _PLACEHOLDER_ERROR
        error_list = errors.tolist()  # Faster than NumPy for a few voters.
        if min(error_list) > 0.0 and max(error_list) < random_guess_error:
            return errors
        self.perfect_signs[errors == 0.0] = 1.0
        if self.config.rule.allows_negation and self.batch.sample.n_classes == 2:
            for voter in np.flatnonzero(errors > 0.999):
                if (outcomes[voter, self.batch.membership_mask[voter]] == -1).all():
                    self.perfect_signs[voter] = -1.0
        self._stop_voters(np.flatnonzero(errors >= random_guess_error), "no_edge")
        self._stop_voters(np.flatnonzero(self.perfect_signs), "perfect")
        errors[self.stopped] = _PLACEHOLDER_ERROR
        return errors

    def finish_round(self, steps: np.ndarray) -> None:
        """Stop the voters that have reached their margin or their last round, and report the progress."""
        self._round += 1
        if self.config.gamma is not None:
            self._step_sums += steps
            has_reached_margin = self._weights.compute_min_margin_sums() >= self.config.gamma / 2 * self._step_sums
            if has_reached_margin.any():
                self._stop_voters(np.flatnonzero(has_reached_margin & ~self.stopped), "margin_reached")
        if self._round >= self._min_round_limit:
            self._stop_voters(self.active[self._round_limits[self.active] <= self._round], "max_rounds")
        rounds_done = 1 if len(self.active) else self._max_round_limit - self._round + 1
        self.batch.sample.monitor.advance(rounds_done * len(steps) / self._max_round_limit)
