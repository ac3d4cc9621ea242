"""The state that a voter group's linear models share: the terms, the design matrix and the penalty."""

import numpy as np

from optiboost.learners.linear.hypotheses import LinearModels
from optiboost.learners.linear.logistic import LogisticObjective
from optiboost.learners.linear.penalty import tune_penalty
from optiboost.learners.linear.selection import select_terms
from optiboost.learners.sample import TrainingSample
from optiboost.learners.text.features import fit_text_terms
from optiboost.learners.toolkit.design import DesignMatrix, Matrix
from optiboost.learners.toolkit.rows import subsample_indices, subsample_rows
from optiboost.runtime.progress import ProgressMonitor
from optiboost.text.embeddings import TextModel

_MAX_TUNING_ROWS = 5000  # The optimal penalty for a summed loss changes little with more rows.
_TOLERANCE = 1e-4
_MANY_CLASSES_TOLERANCE = 1e-3  # The cost of an iteration is proportional to the number of classes.
_INTERCEPT_SCALE = 10.0  # The intercept's constant term, relative to a row's norm. This makes its penalty negligible.
_FLOAT16_MAX = float(np.finfo(np.float16).max)


def _to_effective_counts(weights: np.ndarray) -> np.ndarray:
    """Scale `weights` to sum to the effective sample size, so that a few large weights do not dominate the penalty."""
    weights = weights / (weights.max() or 1.0)
    counts = weights * (weights.sum() / (weights @ weights or 1.0))
    return np.where(counts > 1e-15, counts, 0).astype(np.float32)


def _compute_moments(terms: Matrix) -> np.ndarray:
    """Return each term's mean and mean square."""
    n_rows, n_terms = terms.shape
    if isinstance(terms, np.ndarray):
        return np.array([terms.mean(axis=0), np.einsum("rt,rt->t", terms, terms) / n_rows])
    # SciPy's power would sort the entries in place, and other learners share them.
    return np.array([np.bincount(terms.indices, terms.data**power, n_terms) / n_rows for power in (1, 2)])


class RegressionProblem:
    def __init__(
        self, sample: TrainingSample, text_model: TextModel | None, penalty: float | None, max_rows: int
    ) -> None:
        self._classes = sample.classes
        self._rows, table = subsample_rows(sample, max_rows)
        pairs = [
            (block, block.transform(table)) for block in (*select_terms(table), *fit_text_terms(sample, text_model))
        ]
        pairs.sort(key=lambda pair: not isinstance(pair[1], np.ndarray))  # Dense blocks must come first.
        self._blocks = tuple(block for block, _ in pairs)
        matrices = [matrix for _, matrix in pairs]
        self._columns = np.concatenate([np.zeros(0, int), *(block.columns for block in self._blocks)])
        self._text_columns = np.intersect1d(self._columns, list(table.texts))
        means, mean_squares = np.hstack([np.zeros((2, 0)), *map(_compute_moments, matrices)])
        self._means = means.clip(-_FLOAT16_MAX, _FLOAT16_MAX).astype(np.float16)
        self._variances = (mean_squares - means**2).clip(0)
        self._intercept_term = float(np.float32(_INTERCEPT_SCALE * np.sqrt(1 + mean_squares.sum())))  # as in the design
        design = DesignMatrix.from_blocks([np.full((len(table), 1), self._intercept_term), *matrices])
        self._objective = LogisticObjective(design, sample.labels[self._rows], sample.n_classes)
        tuning_rows = subsample_indices(len(table), _MAX_TUNING_ROWS)
        self._tuning_design = design if len(tuning_rows) == len(table) else design.select_rows(tuning_rows)
        self._penalty = penalty or self._tune_penalty(sample, self._rows[tuning_rows])

    def _tune_penalty(self, sample: TrainingSample, rows: np.ndarray) -> float:
        weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
        uses_all_rows = len(rows) == len(self._rows)
        objective = (
            self._objective
            if uses_all_rows
            else LogisticObjective(self._tuning_design, sample.labels[rows], sample.n_classes)
        )
        return tune_penalty(objective, _to_effective_counts(weights), sample.monitor)

    def fit(self, weights: np.ndarray, monitor: ProgressMonitor) -> LinearModels:
        """Fit one model. It reuses no other solution, so it is independent of the labels of rows with zero weight."""
        counts = _to_effective_counts(weights[self._rows])[None]
        initial_coefficients = self._objective.compute_initial_coefficients(counts, self._penalty, monitor)
        tolerance = _MANY_CLASSES_TOLERANCE if self._objective.has_many_classes else _TOLERANCE
        solution = self._objective.minimise(initial_coefficients, counts, self._penalty, tolerance, monitor)
        coefficients = solution[1:].clip(-_FLOAT16_MAX, _FLOAT16_MAX)
        intercepts = solution[0].astype(float) * self._intercept_term
        variances = self._compute_column_variances(coefficients[:, 0])[None]
        return LinearModels(
            self._blocks, self._classes, coefficients.astype(np.float16), intercepts, self._means, variances
        )

    def _compute_column_variances(self, coefficients: np.ndarray) -> np.ndarray:
        """Assume uncorrelated terms, except within a text column, whose terms are strongly correlated."""
        columns, column_indices = np.unique(self._columns, return_inverse=True)
        variances = np.bincount(column_indices, (coefficients**2).sum(axis=1) * self._variances)
        for column in self._text_columns:
            column_coefficients = np.pad(coefficients * (self._columns == column)[:, None], [(1, 0), (0, 0)])
            variances[columns == column] = self._tuning_design.multiply(column_coefficients).var(axis=1).sum()
        return variances.astype(np.float32)
