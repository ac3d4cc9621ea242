"""Threshold curves with their ROC AUC and average precision, and calibration curves.

scikit-learn has these metrics too, but importing it would double the run time of `evaluate`.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class ThresholdCurve:
    """True and false positive counts per threshold. A row is predicted positive if its score is at least the threshold.

    Attributes
    ----------
    thresholds : ndarray
        Infinity, at which no row is predicted positive, followed by the distinct scores in decreasing order.
    true_positives, false_positives : ndarray
        The counts at each threshold.

    Examples
    --------
    >>> curve = ThresholdCurve.from_scores(np.array([False, False, True, True]), np.array([0.1, 0.4, 0.35, 0.8]))
    >>> curve.roc_auc
    0.75
    >>> curve.count_positives_at(0.4)
    (1, 1)
    """

    thresholds: np.ndarray
    true_positives: np.ndarray
    false_positives: np.ndarray

    @classmethod
    def from_scores(cls, is_positive: ArrayLike, scores: ArrayLike) -> Self:
        """Compute the counts at every distinct score.

        Parameters
        ----------
        is_positive : array-like of bool
            Whether each row belongs to the positive class.
        scores : array-like of float
            Each row's score. Higher scores indicate the positive class.

        Returns
        -------
        ThresholdCurve
        """
        is_positive, scores = np.asarray(is_positive), np.asarray(scores, float)
        if is_positive.dtype != bool or is_positive.shape != scores.shape or not np.isfinite(scores).all():
            raise ValueError("is_positive must be a boolean array, and scores must be finite and have the same shape")
        distinct_scores, counts = np.unique(scores, return_counts=True)
        thresholds = np.append(np.inf, distinct_scores[::-1])
        predicted_positives = np.append(0, counts[::-1].cumsum())
        positive_scores = np.sort(scores[is_positive])
        true_positives = len(positive_scores) - np.searchsorted(positive_scores, thresholds)
        return cls(thresholds, true_positives, predicted_positives - true_positives)

    @property
    def n_positives(self) -> int:
        """The number of positive rows."""
        return int(self.true_positives[-1])

    @property
    def n_negatives(self) -> int:
        """The number of negative rows."""
        return int(self.false_positives[-1])

    @property
    def n_rows(self) -> int:
        """The total number of rows."""
        return self.n_positives + self.n_negatives

    @property
    def is_defined(self) -> bool:
        """Whether there are both positive and negative rows, which the rates and areas need."""
        return self.n_positives > 0 and self.n_negatives > 0

    @property
    def predicted_positives(self) -> np.ndarray:
        """The number of rows predicted positive at each threshold."""
        return self.true_positives + self.false_positives

    @property
    def recall(self) -> np.ndarray:
        """The true positive rate at each threshold."""
        return self.true_positives / self.n_positives

    @property
    def false_positive_rate(self) -> np.ndarray:
        """The fraction of the negative rows predicted positive at each threshold."""
        return self.false_positives / self.n_negatives

    @property
    def precision(self) -> np.ndarray:
        """The precision at each threshold. The infinite threshold repeats the next value."""
        precision = self.true_positives[1:] / self.predicted_positives[1:]
        return np.append(precision[0], precision)

    @property
    def roc_auc(self) -> float:
        """The fraction of (positive, negative) pairs that are ranked correctly. Ties count half."""
        mean_heights = (self.recall[1:] + self.recall[:-1]) / 2
        return float(np.diff(self.false_positives) @ mean_heights / self.n_negatives)

    @property
    def average_precision(self) -> float:
        """The mean, over the positive rows, of the precision at that row's score."""
        return float(np.diff(self.true_positives) @ self.precision[1:] / self.n_positives)

    def count_positives_at(self, threshold: float) -> tuple[int, int]:
        """Count the rows that are predicted positive.

        Parameters
        ----------
        threshold : float
            The minimum score.

        Returns
        -------
        n_true_positives, n_false_positives : int
        """
        index = np.count_nonzero(self.thresholds >= threshold) - 1
        return int(self.true_positives[index]), int(self.false_positives[index])

    def resample(self, thresholds: np.ndarray) -> Self:
        """Return the curve at `thresholds`, dropping those that do not change the counts.

        Parameters
        ----------
        thresholds : ndarray
            In decreasing order. The last must be at most the minimum score.

        Returns
        -------
        ThresholdCurve
        """
        thresholds = np.append(np.inf, thresholds)
        indices = np.searchsorted(-self.thresholds, -thresholds, "right") - 1
        indices, first_indices = np.unique(indices, return_index=True)
        return type(self)(thresholds[first_indices], self.true_positives[indices], self.false_positives[indices])

    def compute_recall_at_fraction(self, fraction: float) -> float:
        """Compute the recall of the highest-scoring rows.

        Parameters
        ----------
        fraction : float
            The fraction of the rows to select.

        Returns
        -------
        float
            The expectation over random tie-breaking.
        """
        return float(np.interp(fraction * self.n_rows, self.predicted_positives, self.recall))


class CalibrationCurve(NamedTuple):
    """Each bin's observed frequency, mean predicted probability and row count."""

    prob_true: np.ndarray
    prob_pred: np.ndarray
    counts: np.ndarray

    @classmethod
    def from_probabilities(
        cls, probabilities: np.ndarray, y_true: np.ndarray, positive: int | None, n_bins: int
    ) -> Self:
        """Bin column `positive`, or each row's largest probability if it is None, into bins of about equal size."""
        columns = probabilities.argmax(axis=1) if positive is None else positive
        predicted = probabilities[np.arange(len(probabilities)), columns]
        bin_edges = np.quantile(predicted, np.linspace(0, 1, n_bins + 1)[1:-1])
        _, bins, counts = np.unique(np.searchsorted(bin_edges, predicted), return_inverse=True, return_counts=True)
        return cls(np.bincount(bins, y_true == columns) / counts, np.bincount(bins, predicted) / counts, counts)

    def swap_classes(self) -> Self:
        """Return the curve of the other class of a binary problem."""
        return type(self)(1 - self.prob_true[::-1], 1 - self.prob_pred[::-1], self.counts[::-1])
