"""Text formatting of metrics, shared by the terminal output and the HTML report."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np

from optiboost.evaluation.curves import ThresholdCurve
from optiboost.evaluation.metrics import ClassificationMetrics
from optiboost.evaluation.thresholds import compute_abstention_table, compute_threshold_table
from optiboost.runtime.printable import to_printable

TextTable = list[list[str]]
MAX_CLASSES_IN_MATRIX = 30
_MAX_LISTED_CONFUSIONS = 20
_MAX_NAME_LENGTH = 60


def format_table(rows: Sequence[Sequence[str]], align_right: bool = True) -> list[str]:
    """Return one line per row. The first column is left-aligned, and the others follow `align_right`.

    >>> format_table([["oak", "7"], ["birch", "12"]])
    ['oak     7', 'birch  12']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pad = str.rjust if align_right else str.ljust
    return [
        "  ".join([first_cell.ljust(widths[0]), *map(pad, other_cells, widths[1:], strict=True)]).rstrip()
        for first_cell, *other_cells in rows
    ]


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as a percentage, with enough digits to distinguish it from 0% and 100%.

    >>> format_percent(0.25), format_percent(0.9996), format_percent(None)
    ('25.0%', '99.960%', '-')
    """
    if fraction is None:
        return "-"
    distance_to_limit = min(fraction, 1 - fraction)
    decimals = int(-np.floor(np.log10(distance_to_limit))) - 1 if 0 < distance_to_limit < 0.01 else 1
    return f"{fraction:.{decimals}%}"


def format_confidence(delta: float) -> str:
    """Format 1 − `delta` as a percentage that is never rounded up to 100%.

    >>> format_confidence(0.05), format_confidence(1e-13)
    ('95%', '99.99999999999%')
    """
    floor_context = Context(prec=17, rounding=ROUND_FLOOR)
    fraction = floor_context.subtract(1, Decimal(repr(float(delta))))
    return f"{(100 * fraction).normalize():f}%"


def format_score(value: float | None) -> str:
    """Format a metric that is not a fraction of rows, such as ROC AUC."""
    return "-" if value is None else f"{value:.4f}"


def truncate_name(name: object) -> str:
    """Escape and truncate a label or column name for a table cell."""
    return to_printable(name, _MAX_NAME_LENGTH)


def quote_name(name: object) -> str:
    """Escape, truncate and quote a label or column name for a sentence."""
    return f'"{truncate_name(name)}"'


def format_interval(interval: tuple[float, float], delta: float) -> str:
    """Format an interval with its confidence level."""
    low, high = interval
    return f"{format_confidence(delta)} interval {format_percent(low)} to {format_percent(high)}"


def format_probability_metrics(metrics: ClassificationMetrics) -> TextTable:
    """Return (title, value) rows for ROC AUC, average precision and log loss."""
    if metrics.roc_auc is None:
        roc_auc = "needs rows of two classes"
        average_precision = roc_auc
    elif metrics.positive is None:
        roc_auc = f"{format_score(metrics.roc_auc)} (mean of each class against the rest)"
        average_precision = f"{format_score(metrics.average_precision)} (mean of each class against the rest)"
    else:
        roc_auc = format_score(metrics.roc_auc)
        random_baseline = format_score(metrics.prevalences[metrics.positive])
        average_precision = (
            f"{format_score(metrics.average_precision)} for {quote_name(metrics.positive)} "
            f"(guessing: {random_baseline})"
        )
    return [
        ["ROC AUC", roc_auc],
        ["Average precision", average_precision],
        ["Log loss", format_score(metrics.log_loss)],
    ]


def format_class_metrics(metrics: ClassificationMetrics) -> TextTable:
    """Return a header and one row of metrics per class."""
    rows = [["Class", "Rows", "Precision", "Recall", "ROC AUC", "Average precision"]]
    for label, class_metrics in metrics.classes.items():
        rows.append(
            [
                truncate_name(label),
                f"{class_metrics.n_rows:,}",
                format_percent(class_metrics.precision),
                format_percent(class_metrics.recall),
                format_score(class_metrics.roc_auc),
                format_score(class_metrics.average_precision),
            ]
        )
    return rows


def find_top_confusions(metrics: ClassificationMetrics) -> list[tuple[str, str, int]]:
    """Return (true label, predicted label, row count) for the largest off-diagonal cells, in decreasing order."""
    labels = list(metrics.classes)
    confusions = np.array(metrics.confusion)
    np.fill_diagonal(confusions, 0)
    cells = np.argwhere(confusions)
    descending_order = np.argsort(-confusions[confusions > 0], kind="stable")
    return [
        (labels[true_class], labels[predicted_class], int(confusions[true_class, predicted_class]))
        for true_class, predicted_class in cells[descending_order[:_MAX_LISTED_CONFUSIONS]]
    ]


def format_confusion_matrix(metrics: ClassificationMetrics) -> TextTable:
    """Return the confusion matrix with a header or, above `MAX_CLASSES_IN_MATRIX` classes, its top confusions."""
    if len(metrics.classes) > MAX_CLASSES_IN_MATRIX:
        confusions = [
            [truncate_name(true_class), truncate_name(predicted_class), f"{n_rows:,}"]
            for true_class, predicted_class, n_rows in find_top_confusions(metrics)
        ]
        return [["True class", "Mistaken for", "Rows"], *confusions]
    labels = [truncate_name(label) for label in metrics.classes]
    rows = [["True \\ predicted", *labels]]
    for label, counts in zip(labels, metrics.confusion, strict=True):
        rows.append([label, *(f"{n_rows:,}" for n_rows in counts)])
    return rows


def format_threshold_table(curve: ThresholdCurve, label: str) -> TextTable:
    """Return a header and the rows of `compute_threshold_table`, for the positive class `label`."""
    header = ["Threshold", "Rows flagged", "Precision", "Recall", "False positives", f"{quote_name(label)} missed"]
    return [[*header, "Error"]] + [
        [
            f"{row.threshold:g}",
            f"{row.n_selected:,} ({format_percent(row.selected_fraction)})",
            format_percent(row.precision),
            format_percent(row.recall),
            f"{row.n_false_positives:,}",
            f"{row.n_false_negatives:,}",
            format_percent(row.error),
        ]
        for row in compute_threshold_table(curve)
    ]


def format_abstention_table(curve: ThresholdCurve) -> TextTable:
    """Return a header and the rows of `compute_abstention_table`."""
    return [["Threshold", "Predictions accepted", "Misclassified", "Error among them", "Rows to review"]] + [
        [
            f"{row.threshold:g}",
            f"{row.n_selected:,} ({format_percent(row.selected_fraction)})",
            f"{row.n_false_positives:,}",
            format_percent(row.n_false_positives / row.n_selected),
            f"{curve.n_rows - row.n_selected:,}",
        ]
        for row in compute_abstention_table(curve)
    ]


def format_evaluation(metrics: ClassificationMetrics, delta: float, threshold: float | None) -> list[str]:
    """Return the lines of three tables: the overall metrics, the metrics per class and the confusion matrix."""
    rows = [["Rows", f"{metrics.n_rows:,}"]]
    if threshold is not None:
        rows.append(["Threshold", f"{quote_name(metrics.positive)} where its probability is at least {threshold:g}"])
    interval = format_interval(metrics.error_interval, delta)
    rows += [
        ["Error", f"{format_percent(metrics.error)} ({metrics.n_misclassified:,} misclassified; {interval})"],
        ["Baseline error", f"{format_percent(metrics.baseline_error)} for always answering the most common class"],
        *format_probability_metrics(metrics),
    ]
    return [
        *format_table(rows, align_right=False),
        "",
        *format_table(format_class_metrics(metrics)),
        "",
        *format_table(format_confusion_matrix(metrics)),
    ]
