"""Predictions and explanations for the rows of a file, streamed in bounded memory."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from inspect import GEN_CREATED, getgeneratorstate

import numpy as np

from optiboost.bounds.certificate import Certificate
from optiboost.evaluation.predictions import predict_at_threshold
from optiboost.leakage.training_overlap import TrainingRowsError
from optiboost.model.unlabelled import NO_SUMMARY_REASON, DisagreementCounter, create_drift_counter
from optiboost.reporting.certificate_summary import CertificateSummary
from optiboost.runtime.validation import validate_parameter
from optiboost.serialization.table_model import TableModel
from optiboost.tables import Chunk
from optiboost.tables.file_input import PathLike
from optiboost.workflows.inputs import DEFAULT_MONITOR, DataFile, Monitor, iter_file_chunks, to_data_file
from optiboost.workflows.unlabelled import MIN_UNLABELLED_ROWS, create_prediction_counter

_MAX_EXPLAINED_VALUES = 2**22
_MAX_EXPLAINED_ROWS = 2048

type ColumnChunks = Generator[Sequence[np.ndarray]]


class OutputTable:
    """A table that is computed chunk by chunk while it is read. It can be read once.

    Parameters
    ----------
    header : list of str
        The column names.
    chunks : generator of sequence of ndarray
        The columns of each chunk of consecutive rows.

    Attributes
    ----------
    header : list of str
        The column names.
    chunks : generator of sequence of ndarray
        Iterate over it to process a large file in bounded memory.

    Examples
    --------
    >>> OutputTable(["size"], ([np.array([size])] for size in (1, 2))).read_columns()
    {'size': array([1, 2])}
    """

    def __init__(self, header: list[str], chunks: ColumnChunks) -> None:
        self.header = header
        self.chunks = chunks

    def read_columns(self) -> dict[str, np.ndarray]:
        """Read all rows into memory.

        Returns
        -------
        dict of str to ndarray
            The columns by name, which a data frame's constructor accepts.
        """
        if getgeneratorstate(self.chunks) != GEN_CREATED:
            raise ValueError("this table has already been read; call the function that returned it again")
        chunks = list(self.chunks) or [[np.empty(0)] * len(self.header)]
        return dict(zip(self.header, map(np.concatenate, zip(*chunks, strict=True)), strict=True))


class PredictionTable(OutputTable):
    """The result of `predict_file`: an `OutputTable` whose rows may also bound the model's error.

    Parameters
    ----------
    header : list of str
        The column names.
    chunks : generator of sequence of ndarray
        The columns of each chunk of consecutive rows.

    Attributes
    ----------
    certificate : Certificate or None
        The bound that the predicted rows give, set after the last chunk is read. None if they give no bound.
    drift : str or None
        The columns in which the rows differ from the training rows, if they do. It is set at the same time.

    Examples
    --------
    >>> table = predict_file("churn.model", "new.csv")  # doctest: +SKIP
    >>> columns, certificate = table.read_columns(), table.certificate  # doctest: +SKIP
    """

    certificate: Certificate | None = None
    drift: str | None = None


def _prepend_identifier(header: list[str], identifier: str | None) -> list[str]:
    if identifier is None:
        return header
    return [f"input_{identifier}" if identifier in header else identifier, *header]


def _get_identifier_columns(chunk: Chunk) -> list[np.ndarray]:
    return [] if chunk.identifiers is None else [chunk.identifiers]


def _certify_predicted_rows(
    model: TableModel, counter: DisagreementCounter, delta: float, monitor: Monitor
) -> Certificate | None:
    try:
        disagreements = counter.compute_disagreements()
    except TrainingRowsError:
        monitor.log_diagnostic(
            "these rows give no bound on the error, since they are, or include many of, the training rows"
        )
        return None
    evidence = model.fitted.evidence.with_disagreements(disagreements)
    certificate_summary = CertificateSummary.from_model(replace(model.fitted, evidence=evidence), delta)
    message = certificate_summary.format_bound()
    if disagreements.drift is not None:
        if not certificate_summary.beats_baseline:
            return certificate_summary.certificate
        message += " These rows do not tighten that bound, and it does not apply to them."
    elif certificate_summary.beats_baseline:
        message += f" That assumes that these {disagreements.size:,} rows are drawn as the training rows were."
    monitor.log_diagnostic(message)
    return certificate_summary.certificate


def predict_file(
    model_path: PathLike,
    data: DataFile | PathLike,
    *,
    identifier: str | None = None,
    threshold: float | None = None,
    positive: str | None = None,
    delta: float = 0.05,
    text_model: str | None = None,
    n_jobs: int | None = None,
    monitor: Monitor = DEFAULT_MONITOR,
) -> PredictionTable:
    """Predict every row of a file, in order.

    Parameters
    ----------
    model_path : path
        The model file.
    data : DataFile or path
        The rows. Columns are matched by name, and extra ones are ignored.
    identifier : str, optional
        A column to copy to the result, as its first column.
    threshold : float, optional
        With two classes, predict the positive one where its probability is at least this value.
    positive : str, optional
        The class that `threshold` applies to. The default is the second.
    delta : float, default=0.05
        The probability that the certificate fails.
    text_model : str, optional
        The directory or hub name of the model's text model, if it has moved.
    n_jobs : int, optional
        The number of threads. The default is all cores.
    monitor : Monitor, optional
        Callbacks for diagnostics and progress.

    Returns
    -------
    PredictionTable
        The columns "prediction" and, for each class, "probability_<label>".

    Examples
    --------
    >>> predict_file("churn.model", "new.csv", identifier="customer").read_columns()  # doctest: +SKIP
    """
    validate_parameter("delta", delta, interval="(0, 1)")
    if positive is not None and threshold is None:
        raise ValueError("positive has no effect without threshold")
    model = TableModel.load(model_path, n_jobs, text_model)
    labels = np.array(model.layout.labels, object)
    positive_index = model.resolve_positive_class(positive, threshold)
    counter = create_prediction_counter(model) if threshold is None else None
    drift_counter = create_drift_counter(model.fitted) if counter is None else None
    if threshold is not None:
        monitor.log_diagnostic(
            f"predicting {labels[positive_index]!r} where its probability is at least {threshold:g}; "
            "the certificate does not cover this threshold"
        )

    def predict_chunks(chunks: Iterable[Chunk]) -> ColumnChunks:
        n_rows = 0
        with monitor.track_progress("Predicting") as update_progress:
            for chunk in chunks:
                encoded_rows = model.encode_columns(chunk.columns)
                predicted, probabilities = model.predict_table(encoded_rows, counter)
                if drift_counter is not None:
                    drift_counter.add_rows(encoded_rows)
                if threshold is not None and positive_index is not None:
                    predicted = predict_at_threshold(probabilities, positive_index, threshold)
                yield [*_get_identifier_columns(chunk), labels[predicted], *probabilities.T]
                n_rows += len(chunk)
                update_progress(len(chunk))
        if n_rows < MIN_UNLABELLED_ROWS:
            return
        if (checked_rows := counter or drift_counter) is None:
            if model.fitted.evidence.can_use_unlabelled_rows:
                monitor.log_diagnostic(f"these rows give no bound on the error, since {NO_SUMMARY_REASON}; retrain it")
        elif (drift_report := checked_rows.compare_rows()).has_drift:
            table.drift = drift_report.format_columns()
            monitor.log_diagnostic(
                f"these rows {drift_report.format_difference()}, so the model's error estimates may not apply to them"
            )
        if counter is not None:
            table.certificate = _certify_predicted_rows(model, counter, delta, monitor)

    header = _prepend_identifier(["prediction", *(f"probability_{label}" for label in labels)], identifier)
    chunks = iter_file_chunks(to_data_file(data), model.layout, monitor, identifier=identifier)
    table = PredictionTable(header, predict_chunks(chunks))
    return table


def explain_file(
    model_path: PathLike,
    data: DataFile | PathLike,
    *,
    identifier: str | None = None,
    label: str | None = None,
    text_model: str | None = None,
    n_jobs: int | None = None,
    monitor: Monitor = DEFAULT_MONITOR,
) -> OutputTable:
    """Compute SHAP values for every row of a file, in order.

    Parameters
    ----------
    model_path : path
        The model file.
    data : DataFile or path
        The rows.
    identifier : str, optional
        A column to copy to the result, as its first column.
    label : str, optional
        The class to explain. The default is the second of two classes, and else each row's prediction.
    text_model : str, optional
        The directory or hub name of the model's text model, if it has moved.
    n_jobs : int, optional
        The number of threads. The default is all cores.
    monitor : Monitor, optional
        Callbacks for diagnostics and progress.

    Returns
    -------
    OutputTable
        The columns "prediction", "explained_class", "score", "base" and, for each feature, "shap_<name>". The
        base and the SHAP values sum to the score.

    Examples
    --------
    >>> explain_file("churn.model", "new.csv", label="yes").read_columns()  # doctest: +SKIP
    """
    model = TableModel.load(model_path, n_jobs, text_model)
    column_names = list(model.layout.schema)
    labels = np.array(model.layout.labels, object)
    default_class_index = 1 if len(labels) == 2 else None
    class_index = default_class_index if label is None else model.find_label_index(label, "--class")

    def explain_chunks(chunks: Iterable[Chunk]) -> ColumnChunks:
        with monitor.track_progress("Explaining") as update_progress:
            for chunk in chunks:
                predicted, _ = model.predict(chunk.columns)
                explained_classes = predicted if class_index is None else np.full(len(chunk), class_index)
                base_values, values = model.explain(chunk.columns, explained_classes)
                scores = base_values + values.sum(axis=1)
                class_columns = [labels[predicted], labels[explained_classes]]
                yield [*_get_identifier_columns(chunk), *class_columns, scores, base_values, *values.T]
                update_progress(len(chunk))

    header = ["prediction", "explained_class", "score", "base", *(f"shap_{name}" for name in column_names)]
    chunk_size = max(1, min(_MAX_EXPLAINED_ROWS, _MAX_EXPLAINED_VALUES // (len(column_names) * len(labels))))
    chunks = iter_file_chunks(to_data_file(data), model.layout, monitor, chunk_size, identifier=identifier)
    return OutputTable(_prepend_identifier(header, identifier), explain_chunks(chunks))


def read_importances(model_path: PathLike, *, text_model: str | None = None) -> dict[str, np.ndarray]:
    """Return a saved model's feature importances, in decreasing order.

    Parameters
    ----------
    model_path : path
        The model file.
    text_model : str, optional
        The directory or hub name of the model's text model, if it has moved.

    Returns
    -------
    dict of str to ndarray
        The columns "column" and "importance".

    Examples
    --------
    >>> read_importances("churn.model")  # doctest: +SKIP
    """
    model = TableModel.load(model_path, text_model=text_model)
    importances = model.fitted.importances
    order = np.argsort(-importances, kind="stable")
    return {"column": np.array(list(model.layout.schema), object)[order], "importance": importances[order]}
