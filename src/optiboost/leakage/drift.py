"""The drift check: a two-sample test of new rows against the summary of the training rows.

An event is a property of a row, such as a missing value or a value in some bin. Each event's frequency is compared
by a likelihood-ratio test, with a Bonferroni correction for the number of columns and events.
"""

import math
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from optiboost.data.encoding import Encoder
from optiboost.data.errors import format_value, format_values
from optiboost.data.schema import CATEGORY, DATE, DURATION, ORDERED, TEXT, TIME, ColumnType
from optiboost.data.table import Table
from optiboost.leakage.distribution_summary import DistributionSummary, count_words, extract_values
from optiboost.leakage.histograms import N_EDGES, Histograms, count_values
from optiboost.runtime.chunks import make_chunk_slices

SIGNIFICANCE_LEVEL = 0.05  # The tail bound and the correction are conservative, so false alarms are rarer.
_PREDICTION_LEVEL_FRACTION = 1 / 3
_MIN_RATE_DIFFERENCE = 0.01
_MAX_DESCRIBED_COLUMNS = 3
_MAX_TIMESTAMP_SECONDS = 1e11

# An event is a pair of indices into `Histograms.counts`, and its count is the difference of the two. Index
# N_EDGES + 1 is a count of 0, and N_EDGES + 2 the row count. The first event is a missing value.
_EVENT_STARTS, _EVENT_STOPS = np.array(
    [(N_EDGES + 2, 0)]
    + [(index, index + 1) for index in range(1, N_EDGES)]
    + [(index, N_EDGES + 1) for index in range(1, N_EDGES + 1)]
    + [(0, index) for index in range(1, N_EDGES + 1)]
).T


class DriftWarning(UserWarning):
    """The rows differ from the training rows, so the model's error estimates and certificate may not apply to them."""


class Comparison(NamedTuple):
    """The event whose frequency differs most significantly, in one column or in the predictions."""

    column: str | int | None  # None for the predictions
    event: str
    training_rate: float
    new_rate: float
    significance: float  # above 1 if the difference is significant

    @property
    def has_drift(self) -> bool:
        return self.significance > 1

    def __str__(self) -> str:
        subject = "the prediction" if self.column is None else format_value(self.column)
        return f"{subject} {self.event} in {self.new_rate:.0%} of rows, against {self.training_rate:.0%} in training"


@dataclass(frozen=True)
class DriftReport:
    """The result of the drift check."""

    comparisons: tuple[Comparison, ...]  # the most significant first
    n_rows: int

    @property
    def has_drift(self) -> bool:
        return any(comparison.has_drift for comparison in self.comparisons)

    def format_columns(self) -> str:
        """Name the columns that differ, to complete "the rows differ from the training rows in"."""
        drifted = [comparison.column for comparison in self.comparisons if comparison.has_drift]
        columns = [column for column in drifted if column is not None]
        parts = [f"column{'s' * (len(columns) > 1)} {format_values(columns, 10)}"] if columns else []
        return " and ".join(parts + ["the model's predictions"] * (None in drifted))

    def format_difference(self) -> str:
        """Like `format_columns`, as a predicate and with the largest differences."""
        drifted = [str(comparison) for comparison in self.comparisons if comparison.has_drift]
        details = "; ".join(drifted[:_MAX_DESCRIBED_COLUMNS])
        return f"differ from the training rows in {self.format_columns()} ({details})"


def _compute_event_rates(counts: np.ndarray, n_rows: int) -> np.ndarray:
    rates = np.hstack([counts / n_rows, np.zeros((len(counts), 1)), np.ones((len(counts), 1))])
    return rates[:, _EVENT_STARTS] - rates[:, _EVENT_STOPS]


def _compute_entropy(rates: np.ndarray) -> np.ndarray:
    rates = rates.clip(1e-15, 1 - 1e-15)
    return -rates * np.log(rates) - (1 - rates) * np.log1p(-rates)


def _compute_log_likelihood_ratios(
    training_rates: np.ndarray, new_rates: np.ndarray, sizes: tuple[float, float], tolerances: np.ndarray | float = 0.0
) -> np.ndarray:
    """Test that two binomial samples of the given `sizes` have rates within `tolerances` of each other."""
    differences = new_rates - training_rates
    training_rates = training_rates + differences.clip(-tolerances, tolerances)
    pooled_rates = (sizes[0] * training_rates + sizes[1] * new_rates) / sum(sizes)
    entropies = _compute_entropy(np.array([pooled_rates, training_rates, new_rates]))
    ratios = sum(sizes) * entropies[0] - sizes[0] * entropies[1] - sizes[1] * entropies[2]
    return np.where(np.abs(differences) >= _MIN_RATE_DIFFERENCE, ratios, 0.0)


def _format_edge(edge: float, column_type: ColumnType) -> str:
    if column_type.kind == DATE and abs(edge) < _MAX_TIMESTAMP_SECONDS:
        return str(np.datetime64(int(edge), "s")).replace("T", " ")
    if column_type.kind in (TIME, DURATION) and abs(edge) < _MAX_TIMESTAMP_SECONDS:
        return str(timedelta(seconds=round(edge)))
    return f"{edge:,.6g}" + " characters" * (column_type.kind == TEXT)


def _describe_event(event: int, edges: np.ndarray, column_type: ColumnType) -> str:
    is_categorical = column_type.kind in (CATEGORY, ORDERED)
    if event == 0:
        return "is missing or unknown" if is_categorical else "is missing"
    lower, upper = np.array([-np.inf, *edges, np.inf])[[_EVENT_STARTS[event], _EVENT_STOPS[event]]].tolist()
    if is_categorical:
        categories = [category for code, category in enumerate(column_type.levels) if lower < code <= upper]
        return f"is {'one of ' * (len(categories) != 1)}{format_values(categories, 3)}"
    limits = [
        f"{relation} {_format_edge(edge, column_type)}"
        for relation, edge in (("over", lower), ("at most", upper))
        if math.isfinite(edge)
    ]
    return f"is {' and '.join(limits) or 'present'}"


class _EventTests(NamedTuple):
    """Each array is columns × events."""

    training_rates: np.ndarray
    new_rates: np.ndarray
    significances: np.ndarray

    def select_event(self, index: int) -> tuple[int, float, float, float]:
        """Return a column's most significant event with its rates. Missing values change every event's rate."""
        significances = self.significances[index]
        event = 0 if significances[0] >= 0.9 * significances.max() else int(significances.argmax())
        rates = float(self.training_rates[index, event]), float(self.new_rates[index, event])
        return event, *rates, float(significances.max())


class DriftCounter:
    """Counts the events in chunks of new rows, in constant memory."""

    def __init__(self, summary: DistributionSummary, encoder: Encoder, classes: np.ndarray) -> None:
        self._summary = summary
        self._encoder = encoder
        self._classes = classes
        self._value_counts = np.zeros_like(summary.values.counts)
        self._word_counts = np.zeros_like(summary.word_counts)
        self._prediction_counts = np.zeros((2, N_EDGES + 1), np.int64)
        self._n_rows = 0
        self._n_predictions = 0
        self._n_represented_rows = 0

    def add_rows(self, table: Table, n_represented_rows: int | None = None) -> None:
        """Count the rows of `table`, which may be a sample of `n_represented_rows` rows."""
        table = table.to_row_major()
        for rows in make_chunk_slices(len(table), len(self._summary.columns), 1 << 19):
            chunk = table.select_rows(rows)
            self._value_counts += count_values(extract_values(chunk, self._summary.columns), self._summary.values.edges)
            self._word_counts += count_words(chunk)
        self._n_rows += len(table)
        self._n_represented_rows += n_represented_rows or len(table)

    def add_predictions(self, predictions: np.ndarray) -> None:
        """Count the result of `stack_predictions` for rows that were added, each predicted by one voter group."""
        if self._summary.predictions is not None:
            self._prediction_counts += count_values(predictions, self._summary.predictions.edges)
            self._n_predictions += predictions.shape[1]

    def _compute_effective_sizes(self, n_training_rows: int, n_new_rows: int) -> tuple[float, float]:
        """New rows are assumed to come in groups as large as those of the training rows."""
        n_relatives = self._summary.group_size - 1
        return (
            1 / (1 / n_training_rows + n_relatives / self._summary.n_rows),
            1 / (1 / n_new_rows + n_relatives / self._n_represented_rows),
        )

    def _test_histograms(
        self, histograms: Histograms, counts: np.ndarray, n_rows: int, level: float, tolerances: np.ndarray | float
    ) -> _EventTests:
        rates = _compute_event_rates(histograms.counts, histograms.n_rows), _compute_event_rates(counts, n_rows)
        sizes = self._compute_effective_sizes(histograms.n_rows, n_rows)
        n_events = 1 + 2 * np.isfinite(histograms.edges).sum(axis=1, keepdims=True)
        return _EventTests(*rates, _compute_log_likelihood_ratios(*rates, sizes, tolerances) / np.log(n_events / level))

    def _compare_values(self, level: float, min_significance: float) -> list[Comparison]:
        summary, encoder = self._summary, self._encoder
        # A category is known only if it was frequent in training, so new rows have more unknown categories.
        tolerances = np.zeros(encoder.n_encoded_columns)
        tolerances[list(encoder.types)] = [column_type.unknown_share for column_type in encoder.types.values()]
        tolerances = tolerances[summary.columns] + summary.single_group_rates
        tests = self._test_histograms(summary.values, self._value_counts, self._n_rows, level, tolerances[:, None])
        comparisons = []
        for index in np.flatnonzero(tests.significances.max(axis=1) > min_significance).tolist():
            column = int(summary.columns[index])
            event, *statistics = tests.select_event(index)
            description = _describe_event(event, summary.values.edges[index], encoder.get_column_type(column))
            if column >= encoder.n_columns:
                column, calendar_field = encoder.calendar_features[column - encoder.n_columns]
                description = f"has a value whose {calendar_field} {description}"
            comparisons.append(Comparison(encoder.get_column_key(column), description, *statistics))
        return comparisons

    def _compare_words(self, level: float) -> list[Comparison]:
        summary = self._summary
        if not len(summary.word_counts):
            return []
        rates = summary.word_counts / summary.values.n_rows, self._word_counts / self._n_rows
        ratios = _compute_log_likelihood_ratios(
            *rates, self._compute_effective_sizes(summary.values.n_rows, self._n_rows)
        )
        tests = _EventTests(*rates, ratios / math.log(ratios.shape[1] / level))
        return [
            Comparison(self._encoder.get_column_key(column), "has certain words", *tests.select_event(index)[1:])
            for index, column in enumerate(sorted(self._encoder.text_columns))
        ]

    def _compare_predictions(self, level: float) -> list[Comparison]:
        histograms = self._summary.predictions
        if histograms is None or not self._n_predictions:
            return []
        tests = self._test_histograms(histograms, self._prediction_counts, self._n_predictions, level / 2, 0.0)
        class_event, *class_statistics = tests.select_event(0)
        score_event, *score_statistics = tests.select_event(1)
        class_type = ColumnType(CATEGORY, tuple(map(str, self._classes)))
        score_description = f"has a score that {_describe_event(score_event, histograms.edges[1], ColumnType())}"
        return [
            Comparison(None, _describe_event(class_event, histograms.edges[0], class_type), *class_statistics),
            Comparison(None, score_description, *score_statistics),
        ]

    def compare_rows(self, level: float = SIGNIFICANCE_LEVEL, *, lists_all_columns: bool = False) -> DriftReport:
        """Test the rows that were added. Unless `lists_all_columns`, the report has only the columns that differ."""
        if not self._n_rows:
            return DriftReport((), 0)
        min_significance = -np.inf if lists_all_columns else 1.0
        prediction_level = _PREDICTION_LEVEL_FRACTION * level
        column_level = (level - prediction_level) / max(1, len(self._value_counts) + len(self._word_counts))
        comparisons = [
            *self._compare_values(column_level, min_significance),
            *self._compare_words(column_level),
            *self._compare_predictions(prediction_level),
        ]
        by_column: dict[str | int | None, Comparison] = {}
        for comparison in sorted(comparisons, key=lambda comparison: -comparison.significance):
            if comparison.significance > min_significance:
                by_column.setdefault(comparison.column, comparison)
        return DriftReport(tuple(by_column.values()), self._n_represented_rows)
