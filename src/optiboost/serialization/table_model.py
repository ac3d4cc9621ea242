"""A fitted model together with the layout of its input files."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from optiboost.data.columns import Column
from optiboost.data.errors import format_value, format_values
from optiboost.data.schema import ParseOptions, TypedColumns
from optiboost.data.table import Table
from optiboost.data.text_labels import normalize_labels
from optiboost.model.calibration import compute_softmax
from optiboost.model.fitted import FittedModel
from optiboost.model.unlabelled import DisagreementCounter
from optiboost.runtime.validation import validate_parameter
from optiboost.serialization import read_fitted_model
from optiboost.serialization.legacy.column_parsing import restore_file_formats
from optiboost.tables import Checksum, Layout, TrainingTable, sort_labels
from optiboost.tables.file_input import PathLike

_METADATA_KEY = "command_line"


def build_layout_metadata(table: TrainingTable) -> dict[str, Any]:
    """Return the model metadata that is needed to parse other files in the same way as `table`."""
    checksum = Checksum().add_columns([table.labels, *table.columns.values()])
    return {_METADATA_KEY: {"layout": table.layout.to_dict(), "checksum": checksum.to_hex()}}


def _infer_layout(fitted: FittedModel, labels: list[str]) -> Layout:
    encoder = fitted.encoder
    return Layout(
        target="",
        labels=labels,
        schema=dict(encoder.schema),
        names=list(encoder.schema),
        header=encoder.names is not None,
        missing=list(encoder.parse_options.missing),
        not_missing=list(encoder.parse_options.not_missing),
        keep_case=encoder.parse_options.keep_case,
    )


@dataclass(frozen=True)
class TableModel:
    """A model that predicts from parsed file columns. Class indices refer to `layout.labels`.

    Attributes
    ----------
    fitted : FittedModel
    n_jobs : int or None
    layout : Layout
    checksum : str or None
        The checksum of the training rows, if the model was trained on the command line.
    """

    fitted: FittedModel
    n_jobs: int | None
    layout: Layout
    checksum: str | None = None

    @classmethod
    def load(cls, path: PathLike, n_jobs: int | None = None, text_model: str | None = None) -> Self:
        """Read a model file. `text_model` overrides the stored location of its text model."""
        return cls.from_fitted(read_fitted_model(path, text_model), path, n_jobs)

    @classmethod
    def from_fitted(cls, fitted: FittedModel, path: PathLike, n_jobs: int | None) -> Self:
        """Read the layout from the metadata of `fitted`, or infer it. `path` is used only in error messages."""
        labels = sort_labels(list(map(str, fitted.classes)))
        stored_metadata = (fitted.metadata or {}).get(_METADATA_KEY)
        if not isinstance(stored_metadata, dict):
            return cls(fitted, n_jobs, _infer_layout(fitted, labels))
        stored_layout = stored_metadata.get("layout")
        layout = Layout.from_dict(stored_layout, restore_file_formats(dict(fitted.encoder.schema), stored_layout))
        if sorted(layout.labels) != sorted(labels):
            raise ValueError(f"{path}: the labels in the model's metadata do not match its classes")
        return cls(fitted, n_jobs, layout, stored_metadata.get("checksum"))

    @property
    def label_order(self) -> np.ndarray:
        """The index in `fitted.classes` of each of `layout.labels`."""
        indices = {str(label): index for index, label in enumerate(self.fitted.classes)}
        return np.array([indices[label] for label in self.layout.labels])

    def find_label_index(self, label: str, option: str) -> int:
        """Return the index of a user-entered label in `layout.labels`. `option` is named in the error message."""
        labels = self.layout.labels
        (canonical_label,) = normalize_labels(Column.from_cells([str(label)]), labels, ParseOptions())
        if canonical_label not in labels:
            raise ValueError(
                f"{option} {format_value(label)} is not one of the model's labels, {format_values(labels)}"
            )
        return labels.index(canonical_label)

    def resolve_positive_class(self, label: str | None, threshold: float | None = None) -> int | None:
        """Return the index of the positive class `label`. It defaults to 1 with a `threshold`, and else to None."""
        if label is None and threshold is None:
            return None
        if threshold is not None:
            validate_parameter("threshold", threshold, interval="[0, 1]")
        n_classes = len(self.layout.labels)
        if n_classes != 2:
            option = "--positive" if threshold is None else "--threshold"
            raise ValueError(f"{option} needs two classes, but the model has {n_classes:,}")
        return 1 if label is None else self.find_label_index(label, "--positive")

    def encode_columns(self, columns: dict[str, np.ndarray]) -> Table:
        """Encode columns that the reader has parsed."""
        encoder = self.fitted.encoder
        keys: Any = encoder.names or range(encoder.n_columns)
        # The reader has already validated units and time zones, and reported unknown categories.
        typed_columns = TypedColumns(
            dict(zip(keys, columns.values(), strict=True)), self.layout.schema, encoder.parse_options
        )
        return encoder.transform(typed_columns)

    def predict(self, columns: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Encode columns, and predict as `predict_table` does."""
        return self.predict_table(self.encode_columns(columns))

    def predict_table(
        self, table: Table, unlabelled: DisagreementCounter | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the predicted class indices and the probabilities of encoded rows.

        If `unlabelled` is provided, it accumulates the certificate's disagreement counts in the same pass.
        """
        if unlabelled is None:
            probabilities = self.fitted.predict_proba(table, self.n_jobs)
        else:
            predicted_classes, mean_scores = unlabelled.predict_and_count(table, self.n_jobs)
            probabilities = compute_softmax(self.fitted.compute_logits(predicted_classes, mean_scores))
        return self.reorder_by_label(probabilities)

    def reorder_by_label(self, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert probabilities in `fitted.classes` order to class indices and probabilities in layout order."""
        order = self.label_order
        predicted = np.argsort(order)[probabilities.argmax(axis=1)]  # The argmax always equals the vote's result.
        return predicted, probabilities[:, order]

    def explain(self, columns: dict[str, np.ndarray], explained_classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute SHAP values for one class in each row.

        Parameters
        ----------
        columns : dict of str to ndarray
        explained_classes : ndarray of int
            The index of the class to explain, for each row.

        Returns
        -------
        base_values : ndarray of shape (n_rows,)
        values : ndarray of shape (n_rows, n_columns)
        """
        from optiboost.model.explain import explain_model

        explanation = explain_model(self.fitted, self.encode_columns(columns), n_jobs=self.n_jobs)
        classes = self.label_order[explained_classes]
        if explanation.values.ndim == 2:
            signs = 2 * classes - 1
            return signs * explanation.base_values, signs[:, None] * explanation.values + 0.0  # No -0.0.
        rows = np.arange(len(explained_classes))
        return explanation.base_values[rows, classes], explanation.values[rows, :, classes]
