"""Step rules: the weight of a hypothesis, and the number of rounds required for a margin.

They work on errors, (1 − edge)/2, because an edge rounds to 1 long before an error rounds to 0.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

# An edge below this is rounding noise: it is the precision of the stump search.
_MIN_EDGE = 1e-9


def compute_edge_atanh(errors: np.ndarray) -> np.ndarray:
    return 0.5 * np.log((1.0 - errors) / errors)


class StepRule(ABC):
    weight_floor = 1e-150  # Minimum row weight, which prevents underflow to zero.
    allows_negation = True  # Whether a binary hypothesis that misclassifies every row is negated and counts as perfect.
    perfect_step = 1.0
    perfect_replaces_previous = True  # Whether a perfect hypothesis replaces the previous ones.

    @property
    def random_guess_error(self) -> float:
        """The minimum error at which a hypothesis is no better than random guessing."""
        return 0.5 - _MIN_EDGE / 2

    @abstractmethod
    def compute_steps(self, errors: np.ndarray, max_errors: np.ndarray) -> np.ndarray:
        """Return each voter's weight for its new hypothesis, given its error and the maximum error so far."""

    def compute_required_rounds(self, n_rows: np.ndarray, gamma: float) -> np.ndarray:
        """Return the round count after which every margin is above γ/2, if every edge is at least 2γ."""
        raise NotImplementedError


@dataclass(frozen=True)
class AdaBoostRule(StepRule):
    """w = atanh(edge)."""

    scale: float = 1.0  # Below 1, steps are smaller than the formula's, and `compute_required_rounds` does not hold.

    def compute_steps(self, errors: np.ndarray, max_errors: np.ndarray) -> np.ndarray:
        return self.scale * compute_edge_atanh(errors)

    def compute_required_rounds(self, n_rows: np.ndarray, gamma: float) -> np.ndarray:
        shrinkage = (1 - gamma / 2) * math.log1p(-2 * gamma) + (1 + gamma / 2) * math.log1p(2 * gamma)
        return np.floor(2 * np.log(n_rows) / -shrinkage) + 1


@dataclass(frozen=True)
class StarRule(StepRule):
    """AdaBoost*_ν: w = atanh(edge) − atanh(ρ), with ρ the minimum edge so far minus ν, or half of that edge."""

    nu: float | None = None
    scale: float = 1.0  # as in `AdaBoostRule`

    def compute_steps(self, errors: np.ndarray, max_errors: np.ndarray) -> np.ndarray:
        rho = 0.5 - max_errors if self.nu is None else 1.0 - self.nu - 2.0 * max_errors
        return self.scale * (compute_edge_atanh(errors) - np.arctanh(rho))

    def compute_required_rounds(self, n_rows: np.ndarray, gamma: float) -> np.ndarray:
        nu = gamma if self.nu is None else self.nu
        return np.floor(2 * np.log(n_rows) / nu**2) + 1


@dataclass(frozen=True)
class SammeRule(StepRule):
    """SAMME, as in scikit-learn, whose weights are twice these because it reweights only misclassified rows."""

    n_classes: int = 2
    learning_rate: float = 1.0

    weight_floor = float(np.finfo(float).eps)
    allows_negation = False
    perfect_step = 0.5
    perfect_replaces_previous = False

    @property
    def random_guess_error(self) -> float:
        return 1.0 - 1.0 / self.n_classes - 1e-15

    def compute_steps(self, errors: np.ndarray, max_errors: np.ndarray) -> np.ndarray:
        return self.learning_rate * (compute_edge_atanh(errors) + 0.5 * math.log(max(1, self.n_classes - 1)))
