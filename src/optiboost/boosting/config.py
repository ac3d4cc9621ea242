"""The settings of one boosted weak learner."""

from dataclasses import dataclass, field
from typing import Literal

from optiboost.boosting.rules import StarRule, StepRule
from optiboost.learners.base import Learner


@dataclass(frozen=True)
class BoostingConfig:
    """How to boost one weak learner. `training.fingerprint` must list every field."""

    learner: Learner
    n_rounds: int | None  # None: the theoretical number of rounds for margin γ/2
    rule: StepRule = field(default_factory=StarRule)
    gamma: float | None = None
    weight_cap: float | None = None
    # If positive, smaller errors are clipped to this value, and boosting continues after a perfect hypothesis.
    min_error: float = 0.0
    # With three or more classes, whether weights may be on (row, incorrect class) pairs.
    pairs: Literal["if_needed", "never"] = "if_needed"
    # Whether a step on pairs ignores those with outcome 0. The guarantees of gamma and nu need the paper's steps.
    long_steps_on_pairs: bool = False
    stores_class_weights: bool = False

    def can_use_pairs(self, n_classes: int) -> bool:
        return n_classes > 2 and self.pairs == "if_needed"

    def should_start_on_pairs(self, n_classes: int) -> bool:
        return self.can_use_pairs(n_classes) and self.learner.needs_pairs(n_classes)
