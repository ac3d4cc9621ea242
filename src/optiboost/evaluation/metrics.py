"""Classification metrics on labelled rows."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from optiboost.bounds.binomial import compute_binomial_interval, compute_effective_size
from optiboost.evaluation.curves import CalibrationCurve, ThresholdCurve
from optiboost.evaluation.predictions import Predictions
from optiboost.runtime.validation import validate_parameter

_MAX_CURVES = 50
_MAX_CALIBRATION_BINS = 10
_MIN_ROWS_IN_BIN = 20


@dataclass(frozen=True)
class ClassMetrics:
    """One-vs-rest metrics of one class.

    Attributes
    ----------
    n_rows : int
    precision : float or None
        None if the class is never predicted.
    recall : float or None
        None if no row has the class.
    roc_auc, average_precision : float or None
        None if no row or every row has the class.
    """

    n_rows: int
    precision: float | None
    recall: float | None
    roc_auc: float | None
    average_precision: float | None


class Curves(NamedTuple):
    """The curves of a set of predictions."""

    by_class: dict[str, ThresholdCurve]  # One-vs-rest, for at most `_MAX_CURVES` classes, worst class first.
    confidence: ThresholdCurve  # Correct against incorrect predictions, by the predicted class's probability.
    calibration: CalibrationCurve  # Of the positive class or, with more than two classes, of the predicted class.


@dataclass(frozen=True)
class ClassificationMetrics:
    """A classifier's metrics on labelled rows.

    Attributes
    ----------
    n_rows, n_misclassified : int
    error : float
    error_interval : tuple of float
    effective_sample_size : float
        The sample size used for the interval. It is below `n_rows` if rows are related.
    confidence : float
        The confidence level of the interval.
    baseline_error : float
        The error of always predicting the most common known class of these rows.
    roc_auc, average_precision : float or None
        For the positive class or, with more than two classes, the one-vs-rest macro average.
    positive : str or None
        The label of the positive class, if there are two classes.
    log_loss : float
    classes : dict of str to ClassMetrics
    confusion : list of list of int
        True class × predicted class.
    n_unknown_label_rows : int
        These rows count as misclassified, and are excluded from the ranking metrics, `log_loss` and `confusion`.
    curves : Curves or None
        If they were requested: `by_class` maps labels to one-vs-rest curves, `confidence` is the input of
        `compute_abstention_table`, and `calibration` has `prob_true`, `prob_pred` and `counts`.
    """

    n_rows: int
    n_misclassified: int
    error: float
    error_interval: tuple[float, float]
    effective_sample_size: float
    confidence: float
    baseline_error: float
    roc_auc: float | None
    average_precision: float | None
    positive: str | None
    log_loss: float
    classes: dict[str, ClassMetrics]
    confusion: list[list[int]]
    n_unknown_label_rows: int
    curves: Curves | None = field(default=None, repr=False, compare=False)

    @property
    def majority_label(self) -> str:
        """The label that the baseline predicts."""
        return max(self.classes, key=lambda label: self.classes[label].n_rows)

    @property
    def prevalences(self) -> dict[str, float]:
        """Each class's fraction of the rows with a known label."""
        n_known = self.n_rows - self.n_unknown_label_rows
        return {label: class_metrics.n_rows / n_known for label, class_metrics in self.classes.items()}

    def with_positive(self, label: str | None) -> Self:
        """Change the positive class of a binary problem.

        Parameters
        ----------
        label : str or None
            None keeps the current positive class.

        Returns
        -------
        ClassificationMetrics
        """
        if label is None or label == self.positive:
            return self
        if self.positive is None or label not in self.classes:
            raise ValueError(f"label must be one of two classes; got {label!r} for {len(self.classes)} classes")
        curves = self.curves and self.curves._replace(calibration=self.curves.calibration.swap_classes())
        return replace(self, positive=label, average_precision=self.classes[label].average_precision, curves=curves)

    def to_dict(self) -> dict[str, Any]:
        """Convert the metrics for JSON.

        Returns
        -------
        dict
            All attributes but `curves`, under the keys of `optiboost evaluate --json`.
        """
        classes = {
            label: {
                "rows": class_metrics.n_rows,
                "precision": class_metrics.precision,
                "recall": class_metrics.recall,
                "roc_auc": class_metrics.roc_auc,
                "average_precision": class_metrics.average_precision,
            }
            for label, class_metrics in self.classes.items()
        }
        return {
            "rows": self.n_rows,
            "wrong": self.n_misclassified,
            "error": self.error,
            "error_interval": self.error_interval,
            "independent_rows": self.effective_sample_size,
            "confidence": self.confidence,
            "baseline_error": self.baseline_error,
            "roc_auc": self.roc_auc,
            "average_precision": self.average_precision,
            "positive": self.positive,
            "log_loss": self.log_loss,
            "classes": classes,
            "confusion": self.confusion,
            "unknown_label_rows": self.n_unknown_label_rows,
        }


def compute_error_interval(error: float, n_rows: float, delta: float) -> tuple[float, float]:
    """Return the binomial interval for an error rate on `n_rows` independent rows."""
    return compute_binomial_interval(round(error * n_rows, 6), n_rows, delta)  # Rounding restores an integer count.


def _compute_effective_sample_size(is_misclassified: np.ndarray, group_ids: np.ndarray | None) -> float:
    if group_ids is None:
        return len(is_misclassified)
    return compute_effective_size(
        is_misclassified, np.full(len(is_misclassified), 1 / len(is_misclassified)), group_ids
    )


def _compute_class_metrics(
    known_predictions: Predictions, class_index: int, n_correct: int, n_predicted: int
) -> ClassMetrics:
    curve = known_predictions.compute_curve(class_index)
    n_rows = curve.n_positives
    return ClassMetrics(
        n_rows=n_rows,
        precision=n_correct / n_predicted if n_predicted else None,
        recall=n_correct / n_rows if n_rows else None,
        roc_auc=curve.roc_auc if curve.is_defined else None,
        average_precision=curve.average_precision if curve.is_defined else None,
    )


def _average_defined_values(values: list[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return float(np.mean(defined)) if defined else None


def _compute_log_loss(known_predictions: Predictions) -> float:
    true_class_probabilities = known_predictions.probabilities[
        np.arange(len(known_predictions)), known_predictions.y_true
    ]
    return float(-np.log(true_class_probabilities.clip(np.finfo(float).eps)).mean())


def _compute_curves(known_predictions: Predictions, classes: list[ClassMetrics], positive: int | None) -> Curves:
    precisions = {
        index: class_metrics.average_precision
        for index, class_metrics in enumerate(classes)
        if class_metrics.average_precision is not None
    }
    worst_indices = sorted(precisions, key=precisions.__getitem__)[:_MAX_CURVES]
    y_true, probabilities = known_predictions.y_true, known_predictions.probabilities
    n_bins = int(np.clip(len(y_true) // _MIN_ROWS_IN_BIN, 1, _MAX_CALIBRATION_BINS))
    return Curves(
        by_class={known_predictions.labels[index]: known_predictions.compute_curve(index) for index in worst_indices},
        confidence=ThresholdCurve.from_scores(y_true == known_predictions.y_pred, probabilities.max(axis=1)),
        calibration=CalibrationCurve.from_probabilities(probabilities, y_true, positive, n_bins),
    )


def compute_metrics(
    predictions: Predictions, delta: float = 0.05, positive: int | None = None, *, with_curves: bool = False
) -> ClassificationMetrics:
    """Compute all classification metrics.

    Parameters
    ----------
    predictions : Predictions
        At least one row must have a known label.
    delta : float, default=0.05
        The error interval has confidence 1 − `delta`.
    positive : {0, 1} or None, default=None
        The index of a binary problem's positive class. None uses `predictions.infer_positive_class()`.
    with_curves : bool, default=False
        Whether to compute the threshold and calibration curves too.

    Returns
    -------
    ClassificationMetrics

    Examples
    --------
    >>> probabilities = [[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]]
    >>> metrics = compute_metrics(Predictions.from_probabilities(["no", "no", "yes"], probabilities, ["no", "yes"]))
    >>> metrics.n_misclassified, metrics.roc_auc, metrics.classes["yes"].precision
    (1, 1.0, 0.5)
    """
    labels = predictions.labels
    n_rows = len(predictions)
    n_classes = len(labels)
    validate_parameter("delta", delta, interval="(0, 1)")
    validate_parameter("positive", positive, None, *([0, 1] if n_classes == 2 else []))
    is_misclassified = predictions.y_true != predictions.y_pred
    n_misclassified = int(np.count_nonzero(is_misclassified))
    effective_sample_size = _compute_effective_sample_size(is_misclassified, predictions.group_ids)
    n_predicted = np.bincount(predictions.y_pred, minlength=n_classes)

    known_predictions = predictions.drop_unknown_labels()
    cell_indices = known_predictions.y_true.astype(np.intp) * n_classes + known_predictions.y_pred
    confusion = np.bincount(cell_indices, minlength=n_classes**2).reshape(n_classes, n_classes)
    classes = [
        _compute_class_metrics(known_predictions, index, int(confusion[index, index]), int(n_predicted[index]))
        for index in range(n_classes)
    ]
    if positive is None:
        positive = known_predictions.infer_positive_class()
    averaged_classes = classes if positive is None else [classes[positive]]
    return ClassificationMetrics(
        n_rows=n_rows,
        n_misclassified=n_misclassified,
        error=n_misclassified / n_rows,
        error_interval=compute_error_interval(n_misclassified / n_rows, effective_sample_size, delta),
        effective_sample_size=effective_sample_size,
        confidence=1 - delta,
        baseline_error=1 - max(class_metrics.n_rows for class_metrics in classes) / n_rows,
        roc_auc=_average_defined_values([class_metrics.roc_auc for class_metrics in averaged_classes]),
        average_precision=_average_defined_values(
            [class_metrics.average_precision for class_metrics in averaged_classes]
        ),
        positive=None if positive is None else labels[positive],
        log_loss=_compute_log_loss(known_predictions),
        classes=dict(zip(labels, classes, strict=True)),
        confusion=confusion.tolist(),
        n_unknown_label_rows=n_rows - len(known_predictions),
        curves=_compute_curves(known_predictions, classes, positive) if with_curves else None,
    )
