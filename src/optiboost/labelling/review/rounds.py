"""Plan and draw one round."""

import hashlib
import math
from collections.abc import Callable

import numpy as np

from optiboost.bounds.finite_pool import NO_LABEL, build_error_constraint
from optiboost.bounds.missed_positives import compute_log_evidence
from optiboost.labelling.review.events import RoundEvent
from optiboost.labelling.review.planner import PlanningProblem, scale_plan, solve_plan
from optiboost.labelling.review.predictor import Predictor
from optiboost.labelling.review.selection import (
    Outlook,
    choose_batch_size,
    compute_outlook,
    select_exploration_rows,
    select_training_rows,
)
from optiboost.labelling.review.state import ReviewState
from optiboost.labelling.review.target import Target

FIT_STREAM, SELECTION_STREAM, SAMPLING_STREAM = range(3)
_UNSEEN_ERROR_COUNT = 0.3
# Under a recall target, this fraction of the forecast total is read in ranked order before any sampling. An early
# gap between positives would otherwise start a sample whose every positive pays a large penalty.
_MIN_RANKED_FRACTION = 0.2
_MAX_REFERENCE_COUNT = 300  # With more positives, scaled floors gain little and are slow to evaluate.


def create_rng(seed: int, stream: int, state: ReviewState) -> np.random.Generator:
    """Key the generator on the round and on the set of answered rows.

    A review that is restarted with the same seed and the labels so far then never reuses a round's random numbers.
    """
    digest = hashlib.sha256(np.packbits(state.evidence.is_answered).tobytes()).digest()
    key = (stream, len(state.evidence.draws), state.row_count, *np.frombuffer(digest, "<u4").tolist())
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


class RoundPlanner:
    """A view of the open rows at one moment. Everything in it is computed from the past alone."""

    def __init__(self, state: ReviewState, predictor: Predictor, delta: float) -> None:
        self._state, self._predictor, self._delta = state, predictor, delta
        evidence = state.evidence
        self._exposures = evidence.compute_valid_prefixes()[0]
        self._rows = np.flatnonzero(self._exposures.is_open)
        self._calibration = predictor.calibrate(evidence.labels, state.model_suggestions)
        self._evaluate_predictions()

    def _evaluate_predictions(self) -> None:
        self._constraint = build_error_constraint(self._exposures, self._predictor.predictions, self._delta)
        self._error_probabilities = 1 - self._predictor.compute_confidences(self._calibration)[self._rows]
        if not self._predictor.is_ranking:
            # A model can be confidently wrong where it has no label, and an unexpected error is very costly.
            unseen_rate = _UNSEEN_ERROR_COUNT / (self._state.label_count + 10)
            self._error_probabilities += unseen_rate * (1 - self._error_probabilities)

    def _count_excluded_errors(self, target: Target) -> int:
        """If skips have used up the allowance, plan for none. The remaining rows are still worth labelling."""
        return max(self._state.count_allowed_errors(target) - self._constraint.skipped_count, 0) + 1

    def _build_problem(self, target: Target) -> PlanningProblem:
        constraint = self._constraint
        excluded_count = self._count_excluded_errors(target)
        if self._predictor.is_ranking:
            # The planner knows unscaled exposures only, so its budget is set to leave the same shortfall.
            log_evidence = compute_log_evidence(self._state.evidence, self._exposures)
            shortfall = -math.log(self._delta) - log_evidence[min(excluded_count, len(self._rows)) :].min()
            budget = np.sort(constraint.exposures)[:excluded_count].sum() + shortfall
        else:  # A changed prediction forfeits exposure, and the adversary hides errors there first.
            budget = constraint.budget + np.sort(constraint.exposures - constraint.error_costs)[-excluded_count:].sum()
        return PlanningProblem.from_rows(
            self._error_probabilities, constraint.exposures, budget, excluded_count, target.allowance_per_error
        )

    def update_predictions(self, target: Target) -> None:
        """Change a prediction only if the errors that it avoids outweigh the exposure that it forfeits."""
        predictor, exposures = self._predictor, self._constraint.exposures
        previous = predictor.predictions.copy()
        predictor.update_predictions(self._calibration, np.flatnonzero(self._exposures.is_skipped), 0.0)
        min_gains = np.zeros(len(self._rows))
        if exposures.any() and not predictor.is_ranking:
            remaining = solve_plan(self._build_problem(target)).target_exposure - exposures
            min_gains = exposures / np.maximum(remaining, 1e-12)
        predictor.update_predictions(self._calibration, self._rows, min_gains)
        if (predictor.predictions != previous).any():
            self._evaluate_predictions()

    def compute_outlook(self, target: Target) -> Outlook:
        """There must be an open row."""
        state, predictor = self._state, self._predictor
        suggested_fraction = state.suggestions.is_present.mean()
        learning_rate = 0.0 if predictor.is_ranking else 1 - suggested_fraction * (0.8 if predictor.has_model else 1)
        return compute_outlook(self._build_problem(target), state.label_count, learning_rate)

    def draw_round(
        self, target: Target, batch_size: int | None, get_points: Callable[[], np.ndarray], seed: int
    ) -> RoundEvent:
        """Draw the next round. It is empty if the target is met."""
        state, evidence = self._state, self._state.evidence
        floors, probabilities = np.zeros(evidence.cohort_count), np.zeros(state.row_count)
        remaining_count = reference_count = 0.0
        error_bound = state.compute_error_bound(self._predictor.predictions, self._delta)
        if error_bound > state.count_allowed_errors(target):
            outlook = self.compute_outlook(target)
            remaining_count = outlook.label_count
            size = batch_size or choose_batch_size(state.label_count, remaining_count, target.is_recall)
            planned = outlook.plan.compute_probabilities(self._error_probabilities, self._constraint.exposures)
            if self._should_sample(outlook, planned, size):
                floors = outlook.plan.compute_floors(evidence.compute_cohort_exposures()[-1])
                probabilities[self._rows], floors = scale_plan(planned, floors, size)
                reference_count = self._compute_reference_count(target, planned)
            else:
                rng = create_rng(seed, SELECTION_STREAM, state)
                probabilities[self._select_rows(size, outlook.should_train, get_points, rng)] = 1
        rng = create_rng(seed, SAMPLING_STREAM, state)
        draw = evidence.sample(self._predictor.predictions, floors, probabilities, rng, reference_count)
        return RoundEvent(draw, state.label_count, state.found_count, error_bound, math.ceil(remaining_count))

    def _compute_reference_count(self, target: Target, planned: np.ndarray) -> float:
        """Return the number of open positives that must be excluded if the plan finds what it expects to."""
        expected_count = float(self._error_probabilities @ planned)
        count = self._count_excluded_errors(target) + (1 + target.allowance_per_error) * expected_count
        return count if target.is_recall and count <= _MAX_REFERENCE_COUNT else 0.0

    def _should_sample(self, outlook: Outlook, planned: np.ndarray, size: int) -> bool:
        if outlook.should_train or (self._predictor.predictions[self._rows] == NO_LABEL).any():
            return False
        if outlook.plan.target_exposure <= self._constraint.exposures.min():
            return False
        state = self._state
        has_ranked_enough = state.label_count >= _MIN_RANKED_FRACTION * (state.label_count + outlook.label_count)
        if self._predictor.is_ranking and not (state.found_count and has_ranked_enough):
            return False
        return bool(np.count_nonzero(planned >= 1) < size)

    def _select_rows(
        self, size: int, should_train: bool, get_points: Callable[[], np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """Choose a round without a floor, at most one row from each group of duplicates."""
        state, predictor = self._state, self._predictor
        groups = state.duplicates.first_rows[self._rows]
        _, indices, copy_counts = np.unique(groups, return_index=True, return_counts=True)
        order = rng.permutation(len(indices))  # Ties must not follow the pool's order, which may be by class.
        candidates = self._rows[indices[order]]
        priorities = (self._error_probabilities[indices] * copy_counts)[order]
        is_unscored = ~state.suggestions.is_present[candidates]
        if not predictor.has_model and is_unscored.any() and (is_unscored.all() or not predictor.is_ranking):
            labelled = np.flatnonzero(state.labels != NO_LABEL)
            return select_exploration_rows(candidates[is_unscored], labelled, get_points(), size, rng)
        if should_train and predictor.has_model:
            return select_training_rows(candidates, priorities, get_points, size, rng)
        return candidates[np.argsort(-priorities, kind="stable")[:size]]
