"""The HTML report of a saved model."""

from pathlib import Path

from optiboost.evaluation.error_estimate import ModelEstimate
from optiboost.evaluation.metrics import compute_metrics
from optiboost.leakage.drift import DriftReport
from optiboost.model.unlabelled import NO_SUMMARY_REASON, DisagreementCounter, create_drift_counter
from optiboost.reporting.charts import SampledRows
from optiboost.reporting.formatting import truncate_name
from optiboost.reporting.page import EvaluationData, import_report_dependencies, render_report
from optiboost.runtime.validation import validate_parameter
from optiboost.serialization import read_model
from optiboost.serialization.table_model import TableModel
from optiboost.tables.file_input import PathLike
from optiboost.workflows.evaluation import ReservoirSample, predict_labelled_file
from optiboost.workflows.inputs import DEFAULT_MONITOR, DataFile, Monitor, iter_file_chunks, to_data_file

_SAMPLE_SIZE = 5000


def _evaluate_test_file(
    model: TableModel, data: DataFile, target: str | None, delta: float, monitor: Monitor
) -> EvaluationData:
    name = "standard input" if data.path == "-" else truncate_name(Path(data.path).name)
    sample = ReservoirSample(_SAMPLE_SIZE)
    file_predictions = predict_labelled_file(model, data, target, monitor, sample)
    sampled_rows = SampledRows(model.encode_columns(sample.columns), model.label_order[sample.y_true])
    if file_predictions.has_training_rows or file_predictions.has_training_groups:
        monitor.log_diagnostic(
            "these rows include training rows or groups, which would bias the metrics; "
            "the report uses the stored estimates"
        )
        return EvaluationData(name, None, sampled_rows)
    metrics = compute_metrics(file_predictions.predictions, delta, with_curves=True)
    return EvaluationData(name, ModelEstimate.from_metrics(metrics, "test_set", name, delta), sampled_rows)


def _compare_unlabelled_file(model: TableModel, data: DataFile, monitor: Monitor) -> DriftReport:
    drift_counter = create_drift_counter(model.fitted)
    if drift_counter is None:
        raise ValueError(f"the rows of --unlabelled cannot be used, since {NO_SUMMARY_REASON}; retrain it")
    counter = DisagreementCounter(model.fitted) if model.fitted.can_use_unlabelled_rows else None
    with monitor.track_progress("Comparing") as update_progress:
        for chunk in iter_file_chunks(data, model.layout, monitor):
            table = model.encode_columns(chunk.columns)
            if counter is None:
                drift_counter.add_rows(table)
            else:
                counter.predict_and_count(table, model.n_jobs)
            update_progress(len(chunk))
    report = (counter or drift_counter).compare_rows(lists_all_columns=True)
    if not report.n_rows:
        raise ValueError("the file of --unlabelled has no rows")
    if report.has_drift:
        monitor.log_diagnostic(f"the rows of --unlabelled {report.format_difference()}")
    return report


def build_report(
    model_path: PathLike,
    data: DataFile | PathLike | None = None,
    *,
    unlabelled: DataFile | PathLike | None = None,
    target: str | None = None,
    positive: str | None = None,
    delta: float = 0.05,
    text_model: str | None = None,
    n_jobs: int | None = None,
    monitor: Monitor = DEFAULT_MONITOR,
) -> str:
    """Render a self-contained HTML page about a saved model. It requires the `plots` extra.

    Parameters
    ----------
    model_path : path
        The model file.
    data : DataFile or path, optional
        Labelled rows that were not used in training. Without them, the page shows the stored estimates.
    unlabelled : DataFile or path, optional
        Rows to compare with the training rows, column by column. They do not change the certificate.
    target : str, optional
        The label column of `data`. The default is that of training.
    positive : str, optional
        With two classes, the positive one. The default is the second, or the first if it is rare.
    delta : float, default=0.05
        The probability that each interval or bound fails.
    text_model : str, optional
        The directory or hub name of the model's text model, if it has moved.
    n_jobs : int, optional
        The number of threads. The default is all cores.
    monitor : Monitor, optional
        Callbacks for diagnostics and progress.

    Returns
    -------
    str
        The page. It declares the encoding UTF-8.

    Examples
    --------
    >>> Path("churn.html").write_text(build_report("churn.model", "test.csv"), "utf-8")  # doctest: +SKIP
    """
    validate_parameter("delta", delta, interval="(0, 1)")
    import_report_dependencies()  # Fail before the file is evaluated.
    saved_model = read_model(model_path, lambda saved_model: saved_model, text_model)
    model = TableModel.from_fitted(saved_model.fitted, model_path, n_jobs)
    positive_index = model.resolve_positive_class(positive)
    positive = None if positive_index is None else model.layout.labels[positive_index]
    test_data = None if data is None else _evaluate_test_file(model, to_data_file(data), target, delta, monitor)
    drift_report = None if unlabelled is None else _compare_unlabelled_file(model, to_data_file(unlabelled), monitor)
    is_weighted = saved_model.parameters.get("class_weight") is not None
    return render_report(model, is_weighted, Path(model_path).name, test_data, delta, positive, drift_report)
