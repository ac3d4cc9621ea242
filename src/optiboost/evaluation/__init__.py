"""Metrics, curves, error estimates and splits. This package imports neither scikit-learn nor matplotlib."""

from optiboost.evaluation.curves import ThresholdCurve
from optiboost.evaluation.metrics import ClassificationMetrics, ClassMetrics, compute_metrics
from optiboost.evaluation.predictions import Predictions
from optiboost.evaluation.splits import Split, split_by_time, split_holdout
from optiboost.evaluation.thresholds import ThresholdMetrics, compute_abstention_table, compute_threshold_table

__all__ = [
    "ClassMetrics",
    "ClassificationMetrics",
    "Predictions",
    "Split",
    "ThresholdCurve",
    "ThresholdMetrics",
    "compute_abstention_table",
    "compute_metrics",
    "compute_threshold_table",
    "split_by_time",
    "split_holdout",
]
