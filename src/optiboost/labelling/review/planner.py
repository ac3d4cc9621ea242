"""The cheapest inclusion probabilities whose expected evidence proves the target.

Nothing here affects validity: a poor plan costs labels, and never makes the bound false.
"""

import math
from dataclasses import dataclass

import numpy as np

_MAX_FLOOR_RATIO = 0.97  # floor / probability. The penalty for an error diverges as it approaches 1.
_MIN_ERROR_PROBABILITY = 1e-6
_BINS_PER_LOG_UNIT = 6
_EXPOSURE_FACTORS = np.geomspace(0.05, 200, 48)
_MAX_EXPOSURE_STEP = 5.0
_BISECTION_STEPS = 14
_LOG_PRICE_RANGE = (-4.0, 20.0)

# The optimal ratio u = floor / probability solves u/(1 − u) + ln(1 − u) = slack. This table inverts that.
_RATIOS = 1 / (1 + np.exp(-np.linspace(-11, 7, 200)))
_LOG_SLACKS = np.log(_RATIOS / (1 - _RATIOS) + np.log1p(-_RATIOS))


@dataclass(frozen=True)
class PlanningProblem:
    """The open rows, binned by error probability and exposure, and what the evidence must exclude."""

    row_counts: np.ndarray
    error_probabilities: np.ndarray
    exposures: np.ndarray
    budget: float  # What the evidence must exceed before any new penalty.
    excluded_error_count: float  # One more than the errors that the target allows among open rows.
    allowance_per_error: float  # Under a recall target, each positive found allows this many more to be missed.

    @classmethod
    def from_rows(
        cls,
        error_probabilities: np.ndarray,
        exposures: np.ndarray,
        budget: float,
        excluded_error_count: float,
        allowance_per_error: float = 0.0,
    ) -> PlanningProblem:
        """Bin the rows, so that solving costs the same for any pool size."""
        probabilities = np.maximum(error_probabilities, _MIN_ERROR_PROBABILITY)
        probability_bins = (-_BINS_PER_LOG_UNIT * np.log(probabilities)).astype(int)
        exposure_bins = np.rint(16 * exposures / (exposures.max() or 1)).astype(int)
        bins = 17 * probability_bins + exposure_bins
        counts = np.bincount(bins)
        is_used = counts > 0
        means = [np.bincount(bins, values)[is_used] / counts[is_used] for values in (probabilities, exposures)]
        return cls(counts[is_used], means[0], means[1], budget, excluded_error_count, allowance_per_error)


@dataclass(frozen=True)
class SamplingPlan:
    """One hypothetical round that is expected to finish the review."""

    label_count: float
    target_exposure: float  # Every open row is brought up to it. Zero means ranking alone, with no sampling.
    price: float  # The labels that one unit of evidence is worth.
    allowance_per_error: float = 0.0

    def compute_floors(self, exposures: np.ndarray) -> np.ndarray:
        return _compute_floors(self.target_exposure, exposures)

    def compute_probabilities(self, error_probabilities: np.ndarray, exposures: np.ndarray) -> np.ndarray:
        credits = exposures + self.allowance_per_error * self.target_exposure
        probabilities = np.maximum(error_probabilities, _MIN_ERROR_PROBABILITY)
        return _optimize_probabilities(self.compute_floors(exposures), self.price * probabilities, credits)


def _compute_floors(target_exposure: float | np.ndarray, exposures: np.ndarray) -> np.ndarray:
    return -np.expm1(-np.maximum(target_exposure - exposures, 0))


def _optimize_probabilities(floors: np.ndarray, error_prices: np.ndarray, credits: np.ndarray) -> np.ndarray:
    """Minimise π + error_price · π · (−ln(1 − floor/π) + ln(1 − floor) − credit) over π in (floor, 1]."""
    slacks = 1 / error_prices - credits + np.log1p(-floors)
    ratios = np.interp(np.log(np.maximum(slacks, 1e-300)), _LOG_SLACKS, _RATIOS)
    return np.where(slacks > 0, np.minimum(floors / np.minimum(ratios, _MAX_FLOOR_RATIO), 1.0), 1.0)


def solve_plan(problem: PlanningProblem) -> SamplingPlan:
    """Bisect on the price of evidence for each candidate exposure, and return the cheapest candidate."""
    counts, errors, exposures = problem.row_counts, problem.error_probabilities, problem.exposures
    ranking_plan = SamplingPlan(max(counts.sum() - math.ceil(problem.excluded_error_count) + 1, 0), 0.0, math.inf)
    current = exposures.max()
    # The exposure that would still be needed if no error were found sets the scale of the candidates.
    scale = max(problem.budget - problem.excluded_error_count * current, 0.1) / problem.excluded_error_count
    steps = np.minimum(scale * _EXPOSURE_FACTORS, _MAX_EXPOSURE_STEP)
    targets = np.concatenate([current * np.linspace(0.25, 1, 4), current + steps])
    targets = targets[targets > 0, None]
    floors = _compute_floors(targets, exposures)
    credits = exposures + problem.allowance_per_error * targets
    required = problem.budget - problem.excluded_error_count * targets[:, 0]

    def evaluate(log_prices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = _optimize_probabilities(floors, np.exp(log_prices)[:, None] * errors, credits)
        gains = credits - np.log1p(-floors) + np.log1p(-floors / np.maximum(probabilities, 1e-300))
        return (probabilities * counts).sum(axis=1), (probabilities * gains * (counts * errors)).sum(axis=1) > required

    low, high = (np.full(len(targets), end) for end in _LOG_PRICE_RANGE)
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        is_feasible = evaluate(middle)[1]
        low, high = np.where(is_feasible, low, middle), np.where(is_feasible, middle, high)
    label_counts, is_feasible = evaluate(high)
    best = np.where(is_feasible, label_counts, np.inf).argmin()
    if not is_feasible[best] or label_counts[best] >= ranking_plan.label_count:
        return ranking_plan
    return SamplingPlan(label_counts[best], targets[best, 0], math.exp(high[best]), problem.allowance_per_error)


def scale_plan(probabilities: np.ndarray, floors: np.ndarray, expected_size: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities and floors of the fraction of a plan that draws `expected_size` rows on average.

    Scaling −ln(1 − p) keeps every probability above its floor, and repeating the fraction adds up to the plan.
    """
    is_certain = probabilities >= 1
    hazards = -np.log1p(-np.where(is_certain, 0.0, probabilities))
    sampled_size = expected_size - np.count_nonzero(is_certain)
    fraction = 0.0
    for _ in range(4):  # Newton's method approaches the root of a concave function from below.
        survivals = np.exp(-fraction * hazards)
        slope = max(float((hazards * survivals).sum()), 1e-12)
        fraction = min(fraction + (sampled_size - (1 - survivals).sum()) / slope, 1.0)
    return np.where(is_certain, 1.0, -np.expm1(-fraction * hazards)), -np.expm1(fraction * np.log1p(-floors))
