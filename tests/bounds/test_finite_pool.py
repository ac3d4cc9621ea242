"""The finite-pool bounds equal a literal enumeration of all labellings, on random histories."""

import itertools
import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from optiboost.bounds.class_counts import compute_count_intervals
from optiboost.bounds.finite_pool import NO_LABEL, PoolEvidence
from optiboost.bounds.missed_positives import compute_log_evidence

CLASS_COUNT = 3


class History:
    """Drives `PoolEvidence` at random, and keeps a dense record of its own."""

    def __init__(self, seed, class_count=CLASS_COUNT, is_recall=False):
        self.rng = rng = np.random.default_rng(seed)
        self.evidence = PoolEvidence(6)
        self.class_count, self.prediction_count = class_count, 1 if is_recall else class_count
        self.is_recall = is_recall
        self.cohorts = [0] * 6
        self.answers = {}
        self.rounds = []  # Each maps its open rows to (floor, probability, prediction, is_drawn).
        self.predictions = rng.integers(self.prediction_count, size=6)
        for round_index in range(4):
            self.change_predictions()
            if rng.random() < 0.2:
                self.evidence.add_rows(1)
                self.cohorts.append(self.cohorts[-1] + 1)
                self.predictions = np.append(self.predictions, rng.integers(self.prediction_count))
            for row in self.draw():
                if round_index < 3 or rng.random() < 0.5:
                    self.answer(row)
            if rng.random() < 0.4:  # An extra label, a correction or a retraction.
                self.answer(rng.choice([*self.answers, rng.integers(len(self.cohorts))]))
        self.change_predictions()

    def change_predictions(self):
        is_changed = self.rng.random(len(self.predictions)) < 0.1
        self.predictions = np.where(
            is_changed, self.rng.integers(self.prediction_count, size=len(is_changed)), self.predictions
        )

    def draw(self):
        floors = self.rng.choice([0, 0.2, 0.5, 0.7], self.cohorts[-1] + 1)
        row_floors = floors[self.cohorts]
        probabilities = row_floors + (1 - row_floors) * self.rng.choice([0.05, 0.3, 1], len(row_floors))
        # The bound is a function of the log, so thinning the draw is harmless here and leaves rows open.
        reference_count = self.rng.choice([0, 1.5, 2.5]) if self.is_recall else 0
        draw = self.evidence.sample(self.predictions, floors, probabilities, self.rng, reference_count)
        is_selected = self.rng.random(len(draw.rows)) < 0.3
        draw = replace(draw, rows=draw.rows[is_selected], probabilities=draw.probabilities[is_selected])
        self.evidence.add_draw(draw)
        open_rows = [row for row in range(len(row_floors)) if row not in self.answers]
        self.rounds.append(
            {row: (row_floors[row], probabilities[row], self.predictions[row], row in draw.rows) for row in open_rows}
        )
        return draw.rows.tolist()

    def answer(self, row):
        label = self.rng.choice(
            [NO_LABEL, self.predictions[row], self.rng.integers(self.class_count)], p=[0.15, 0.55, 0.3]
        )
        self.evidence.add_answers(np.array([row]), np.array([label]))
        self.answers.setdefault(int(row), []).append(label)

    def iterate_prefixes(self):
        """Yield the rounds, the open rows, the skipped rows, and the label versions of the other rows."""
        pending = [row for row, (*_, is_drawn) in self.rounds[-1].items() if is_drawn and row not in self.answers]
        for rounds, as_skips in ([(self.rounds[:-1], [])] if pending else []) + [(self.rounds, pending)]:
            skipped = [row for row, labels in self.answers.items() if labels[-1] == NO_LABEL] + as_skips
            versions = {row: set(labels) - {NO_LABEL} for row, labels in self.answers.items() if row not in skipped}
            open_rows = [row for row in range(len(self.cohorts)) if row not in versions and row not in skipped]
            yield rounds, open_rows, skipped, versions


def compute_error_log_factor(rounds, row, label):
    total = 0.0
    for floor, probability, prediction, is_drawn in (entries[row] for entries in rounds if row in entries):
        if label != prediction:
            total += math.log((1 - is_drawn * floor / probability) / (1 - floor))
    return total


def enumerate_error_bound(history, delta):
    bounds = []
    for rounds, open_rows, skipped, versions in history.iterate_prefixes():
        fixed = sum(min(compute_error_log_factor(rounds, row, label) for label in versions[row]) for row in versions)
        for row, entries in itertools.product(skipped, rounds):
            if row in entries and entries[row][3]:
                fixed += math.log(1 - entries[row][0] / entries[row][1])
        factors = [[compute_error_log_factor(rounds, row, label) for label in range(CLASS_COUNT)] for row in open_rows]
        error_counts = [
            sum(label != history.predictions[row] for row, label in zip(open_rows, labels, strict=True))
            for labels in itertools.product(range(CLASS_COUNT), repeat=len(open_rows))
            if fixed + sum(map(list.__getitem__, factors, labels, strict=True)) <= math.log(1 / delta)
        ]
        bounds.append(len(skipped) + max(error_counts, default=len(open_rows)))
    return min(bounds)


def compute_count_log_factor(rounds, row, is_member, tested_class, sign):
    total = 0.0
    for floor, probability, prediction, is_drawn in (entries[row] for entries in rounds if row in entries):
        exponent = sign * -0.75 * math.log(1 - floor) * (int(is_member) - int(prediction == tested_class))
        total += exponent + math.log(1 + is_drawn * (math.exp(-exponent) - 1) / probability)
    return total


def enumerate_open_counts(prefix, tested_class, sign, threshold):
    rounds, open_rows, skipped, versions = prefix

    def compute(row, is_member):
        return compute_count_log_factor(rounds, row, is_member, tested_class, sign)

    fixed = sum(min(compute(row, label == tested_class) for label in versions[row]) for row in versions)
    fixed += sum(min(compute(row, True), compute(row, False)) for row in skipped)
    factors = [[compute(row, False), compute(row, True)] for row in open_rows]
    return [
        sum(memberships)
        for memberships in itertools.product([0, 1], repeat=len(open_rows))
        if fixed + sum(map(list.__getitem__, factors, memberships, strict=True)) <= threshold
    ]


def enumerate_scaled_log_evidence(history, prefix):
    """Return the least log-martingale for each number of open positives, with floors from the true counts."""
    rounds, open_rows, skipped, versions = prefix
    choices = dict.fromkeys(open_rows + skipped, (0, 1)) | versions
    minima = np.full(len(open_rows) + 1, np.inf)
    for labels in itertools.product(*choices.values()):
        positives, total = {row for row, label in zip(choices, labels, strict=True) if label}, 0.0
        for entries, draw in zip(rounds, history.evidence.draws, strict=False):
            exposed = [entries[row] for row in positives if row in entries]
            scale = min(max(draw.reference_count / max(len(exposed), 1), 0.7), draw.max_scale)
            for floor, probability, _, is_drawn in exposed:
                floor = 1 - (1 - floor) ** (scale if draw.reference_count else 1)
                assert floor < probability
                total += math.log((1 - is_drawn * floor / probability) / (1 - floor))
        count = len(positives & set(open_rows))
        minima[count] = min(minima[count], total)
    return minima


def test_recall_evidence_matches_enumeration():
    """It is exact without skips, corrections and growth, and otherwise never too high."""
    exact_count = 0
    for seed in range(150):
        history = History(seed, 2, is_recall=True)
        for prefix, exposures in zip(
            history.iterate_prefixes(), history.evidence.compute_valid_prefixes(), strict=True
        ):
            actual = compute_log_evidence(history.evidence, exposures)
            expected = enumerate_scaled_log_evidence(history, prefix)
            assert (actual <= expected + 1e-9).all(), seed
            if not prefix[2] and len(history.cohorts) == 6 and all(len(labels) == 1 for labels in prefix[3].values()):
                np.testing.assert_allclose(actual, expected, atol=1e-9)
                exact_count += 1
    assert exact_count > 25


def test_error_bound_equals_enumeration():
    informative_count = 0
    for seed in range(100):
        history = History(seed)
        bound = history.evidence.compute_error_bound(history.predictions, 0.3)
        assert bound == enumerate_error_bound(history, 0.3), seed
        informative_count += bound < np.count_nonzero(history.evidence.labels == NO_LABEL)
    assert informative_count > 33


def test_count_intervals_equal_enumeration(monkeypatch):
    # A vacuous error bound leaves the class martingales as the only source of information.
    monkeypatch.setattr(PoolEvidence, "compute_error_bound", lambda *_: 100)
    delta, informative_count = 3.0, 0  # A threshold this low makes tiny pools informative.
    for seed in range(100):
        history = History(seed)
        labels = history.evidence.labels
        intervals = compute_count_intervals(history.evidence, history.predictions, CLASS_COUNT, 2, delta)
        for tested_class in range(CLASS_COUNT):
            known_count = np.count_nonzero(labels == tested_class)
            expected = vacuous = (known_count, known_count + np.count_nonzero(labels == NO_LABEL))
            for prefix in history.iterate_prefixes() if tested_class < 2 else ():
                lows, highs = (enumerate_open_counts(prefix, tested_class, s, math.log(8 / delta)) for s in (-1, 1))
                low = max(expected[0], known_count + min(lows, default=len(prefix[1]) + 1))
                high = min(expected[1], known_count + max(highs, default=-1) + len(prefix[2]))
                expected = (low, high) if low <= high else expected
            assert (intervals.low[tested_class], intervals.high[tested_class]) == expected, seed
            assert expected[0] <= intervals.estimate[tested_class] <= expected[1]
            informative_count += expected != vacuous
    assert informative_count > 80


def test_clean_sample_gives_closed_form_bound():
    evidence, predictions = PoolEvidence(10_000), np.zeros(10_000, int)
    draw = evidence.sample(predictions, np.array([0.1]), np.full(10_000, 0.11), np.random.default_rng(0))
    evidence.add_draw(draw)
    assert evidence.compute_error_bound(predictions, 0.05) == 10_000
    evidence.add_answers(draw.rows, predictions[draw.rows])
    assert evidence.compute_error_bound(predictions, 0.05) == 28  # 0.9²⁸ > 0.05 > 0.9²⁹


def test_invalid_rounds_are_rejected():
    evidence, predictions, rng = PoolEvidence(4), np.zeros(4, int), np.random.default_rng(0)
    with pytest.raises(ValueError, match="must exceed its row's floor"):
        evidence.sample(predictions, np.array([0.5]), np.array([0.9, 0.9, 0.9, 0.5]), rng)
    draw = evidence.sample(predictions, np.array([0.5]), np.ones(4), rng)
    with pytest.raises(ValueError, match="one floor in"):
        evidence.add_draw(replace(draw, floors=np.array([1.0])))
    evidence.add_draw(draw)
    with pytest.raises(ValueError, match="previous round are unanswered"):
        evidence.add_draw(draw)
    evidence.add_answers(draw.rows, predictions)
    with pytest.raises(ValueError, match="distinct, unanswered rows"):
        evidence.add_draw(draw)


def test_memory_does_not_grow_with_rounds_times_rows():
    row_count, rng = 20_000, np.random.default_rng(0)
    predictions, probabilities = np.zeros(row_count, int), np.full(row_count, 2e-4)
    tracemalloc.start()
    try:
        evidence = PoolEvidence(row_count)
        for _ in range(400):
            predictions[rng.integers(row_count)] = 1
            evidence.add_draw(evidence.sample(predictions, np.array([1e-4]), probabilities, rng))
            rows = evidence.pending_rows
            evidence.add_answers(rows, predictions[rows])
        evidence.compute_error_bound(predictions, 0.05)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 300 * row_count  # One byte for each round and row would be 400 per row.
