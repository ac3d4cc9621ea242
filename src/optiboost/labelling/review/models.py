"""Models that score every class for rows of the pool.

The default is refitted dozens of times while a person waits, so it is much lighter than `OptimalBoostClassifier`:
kernel ridge regression plus extremely randomised trees, on the cached features. Scores approximate logits.
"""

import warnings
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from sklearn.ensemble import ExtraTreesClassifier

from optiboost.labelling.models import fit_on_queried_rows
from optiboost.labelling.pool import Pool, suppress_column_warnings
from optiboost.labelling.review.features import PoolFeatures
from optiboost.runtime.chunks import make_chunk_slices

_KERNEL_SCORE_SCALE = 2.5
_MAX_SUPPORT_ROWS = 3_500
_MAX_TEXT_SUPPORT_ROWS = 2_500
_MAX_SUPPORT_TERMS = 2.6e6
_MAX_KERNEL_ENTRIES = 1.5e9  # support rows × pool rows
_MAX_KERNEL_PRODUCTS = 3e10  # support rows × pool rows × columns
_KERNEL_ENTRIES_PER_CHUNK = 1 << 19
_MAX_TUNING_ROWS = 500
_BANDWIDTHS = (0.15, 0.6, 2.4, 9.6)  # The RBF exponent at the mean squared distance between rows.
_PENALTIES = (0.003, 0.03, 0.3, 3.0)
_TERM_WEIGHT = 2.0
_DENSE_TERM_COUNT = 1_500
# For ranking texts. Leave-one-out error is too noisy to tune on when positives are few.
_RANKING_BANDWIDTH, _RANKING_PENALTY, _RANKING_TERM_WEIGHT = 3.0, 5.0, 2.5
_RANKING_BALANCE = 0.75  # 1 would give both classes the same total weight.

_FOREST_SCORE_SCALE = 0.7
_SPLITS_PER_NODE = 8  # Unless the columns are few or many.
_MAX_TREE_COUNT = 60
_MIN_TREE_COUNT = 16
_MAX_TREE_VISITS = 2e7  # trees × pool rows
_MAX_FOREST_TRAINING_ROWS = 400_000  # trees × labelled rows
_MAX_FOREST_VALUES = 1e7  # trees × labelled rows × classes

_FEW_LABELS_PER_CLASS = 30


class Scorer(Protocol):
    def score(self, rows: np.ndarray) -> np.ndarray:
        """Return rows × classes, for the sorted classes of the training labels."""


def fit_default_scorers(
    features: PoolFeatures, rows: np.ndarray, labels: np.ndarray, is_ranking: bool, rng: np.random.Generator
) -> list[Scorer]:
    """Fit on `labels`, which are consecutive class indices. For ranking, class 1 is the rare positive class."""
    scorers: list[Scorer] = [KernelScorer(features, rows, labels, is_ranking, rng)]
    if features.has_tabular_columns:
        scorers.append(ForestScorer(features.dense, rows, labels, rng))
    return scorers


def fit_estimator_scorers(estimator: Any, pool: Pool, rows: np.ndarray, labels: np.ndarray) -> list[Scorer]:
    """Return no scorer if the estimator fails on few labels, as those with neighbours or cross-validation do."""
    try:
        scorer = EstimatorScorer(estimator, pool, rows, labels)
        scorer.score(rows[:1])
    except ValueError as error:
        if np.bincount(labels).min() >= _FEW_LABELS_PER_CLASS:
            raise
        warnings.warn(
            f"The estimator failed while a class has fewer than {_FEW_LABELS_PER_CLASS} labels, so the built-in model "
            f"replaces it until the next refit: {error}",
            stacklevel=2,
        )
        return []
    return [scorer]


class KernelScorer:
    """One-hot kernel ridge regression: an RBF kernel on the dense features plus a linear one on the terms."""

    def __init__(
        self, features: PoolFeatures, rows: np.ndarray, labels: np.ndarray, is_ranking: bool, rng: np.random.Generator
    ) -> None:
        self._features = features
        class_count = labels.max() + 1
        selected = _sample_by_class(labels, max(_compute_max_support_size(features), class_count), rng)
        rows, labels = rows[selected], labels[selected]
        self._support = features.dense[rows]
        terms = features.terms[rows]
        term_kernel = _compute_linear_kernel(terms)
        targets = np.eye(class_count, dtype=np.float32)[labels]
        weights = np.ones(len(rows))
        mean_distance = 2 * float(features.dense[:: len(features.dense) // 5_000 + 1].var(axis=0).sum()) or 1.0
        if is_ranking and not features.has_tabular_columns:
            self._gamma = _RANKING_BANDWIDTH / mean_distance
            penalty, term_weight = _RANKING_PENALTY, _RANKING_TERM_WEIGHT
            weights = np.bincount(labels)[labels] ** -_RANKING_BALANCE
            weights /= weights.mean()
        else:
            term_weight = _TERM_WEIGHT
            subset = rng.permutation(len(rows))[:_MAX_TUNING_ROWS]
            fixed_kernel = term_weight * term_kernel[np.ix_(subset, subset)] if terms.nnz else 0.0
            self._gamma, penalty = _tune_kernel(self._support[subset], fixed_kernel, targets[subset], mean_distance)
        kernel = _compute_rbf_kernel(self._support, self._support, self._gamma)
        if terms.nnz:
            kernel += term_weight * term_kernel
        # The second term exceeds the rounding error of single precision, so the matrix stays positive definite.
        kernel[np.diag_indices_from(kernel)] += penalty / weights + 2e-6 * len(rows)
        factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
        solutions = cho_solve(factor, np.pad(targets, ((0, 0), (1, 0)), constant_values=1), check_finite=False)
        # Unpenalised intercepts make the coefficients sum to 0, so similarity to all rows alike does not score.
        self._intercepts = solutions[:, 1:].sum(axis=0) / solutions[:, 0].sum()
        self._dual_coefficients = solutions[:, 1:] - solutions[:, :1] * self._intercepts
        self._used_terms = np.flatnonzero(np.bincount(terms.indices))
        self._term_coefficients = terms[:, self._used_terms].T @ (term_weight * self._dual_coefficients)

    def score(self, rows: np.ndarray) -> np.ndarray:
        scores = np.tile(self._intercepts, (len(rows), 1))
        for chunk in make_chunk_slices(len(rows), len(self._support), _KERNEL_ENTRIES_PER_CHUNK):
            kernel = _compute_rbf_kernel(self._features.dense[rows[chunk]], self._support, self._gamma)
            scores[chunk] += kernel @ self._dual_coefficients
        if len(self._used_terms):
            scores += self._features.terms[rows][:, self._used_terms] @ self._term_coefficients
        return _KERNEL_SCORE_SCALE * scores


def _compute_max_support_size(features: PoolFeatures) -> int:
    """Limit the time of a refit, which is quadratic or worse in the support size."""
    row_count, term_count = len(features.dense), features.terms.nnz
    max_size = min(_MAX_TEXT_SUPPORT_ROWS, _MAX_SUPPORT_TERMS * row_count / term_count) if term_count else np.inf
    max_size_for_width = max(_MAX_KERNEL_PRODUCTS / max(features.dense.size, 1), _MAX_TUNING_ROWS)
    return int(min(max_size, max_size_for_width, _MAX_SUPPORT_ROWS, _MAX_KERNEL_ENTRIES / row_count))


def _sample_by_class(labels: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return at most `count` indices, which include as many rows of the rare classes as possible."""
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    ranks = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return by_class[np.argsort(ranks, kind="stable")[:count]]


def _compute_rbf_kernel(left: np.ndarray, right: np.ndarray, gamma: float) -> np.ndarray:
    exponents = left @ (2 * gamma * right).T
    exponents -= gamma * np.einsum("ij,ij->i", left, left)[:, None]
    exponents -= gamma * np.einsum("ij,ij->i", right, right)
    # Denormal results would slow the matrix products down severely.
    return np.exp(exponents.clip(-20, 0, out=exponents), out=exponents)


def _compute_linear_kernel(terms: sparse.csr_array) -> np.ndarray:
    """Multiply the frequent terms as a dense block, since they dominate the cost of a sparse product."""
    if not terms.nnz:
        return np.zeros((0, 0), np.float32)
    by_frequency = np.argsort(-np.bincount(terms.indices), kind="stable")
    frequent, rare = terms[:, by_frequency[:_DENSE_TERM_COUNT]].toarray(), terms[:, by_frequency[_DENSE_TERM_COUNT:]]
    return frequent @ frequent.T + (rare @ rare.T).toarray()


def _tune_kernel(
    points: np.ndarray, fixed_kernel: np.ndarray | float, targets: np.ndarray, mean_distance: float
) -> tuple[float, float]:
    """Return the gamma and the penalty with the lowest leave-one-out squared error."""
    losses = {}
    centred = targets - targets.mean(axis=0)
    for gamma in (bandwidth / mean_distance for bandwidth in _BANDWIDTHS):
        eigenvalues, eigenvectors = np.linalg.eigh(_compute_rbf_kernel(points, points, gamma) + fixed_kernel)
        projected, squares = eigenvectors.T @ centred, eigenvectors**2
        for penalty in _PENALTIES:
            inverses = 1 / (eigenvalues.clip(0) + penalty)
            residuals = eigenvectors @ (inverses[:, None] * projected) / (squares @ inverses)[:, None]
            losses[gamma, penalty] = float((residuals**2).sum())
    return min(losses, key=losses.__getitem__)


class ForestScorer:
    """Extremely randomised trees, which find the sharp rules and the few relevant columns that a kernel misses."""

    def __init__(self, dense: np.ndarray, rows: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> None:
        self._dense = dense
        column_count = dense.shape[1]
        split_count = max(int(column_count**0.5), min(_SPLITS_PER_NODE, (column_count + 1) // 2))
        max_rows = _MAX_FOREST_TRAINING_ROWS * min(_SPLITS_PER_NODE / split_count, 1)
        max_rows = min(max_rows, _MAX_FOREST_VALUES / (labels.max() + 1))
        tree_count = min(_MAX_TREE_COUNT, _MAX_TREE_VISITS / len(dense), max_rows / len(rows), 10 + len(rows) / 2)
        selected = _sample_by_class(labels, max(int(max_rows / _MIN_TREE_COUNT), labels.max() + 1), rng)
        self._forest = ExtraTreesClassifier(
            max(int(tree_count), _MIN_TREE_COUNT), max_features=split_count, random_state=int(rng.integers(2**31))
        ).fit(dense[rows[selected]], labels[selected])

    def score(self, rows: np.ndarray) -> np.ndarray:
        return _FOREST_SCORE_SCALE * np.log(self._forest.predict_proba(self._dense[rows]) + 0.03)


class EstimatorScorer:
    """The user's classifier, fitted on the pool's own columns."""

    def __init__(self, estimator: Any, pool: Pool, rows: np.ndarray, labels: np.ndarray) -> None:
        self._pool = pool
        self._class_count = labels.max() + 1
        with suppress_column_warnings():
            self._model = fit_on_queried_rows(estimator, pool.select_rows(rows), labels)

    def score(self, rows: np.ndarray) -> np.ndarray:
        X = self._pool.select_rows(rows)
        with suppress_column_warnings():
            if hasattr(self._model, "predict_proba"):
                return np.log(self._model.predict_proba(X) + 0.002)
            if hasattr(self._model, "decision_function"):
                scores = self._model.decision_function(X)
                return np.column_stack([-scores, scores]) if scores.ndim == 1 else 2 * scores
            return 2.0 * (np.asarray(self._model.predict(X))[:, None] == np.arange(self._class_count))
