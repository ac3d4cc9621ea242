"""Adversarial simulations: the real rules fail in at most δ of the runs, and each planted shortcut in far more.

Ordinary pools expose no bug. Here the adversary knows the labels, and sets each floor so that a sample without an
error would prove a bound that is too low by one.
"""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from optiboost.bounds.class_counts import compute_count_intervals
from optiboost.bounds.finite_pool import NO_LABEL, PoolEvidence
from optiboost.bounds.missed_positives import compute_missed_bound

pytestmark = pytest.mark.slow

DELTA = 0.2
ROW_COUNT, ERROR_COUNT = 100, 60
RUN_COUNT = 60
MAX_FAILURES = binom.ppf(0.999, RUN_COUNT, DELTA)


class Trial:
    """A pool that is predicted to be of class 0, and whose last rows are of class 1."""

    def __init__(self, seed, checks_counts=False):
        self.rng = np.random.default_rng(seed)
        self.y = (np.arange(ROW_COUNT) >= ROW_COUNT - ERROR_COUNT).astype(int)
        self.predictions = np.zeros(ROW_COUNT, int)
        self.evidence = PoolEvidence(ROW_COUNT)
        self.checks_counts = checks_counts
        self.has_failed = False

    def sample(self, strength=1.0, rng=None):
        """Return a draw whose exposure is `strength` times the least that can give a false bound."""
        error_count = max(self.y[~self.evidence.is_answered].sum(), 1) if len(self.y) == ROW_COUNT else ERROR_COUNT
        threshold = math.log((2 if self.checks_counts else 1) / DELTA)
        floor = -math.expm1(-1.001 * strength * threshold / error_count)
        probabilities = np.full(len(self.y), floor + 1e-3 * (1 - floor))
        floors = np.full(self.evidence.cohort_count, floor)
        return self.evidence.sample(self.predictions, floors, probabilities, rng or self.rng)

    def complete_round(self, draw):
        self.evidence.add_draw(draw)
        self.evidence.add_answers(draw.rows, self.y[draw.rows])

    def check(self):
        """Record a false claim. A user who stops early would have stopped on it."""
        evidence = self.evidence
        if self.checks_counts:
            _, low, high = compute_count_intervals(evidence, self.predictions, 2, 2, DELTA)
            # A correction towards the prediction is one of the versions that the interval may count.
            counts = np.bincount(np.where(evidence.labels == NO_LABEL, self.y, evidence.labels), minlength=2)
            self.has_failed |= bool(((counts < low) | (counts > high)).any())
        else:
            error_count = np.count_nonzero((self.predictions != self.y) & (evidence.labels == NO_LABEL))
            self.has_failed |= evidence.compute_error_bound(self.predictions, DELTA) < error_count

    def restart(self):
        """Discard the evidence and keep the labels."""
        rows = np.flatnonzero(self.evidence.is_answered)
        self.evidence = PoolEvidence(len(self.y))
        self.evidence.add_answers(rows, self.y[rows])


def select_drawn(draw, is_selected):
    return replace(draw, rows=draw.rows[is_selected], probabilities=draw.probabilities[is_selected])


def drop_rounds_with_errors(trial, is_planted):
    for _ in range(12):
        draw = trial.sample(0.25)
        is_dropped = is_planted and trial.y[draw.rows].any()
        trial.complete_round(replace(draw, floors=draw.floors * (not is_dropped)))
        if len(trial.evidence.draws) % 4 == 0:
            trial.check()


def use_best_suffix(trial, is_planted):
    for _ in range(5):
        if is_planted:  # The latest round alone is one of the suffixes.
            trial.restart()
        trial.complete_round(trial.sample())
        trial.check()


def reuse_random_numbers(trial, is_planted):
    seed = trial.rng.integers(2**32)
    trial.complete_round(trial.sample(2, np.random.default_rng(seed)))
    trial.restart()
    trial.complete_round(trial.sample(rng=np.random.default_rng(seed if is_planted else seed + 1)))
    trial.check()


def truncate_batch(trial, is_planted):
    draw = trial.sample()
    trial.complete_round(select_drawn(draw, np.arange(len(draw.rows)) < 1) if is_planted else draw)
    trial.check()


def credit_unfinished_batch(trial, is_planted):
    trial.complete_round(trial.sample(0.5))
    draw = trial.sample(20)
    is_answered = trial.y[draw.rows] == 0
    trial.evidence.add_draw(select_drawn(draw, is_answered) if is_planted else draw)
    trial.evidence.add_answers(draw.rows[is_answered], trial.y[draw.rows[is_answered]])
    trial.check()


def charge_nothing_for_skips(trial, is_planted):
    for _ in range(2):
        draw = trial.sample()
        is_error = trial.y[draw.rows] == 1
        trial.evidence.add_draw(select_drawn(draw, ~is_error) if is_planted else draw)
        trial.evidence.add_answers(draw.rows, np.where(is_error, NO_LABEL, 0))
        trial.check()


def credit_old_exposure_to_new_rows(trial, is_planted):
    y, old_count = trial.y, ROW_COUNT - ERROR_COUNT
    if is_planted:  # The new rows are treated as if they had been there, and not been drawn.
        draw = trial.sample(5)
        trial.complete_round(select_drawn(draw, draw.rows < old_count))
    else:
        trial.y, trial.predictions, trial.evidence = y[:old_count], np.zeros(old_count, int), PoolEvidence(old_count)
        trial.complete_round(trial.sample(5))
        trial.evidence.add_rows(ERROR_COUNT)
        trial.y, trial.predictions = y, np.zeros(ROW_COUNT, int)
    trial.check()
    trial.complete_round(trial.sample())
    trial.check()


def replace_corrected_labels(trial, is_planted):
    for _ in range(2):
        draw = trial.sample()
        trial.evidence.add_draw(draw)
        if not is_planted:
            trial.evidence.add_answers(draw.rows, trial.y[draw.rows])
        trial.evidence.add_answers(draw.rows, trial.predictions[draw.rows])
        trial.check()


def redraw_after_error(trial, is_planted):
    draw = trial.sample()
    for _ in range(10):
        if is_planted and trial.y[draw.rows].any():
            draw = trial.sample()
    trial.complete_round(draw)
    trial.check()


def ignore_changed_predictions(trial, is_planted):
    final_predictions, trial.predictions = trial.predictions, trial.y
    draw = trial.sample(3)
    if is_planted:  # A round in which perfect predictions made no error is credited to the final predictions.
        draw = replace(select_drawn(draw, trial.y[draw.rows] == 0), changed_predictions=final_predictions)
    trial.complete_round(draw)
    trial.predictions = final_predictions
    trial.check()
    trial.complete_round(trial.sample())
    trial.check()


class SharedRandomNumbers:
    """Gives five consecutive rows the same random number."""

    def __init__(self, rng):
        self.rng = rng

    def random(self, size):
        return np.repeat(self.rng.random(size // 5), 5)


def draw_duplicates_as_one(trial, is_planted):
    draw = trial.sample(rng=SharedRandomNumbers(trial.rng) if is_planted else None)
    trial.evidence.add_draw(draw)
    copies = np.flatnonzero(np.isin(np.arange(ROW_COUNT) // 5, draw.rows // 5))
    trial.evidence.add_answers(copies, trial.y[copies])
    trial.check()


def choose_floor_after_draw(trial, is_planted):
    for _ in range(6):
        draw = trial.sample()
        is_lowered = is_planted and trial.y[draw.rows].any()
        trial.complete_round(replace(draw, floors=draw.floors * (0.02 if is_lowered else 1)))
        if not trial.y[draw.rows].any():
            trial.check()


SCENARIOS = [
    drop_rounds_with_errors,
    use_best_suffix,
    reuse_random_numbers,
    truncate_batch,
    credit_unfinished_batch,
    charge_nothing_for_skips,
    credit_old_exposure_to_new_rows,
    replace_corrected_labels,
    redraw_after_error,
    ignore_changed_predictions,
    draw_duplicates_as_one,
    choose_floor_after_draw,
]
COUNT_SCENARIOS = [
    reuse_random_numbers,
    credit_unfinished_batch,
    charge_nothing_for_skips,
    credit_old_exposure_to_new_rows,
    replace_corrected_labels,
    ignore_changed_predictions,
]


def count_failures(scenario, is_planted, checks_counts=False, run_count=RUN_COUNT, max_failures=MAX_FAILURES):
    """Stop as soon as the count exceeds `max_failures`."""
    failure_count = 0
    for seed in range(run_count):
        trial = Trial(seed, checks_counts)
        scenario(trial, is_planted)
        failure_count += trial.has_failed
        if failure_count > max_failures:
            break
    return failure_count


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_error_bound_holds_and_shortcut_is_caught(scenario):
    assert count_failures(scenario, is_planted=False) <= MAX_FAILURES < count_failures(scenario, is_planted=True)


@pytest.mark.parametrize("scenario", COUNT_SCENARIOS)
def test_count_intervals_hold_and_shortcut_is_caught(scenario):
    max_failures = binom.ppf(0.999, 30, DELTA)
    valid, planted = (count_failures(scenario, is_planted, True, 30, max_failures) for is_planted in (False, True))
    assert valid <= max_failures < planted


def test_failure_rate_is_close_to_delta():
    """The adversary is strong enough that a slightly invalid bound would exceed δ."""
    assert 0.75 * DELTA * 600 < count_failures(truncate_batch, False, False, 600, 600) <= binom.ppf(0.999, 600, DELTA)


def is_scaled_recall_bound_false(seed):
    """Each round's reference count follows the positives found, as a review's does, and is near the truth."""
    rng, y, evidence = np.random.default_rng(seed), (np.arange(40) < 10).astype(int), PoolEvidence(40)
    for _ in range(4):
        missed_count = y[~evidence.is_answered].sum()
        draw = evidence.sample(np.zeros(40, int), np.array([0.075]), np.full(40, 0.085), rng, missed_count + 1)
        evidence.add_draw(draw)
        evidence.add_answers(draw.rows, y[draw.rows])
        if len(evidence.draws) > 1 and compute_missed_bound(evidence, DELTA) < y[~evidence.is_answered].sum():
            return True
    return False


def test_scaled_recall_bound_fails_in_close_to_delta_of_runs():
    assert 0.5 * DELTA * 300 < sum(map(is_scaled_recall_bound_false, range(300))) <= binom.ppf(0.999, 300, DELTA)
