"""A model's estimated generalisation error, from a test set or from the model file alone."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from optiboost.evaluation.metrics import ClassificationMetrics, compute_error_interval
from optiboost.evaluation.training_metadata import Baseline, TrainingMetadata
from optiboost.model.fitted import FittedModel

type EstimateSource = Literal["test_set", "time_split", "out_of_bag", "validation"]


@dataclass(frozen=True)
class ModelEstimate:
    """A model's error on rows that it was not trained on, whichever method provided those rows.

    Attributes
    ----------
    source : {"test_set", "time_split", "out_of_bag", "validation"}
    error : float
    interval : tuple of float or None
        The interval for the error on new rows, with confidence 1 − `delta`.
    delta : float
    n_rows : int or None
        None if the model does not store it.
    baseline : Baseline or None
        Computed in the same way as `error`.
    metrics : ClassificationMetrics or None
        Of the same rows, always unweighted.
    source_name : str
        The name of the test file or of the time column.
    is_weighted : bool
        Whether `error` is weighted.
    may_have_leakage : bool
        Whether the rows may be related to the training rows.
    """

    source: EstimateSource
    error: float
    interval: tuple[float, float] | None
    delta: float
    n_rows: int | None
    baseline: Baseline | None = None
    metrics: ClassificationMetrics | None = None
    source_name: str = ""
    is_weighted: bool = False
    may_have_leakage: bool = False

    @classmethod
    def from_metrics(
        cls, metrics: ClassificationMetrics, source: EstimateSource, source_name: str, delta: float
    ) -> Self:
        """Recompute the interval, since stored metrics may have another confidence level."""
        interval = compute_error_interval(metrics.error, metrics.effective_sample_size, delta)
        baseline = Baseline(metrics.majority_label, metrics.baseline_error)
        return cls(source, metrics.error, interval, delta, metrics.n_rows, baseline, metrics, source_name)


def _get_oob_baseline(fitted: FittedModel, metadata: TrainingMetadata | None, is_weighted: bool) -> Baseline | None:
    if metadata is None:
        error = fitted.evidence.baseline_error
        return None if error is None or is_weighted else Baseline(None, error)
    if metadata.metrics is None or metadata.is_balanced:
        return metadata.baseline
    # Use the same rows as for the model's error. Otherwise a constant predictor could appear to beat the baseline.
    return Baseline(metadata.metrics.majority_label, metadata.metrics.baseline_error)


def compute_stored_estimate(
    fitted: FittedModel, metadata: TrainingMetadata | None, is_weighted: bool, delta: float
) -> ModelEstimate | None:
    """Return the out-of-bag estimate or, for a model trained with a time column, that of the test period.

    `is_weighted` says whether training used class weights. Return None if there are no out-of-bag rows, or if
    their estimates are suppressed.
    """
    evidence = fitted.evidence
    metrics = metadata.metrics if metadata else None
    if metadata and metadata.time_column is not None and metrics:
        estimate = ModelEstimate.from_metrics(metrics, "time_split", metadata.time_column, delta)
        return replace(
            estimate, may_have_leakage=evidence.is_suppressed or fitted.ensemble.row_order.groups_are_inferred
        )
    if evidence.oob_score is None:
        return None
    return ModelEstimate(
        source="out_of_bag",
        error=1 - evidence.oob_score,
        interval=None if evidence.oob_effective_size is None else evidence.compute_oob_interval(delta),
        delta=delta,
        n_rows=metrics.n_rows if metrics else None,
        baseline=_get_oob_baseline(fitted, metadata, is_weighted),
        metrics=metrics,
        is_weighted=is_weighted,
    )
