"""The HTML report: one self-contained page without scripts or network requests."""

import shlex
from dataclasses import dataclass, replace
from typing import Any

from optiboost import __version__
from optiboost.evaluation.error_estimate import ModelEstimate, compute_stored_estimate
from optiboost.evaluation.metrics import ClassificationMetrics
from optiboost.evaluation.training_metadata import TrainingMetadata
from optiboost.leakage.drift import DriftReport
from optiboost.model.fitted import FittedModel
from optiboost.reporting import charts, formatting
from optiboost.reporting.certificate_summary import CertificateSummary
from optiboost.reporting.formatting import format_abstention_table, format_threshold_table
from optiboost.reporting.labelling_progress import LabellingProgress
from optiboost.reporting.summary import describe_assumptions, describe_rows, format_summary
from optiboost.runtime.optional_dependencies import import_optional
from optiboost.runtime.printable import to_printable
from optiboost.serialization.table_model import TableModel

_MAX_COMPARED_COLUMNS = 30
_NO_METRICS_MESSAGE = "This model has no stored metrics. To evaluate it, give the report labelled rows that are new."
_NO_CURVES_HINT = (
    "For curves, thresholds and calibration, give the report labelled rows that played no part in training."
)


@dataclass(frozen=True)
class EvaluationData:
    """The labelled file that was passed to `optiboost report`.

    Attributes
    ----------
    name : str
    estimate : ModelEstimate or None
        None if the file contains the training rows, on which the metrics would be optimistic.
    sample : SampledRows
    """

    name: str
    estimate: ModelEstimate | None
    sample: charts.SampledRows


def _collect_warnings(test_data: EvaluationData | None) -> list[str]:
    if test_data is None:
        return []
    if test_data.estimate is None:
        return [
            f"{test_data.name} holds many or all of the training rows or their groups, which would bias the metrics. "
            "It is used only for the feature importances and the margins."
        ]
    metrics = test_data.estimate.metrics
    n_unknown = metrics.n_unknown_label_rows if metrics else 0
    if not n_unknown:
        return []
    return [
        f"Rows with a label that the model does not know: {n_unknown:,}. They count in the error "
        "above, and are excluded from the plots, the thresholds and the confusion matrix."
    ]


def _format_error(estimate: ModelEstimate) -> str:
    text = f"{formatting.format_percent(estimate.error)} on {describe_rows(estimate)}"
    if estimate.is_weighted:
        text += ", with weights"
    if estimate.interval is not None:
        text += f" ({formatting.format_interval(estimate.interval, estimate.delta)})"
    return text


def _build_detail_rows(
    model: TableModel, estimates: list[ModelEstimate], certificate_summary: CertificateSummary
) -> formatting.TextTable:
    ensemble = model.fitted.ensemble
    rows = [["Target", to_printable(model.layout.target)]] if model.layout.target else []
    rows += [
        ["Columns", f"{model.fitted.encoder.n_columns:,}"],
        ["Classes", f"{len(model.fitted.classes):,}"],
        ["Voters", f"{ensemble.voters.n_voters:,}, with {ensemble.voters.n_hypotheses:,} hypotheses in all"],
    ]
    rows += [["Error", _format_error(estimate)] for estimate in estimates]
    if certificate_summary.certificate.bound is not None:
        rows.append(["Certificate", str(certificate_summary.certificate)])
    return rows


def _build_evaluation_context(metrics: ClassificationMetrics | None, is_weighted: bool) -> dict[str, Any]:
    if metrics is None or metrics.curves is None:
        return {"metrics": None, "curve_charts": [], "threshold_rows": [], "calibration_charts": []}
    positive = metrics.positive
    if positive is None:
        threshold_rows = format_abstention_table(metrics.curves.confidence)
    elif positive in metrics.curves.by_class:
        threshold_rows = format_threshold_table(metrics.curves.by_class[positive], positive)
    else:
        threshold_rows = []
    return {
        "metrics": metrics,
        "curve_charts": charts.render_curve_charts(metrics.curves.by_class, positive),
        "threshold_rows": threshold_rows,
        "positive_argument": shlex.quote(to_printable(positive)),
        "calibration_charts": [charts.render_calibration_chart(metrics.curves.calibration, positive, is_weighted)],
    }


def _build_drift_rows(report: DriftReport | None) -> formatting.TextTable:
    if report is None:
        return []
    return [["Column", "Differs", "Most significant difference", "Training rows", "Unlabelled rows"]] + [
        [
            "(prediction)" if comparison.column is None else to_printable(str(comparison.column)),
            "yes" if comparison.has_drift else "no",
            to_printable(comparison.event),
            formatting.format_percent(comparison.training_rate),
            formatting.format_percent(comparison.new_rate),
        ]
        for comparison in report.comparisons[:_MAX_COMPARED_COLUMNS]
    ]


def _get_stored_estimates(
    fitted: FittedModel, progress: LabellingProgress | None, is_weighted: bool, delta: float
) -> tuple[ModelEstimate | None, CertificateSummary]:
    if progress is None:
        estimate = compute_stored_estimate(fitted, TrainingMetadata.from_model(fitted), is_weighted, delta)
        return estimate, CertificateSummary.from_model(fitted, delta)
    certificate_summary = CertificateSummary.from_model(fitted, delta)
    if progress.baseline_error is not None:
        certificate_summary = replace(certificate_summary, baseline_error=progress.baseline_error)
    return progress.to_estimate(), certificate_summary


def import_report_dependencies() -> None:
    """Raise `ImportError` unless the `plots` extra is installed."""
    for module in ("matplotlib", "jinja2"):
        import_optional(module, "plots")


def load_template(name: str) -> Any:
    """Return one of this package's Jinja templates, which escape every value."""
    import jinja2  # An optional dependency.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("optiboost.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def render_report(
    model: TableModel,
    is_weighted: bool,
    name: str,
    test_data: EvaluationData | None,
    delta: float,
    positive: str | None,
    drift_report: DriftReport | None = None,
) -> str:
    """Render the report as HTML.

    Parameters
    ----------
    model : TableModel
    is_weighted : bool
        Whether the model was trained with class weights.
    name : str
        The page title.
    test_data : EvaluationData or None
        If None, the metrics are the estimates stored in the model.
    delta : float
        The failure probability of each interval and bound.
    positive : str or None
        The positive class of a binary problem. None selects it automatically.
    drift_report : DriftReport or None
        The comparison of unlabelled rows with the training rows.
    """
    fitted = model.fitted
    sample = test_data.sample if test_data else None
    # Compression preserves the metadata, but its metrics describe the uncompressed model.
    progress = None if fitted.compression else LabellingProgress.from_metadata(fitted.metadata, delta)
    stored_estimate, certificate_summary = _get_stored_estimates(fitted, progress, is_weighted, delta)
    estimates = [
        candidate for candidate in (test_data.estimate if test_data else None, stored_estimate) if candidate is not None
    ]
    estimate = estimates[0] if estimates else None
    metrics = None
    if estimate is not None and estimate.metrics is not None:
        metrics = estimate.metrics.with_positive(positive)
        estimate = replace(estimate, metrics=metrics)
    if test_data and test_data.estimate and test_data.estimate.baseline:
        certificate_summary = replace(certificate_summary, baseline_error=test_data.estimate.baseline.error)

    paragraphs = format_summary(estimate, model.layout.target) if estimate else [_NO_METRICS_MESSAGE]
    assumptions = [describe_assumptions(estimate) if estimate else None, certificate_summary.format_assumptions()]
    return load_template("page.html").render(
        name=to_printable(name),
        summary=paragraphs,
        certificate_summary=certificate_summary,
        is_measured=estimate is not None,
        hint=_NO_CURVES_HINT if estimate and not metrics else "",
        warnings=_collect_warnings(test_data),
        drift_report=drift_report,
        drift_rows=_build_drift_rows(drift_report),
        assumptions=list(filter(None, assumptions)),
        labelling_chart=charts.render_labelling_chart(progress) if progress else None,
        labelling_trend=to_printable(progress.trend) if progress else "",
        **_build_evaluation_context(metrics, is_weighted),
        importance_chart=charts.render_importance_chart(fitted, sample, model.n_jobs),
        detail_rows=_build_detail_rows(model, estimates, certificate_summary),
        boosting_charts=charts.render_boosting_charts(fitted, sample, model.n_jobs),
        formatting=formatting,
        version=__version__,
    )
