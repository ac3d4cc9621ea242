"""The table that an experiment splits, fits models to and tests them on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.datasets import load_breast_cancer

from optiboost.data.encoding import Encoder
from optiboost.data.schema import ColumnType, ParseOptions, TypedColumns
from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.evaluation.metrics import compute_metrics
from optiboost.evaluation.predictions import Predictions
from optiboost.evaluation.splits import split_holdout
from optiboost.labelling.models import SingleClassPredictor
from optiboost.leakage.detection import detect_leakage
from optiboost.leakage.findings import format_causes
from optiboost.theory.experiments.results import Row, derive_seed

_MIN_ROWS = 50


@dataclass(frozen=True)
class LabelledTable:
    """Typed columns with their labels. `groups` is equal for related rows, or None if the rows are independent."""

    columns: TypedColumns
    labels: np.ndarray
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def select_rows(self, rows: np.ndarray | slice) -> LabelledTable:
        groups = None if self.groups is None else self.groups[rows]
        return LabelledTable(self.columns.take(rows), self.labels[rows], groups)

    def infer_groups(self) -> tuple[Self, list[str]]:
        """Return a copy in which rows that look related are grouped, and a description of each cause."""
        encoder, table = Encoder.fit(self.columns, text_features="auto")
        classes, class_indices = np.unique(self.labels, return_inverse=True)
        report = detect_leakage(table, class_indices)
        return replace(self, groups=report.group_ids), [
            format_causes([finding], encoder, classes) for finding in report.findings
        ]

    def split_train_test(self, max_rows: int, seed: int, repeat: int) -> tuple[LabelledTable, LabelledTable]:
        """Split a random sample of at most `max_rows` rows into about 80% training and 20% test rows."""
        if min(len(self), max_rows) < _MIN_ROWS:
            raise ValueError(f"An experiment needs at least {_MIN_ROWS} labelled rows; got {min(len(self), max_rows)}.")
        if len(set(self.labels.tolist())) < 2:
            raise ValueError("Every row has the same label; an experiment needs at least two classes.")
        split = split_holdout(len(self), groups=self.groups, max_rows=max_rows, random_state=derive_seed(seed, repeat))
        return self.select_rows(split.train_indices), self.select_rows(split.test_indices)

    def count_training_rows(self, max_rows: int, seed: int, repeats: int) -> int:
        """Return the size of the smallest training set. With groups, the size varies between repeats."""
        return min(len(self.split_train_test(max_rows, seed, repeat)[0]) for repeat in range(repeats))

    def fit_default_model(self, seed: int) -> Any:
        """Fit the default model or, if there is only one class, a model that always predicts it."""
        if len(set(self.labels.tolist())) == 1:
            return SingleClassPredictor(self.labels[:1])
        estimator = OptimalBoostClassifier(random_state=seed, verbose=False)
        return estimator.fit(self.columns, self.labels, groups=self.groups)

    def compute_test_metrics(self, model: Any) -> Row:
        """Return the error, the log loss and the ROC AUC. A class that `model` lacks has probability 0."""
        classes = np.union1d(model.classes_, self.labels)
        probabilities = np.zeros((len(self), len(classes)))
        probabilities[:, np.searchsorted(classes, model.classes_)] = model.predict_proba(self.columns)
        metrics = compute_metrics(Predictions.from_probabilities(self.labels, probabilities, classes))
        return {"error": metrics.error, "log_loss": metrics.log_loss, "roc_auc": metrics.roc_auc}


def load_example_table() -> LabelledTable:
    """Load the Wisconsin breast cancer data (Wolberg, Street and Mangasarian), bundled with scikit-learn."""
    data = load_breast_cancer()
    columns = dict(zip(data.feature_names.tolist(), data.data.T, strict=True))
    return LabelledTable(TypedColumns(columns, dict.fromkeys(columns, ColumnType()), ParseOptions()), data.target)
