"""Tests of the metrics against scikit-learn."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from optiboost.evaluation.curves import ThresholdCurve
from optiboost.evaluation.metrics import compute_metrics
from optiboost.evaluation.predictions import Predictions
from optiboost.evaluation.training_metadata import deserialize_metrics, serialize_metrics
from optiboost.reporting.formatting import format_abstention_table, format_confidence, format_threshold_table


def make_random_predictions(n_rows, priors, seed, decimals=12):
    """Return calibrated predictions. A small `decimals` produces tied scores."""
    rng = np.random.default_rng(seed)
    odds = np.array(priors) * np.exp(rng.normal(0, 1.5, (n_rows, len(priors))).round(decimals))
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    y_true = rng.multinomial(1, probabilities).argmax(axis=1)
    labels = [f"k{index:02}" for index in range(len(priors))]
    return Predictions(labels, y_true, probabilities.argmax(axis=1), probabilities)


@pytest.mark.parametrize("decimals", [-2, 0, 12])
@pytest.mark.parametrize("seed", range(3))
def test_curves_and_areas_agree_with_scikit_learn(seed, decimals):
    predictions = make_random_predictions(300, [20, 1], seed, decimals)
    y, scores = predictions.y_true == 1, predictions.probabilities[:, 1]
    curve = ThresholdCurve.from_scores(y, scores)
    assert curve.roc_auc == pytest.approx(metrics.roc_auc_score(y, scores))
    assert curve.average_precision == pytest.approx(metrics.average_precision_score(y, scores))
    roc = metrics.roc_curve(y, scores, drop_intermediate=False)
    assert_allclose([curve.false_positive_rate, curve.recall, curve.thresholds], roc)
    assert_allclose(curve.precision[1:], metrics.precision_recall_curve(y, scores)[0][-2::-1])


def test_multiclass_macro_average_matches_scikit_learn():
    predictions = make_random_predictions(400, [5, 2, 1, 1], 0)
    results = compute_metrics(predictions, 0.05)
    indicators = np.eye(4)[predictions.y_true]
    for name, score in (("roc_auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)):
        by_class = [getattr(class_metrics, name) for class_metrics in results.classes.values()]
        assert_allclose(by_class, score(indicators, predictions.probabilities, average=None))
        assert getattr(results, name) == pytest.approx(score(indicators, predictions.probabilities))


@pytest.mark.parametrize(("priors", "positive"), [([20, 1], 1), ([1, 20], 0), ([1, 1.2], 1)])
def test_rare_class_is_positive_by_default(priors, positive):
    predictions = make_random_predictions(400, priors, 0)
    results = compute_metrics(predictions, 0.05)
    expected = metrics.average_precision_score(predictions.y_true == positive, predictions.probabilities[:, positive])
    assert (results.positive, results.average_precision) == (predictions.labels[positive], pytest.approx(expected))


def test_threshold_table_matches_confusion_matrix():
    predictions = make_random_predictions(900, [300, 1], 0)
    _, *rows = format_threshold_table(predictions.compute_curve(1), "rare")
    assert float(rows[-1][0]) < predictions.y_true.mean()
    for threshold, predicted_text, _, recall, false_positives_text, false_negatives_text, _ in rows:
        y_pred = predictions.probabilities[:, 1] >= float(threshold)
        (_, n_false_positives), (n_false_negatives, _) = metrics.confusion_matrix(predictions.y_true, y_pred)
        assert (int(predicted_text.split()[0]), int(false_positives_text), int(false_negatives_text)) == (
            y_pred.sum(),
            n_false_positives,
            n_false_negatives,
        )
        assert float(recall[:-1]) == pytest.approx(100 * metrics.recall_score(predictions.y_true, y_pred), abs=0.05)


def test_abstention_table_counts_accepted_predictions():
    predictions = make_random_predictions(500, [1] * 5, 0)
    _, *rows = format_abstention_table(compute_metrics(predictions, with_curves=True).curves.confidence)
    assert len(rows) > 5
    for threshold, accepted_text, misclassified_text, _, _ in rows:
        is_accepted = predictions.probabilities.max(axis=1) >= float(threshold)
        n_misclassified = np.sum((predictions.y_true != predictions.y_pred)[is_accepted])
        assert (int(accepted_text.split()[0]), int(misclassified_text)) == (is_accepted.sum(), n_misclassified)


@pytest.mark.parametrize("priors", [[300, 1], [1, 1, 3]])
def test_serialized_evaluation_preserves_tables_without_row_scores(priors):
    predictions = make_random_predictions(20_000, priors, 0)
    original = compute_metrics(predictions, with_curves=True)
    text = json.dumps(serialize_metrics(original), allow_nan=False)
    restored = deserialize_metrics(json.loads(text))
    assert len(text) < 20_000
    assert restored == original
    assert format_abstention_table(restored.curves.confidence) == format_abstention_table(original.curves.confidence)
    for label, curve in restored.curves.by_class.items():
        assert format_threshold_table(curve, label) == format_threshold_table(original.curves.by_class[label], label)
        assert curve.roc_auc == pytest.approx(original.curves.by_class[label].roc_auc, abs=0.002)
        assert not np.isin(curve.thresholds, predictions.probabilities).any()


def test_with_positive_swaps_positive_class():
    predictions = make_random_predictions(400, [5, 1], 0)
    swapped = compute_metrics(predictions, with_curves=True).with_positive("k00")
    assert swapped.average_precision == compute_metrics(predictions, 0.05, 0).average_precision
    lowest_indices = np.argsort(predictions.probabilities[:, 0])[:40]
    assert swapped.curves.calibration.prob_true[0] == pytest.approx(np.mean(predictions.y_true[lowest_indices] == 0))


def test_confidence_is_never_rounded_up():
    assert [format_confidence(delta) for delta in (0.1, 0.05, 1e-13)] == ["90%", "95%", "99.99999999999%"]
    assert format_confidence(1e-300).startswith("99.9")


@pytest.mark.parametrize(
    ("y", "probabilities", "message"),
    [([0], [[1.0]], "one column per class"), ([0], [[2, -1]], "between 0 and 1"), (["0"], [[1, 0]], "no label")],
)
def test_invalid_predictions_are_rejected(y, probabilities, message):
    with pytest.raises(ValueError, match=message):
        Predictions.from_probabilities(y, probabilities, [0, 1])
