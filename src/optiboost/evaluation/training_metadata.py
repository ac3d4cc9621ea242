"""The results of `train`, stored in the model's metadata for the other commands."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from optiboost.evaluation.curves import CalibrationCurve, ThresholdCurve
from optiboost.evaluation.metrics import ClassificationMetrics, ClassMetrics, Curves
from optiboost.model.fitted import FittedModel

_METADATA_KEY = "command_line_figures"
_STORED_DECIMALS = 6


def _make_threshold_grid() -> np.ndarray:
    """Return thresholds from 1 down to 0, in steps of 0.01 with finer steps near both ends."""
    near_zero = [half_steps / (2 * 10**exponent) for exponent in range(2, 8) for half_steps in range(2, 20)]
    near_one = [round(1 - probability, 8) for probability in near_zero]
    hundredths = [hundredth / 100 for hundredth in range(101)]
    return np.unique([*near_zero, *hundredths, *near_one])[::-1]


def _serialize_curve(curve: ThresholdCurve) -> dict[str, list[float]]:
    coarse_curve = curve.resample(_make_threshold_grid())
    return {  # The first threshold is infinite, which JSON cannot represent.
        "thresholds": coarse_curve.thresholds[1:].tolist(),
        "true_positives": coarse_curve.true_positives[1:].tolist(),
        "false_positives": coarse_curve.false_positives[1:].tolist(),
    }


def _deserialize_curve(entry: dict[str, list[float]]) -> ThresholdCurve:
    columns = [entry["thresholds"], entry["true_positives"], entry["false_positives"]]
    thresholds, true_positives, false_positives = np.insert(np.array(columns, float), 0, [np.inf, 0, 0], axis=1)
    return ThresholdCurve(thresholds, true_positives.astype(int), false_positives.astype(int))


def serialize_metrics(metrics: ClassificationMetrics) -> dict[str, Any]:
    """Serialize metrics with their curves, which are reduced to a fixed grid so that no row's score is stored."""
    assert metrics.curves is not None
    confusion = np.array(metrics.confusion)
    cells = np.column_stack([np.argwhere(confusion), confusion[confusion > 0]])  # With many classes, most are zero.
    prob_true, prob_pred, counts = metrics.curves.calibration
    return {
        "figures": metrics.to_dict() | {"confusion": cells.tolist()},
        "rankings": [[label, _serialize_curve(curve)] for label, curve in metrics.curves.by_class.items()],
        "certainty": _serialize_curve(metrics.curves.confidence),
        "calibration": [prob_true.tolist(), prob_pred.round(_STORED_DECIMALS).tolist(), counts.tolist()],
    }


def deserialize_metrics(entry: dict[str, Any]) -> ClassificationMetrics:
    """Read the result of `serialize_metrics`."""
    values = entry["figures"]
    classes = {
        label: ClassMetrics(item["rows"], item["precision"], item["recall"], item["roc_auc"], item["average_precision"])
        for label, item in values["classes"].items()
    }
    confusion = np.zeros((len(classes), len(classes)), int)
    true_indices, predicted_indices, counts = np.array(values["confusion"], int).T
    confusion[true_indices, predicted_indices] = counts
    return ClassificationMetrics(
        n_rows=values["rows"],
        n_misclassified=values["wrong"],
        error=values["error"],
        error_interval=tuple(values["error_interval"]),
        effective_sample_size=values["independent_rows"],
        confidence=values["confidence"],
        baseline_error=values["baseline_error"],
        roc_auc=values["roc_auc"],
        average_precision=values["average_precision"],
        positive=values["positive"],
        log_loss=values["log_loss"],
        classes=classes,
        confusion=confusion.tolist(),
        n_unknown_label_rows=values["unknown_label_rows"],
        curves=Curves(
            by_class={label: _deserialize_curve(curve) for label, curve in entry["rankings"]},
            confidence=_deserialize_curve(entry["certainty"]),
            calibration=CalibrationCurve(*np.array(entry["calibration"], float)),
        ),
    )


def _compute_signature(fitted: FittedModel) -> list[Any]:
    """Identify the model, to discard metrics whose metadata was kept by compression or copied to another model."""
    ensemble = fitted.ensemble
    return [ensemble.voters.n_hypotheses, fitted.evidence.oob_score, fitted.compression is None]


class Baseline(NamedTuple):
    """The error of always predicting the most common class. `label` is None if the model does not store it."""

    label: str | None
    error: float


@dataclass(frozen=True)
class TrainingMetadata:
    """Aggregate results of `train`. They include no individual row's values or score.

    Attributes
    ----------
    class_counts : dict of str to int
        The number of training rows per class.
    is_balanced : bool
        Whether class weights were balanced.
    group_column, time_column : str or None
        The values of `--group` and `--time`.
    metrics : ClassificationMetrics or None
        On the out-of-bag rows or, with `time_column`, on the test period.
    """

    class_counts: dict[str, int]
    is_balanced: bool
    group_column: str | None
    time_column: str | None
    metrics: ClassificationMetrics | None

    @property
    def baseline(self) -> Baseline:
        """The majority-class baseline, with the class weights used in training."""
        label = max(self.class_counts, key=self.class_counts.__getitem__)
        if self.is_balanced:
            return Baseline(label, 1 - 1 / len(self.class_counts))
        return Baseline(label, 1 - self.class_counts[label] / sum(self.class_counts.values()))

    def to_metadata(self, fitted: FittedModel) -> dict[str, Any]:
        """Return the entry to add to the metadata of `fitted`."""
        entry = {
            "signature": _compute_signature(fitted),
            "class_counts": self.class_counts,
            "balanced": self.is_balanced,
            "group": self.group_column,
            "time": self.time_column,
            "measurements": serialize_metrics(self.metrics) if self.metrics else None,
        }
        return {_METADATA_KEY: entry}

    @classmethod
    def from_model(cls, fitted: FittedModel) -> Self | None:
        """Read the metadata of `fitted`. Return None unless `train` wrote it for this exact model."""
        entry = (fitted.metadata or {}).get(_METADATA_KEY)
        if not isinstance(entry, dict) or entry.get("signature") != _compute_signature(fitted):
            return None
        try:
            return cls._from_entry(entry)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"the metrics in the model's metadata, under {_METADATA_KEY!r}, are corrupt") from error

    @classmethod
    def _from_entry(cls, entry: dict[str, Any]) -> Self:
        return cls(
            class_counts={label: int(n_rows) for label, n_rows in entry["class_counts"].items()},
            is_balanced=bool(entry["balanced"]),
            group_column=entry["group"],
            time_column=entry["time"],
            metrics=deserialize_metrics(entry["measurements"]) if entry["measurements"] else None,
        )
