"""The report's summary: the error, its comparison with the baseline, and its confidence interval."""

import math

from optiboost.evaluation.error_estimate import ModelEstimate
from optiboost.evaluation.metrics import ClassificationMetrics
from optiboost.reporting.formatting import find_top_confusions, format_confidence, format_percent, quote_name

_TOP_FRACTIONS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
_MIN_POSITIVES = 10  # With fewer, the ranking metrics are dominated by sampling noise.
_CRITICAL_Z_SCORE = 2
_ASSUMPTIONS = {
    "test_set": (
        "The interval assumes that these rows were drawn independently from the population that the model will be "
        "used on, and were not used to train or select it."
    ),
    "time_split": (
        "The metrics are those of a model that was trained on the earlier rows alone. The saved model was also "
        "trained on the latest rows. The interval holds only while new rows are distributed like the latest ones."
    ),
    "out_of_bag": (
        "Each out-of-bag row was predicted only by voters that were not trained on it. The full model has more voters "
        "and more rows, so its error tends to be lower. The interval is for the error of such a voter group, and "
        "is an estimate, not a proven bound."
    ),
    "validation": "The validation rows were drawn at random. The metrics exclude the rows that the model queried.",
}
_LEAKAGE_CAVEAT = " The rows look related, so it may do far worse on rows that are unrelated to all earlier rows."
_NO_BASELINE_MESSAGE = (
    "Compare that with always answering the most common class. This model does not record how well that would do."
)


def describe_rows(estimate: ModelEstimate) -> str:
    """Return a noun phrase for the rows of `estimate`."""
    row_count_text = "" if estimate.n_rows is None else f"{estimate.n_rows:,} "
    description = {
        "test_set": f"the {row_count_text}rows of {estimate.source_name}",
        "time_split": f"the latest {row_count_text}rows by {quote_name(estimate.source_name)}",
        "out_of_bag": f"the {row_count_text}out-of-bag rows",
        "validation": f"the {row_count_text}rows that were labelled for validation",
    }[estimate.source]
    return description + (", which may be related to its training rows" if estimate.may_have_leakage else "")


def describe_assumptions(estimate: ModelEstimate) -> str:
    """Return the sentences that state when the interval of `estimate` holds."""
    return _ASSUMPTIONS[estimate.source] + (_LEAKAGE_CAVEAT if estimate.may_have_leakage else "")


def _describe_error(estimate: ModelEstimate, target: str) -> str:
    subject = f"In predicting {quote_name(target)}, the model" if target else "The model"
    weighting_text = ", counting rows by their weights" if estimate.is_weighted else ""
    return f"{subject} was wrong on {format_percent(estimate.error)} of {describe_rows(estimate)}{weighting_text}."


def _describe_baseline_comparison(estimate: ModelEstimate) -> str:
    baseline = estimate.baseline
    if baseline is None:
        return _NO_BASELINE_MESSAGE
    baseline_prediction = "the most common class" if baseline.label is None else quote_name(baseline.label)
    baseline_text = f"Always answering {baseline_prediction} would be wrong on {format_percent(baseline.error)}"
    if estimate.interval is None:
        return f"{baseline_text}."
    low, high = estimate.interval
    if high < baseline.error:
        error_reduction_percent = math.floor(100 * (1 - estimate.error / baseline.error))
        return f"{baseline_text}, so the model makes {error_reduction_percent}% fewer mistakes."
    if low > baseline.error:
        return f"{baseline_text}, so the model makes more mistakes than that."
    if estimate.error < baseline.error and format_percent(estimate.error) != format_percent(baseline.error):
        return f"{baseline_text}. The model's lead over that is not statistically significant."
    return f"{baseline_text}, so by the count of mistakes the model is no better than that."


def _is_auc_significant(roc_auc: float, n_positives: float, n_negatives: float) -> bool:
    """The Mann–Whitney test, in its normal approximation."""
    variance = (n_positives + n_negatives + 1) / (12 * n_positives * n_negatives)
    return roc_auc > 0.5 + _CRITICAL_Z_SCORE * math.sqrt(variance)


def _describe_positive_ranking(metrics: ClassificationMetrics, label: str) -> str:
    name = quote_name(label)
    n_positives = metrics.classes[label].n_rows
    n_negatives = metrics.n_rows - metrics.n_unknown_label_rows - n_positives
    if metrics.roc_auc is None or min(n_positives, n_negatives) < _MIN_POSITIVES:
        return (
            f"With {n_positives:,} {name} among {n_positives + n_negatives:,} rows, there are too few of one class "
            "to say how well the model tells them apart."
        )
    effective_size_ratio = metrics.effective_sample_size / metrics.n_rows
    if not _is_auc_significant(metrics.roc_auc, effective_size_ratio * n_positives, effective_size_ratio * n_negatives):
        return f"Its probabilities do not pick out the {name} rows clearly better than chance."
    # The fraction depends only on the class prevalence, which avoids selection bias.
    fraction = next(
        (fraction for fraction in _TOP_FRACTIONS if fraction >= metrics.prevalences[label]), _TOP_FRACTIONS[-1]
    )
    assert metrics.curves is not None
    recall = metrics.curves.by_class[label].compute_recall_at_fraction(fraction)
    return (
        f"Its probabilities help to find the {name} rows: the {fraction:.0%} of rows that it rates highest hold about "
        f"{recall:.0%} of them, {recall / fraction:.1f} times as many as a random pick."
    )


def _describe_top_confusion(metrics: ClassificationMetrics) -> str | None:
    confusions = find_top_confusions(metrics)
    if not confusions:
        return None
    true_label, predicted_label, n_rows = confusions[0]
    return (
        f"Among the {len(metrics.classes):,} classes, its most common mistake is "
        f"to answer {quote_name(predicted_label)} for "
        f"{quote_name(true_label)}: it did so for {n_rows:,} of {metrics.classes[true_label].n_rows:,} such rows."
    )


def _describe_classes(metrics: ClassificationMetrics | None) -> str | None:
    if metrics is None:
        return None
    if metrics.positive is None:
        return _describe_top_confusion(metrics)
    return _describe_positive_ranking(metrics, metrics.positive)


def _describe_interval(estimate: ModelEstimate) -> str | None:
    if estimate.interval is None:
        return None
    low, high = estimate.interval
    subject = "a voter group" if estimate.source == "out_of_bag" else "it"
    return (
        f"On new rows like these, expect {subject} to be wrong on between {format_percent(low)} and "
        f"{format_percent(high)}, with {format_confidence(estimate.delta)} confidence."
    )


def format_summary(estimate: ModelEstimate, target: str) -> list[str]:
    """Return plain-language paragraphs on the error, the baseline, the classes and the interval, where known.

    `target` is the name of the label column, or "" if it is unknown.

    >>> format_summary(ModelEstimate("out_of_bag", 0.1, None, 0.05, 80), "churned")[0]
    'In predicting "churned", the model was wrong on 10.0% of the 80 out-of-bag rows.'
    """
    paragraphs = [
        _describe_error(estimate, target),
        _describe_baseline_comparison(estimate),
        _describe_classes(estimate.metrics),
        _describe_interval(estimate),
    ]
    return list(filter(None, paragraphs))
