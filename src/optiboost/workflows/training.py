"""Training on a file, with an out-of-bag or time-split evaluation and a certificate."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from optiboost.bounds.certificate import Certificate
from optiboost.data.errors import format_count, format_value
from optiboost.data.row_numbers import is_record_number
from optiboost.data.sample_groups import renumber_by_first_occurrence
from optiboost.data.schema import NUMBER
from optiboost.estimators.base import copy_with_evidence, get_evidence
from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.evaluation.metrics import ClassificationMetrics, compute_metrics
from optiboost.evaluation.predictions import Predictions, encode_class_indices
from optiboost.evaluation.splits import Split, split_by_time
from optiboost.evaluation.training_metadata import TrainingMetadata
from optiboost.labelling.sheet.keys import is_labelling_sheet
from optiboost.reporting.training_summary import TrainingSummary
from optiboost.runtime.validation import validate_parameter
from optiboost.serialization.table_model import TableModel, build_layout_metadata
from optiboost.tables import TrainingTable
from optiboost.tables.file_input import PathLike
from optiboost.workflows.inputs import DEFAULT_MONITOR, DataFile, Monitor, read_training_table, to_data_file
from optiboost.workflows.unlabelled import count_disagreements, open_unlabelled_file

_QUERIED_ROWS_REASON = (
    "the rows were chosen by `optiboost label`, not drawn at random. That command gives valid estimates, and its "
    "--output saves a model. If the sheet holds the whole pool, delete its column of keys"
)


@dataclass(frozen=True)
class TrainingResult:
    """The result of `train_file`. `str` formats it as text tables.

    Attributes
    ----------
    estimator : OptimalBoostClassifier
        The model, fitted to all labelled rows. Its labels are text.
    table : TrainingTable
        The rows that it was fitted to.
    metrics : ClassificationMetrics or None
        On the out-of-bag rows or, with `time`, on the latest rows. None if there is no unbiased estimate.
    certificate : Certificate
        The proven bound on the error, or the reason why there is none.
    """

    estimator: OptimalBoostClassifier
    table: TrainingTable
    metrics: ClassificationMetrics | None
    certificate: Certificate
    _metadata: TrainingMetadata = field(repr=False)
    _summary: TrainingSummary = field(repr=False)

    def save(self, path: PathLike) -> None:
        """Write the model file, with the table's layout and the metrics that the other workflows use.

        Parameters
        ----------
        path : path
            An existing file is replaced atomically.
        """
        metadata = build_layout_metadata(self.table) | self._metadata.to_metadata(self.estimator._model)
        self.estimator.save(path, metadata=metadata)

    def to_dict(self) -> dict[str, Any]:
        """Convert the result for JSON.

        Returns
        -------
        dict
            The keys and values that `optiboost train --json` prints, except "model".
        """
        return self._summary.to_dict()

    def __str__(self) -> str:
        return "\n".join(self._summary.to_lines())


def _fit_clone(base_estimator: Any, table: TrainingTable, rows: slice | np.ndarray) -> OptimalBoostClassifier:
    groups = None if table.groups is None else table.groups[rows]
    estimator = clone(base_estimator).fit(table.columns.take(rows), table.labels[rows], groups=groups)
    return estimator.to_local() if hasattr(estimator, "to_local") else estimator


def _predict_oob(estimator: OptimalBoostClassifier, model: TableModel, table: TrainingTable) -> Predictions | None:
    probabilities = getattr(estimator, "oob_decision_function_", None)
    if probabilities is None:
        return None
    is_oob = ~np.isnan(probabilities[:, 0])
    if not is_oob.any():
        return None
    predicted, probabilities = model.reorder_by_label(probabilities[is_oob])
    y_true = encode_class_indices(table.labels[is_oob], table.layout.labels)
    group_ids = model.fitted.ensemble.row_order.group_ids
    group_ids = None if group_ids is None else renumber_by_first_occurrence(group_ids[is_oob])
    return Predictions(table.layout.labels, y_true, predicted, probabilities, group_ids)


def _split_table_by_time(table: TrainingTable, time_column: str, monitor: Monitor) -> Split:
    assert table.times is not None
    column_text = format_value(time_column)
    try:
        split = split_by_time(table.times, groups=table.groups)
    except ValueError as error:
        raise ValueError(f"--time column {column_text}: {error}") from None
    if not len(split.test_indices):
        raise ValueError(
            "every group among the latest rows also has earlier rows; pass only --time to measure later rows of "
            "known groups, or only --group to measure new groups"
        )
    n_without_time = int(np.count_nonzero(np.isnan(table.times)))
    if n_without_time:
        monitor.log_diagnostic(
            f"excluded {format_count(n_without_time, 'row')} without a {column_text} from the "
            "test on the latest rows, but not from the model"
        )
    if n_related := len(table.times) - n_without_time - sum(map(len, split)):
        monitor.log_diagnostic(
            f"excluded from the test on the latest rows {format_count(n_related, 'row')} whose group also has "
            "earlier rows"
        )
    train_labels = set(table.labels[split.train_indices])
    if len(train_labels) < 2 or train_labels.isdisjoint(table.labels[split.test_indices]):
        raise ValueError(
            f"by column {column_text}, the earlier rows lack the classes that are needed to predict the latest; "
            "check that the column holds each row's creation time"
        )
    return split


def _predict_test_period(
    base_estimator: OptimalBoostClassifier,
    table: TrainingTable,
    split: Split,
    group_ids: np.ndarray | None,
    monitor: Monitor,
) -> Predictions:
    """Predict the latest rows or, if that gives a higher error, only those whose group has no earlier rows.

    A class that first occurs in the test period is unknown to the model, so its rows count as misclassified.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The fit on all rows has emitted the relevant warnings.
        fitted = _fit_clone(base_estimator, table, split.train_indices)._model
    labels = [label for label in table.layout.labels if label in fitted.classes]
    model = TableModel(fitted, base_estimator.n_jobs, replace(table.layout, labels=labels))
    predicted, probabilities = model.predict(table.columns.take(split.test_indices))
    y_true = encode_class_indices(table.labels[split.test_indices], labels)
    if group_ids is None:
        return Predictions(labels, y_true, predicted, probabilities)
    test_group_ids = group_ids[split.test_indices]
    is_new = ~np.isin(test_group_ids, group_ids[split.train_indices])
    is_misclassified = predicted != y_true
    if not is_new.any():
        monitor.log_diagnostic(
            "all the latest rows are related to earlier rows, so their error is that of known groups"
        )
    if not is_new.any() or is_misclassified[is_new].mean() <= is_misclassified.mean():
        is_new[:] = True
    else:
        monitor.log_diagnostic(
            f"excluded from the test on the latest rows {format_count(int((~is_new).sum()), 'row')} related to "
            "earlier rows, since the error is higher without them"
        )
    return Predictions(
        labels,
        y_true[is_new],
        predicted[is_new],
        probabilities[is_new],
        renumber_by_first_occurrence(test_group_ids[is_new]),
    )


def _validate_training_table(table: TrainingTable, group_column: str | None) -> None:
    labels = table.layout.labels
    if len(labels) < 2:
        raise ValueError(f"every row has the label {labels[0]!r}; a classifier needs at least two")
    if table.groups is not None and (n_missing := table.groups.tolist().count(None)):
        raise ValueError(
            f"--group column {group_column!r} has no value in {format_count(n_missing, 'labelled row')}; "
            "assign a unique value to each row that belongs to no group"
        )


def _get_oob_suppression_reason(table: TrainingTable, time_column: str | None) -> str | None:
    if is_labelling_sheet(table.layout.names):
        return _QUERIED_ROWS_REASON
    if time_column is not None:
        return f"the rows are ordered by {format_value(time_column)}, and no bound survives drift over time"
    return None


def train_file(
    data: DataFile | PathLike,
    target: str,
    estimator: OptimalBoostClassifier | None = None,
    *,
    group: str | None = None,
    time: str | None = None,
    unlabelled: DataFile | PathLike | None = None,
    ignore: Sequence[str] = (),
    types: Mapping[str, str] | None = None,
    not_missing: Sequence[str] = (),
    keep_case: bool = False,
    delta: float = 0.05,
    monitor: Monitor = DEFAULT_MONITOR,
) -> TrainingResult:
    """Fit a model to the labelled rows of a file, and evaluate it out of bag or on a time split.

    Parameters
    ----------
    data : DataFile or path
        The table. Its rows without a label tighten the certificate.
    target : str
        The label column.
    estimator : OptimalBoostClassifier, optional
        The estimator to clone and fit. The default is `OptimalBoostClassifier(random_state=0)`.
    group : str, optional
        A column whose value related rows share. It is not a feature.
    time : str, optional
        A column that orders the rows. The metrics are then those of the latest rows, and there is no certificate.
    unlabelled : DataFile or path, optional
        More rows from the same population, to tighten the certificate.
    ignore : sequence of str, default=()
        Columns to exclude from the features.
    types : mapping of str to str, optional
        For some columns, "number", "boolean", "category", "date", "time", "duration" or "text".
    not_missing : sequence of str, default=()
        Standard markers of missing values, such as "NA", that are ordinary values in this table.
    keep_case : bool, default=False
        Whether values are case-sensitive.
    delta : float, default=0.05
        The probability that each interval or bound fails.
    monitor : Monitor, optional
        Callbacks for diagnostics and progress.

    Returns
    -------
    TrainingResult
        The fitted estimator with its metrics and certificate.

    Examples
    --------
    >>> result = train_file("visits.csv", "relapse", group="patient")  # doctest: +SKIP
    >>> result.save("relapse.model")  # doctest: +SKIP
    """
    validate_parameter("delta", delta, interval="(0, 1)")
    if unlabelled is not None and time is not None:
        raise ValueError("unlabelled tightens the certificate, but a model trained with time has none")
    base_estimator = OptimalBoostClassifier(random_state=0) if estimator is None else estimator
    if not isinstance(base_estimator, OptimalBoostClassifier):
        raise TypeError(f"estimator must be an OptimalBoostClassifier; got {type(base_estimator).__name__}")
    column_options = {"ignore": ignore, "types": types, "not_missing": not_missing, "keep_case": keep_case}
    table = read_training_table(to_data_file(data), target, monitor, group=group, time=time, **column_options)
    unlabelled_chunks = (
        None if unlabelled is None else open_unlabelled_file(table, to_data_file(unlabelled), group, monitor)
    )
    _validate_training_table(table, group)
    if any(
        is_record_number(np.unique(table.columns[name]))
        for name in types or ()
        if table.layout.types.get(name) == NUMBER
    ):
        base_estimator = clone(base_estimator).set_params(id_features=None)
    split = None
    if time is not None and not is_labelling_sheet(table.layout.names):
        split = _split_table_by_time(table, time, monitor)
    estimator = _fit_clone(base_estimator, table, slice(None))
    test_predictions = None
    if split is not None:
        group_ids = estimator._model.ensemble.row_order.group_ids
        test_predictions = _predict_test_period(base_estimator, table, split, group_ids, monitor)
    if reason := _get_oob_suppression_reason(table, time):
        estimator = copy_with_evidence(estimator, get_evidence(estimator).invalidate(reason))

    model = TableModel(estimator._model, estimator.n_jobs, table.layout)
    predictions = _predict_oob(estimator, model, table) if test_predictions is None else test_predictions
    counts = Counter(table.labels.tolist())
    training_metadata = TrainingMetadata(
        class_counts={label: counts[label] for label in table.layout.labels},
        is_balanced=estimator.class_weight is not None,
        group_column=group,
        time_column=time,
        metrics=None if predictions is None else compute_metrics(predictions, delta, with_curves=True),
    )
    if disagreements := count_disagreements(model, table, unlabelled_chunks, monitor):
        estimator = copy_with_evidence(estimator, get_evidence(estimator).with_disagreements(disagreements))
    summary = TrainingSummary(estimator._model, table, training_metadata, delta)
    return TrainingResult(estimator, table, summary.metrics, summary.certificate, training_metadata, summary)
