"""The fitted voters and their boosting histories."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from optiboost.model.calibration import Calibration
from optiboost.model.vote import VotingRule
from optiboost.model.voters import VoterContribution, Voters, combine_voters
from optiboost.runtime.pickling import PickleFieldsMixin
from optiboost.sampling.order import RowOrder
from optiboost.sampling.plans import SamplingPlan

StopReason = Literal["max_rounds", "margin_reached", "perfect", "no_edge"]
STOP_REASONS: tuple[StopReason, ...] = get_args(StopReason)


@dataclass(frozen=True)
class BoostingHistory:
    """The per-round results of boosting one learner on one voter's rows."""

    errors: np.ndarray  # (1 − edge)/2 in each round
    weights: np.ndarray  # as in Algorithm A.1, not normalised
    min_margin: float
    stop_reason: StopReason

    @property
    def edges(self) -> np.ndarray:
        return 1.0 - 2.0 * self.errors


@dataclass(frozen=True)
class BoostedLearner:
    """One weak learner, boosted for a set of voters. It stores no rounds where its mixture weight is zero."""

    voters: Voters
    histories: tuple[BoostingHistory, ...]


@dataclass(frozen=True)
class Ensemble(PickleFieldsMixin):
    """A fitted model without its encoder and class labels. Each voter is a mixture of the boosted learners."""

    boosted_learners: tuple[BoostedLearner, ...]
    mixture_weights: np.ndarray  # learners × voters; equal within a voter group
    plan: SamplingPlan
    row_order: RowOrder
    calibration: Calibration = field(default_factory=Calibration)
    voting_rule: VotingRule = field(default_factory=VotingRule)
    # Checksums of the data and settings, for `warm_start`. Any code that changes the voters must set it to None.
    fingerprint: str | None = None
    random_guess_error: float = 0.5  # the error of a hypothesis with no edge
    importances_by_gain: bool = False  # True: the trees' gain, as in scikit-learn. False: from SHAP values.

    @cached_property
    def voters(self) -> Voters:
        voter_indices = np.arange(self.plan.n_voters)
        pairs = zip(self.boosted_learners, self.mixture_weights, strict=True)
        mixed_voters = combine_voters(
            [VoterContribution(learner.voters, voter_indices, mixture_weights) for learner, mixture_weights in pairs],
            len(voter_indices),
        )
        return replace(mixed_voters, rule=self.voting_rule, assigned_voter_groups=self.plan.get_voter_group_indices())


def create_samme_calibration(n_classes: int) -> Calibration:
    """SAMME's probabilities are the softmax of its decision function divided by K − 1."""
    return Calibration(linear=n_classes / (n_classes - 1) ** 2)


def apply_samme_settings(ensemble: Ensemble) -> Ensemble:
    """Apply the settings in which scikit-learn's AdaBoost differs from the margin boosters."""
    return replace(
        ensemble,
        calibration=replace(ensemble.calibration, enforces_predicted_class=False),
        random_guess_error=1 - 1 / ensemble.boosted_learners[0].voters.n_classes,
        importances_by_gain=True,
    )
