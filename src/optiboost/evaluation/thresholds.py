"""Tables of metrics at a range of probability thresholds.

The thresholds are fixed round numbers, because thresholds tuned on these rows would overfit.
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from optiboost.evaluation.curves import ThresholdCurve

DEFAULT_THRESHOLD = 0.5
_HIGH_THRESHOLDS = (0.9, 0.8, 0.7, 0.6, DEFAULT_THRESHOLD, 0.4, 0.3, 0.2, 0.15, 0.1)
_MIN_THRESHOLD_TO_PREVALENCE = 0.2  # At lower thresholds, nearly every row is predicted positive.
_CONFIDENCE_THRESHOLDS = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


class ThresholdMetrics(NamedTuple):
    """The metrics of selecting the rows whose score is at least `threshold`.

    Attributes
    ----------
    threshold : float
    n_true_positives, n_false_positives, n_false_negatives, n_true_negatives : int
        The cells of the confusion matrix.
    n_selected : int
        The number of rows predicted positive.
    selected_fraction, error : float
        Fractions of all rows.
    precision, recall : float or None
        None if the denominator is zero.
    """

    threshold: float
    n_true_positives: int
    n_false_positives: int
    n_false_negatives: int
    n_true_negatives: int
    n_selected: int
    selected_fraction: float
    error: float
    precision: float | None
    recall: float | None


def _compute_threshold_metrics(curve: ThresholdCurve, threshold: float) -> ThresholdMetrics:
    n_true_positives, n_false_positives = curve.count_positives_at(threshold)
    n_selected = n_true_positives + n_false_positives
    n_false_negatives = curve.n_positives - n_true_positives
    return ThresholdMetrics(
        threshold=threshold,
        n_true_positives=n_true_positives,
        n_false_positives=n_false_positives,
        n_false_negatives=n_false_negatives,
        n_true_negatives=curve.n_negatives - n_false_positives,
        n_selected=n_selected,
        selected_fraction=n_selected / curve.n_rows,
        error=(n_false_positives + n_false_negatives) / curve.n_rows,
        precision=n_true_positives / n_selected if n_selected else None,
        recall=n_true_positives / curve.n_positives if curve.n_positives else None,
    )


def _iter_thresholds(prevalence: float) -> Iterator[float]:
    """Yield decreasing thresholds, down to a minimum that is proportional to `prevalence`."""
    yield from _HIGH_THRESHOLDS
    for exponent in count(2):
        for digit in (7, 5, 3, 2, 1):
            threshold = digit / 10**exponent
            if threshold < _MIN_THRESHOLD_TO_PREVALENCE * prevalence:
                return
            yield threshold


def compute_threshold_table(curve: ThresholdCurve) -> list[ThresholdMetrics]:
    """Tabulate a class's one-vs-rest metrics at decreasing thresholds.

    Parameters
    ----------
    curve : ThresholdCurve
        The class's curve. It must have positive rows.

    Returns
    -------
    list of ThresholdMetrics
        One for 0.5, and one for each threshold that selects more rows than the previous one.

    Examples
    --------
    >>> curve = ThresholdCurve.from_scores([False, True], [0.25, 0.75])
    >>> [(row.threshold, row.precision) for row in compute_threshold_table(curve)]
    [(0.7, 1.0), (0.5, 1.0), (0.2, 0.5)]
    """
    if not curve.n_positives:
        raise ValueError("curve has no positive rows, so no threshold has a recall")
    rows: list[ThresholdMetrics] = []
    for threshold in _iter_thresholds(curve.n_positives / curve.n_rows):
        row = _compute_threshold_metrics(curve, threshold)
        if row.n_selected > (rows[-1].n_selected if rows else 0) or threshold == DEFAULT_THRESHOLD:
            rows.append(row)
    return rows


def compute_abstention_table(curve: ThresholdCurve) -> list[ThresholdMetrics]:
    """Tabulate the effect of rejecting predictions below a confidence threshold, at increasing thresholds.

    Parameters
    ----------
    curve : ThresholdCurve
        Correct predictions are its positives, and its scores are the probabilities of the predicted classes.

    Returns
    -------
    list of ThresholdMetrics
        One for each threshold that accepts a new, nonzero number of predictions. `selected_fraction` is the
        coverage, and `precision` is the accuracy of the accepted predictions.

    Examples
    --------
    >>> curve = ThresholdCurve.from_scores([False, True], [0.55, 0.75])
    >>> [(row.threshold, row.selected_fraction) for row in compute_abstention_table(curve)]
    [(0.0, 1.0), (0.6, 0.5)]
    """
    rows: list[ThresholdMetrics] = []
    for threshold in _CONFIDENCE_THRESHOLDS:
        row = _compute_threshold_metrics(curve, threshold)
        if row.n_selected and (not rows or row.n_selected < rows[-1].n_selected):
            rows.append(row)
    return rows
