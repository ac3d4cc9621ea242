"""Evaluation of a saved model on the labelled rows of a file."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from optiboost.data.errors import format_count, format_value, format_values
from optiboost.data.schema import ParseOptions, TypedColumns
from optiboost.evaluation.metrics import ClassificationMetrics, compute_metrics
from optiboost.evaluation.predictions import UNKNOWN_CLASS, Predictions, encode_class_indices
from optiboost.evaluation.training_metadata import TrainingMetadata
from optiboost.leakage.chunked_table import SpooledTable
from optiboost.leakage.detection import detect_leakage
from optiboost.leakage.findings import format_causes
from optiboost.leakage.training_overlap import TrainingRowsError
from optiboost.reporting.formatting import format_evaluation
from optiboost.runtime.validation import validate_parameter
from optiboost.serialization.table_model import TableModel
from optiboost.tables import Checksum, Chunk
from optiboost.tables.file_input import PathLike
from optiboost.workflows.inputs import DEFAULT_MONITOR, DataFile, Monitor, iter_file_chunks, to_data_file


class ReservoirSample:
    """A seeded sample of a row stream: the `size` rows with the smallest random keys, sorted by key."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._rng = np.random.default_rng(0)
        self._keys = np.empty(0)
        self.columns = TypedColumns({}, {}, ParseOptions())
        self.y_true = np.empty(0, int)

    def add(self, chunk: Chunk, y_true: np.ndarray) -> None:
        """Update the sample with the rows of `chunk` and their class indices."""
        keys = np.append(self._keys, self._rng.random(len(chunk)))
        selected_indices = np.argsort(keys)[: self._size]
        columns = self.columns.concatenate_rows(chunk.columns) if self.columns else chunk.columns
        self._keys = keys[selected_indices]
        self.y_true = np.append(self.y_true, y_true)[selected_indices]
        self.columns = columns.take(selected_indices)


@dataclass(frozen=True)
class FilePredictions:
    """A model's predictions on a file.

    Attributes
    ----------
    predictions : Predictions
    n_skipped : int
        The number of rows without a label.
    has_training_rows : bool
        Whether the rows are, or include many of, the model's training rows.
    has_training_groups : bool
        Whether many of the rows' groups have training rows.
    """

    predictions: Predictions
    n_skipped: int
    has_training_rows: bool
    has_training_groups: bool


class _ChunkPredictions(NamedTuple):
    y_true: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray
    groups: np.ndarray  # Empty if the file has no group column.


def _predict_chunk(model: TableModel, chunk: Chunk, encoded_rows: SpooledTable) -> _ChunkPredictions:
    assert chunk.labels is not None
    table = model.encode_columns(chunk.columns)
    encoded_rows.append(table)
    predicted, probabilities = model.predict_table(table)
    y_true = encode_class_indices(chunk.labels, model.layout.labels)
    groups = np.empty(0, object) if chunk.groups is None else chunk.groups
    return _ChunkPredictions(y_true, predicted, probabilities, groups)


def predict_labelled_file(
    model: TableModel, data: DataFile, target: str | None, monitor: Monitor, sample: ReservoirSample | None = None
) -> FilePredictions:
    """Predict the labelled rows of a file, and log diagnostics for skipped rows and unknown labels.

    `target` defaults to the model's label column. `sample` is updated with every row whose label is known.
    """
    target = target or model.layout.target
    if not target:
        raise ValueError("this model was saved from Python, so name the label column with --target")
    training_metadata = TrainingMetadata.from_model(model.fitted)
    group_column = training_metadata.group_column if training_metadata else None
    checksum = Checksum()
    chunk_predictions = []
    encoded_rows = SpooledTable()
    n_skipped = 0
    unknown_label = ""
    with monitor.track_progress("Evaluating") as update_progress:
        for chunk in iter_file_chunks(data, model.layout, monitor, target=target, group=group_column):
            assert chunk.labels is not None
            update_progress(len(chunk))
            has_label = chunk.labels.astype(bool)
            n_skipped += int(np.count_nonzero(~has_label))
            if not has_label.any():
                continue
            labels = chunk.labels[has_label]
            labelled = chunk.take(has_label)
            chunk_predictions.append(_predict_chunk(model, labelled, encoded_rows))
            checksum.add_columns([labels, *labelled.columns.values()])
            y_true = chunk_predictions[-1].y_true
            is_known = y_true != UNKNOWN_CLASS
            unknown_label = unknown_label or next(iter(labels[~is_known]), "")
            if sample is not None:
                sample.add(labelled.take(is_known), y_true[is_known])

    if all((result.y_true == UNKNOWN_CLASS).all() for result in chunk_predictions):
        label_description = f"labels such as {format_value(unknown_label)}" if unknown_label else "no labels"
        raise ValueError(
            f"column {format_value(target)} has {label_description}, "
            f"but the model's are {format_values(model.layout.labels)}"
        )
    rows = _ChunkPredictions(*map(np.concatenate, zip(*chunk_predictions, strict=True)))
    if n_skipped:
        monitor.log_diagnostic(f"skipped {format_count(n_skipped, 'row')} without a label")
    if unknown_label:
        row_count_text = format_count(int(np.count_nonzero(rows.y_true == UNKNOWN_CLASS)), "row")
        monitor.log_diagnostic(
            f"counted as misclassified {row_count_text} with a label that the model does not know, "
            f"such as {format_value(unknown_label)}"
        )
    groups = rows.groups.astype(str) if len(rows.groups) else None  # Conservatively, missing values form one group.
    if groups is None and group_column is not None:
        monitor.log_diagnostic(
            f"there is no column {format_value(group_column)}, so the interval assumes that the rows are unrelated"
        )
    report = detect_leakage(encoded_rows, rows.y_true, groups, model.fitted.training_row_sketch)
    if report.group_ids is not None and report.findings:
        cause = format_causes(report.findings, model.fitted.encoder, np.array(model.layout.labels))
        monitor.log_diagnostic(f"{cause}, so the interval counts {report.group_ids.max() + 1:,} groups of related rows")
    predictions = Predictions(model.layout.labels, rows.y_true, rows.predicted, rows.probabilities, report.group_ids)
    has_training_rows = report.has_training_rows or checksum.to_hex() == model.checksum
    return FilePredictions(predictions, n_skipped, has_training_rows, model.fitted.has_training_groups(rows.groups))


@dataclass(frozen=True)
class FileEvaluation:
    """The result of `evaluate_file`. `str` formats it as text tables.

    Attributes
    ----------
    metrics : ClassificationMetrics
        The metrics of the labelled rows.
    delta : float
        The error interval has confidence 1 − `delta`.
    threshold : float or None
        The probability threshold of the positive class, if one was applied.
    n_skipped : int
        The number of rows without a label.
    has_training_rows : bool
        Whether the rows include many training rows or groups, which makes the metrics optimistic.
    """

    metrics: ClassificationMetrics
    delta: float
    threshold: float | None
    n_skipped: int
    has_training_rows: bool

    def to_dict(self) -> dict[str, Any]:
        """Convert the result for JSON.

        Returns
        -------
        dict
            The keys and values that `optiboost evaluate --json` prints.
        """
        return self.metrics.to_dict() | {
            "threshold": self.threshold,
            "skipped_rows": self.n_skipped,
            "training_rows": self.has_training_rows,
        }

    def __str__(self) -> str:
        heading = ["Not a test result: these rows overlap the training data.", ""] if self.has_training_rows else []
        return "\n".join([*heading, *format_evaluation(self.metrics, self.delta, self.threshold)])


def evaluate_file(
    model_path: PathLike,
    data: DataFile | PathLike,
    *,
    target: str | None = None,
    threshold: float | None = None,
    positive: str | None = None,
    allow_training_rows: bool = False,
    delta: float = 0.05,
    text_model: str | None = None,
    n_jobs: int | None = None,
    monitor: Monitor = DEFAULT_MONITOR,
) -> FileEvaluation:
    """Compute a saved model's metrics on the labelled rows of a file.

    Parameters
    ----------
    model_path : path
        The model file.
    data : DataFile or path
        Rows that were not used in training.
    target : str, optional
        The label column. The default is that of training.
    threshold : float, optional
        With two classes, predict the positive one where its probability is at least this value.
    positive : str, optional
        The positive class. The default is the second or, without `threshold`, the first if it is rare.
    allow_training_rows : bool, default=False
        Whether to compute the metrics even if the rows overlap the training rows or their groups.
    delta : float, default=0.05
        The error interval has confidence 1 − `delta`.
    text_model : str, optional
        The directory or hub name of the model's text model, if it has moved.
    n_jobs : int, optional
        The number of threads. The default is all cores.
    monitor : Monitor, optional
        Callbacks for diagnostics and progress.

    Returns
    -------
    FileEvaluation
        The metrics and the row counts.

    Raises
    ------
    ValueError
        If the rows overlap the training rows or their groups, unless `allow_training_rows` is set.

    Examples
    --------
    >>> evaluate_file("churn.model", "test.csv").metrics.error_interval  # doctest: +SKIP
    """
    validate_parameter("delta", delta, interval="(0, 1)")
    model = TableModel.load(model_path, n_jobs, text_model)
    positive_index = model.resolve_positive_class(positive, threshold)
    file_predictions = predict_labelled_file(model, to_data_file(data), target, monitor)
    predictions = file_predictions.predictions
    if threshold is not None and positive_index is not None:
        predictions = predictions.apply_threshold(positive_index, threshold)
    has_overlap = file_predictions.has_training_rows or file_predictions.has_training_groups
    if has_overlap:
        cause = (
            "these are, or include many of, the rows that the model was trained on"
            if file_predictions.has_training_rows
            else "many of these rows belong to groups that the model was trained on"
        )
        if not allow_training_rows:
            raise TrainingRowsError(
                f"{cause}, so their metrics are not a test result. Use new rows or the out-of-bag error, or pass "
                "--allow-training-rows (allow_training_rows=True in Python) to compute them anyway"
            )
        monitor.log_diagnostic(f"{cause}, so the metrics are optimistic")
    metrics = compute_metrics(predictions, delta, positive_index)
    return FileEvaluation(metrics, delta, threshold, file_predictions.n_skipped, has_overlap)
