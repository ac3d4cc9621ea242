"""A tighter finite-pool bound for recall, where every prediction is class 0. `docs/review-method.md` has the proof.

The labels are fixed, so a floor may depend on them. Each round scales its exposure by a function of the true number
of open positives. Every candidate for that number is then tested with the floor that suits it, at no cost in δ.
"""

import math

import numpy as np

from optiboost.bounds.finite_pool import Draw, Exposures, PoolEvidence, compute_penalties, find_max_feasible_count

MIN_SCALE = 0.7  # A lower scale would loosen the bound early in a review, when it is far above the reference count.


def compute_missed_bound(evidence: PoolEvidence, delta: float) -> int:
    """Bound the number of positives among the rows without a label, counting every skipped row as one."""
    return min(
        int(prefix.is_skipped.sum()) + find_max_feasible_count(compute_log_evidence(evidence, prefix), -math.log(delta))
        for prefix in evidence.compute_valid_prefixes()
    )


def compute_scales(draws: list[Draw], positive_counts: np.ndarray) -> np.ndarray:
    """Return the factors on the rounds' exposures. The last axis of `positive_counts` is the round."""
    references = np.array([draw.reference_count for draw in draws])
    max_scales = np.array([draw.max_scale for draw in draws])
    scales = np.clip(references / np.maximum(positive_counts, 1), MIN_SCALE, max_scales)
    return np.where(references > 0, scales, 1.0)


def compute_log_evidence(evidence: PoolEvidence, exposures: Exposures) -> np.ndarray:
    """Return a lower bound on the log-martingale for each possible number of positives among the open rows."""
    draws, cohorts, cohort_count = evidence.draws[: exposures.round_count], evidence.cohorts, evidence.cohort_count
    increments = np.diff(evidence.compute_cohort_exposures()[: len(draws) + 1], axis=0)  # rounds × cohorts
    is_present = np.arange(cohort_count) < np.array([len(draw.floors) for draw in draws], int)[:, None]
    open_counts = np.bincount(cohorts[exposures.is_open], minlength=cohort_count)

    def count_exposed(rows: np.ndarray) -> np.ndarray:
        """Return rounds × cohorts: how many of `rows` were open."""
        counts = np.zeros((len(draws) + 1, cohort_count), int)
        np.add.at(counts, (exposures.end_rounds[rows], cohorts[rows]), 1)
        return counts[::-1].cumsum(axis=0)[::-1][1:] * is_present

    negatives, positives = (exposures.answer_rows[exposures.answer_labels == label] for label in (0, 1))
    possible = np.union1d(positives, np.flatnonzero(exposures.is_skipped))
    certain_counts = count_exposed(np.setdiff1d(positives, negatives))

    # Beyond this candidate the exposures' scales are constant, and the penalties can only fall.
    last_candidate = math.ceil(max((draw.reference_count for draw in draws), default=0) / MIN_SCALE)
    candidates = np.arange(min(last_candidate, int(open_counts.sum())) + 1)[:, None]
    # Skips, corrections and growth leave a range for a round's open positives. Each term takes its worse end.
    min_counts = certain_counts.sum(axis=1) + np.maximum(candidates - ~is_present @ open_counts, 0)
    max_counts = count_exposed(possible).sum(axis=1) + candidates
    low_scales, high_scales = compute_scales(draws, max_counts), compute_scales(draws, min_counts)

    drawn = possible[exposures.floors[possible] > 0]
    # A drawn row's exposure ends with the round that drew it.
    floors = -np.expm1(high_scales[:, exposures.end_rounds[drawn] - 1] * np.log1p(-exposures.floors[drawn]))
    closed_terms = low_scales @ (increments * certain_counts).sum(axis=1)
    closed_terms -= compute_penalties(floors, exposures.probabilities[drawn]).sum(axis=1)

    cohort_exposures = low_scales @ increments  # candidates × cohorts
    order = np.argsort(cohort_exposures, axis=1)
    sizes, costs = open_counts[order], np.take_along_axis(cohort_exposures, order, axis=1)
    log_evidence = closed_terms[-1] + np.append(0.0, np.repeat(costs[-1], sizes[-1]).cumsum())
    filled = np.clip(candidates - (sizes.cumsum(axis=1) - sizes), 0, sizes)  # The least exposed cohorts first.
    log_evidence[: len(candidates)] = closed_terms + (filled * costs).sum(axis=1)
    return log_evidence
