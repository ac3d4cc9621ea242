"""Exact SHAP values of a forest."""

import math

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.tree.arrays import TreeArrays
from optiboost.learners.tree.kernels.shapley import PathScratch, ShapForest, add_expectations, add_path_values
from optiboost.learners.tree.kernels.shapley_background import MAX_BACKGROUND_ROWS, Background, add_background_values
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.pointers import allocate_aligned_zeros, as_read_only
from optiboost.runtime.vectors import LANES


class _BaseForestExplainer:
    def __init__(self, forest: TreeArrays, weights: np.ndarray, n_classes: int) -> None:
        is_used = np.bincount(forest.feature + 1)[1:] > 0
        self.features = np.flatnonzero(is_used)
        self.base_values = np.zeros(n_classes)
        self.depth = int(forest.depths.max())
        # An upper bound on the number of distinct columns in a path.
        self.max_path_features = max(1, min(self.depth, len(self.features)))
        arrays = (
            forest.roots,
            forest.sizes,
            weights,
            np.append(is_used.cumsum(dtype=np.int32) - 1, np.int32(-1)).take(forest.feature),
            forest.threshold,
            forest.missing_right,
            forest.left + np.repeat(forest.roots.astype(np.int32), forest.sizes),
            forest.label,
            forest.n_rows,
            forest.set_starts,
            forest.members,
        )
        self.trees = ShapForest(len(forest), *(np.require(array, requirements=["C", "W"]) for array in arrays))


class PathExplainer(_BaseForestExplainer):
    """An absent column sends a row down both branches, in the proportions of the training rows."""

    def __init__(self, forest: TreeArrays, weights: np.ndarray, n_classes: int) -> None:
        super().__init__(forest, weights, n_classes)
        add_expectations(self.trees, np.empty(len(forest.feature)), self.base_values)
        points, quadrature_weights = np.polynomial.legendre.leggauss((self.max_path_features + 1) // 2)
        self._points = (points + 1) / 2
        self._quadrature_weights = quadrature_weights / 2

    def compute_shap_values(self, table: Table) -> np.ndarray:
        x = table.to_dense(columns=self.features).T
        x = np.ascontiguousarray(np.pad(x, [(0, 0), (0, -len(table) % LANES)]))
        path_length = self.depth + 1
        n_rows = x.shape[1]
        n_classes = len(self.base_values)
        n_points = len(self._points)
        path = PathScratch(
            n_rows=n_rows,
            n_classes=n_classes,
            n_points=n_points,
            points=self._points,
            quadrature_weights=self._quadrature_weights,
            nodes=np.empty(path_length, np.int64),
            columns=np.empty(path_length, np.int64),
            previous_depths=np.empty(path_length, np.int64),
            pass_fractions=np.empty(path_length),
            passes=allocate_aligned_zeros(path_length * n_rows, float),
            products=allocate_aligned_zeros(path_length * n_points * n_rows, float),
            terms=np.empty(path_length * n_points * 4),
            sums=allocate_aligned_zeros(path_length * n_classes * n_points * n_rows, float),
            is_summed=np.zeros(path_length * n_classes, np.uint8),
            summed_classes=np.empty(path_length * n_classes, np.int64),
            n_summed=np.zeros(path_length, np.int64),
        )
        values = np.zeros((n_classes, *x.shape))
        add_path_values(self.trees, path, x, values)
        return values.T[: len(table)]


class BackgroundExplainer(_BaseForestExplainer):
    """An absent column takes its value from each background row in turn."""

    def __init__(
        self, forest: TreeArrays, weights: np.ndarray, background: Table, background_scores: np.ndarray
    ) -> None:
        super().__init__(forest, weights, background_scores.shape[1])
        self.base_values = background_scores.mean(axis=0)
        self._background = background.to_dense(columns=self.features)
        self._shapley_weights = np.zeros((self.max_path_features, self.max_path_features))
        for n in range(self.max_path_features):
            self._shapley_weights[n, : n + 1] = [1 / ((n + 1) * math.comb(n, k)) for k in range(n + 1)]

    def compute_shap_values(self, table: Table) -> np.ndarray:
        x = as_read_only(table.to_dense(columns=self.features))
        values = np.zeros((len(x), len(self.base_values), x.shape[1]))
        scratch = [
            np.empty(size, np.int64)
            for size in (self.trees.sizes.max(), self.max_path_features + 1, 8 * self.depth + 8)
        ]
        for chunk in make_chunk_slices(len(self._background), 1, MAX_BACKGROUND_ROWS):
            rows = self._background[chunk]
            background = Background(len(rows), rows.T.copy(), self._shapley_weights, self.max_path_features, *scratch)
            add_background_values(self.trees, background, x, values)
        return values.transpose(0, 2, 1) / len(self._background)
