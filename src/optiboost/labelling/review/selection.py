"""Decide between training and sampling, and set the next round's floors and inclusion probabilities."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optiboost.labelling.query_strategy import extend_farthest_first, select_representatives
from optiboost.labelling.review.planner import PlanningProblem, SamplingPlan, solve_plan

_LEARNING_EXPONENT = 0.4  # The assumed learning curve: errors fall as the number of labels to minus this power.
_GROWTH_FACTORS = (1.15, 1.5, 2.2, 3.5, 6.0, 10.0)
_EXPLORATION_FRACTION = 0.1
_SHORTLIST_FACTOR = 4
_MAX_CLUSTERS = 200
_MAX_CANDIDATES = 2_000
_MAX_CLUSTERING_COLUMNS = 128
_MAX_DEFAULT_BATCH_SIZE = 2_000


class Outlook(NamedTuple):
    """The plan for the present model, and the estimated cost if training first is cheaper."""

    plan: SamplingPlan
    label_count: float
    should_train: bool


def compute_outlook(problem: PlanningProblem, training_size: int, learning_rate: float) -> Outlook:
    """Compare sampling now with labelling the likeliest errors first, along an assumed learning curve."""
    plan = solve_plan(problem)
    best_count = plan.label_count
    # Changed predictions forfeit their evidence, so learning is worth less once sampling has begun.
    progress = problem.exposures.mean() / plan.target_exposure if plan.target_exposure else 0.0
    exponent = _LEARNING_EXPONENT * max(1 - 2 * progress, 0) * learning_rate
    for factor in _GROWTH_FACTORS if exponent else ():
        extra_count = (factor - 1) * max(training_size, 1)
        if extra_count >= min(best_count, problem.row_counts.sum() - 1):
            break
        remaining = _remove_likeliest_errors(problem, extra_count)
        improved = replace(remaining, error_probabilities=remaining.error_probabilities * factor**-exponent)
        best_count = min(best_count, extra_count + solve_plan(improved).label_count)
    return Outlook(plan, best_count, best_count < plan.label_count)


def _remove_likeliest_errors(problem: PlanningProblem, row_count: float) -> PlanningProblem:
    order = np.argsort(-problem.error_probabilities)
    row_counts = np.empty(len(order))
    row_counts[order] = np.clip(problem.row_counts[order].cumsum() - row_count, 0, problem.row_counts[order])
    return replace(problem, row_counts=row_counts)


def choose_batch_size(label_count: int, remaining_count: float, is_ranking: bool) -> int:
    """Grow batches with the labels so far, and shrink them near the end, where a large one would overshoot."""
    size = max(10, label_count // 16) if is_ranking else max(20, label_count // 8)
    return int(min(size, max(5, remaining_count / 3), _MAX_DEFAULT_BATCH_SIZE))


def select_training_rows(
    candidates: np.ndarray,
    error_probabilities: np.ndarray,
    get_points: Callable[[], np.ndarray],
    size: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return likely errors that differ from each other, and a few random rows that calibrate the model's tail."""
    order = np.argsort(-error_probabilities, kind="stable")
    exploration_count = rng.binomial(size, _EXPLORATION_FRACTION)
    selected = order[: size - exploration_count]
    if 1 < len(selected) <= _MAX_CLUSTERS and len(order) > _SHORTLIST_FACTOR * size:
        shortlist = order[: _SHORTLIST_FACTOR * size]
        points = _reduce_columns(get_points()[candidates[shortlist]], rng)
        weights = 1 / (size + np.arange(len(shortlist)))
        selected = shortlist[select_representatives(points, weights, len(selected), rng)]
    keys = rng.exponential(size=len(candidates)) / np.sqrt(error_probabilities + 1e-6)
    keys[selected] = -1
    return candidates[np.argsort(keys, kind="stable")[:size]]


def select_exploration_rows(
    candidates: np.ndarray, labelled_rows: np.ndarray, points: np.ndarray, size: int, rng: np.random.Generator
) -> np.ndarray:
    """Return typical rows at first. While all labels agree, return random rows and rows far from those labels."""
    candidates = rng.permutation(candidates)[: max(_MAX_CANDIDATES, size)]
    if not size < min(len(candidates), _MAX_CLUSTERS):
        return candidates[:size]
    reduced = _reduce_columns(points[np.append(candidates, labelled_rows[:_MAX_CANDIDATES])], rng)
    candidate_points, labelled_points = reduced[: len(candidates)], reduced[len(candidates) :]
    if len(labelled_rows):
        return candidates[extend_farthest_first(list(range(size // 2)), candidate_points, labelled_points, size)]
    return candidates[select_representatives(candidate_points, np.ones(len(candidates)), size, rng)]


def _reduce_columns(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Project wide points at random, which roughly keeps distances, and give empty ones a column."""
    if points.shape[1] > _MAX_CLUSTERING_COLUMNS:
        return points @ rng.standard_normal((points.shape[1], _MAX_CLUSTERING_COLUMNS), np.float32)
    return points if points.shape[1] else np.zeros((len(points), 1), np.float32)
