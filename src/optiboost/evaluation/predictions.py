"""A model's predictions on labelled rows, the input to all metrics."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from optiboost.evaluation.curves import ThresholdCurve
from optiboost.evaluation.splits import encode_groups, has_missing_values

UNKNOWN_CLASS = -1  # The class index of a label that the model does not know.
_MAX_RARE_PREVALENCE = 1 / 3


def encode_class_indices(row_labels: np.ndarray, labels: list[str]) -> np.ndarray:
    """Return the index in `labels` of each of `row_labels`, or `UNKNOWN_CLASS`."""
    indices = {label: index for index, label in enumerate(labels)}
    return np.array([indices.get(label, UNKNOWN_CLASS) for label in row_labels.tolist()], np.intp)


def predict_at_threshold(probabilities: np.ndarray, positive: int, threshold: float) -> np.ndarray:
    """Predict class `positive` (0 or 1) where its probability is at least `threshold`, and otherwise the other class.

    >>> predict_at_threshold(np.array([[0.7, 0.3], [0.9, 0.1]]), 1, 0.3)
    array([1, 0])
    """
    return np.where(probabilities[:, positive] >= threshold, positive, 1 - positive)


@dataclass(frozen=True)
class Predictions:
    """True classes and predictions of labelled rows. Classes are indices into `labels`.

    Attributes
    ----------
    labels : list
        The classes.
    y_true : ndarray of int
        Each row's class, or -1 for a label that the model does not know.
    y_pred : ndarray of int
        Each row's predicted class.
    probabilities : ndarray of shape (n_rows, n_classes)
        Each row's probability of each class.
    group_ids : ndarray of int or None
        Equal for related rows. None if all rows are independent.
    """

    labels: list[Any]
    y_true: np.ndarray
    y_pred: np.ndarray
    probabilities: np.ndarray
    group_ids: np.ndarray | None = None

    @classmethod
    def from_probabilities(
        cls, y: ArrayLike, probabilities: ArrayLike, classes: ArrayLike, groups: ArrayLike | None = None
    ) -> Self:
        """Predict the most probable class of each row.

        Parameters
        ----------
        y : array-like of shape (n_rows,)
            The true labels. At least one must be in `classes`.
        probabilities : array-like of shape (n_rows, n_classes)
            The result of a classifier's `predict_proba`.
        classes : array-like of shape (n_classes,)
            The classifier's `classes_`.
        groups : array-like of shape (n_rows,), optional
            Equal for related rows.

        Returns
        -------
        Predictions
        """
        y, probabilities, labels = np.asarray(y), np.asarray(probabilities, float), np.asarray(classes).tolist()
        if y.ndim != 1 or probabilities.shape != (len(y), len(labels)):
            raise ValueError(
                f"probabilities must have one row per label in y and one column per class; got shape "
                f"{probabilities.shape} for y of shape {y.shape} and {len(labels)} classes"
            )
        if not ((probabilities >= 0) & (probabilities <= 1)).all():
            raise ValueError("probabilities must be between 0 and 1, without NaN")
        if has_missing_values(y):
            raise ValueError("y has missing values; pass only the labelled rows")
        y_true = encode_class_indices(y, labels)
        if (y_true == UNKNOWN_CLASS).all():
            raise ValueError("no label in y is one of classes")
        group_ids = None if groups is None else encode_groups(groups, len(y))
        return cls(labels, y_true, probabilities.argmax(axis=1), probabilities, group_ids)

    def __len__(self) -> int:
        return len(self.y_true)

    def drop_unknown_labels(self) -> Self:
        """Remove the rows whose label the model does not know.

        Returns
        -------
        Predictions
        """
        is_known = self.y_true != UNKNOWN_CLASS
        if is_known.all():
            return self
        return replace(
            self,
            y_true=self.y_true[is_known],
            y_pred=self.y_pred[is_known],
            probabilities=self.probabilities[is_known],
            group_ids=None if self.group_ids is None else self.group_ids[is_known],
        )

    def apply_threshold(self, positive: int, threshold: float) -> Self:
        """Replace `y_pred` of a binary problem with the predictions at a threshold.

        Parameters
        ----------
        positive : {0, 1}
            The index of the positive class.
        threshold : float
            The minimum probability at which it is predicted.

        Returns
        -------
        Predictions
        """
        if len(self.labels) != 2:
            raise ValueError(f"a threshold needs two classes; got {len(self.labels)}")
        return replace(self, y_pred=predict_at_threshold(self.probabilities, positive, threshold))

    def compute_curve(self, class_index: int) -> ThresholdCurve:
        """Compute the one-vs-rest threshold curve of a class.

        Parameters
        ----------
        class_index : int
            An index into `labels`.

        Returns
        -------
        ThresholdCurve
        """
        return ThresholdCurve.from_scores(self.y_true == class_index, self.probabilities[:, class_index])

    def infer_positive_class(self) -> int | None:
        """Choose the default positive class.

        Returns
        -------
        int or None
            1, or 0 if the first class is rare. None unless there are exactly two classes.
        """
        if len(self.labels) != 2:
            return None
        first_class_prevalence = np.mean(self.drop_unknown_labels().y_true == 0)
        return 0 if 0 < first_class_prevalence < _MAX_RARE_PREVALENCE else 1
