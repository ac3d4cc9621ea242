"""An anytime-valid bound on the errors left in a finite pool. `docs/review-method.md` has the proof.

Labels and predictions are non-negative class indices. No array has one entry per round and row: a row's exposure,
the sum of −ln(1 − floor) over the rounds in which it was unanswered, is read from a table of rounds by cohorts.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

NO_LABEL = -1  # A skip among answers, and a missing prediction among predictions.
_UNANSWERED = np.iinfo(np.int32).max
_TOLERANCE = 1e-9
_MAX_SCALED_FLOOR_RATIO = 0.985


@dataclass(frozen=True, eq=False)
class Draw:
    """One round's sample, with everything that the bound needs to know about it."""

    floors: np.ndarray  # One per cohort, which is a set of rows that joined the pool together.
    rows: np.ndarray
    probabilities: np.ndarray  # The inclusion probabilities of `rows`.
    # The predictions that differ from those of the previous draw.
    changed_rows: np.ndarray
    changed_predictions: np.ndarray
    # For `missed_positives`: the number of open positives at which the exposure is unscaled, or 0 for no scaling,
    # and the largest factor on the exposure that keeps every floor below its probability.
    reference_count: float = 0.0
    max_scale: float = 1.0


class Exposures(NamedTuple):
    """Per-row statistics of a prefix of the rounds. A row is drawn at most once, since drawing it closes it."""

    round_count: int
    end_rounds: np.ndarray  # The number of these rounds before the row was answered.
    total: np.ndarray
    by_prediction: csr_array  # rows × classes: the exposure accumulated while that class was predicted
    is_open: np.ndarray  # Neither answered nor drawn.
    is_skipped: np.ndarray  # Answered with a skip last, or drawn and unanswered.
    # For drawn rows, their round's values. Other rows have floor 0, so they pay no penalty.
    floors: np.ndarray
    probabilities: np.ndarray
    drawn_predictions: np.ndarray
    # Every label ever given to a row that is not skipped.
    answer_rows: np.ndarray
    answer_labels: np.ndarray

    def get_matching(self, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the exposure that each row accumulated while its prediction was the corresponding label."""
        matching = np.zeros(len(rows))
        is_known = (labels >= 0) & (labels < self.by_prediction.shape[1])
        if is_known.any():
            matching[is_known] = self.by_prediction[rows[is_known], labels[is_known]]
        return matching


class ErrorConstraint(NamedTuple):
    """With probability 1 − δ, the `error_costs` of the mispredicted open rows sum to at most `budget`."""

    budget: float
    error_costs: np.ndarray  # One per open row. A changed prediction can make it negative.
    exposures: np.ndarray  # One per open row.
    skipped_count: int

    def compute_bound(self) -> int:
        """Return the largest feasible number of errors, counting every skipped row as one."""
        cumulative_costs = np.append(0.0, np.sort(self.error_costs).cumsum())
        return self.skipped_count + find_max_feasible_count(cumulative_costs, self.budget)


def find_max_feasible_count(costs: np.ndarray, budget: float) -> int:
    """Return the last index whose cost is within the budget, or the last of all if there is none."""
    feasible_counts = np.flatnonzero(costs <= budget + _TOLERANCE * (1 + abs(budget)))
    return int(feasible_counts[-1]) if len(feasible_counts) else len(costs) - 1


class PoolEvidence:
    """The append-only record of a pool's draws and answers."""

    def __init__(self, row_count: int) -> None:
        self.draws: list[Draw] = []
        self.cohorts = np.zeros(row_count, np.int32)
        self.cohort_count = 1
        self.labels = np.full(row_count, NO_LABEL, np.int32)  # The latest answers.
        self.predictions = np.full(row_count, NO_LABEL, np.int32)  # Those of the latest draw.
        self._predicted_since = np.zeros(row_count, np.int32)
        self._closed_after = np.full(row_count, _UNANSWERED, np.int32)  # The number of draws before the first answer.
        self._answers = [np.empty((2, 0), np.int32)]  # row, label
        self._past_predictions = [np.empty((4, 0), np.int32)]  # row, class, first round, end round
        self._drawn_predictions: list[np.ndarray] = []

    @property
    def is_answered(self) -> np.ndarray:
        return self._closed_after != _UNANSWERED

    @property
    def pending_rows(self) -> np.ndarray:
        rows = self.draws[-1].rows if self.draws else np.empty(0, np.intp)
        return rows[self._closed_after[rows] == _UNANSWERED]

    def add_rows(self, row_count: int) -> None:
        """Append a cohort, which has no exposure in the rounds so far."""

        def pad(array: np.ndarray, value: int) -> np.ndarray:
            return np.pad(array, (0, row_count), constant_values=value)

        self.cohorts = pad(self.cohorts, self.cohort_count)
        self.cohort_count += 1
        self.labels = pad(self.labels, NO_LABEL)
        self.predictions = pad(self.predictions, NO_LABEL)
        self._predicted_since = pad(self._predicted_since, 0)
        self._closed_after = pad(self._closed_after, _UNANSWERED)

    def sample(
        self,
        predictions: np.ndarray,
        floors: np.ndarray,
        probabilities: np.ndarray,
        rng: np.random.Generator,
        reference_count: float = 0.0,
    ) -> Draw:
        """Draw each unanswered row independently. The result must be passed to `add_draw` whatever it holds."""
        is_open = ~self.is_answered
        row_floors = floors[self.cohorts]
        is_exposed = is_open & (row_floors > 0)
        if not (probabilities[is_exposed] > row_floors[is_exposed]).all():
            raise ValueError("Every inclusion probability must exceed its row's floor.")
        rows = np.flatnonzero(is_open & (rng.random(len(is_open)) < probabilities))
        # Predictions do not enter the bound until a floor is positive, so earlier ones are not stored.
        is_tracked = is_exposed | (is_open & (self.predictions != NO_LABEL))
        changed_rows = np.flatnonzero(is_tracked & (predictions != self.predictions))
        max_scale = 1.0
        if reference_count and is_exposed.any():
            max_floors = _MAX_SCALED_FLOOR_RATIO * probabilities[is_exposed]
            max_scale = max(float((np.log1p(-max_floors) / np.log1p(-row_floors[is_exposed])).min()), 1.0)
        changed_predictions = predictions[changed_rows]
        return Draw(floors, rows, probabilities[rows], changed_rows, changed_predictions, reference_count, max_scale)

    def add_draw(self, draw: Draw) -> None:
        """Start a round. It is pending until each of its rows has an answer or a skip."""
        self._validate_draw(draw)
        changed = draw.changed_rows
        ended = changed[self.predictions[changed] != NO_LABEL]
        end_rounds = np.full(len(ended), len(self.draws))
        self._past_predictions.append(
            np.array([ended, self.predictions[ended], self._predicted_since[ended], end_rounds], np.int32)
        )
        self.predictions[changed] = draw.changed_predictions
        self._predicted_since[changed] = len(self.draws)
        self._drawn_predictions.append(self.predictions[draw.rows])
        self.draws.append(draw)

    def _validate_draw(self, draw: Draw) -> None:
        if len(self.pending_rows):
            raise ValueError("A round cannot start while rows of the previous round are unanswered.")
        if draw.floors.shape != (self.cohort_count,) or not ((draw.floors >= 0) & (draw.floors < 1)).all():
            raise ValueError(f"A round needs one floor in [0, 1) for each of the {self.cohort_count} cohorts.")
        if (self._closed_after[draw.rows] != _UNANSWERED).any() or len(np.unique(draw.rows)) != len(draw.rows):
            raise ValueError("A round can only draw distinct, unanswered rows.")
        if not (0 <= draw.reference_count < math.inf and 1 <= draw.max_scale < math.inf):
            raise ValueError("A round needs a finite reference_count of at least 0 and max_scale of at least 1.")
        floors = draw.floors[self.cohorts[draw.rows]]
        max_floors = floors if draw.max_scale == 1 else -np.expm1(draw.max_scale * np.log1p(-floors))
        if not ((draw.probabilities > max_floors) & (draw.probabilities <= 1)).all():
            raise ValueError("Every inclusion probability must exceed its row's floor and be at most 1.")

    def add_answers(self, rows: np.ndarray, labels: np.ndarray) -> None:
        """Record labels or skips for distinct rows, drawn or not. Earlier answers are kept."""
        self._closed_after[rows] = np.minimum(self._closed_after[rows], len(self.draws))
        self.labels[rows] = labels
        self._answers.append(np.array([rows, labels], np.int32)[:, labels != NO_LABEL])

    def compute_error_bound(self, predictions: np.ndarray, delta: float) -> int:
        """Bound the number of rows without a label that `predictions` gets wrong, skipped rows included."""
        constraints = (build_error_constraint(prefix, predictions, delta) for prefix in self.compute_valid_prefixes())
        return min(constraint.compute_bound() for constraint in constraints)

    def compute_valid_prefixes(self) -> list[Exposures]:
        """Return the statistics of all rounds, preceded by those without the last round if it is pending."""
        round_count = len(self.draws)
        round_counts = [round_count - 1, round_count] if len(self.pending_rows) else [round_count]
        return [self.compute_exposures(count) for count in round_counts]

    def compute_cohort_exposures(self) -> np.ndarray:
        """Return (rounds + 1) × cohorts: the exposure of a row that is unanswered after each number of rounds."""
        increments = np.zeros((len(self.draws) + 1, self.cohort_count))
        for increment, draw in zip(increments[1:], self.draws, strict=True):
            increment[: len(draw.floors)] = -np.log1p(-draw.floors)
        return increments.cumsum(axis=0)

    def compute_exposures(self, round_count: int) -> Exposures:
        """Summarise the first `round_count` rounds, with all answers so far."""
        row_count = len(self.labels)
        cumulative = self.compute_cohort_exposures()
        end_rounds = np.minimum(self._closed_after, round_count)

        def get_exposure(rows: np.ndarray, rounds: np.ndarray) -> np.ndarray:
            return cumulative[np.minimum(rounds, end_rounds[rows]), self.cohorts[rows]]

        tracked = np.flatnonzero(self.predictions != NO_LABEL)
        current = np.array([tracked, self.predictions[tracked], self._predicted_since[tracked], end_rounds[tracked]])
        rows, classes, starts, ends = np.hstack([*self._past_predictions, current])
        amounts = get_exposure(rows, ends) - get_exposure(rows, starts)
        by_prediction = csr_array((amounts, (rows, classes)), shape=(row_count, classes.max(initial=0) + 1))

        is_open = ~self.is_answered
        floors, probabilities = np.zeros(row_count), np.ones(row_count)
        drawn_predictions = np.full(row_count, NO_LABEL, np.int32)
        for draw, predictions in zip(self.draws[:round_count], self._drawn_predictions, strict=False):
            is_open[draw.rows] = False
            floors[draw.rows] = draw.floors[self.cohorts[draw.rows]]
            probabilities[draw.rows] = draw.probabilities
            drawn_predictions[draw.rows] = predictions
        is_skipped = ~is_open & (self.labels == NO_LABEL)
        answers = np.hstack(self._answers)
        answer_rows, answer_labels = answers[:, ~is_skipped[answers[0]]]
        total = cumulative[end_rounds, self.cohorts]
        return Exposures(
            round_count,
            end_rounds,
            total,
            by_prediction,
            is_open,
            is_skipped,
            floors,
            probabilities,
            drawn_predictions,
            answer_rows,
            answer_labels,
        )


def compute_penalties(floors: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return what a drawn row subtracts from the log-martingale if its prediction was wrong."""
    return -np.log1p(-floors / probabilities)


def build_error_constraint(exposures: Exposures, predictions: np.ndarray, delta: float) -> ErrorConstraint:
    """Apply Ville's inequality, with the least favourable label for each corrected or skipped row."""
    rows, labels = exposures.answer_rows, exposures.answer_labels
    penalties = compute_penalties(exposures.floors[rows], exposures.probabilities[rows])
    log_factors = exposures.total[rows] - exposures.get_matching(rows, labels)
    log_factors -= penalties * (labels != exposures.drawn_predictions[rows])
    min_log_factors = np.full(len(predictions), np.inf)
    np.minimum.at(min_log_factors, rows, log_factors)
    skipped = np.flatnonzero(exposures.is_skipped)
    min_log_factors[skipped] = -compute_penalties(exposures.floors[skipped], exposures.probabilities[skipped])

    entries = exposures.by_prediction.tocoo()
    is_match = entries.col == predictions[entries.row]
    matching, max_other = np.zeros((2, len(predictions)))
    matching[entries.row[is_match]] = entries.data[is_match]
    np.maximum.at(max_other, entries.row[~is_match], entries.data[~is_match])

    is_open = exposures.is_open
    budget = -math.log(delta) - min_log_factors[~is_open].sum() - (exposures.total - matching)[is_open].sum()
    return ErrorConstraint(float(budget), (matching - max_other)[is_open], exposures.total[is_open], len(skipped))
