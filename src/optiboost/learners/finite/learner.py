"""A finite hypothesis class, given as a matrix."""

from typing import Any

import numpy as np
from scipy import sparse

from optiboost.data.table import Table
from optiboost.learners.base import Batch, HypothesisSearch, Learner, Weights
from optiboost.learners.finite.hypotheses import FiniteHypotheses, get_point_indices
from optiboost.runtime.blas import serial_blas


class _FiniteSearch(HypothesisSearch):
    def __init__(self, H: np.ndarray, batch: Batch) -> None:
        sample = batch.sample
        self._positive_mask = H > 0
        self._points = get_point_indices(sample.table.select_rows(sample.rows), H.shape[1])
        unique_points, inverse = np.unique(self._points, return_inverse=True)
        self._values = H[:, unique_points].T.astype(float)  # distinct points × hypotheses
        signs = 2.0 * sample.labels - 1
        self._signs = sparse.csr_array((signs, (inverse, np.arange(len(sample)))))  # distinct points × rows
        self._selected_indices: list[np.ndarray] = []  # rounds × voters

    def fit_round(self, weights: Weights, voters: np.ndarray) -> np.ndarray:
        # Sums of integers are exact in any order, so ties resolve to the first hypothesis with every BLAS.
        quantized_weights = self._signs @ np.floor(weights.current.T * 2.0**52)
        with serial_blas:
            edges = quantized_weights.T @ self._values
        best_indices = edges.argmax(axis=1)
        self._selected_indices.append(best_indices)
        return self._positive_mask[best_indices].take(self._points, axis=1).astype(np.int16)

    def get_hypotheses(self, voters: np.ndarray, rounds: np.ndarray) -> FiniteHypotheses:
        return FiniteHypotheses(self._positive_mask, np.array(self._selected_indices)[rounds, voters])


class FiniteClass(Learner):
    """The hypothesis of largest edge in a finite class, for two classes.

    Parameters
    ----------
    H : array of shape (n_hypotheses, n_points)
        `H[j, p]` is hypothesis j at point p: +1 for `classes_[1]` and −1 for `classes_[0]`.
        X is one column of point indices.

    Examples
    --------
    None of these hypotheses is correct on all three points, but their majority vote is.

    >>> from optiboost import AdaBoostStarClassifier, FiniteClass
    >>> H = [[-1, 1, -1], [1, -1, -1], [1, 1, 1]]
    >>> X = [[0], [1], [2]]
    >>> model = AdaBoostStarClassifier(FiniteClass(H)).fit(X, [1, 1, -1])
    >>> model.predict(X).tolist()
    [1, 1, -1]
    """

    def __init__(self, H: Any) -> None:
        self.H = H

    def check(self, table: Table, n_classes: int) -> None:
        H = np.asarray(self.H)
        if H.ndim != 2 or not H.size or not np.isin(H, (-1, 1)).all():
            raise ValueError("FiniteClass needs H to be a non-empty matrix of +1 and -1.")
        if n_classes > 2:
            raise ValueError(f"FiniteClass is for two classes, but y has {n_classes}.")
        get_point_indices(table, H.shape[1])

    def start(self, batch: Batch) -> HypothesisSearch:
        return _FiniteSearch(np.asarray(self.H), batch)

    def batch_size(self, table: Table, n_rows: int, n_classes: int) -> int:
        return min(32, max(1, 400_000 // n_rows))

    def hypothesis_bytes(self, n_rows: int, n_classes: int) -> int:
        return 8
