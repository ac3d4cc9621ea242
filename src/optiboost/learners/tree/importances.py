"""A forest's importances, as its squared SHAP values on synthetic rows.

Gain is biased towards high-cardinality columns, since every split on noise has a small gain. In the sum of many trees
such splits mostly cancel. Evaluating that sum requires rows, which are generated from the approximate column
distributions that the nodes' row counts give.
"""

from dataclasses import replace

import numpy as np

from optiboost.data.table import Table
from optiboost.learners.toolkit.explainer import sum_squared_shap_values
from optiboost.learners.tree.arrays import TreeArrays, concatenate_ranges
from optiboost.learners.tree.shap import PathExplainer
from optiboost.runtime.chunks import make_chunk_slices

_N_ROWS = 256
_MAX_NODES = 100_000  # A larger forest is subsampled, but never to fewer than _MIN_TREES trees.
_MIN_TREES = 16
_SPLITS_PER_COLUMN = 256


def _subsample_trees(
    forest: TreeArrays, weights: np.ndarray, rng: np.random.Generator
) -> tuple[TreeArrays, np.ndarray]:
    n_trees = max(_MIN_TREES, len(forest) * _MAX_NODES // len(forest.feature))
    if n_trees >= len(forest):
        return forest, weights
    selected = np.sort(rng.choice(len(forest), n_trees, replace=False))
    return forest.select(selected), weights[selected]


def _find_first_splits(forest: TreeArrays, lefts: np.ndarray) -> np.ndarray:
    """Return the splits with no ancestor on the same column. Their rows are an unbiased sample of that column."""
    splits = np.flatnonzero(forest.feature >= 0)
    parents = np.full(len(forest.feature), -1)
    parents[lefts[splits]] = splits
    parents[lefts[splits] + 1] = splits
    is_first = np.ones(len(splits), bool)
    ancestors = parents[splits]
    while (ancestors >= 0).any():
        is_first &= (ancestors < 0) | (forest.feature[ancestors] != forest.feature[splits])
        ancestors = np.where(ancestors < 0, -1, parents[ancestors])
    return splits[is_first]


def _sample_numeric_column(thresholds: np.ndarray, left_fractions: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Invert the CDF formed by the sorted `thresholds` and sorted `left_fractions` at `quantiles`."""
    is_missing_split = thresholds == np.inf  # Such a split separates the missing values from all others.
    values = np.zeros(len(quantiles))
    if not is_missing_split.all():
        fractions = np.sort(left_fractions[~is_missing_split])
        values = np.interp(quantiles, fractions, np.sort(thresholds[~is_missing_split]), right=np.inf)
    if is_missing_split.any():
        values[quantiles > left_fractions[is_missing_split].mean()] = np.nan
    return values


def _sample_categorical_column(
    forest: TreeArrays, splits: np.ndarray, right_fractions: np.ndarray, quantiles: np.ndarray
) -> np.ndarray:
    """Sample categories, dividing each set's fraction evenly among them. NaN represents the categories in no set."""
    sizes = forest.set_size[splits]
    members = forest.members[concatenate_ranges(forest.set_starts[splits], sizes)]
    categories, indices, n_sets = np.unique(members, return_inverse=True, return_counts=True)
    fractions = np.bincount(indices, np.repeat(right_fractions / sizes.clip(1), sizes)) / n_sets
    cumulative_fractions = fractions.cumsum() / max(fractions.sum(), 1.0)
    return np.append(categories, np.nan)[np.searchsorted(cumulative_fractions, quantiles)]


def generate_synthetic_rows(forest: TreeArrays, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Return rows × the columns that the forest splits on. Columns are independent, and distributed as in splits."""
    lefts = forest.left + np.repeat(forest.roots, forest.sizes)
    first_splits = _find_first_splits(forest, lefts)
    first_splits = first_splits[np.argsort(forest.feature[first_splits], kind="stable")]
    starts = np.flatnonzero(np.diff(forest.feature[first_splits])) + 1
    columns = []
    for candidates in np.split(first_splits, starts):
        counts = forest.n_rows[candidates].clip(1)
        splits = rng.choice(candidates, _SPLITS_PER_COLUMN, p=counts / counts.sum())
        left_fractions = forest.n_rows[lefts[splits]] / forest.n_rows[splits].clip(1)
        quantiles = (rng.permutation(n_rows) + rng.random()) / n_rows
        if forest.set_size[splits].any():
            columns.append(_sample_categorical_column(forest, splits, 1 - left_fractions, quantiles))
        else:
            columns.append(_sample_numeric_column(forest.threshold[splits], left_fractions, quantiles))
    return np.column_stack(columns)


def compute_shap_importances(forest: TreeArrays, weights: np.ndarray, n_features: int, n_classes: int) -> np.ndarray:
    """Return each column's sum of squared SHAP values over synthetic rows."""
    rng = np.random.default_rng(0)
    forest, weights = _subsample_trees(forest, weights, rng)
    used_features = np.unique(forest.feature[forest.feature >= 0])
    if not len(used_features):
        return np.zeros(n_features)
    # A sparse table may have far more columns than the forest uses.
    renumbered = np.where(forest.feature < 0, -1, np.searchsorted(used_features, forest.feature)).astype(
        forest.feature.dtype
    )
    forest = replace(forest, feature=renumbered)
    table = Table(generate_synthetic_rows(forest, _N_ROWS, rng), np.zeros(len(used_features), bool))
    explainer = PathExplainer(forest, weights, n_classes)
    squares = np.zeros(len(used_features))
    for chunk in make_chunk_slices(_N_ROWS, len(used_features) * n_classes, 1 << 22):
        squares += sum_squared_shap_values(explainer.compute_shap_values(table.select_rows(chunk)))
    return np.bincount(used_features, squares, n_features)
