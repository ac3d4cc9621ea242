"""The default weak learners, for `estimator=None`. They depend only on the table's shape."""

import math
from typing import Any, NamedTuple

from optiboost.data.table import Table
from optiboost.learners.base import Learner
from optiboost.learners.fourier.learner import RandomFeatures
from optiboost.learners.linear.learner import Linear
from optiboost.learners.tree.learner import Tree

DEFAULT_VOTERS = 9
_MAX_SMALL_TABLE_ROWS = 2600
_MAX_SMOOTH_ROWS = 200_000  # Above this, a smooth learner fitted on a small fraction of the rows does not help.
_MAX_SMALL_TREE_CLASSES = 10  # With more classes, small trees either underfit or are as large as the deep ones.
_MAX_COMPONENT_CLASSES = 10  # The few principal components of n-grams separate more classes poorly.


class LearnerPreset(NamedTuple):
    learner: Learner
    boosting_settings: dict[str, Any]


def _compute_max_depth(n_rows: int) -> int:
    return min(math.ceil(math.log2(n_rows)) + 1, 16)


def _compute_max_features_scale(table: Table) -> float:
    """Scale down `max_features` for wide tables, so that training time is sublinear in the number of columns."""
    return min(1.0, math.sqrt(100 / table.values.shape[1]))


def _create_soft_margin_settings(n_rows: int, **settings: Any) -> dict[str, Any]:
    """Add the soft-margin settings, which noisy labels need, to `settings`."""
    return {"weight_cap": 20.0, "min_error": 1 / (n_rows + 2)} | settings


def _create_small_table_presets(table: Table, n_rows: int) -> list[LearnerPreset]:
    best_split_tree = Tree(
        _compute_max_depth(n_rows),
        min_samples_leaf=1 if n_rows <= 50 else 2,
        max_features=0.5 * _compute_max_features_scale(table),
        max_bins=64,
        resample_below=1.0,
    )
    random_split_tree = Tree(
        _compute_max_depth(n_rows),
        max_features=_compute_max_features_scale(table),
        splitter="random",
        resample_below=1.0,
    )
    return [
        # Small steps preserve sharp boundaries.
        LearnerPreset(best_split_tree, _create_soft_margin_settings(n_rows, n_rounds=32, step_scale=0.5)),
        LearnerPreset(random_split_tree, _create_soft_margin_settings(n_rows, n_rounds=32)),
        LearnerPreset(RandomFeatures(), {"n_rounds": 1}),
        LearnerPreset(RandomFeatures(metric="euclidean"), {"n_rounds": 1}),
        LearnerPreset(Linear(), {"n_rounds": 1}),
    ]


def _create_large_table_presets(table: Table, n_rows: int, n_classes: int) -> list[LearnerPreset]:
    # The minimum leaf size grows with `n_rows`, which bounds the model's size.
    min_samples_leaf = max(2, min(n_rows // max(5000, 1000 * n_classes), 8), (n_rows - 70_000) // 5000)
    deep_tree = Tree(
        _compute_max_depth(n_rows),
        min_samples_leaf=min_samples_leaf,
        max_features=0.3 * _compute_max_features_scale(table),
        resample_below=1.0,
    )
    presets = [LearnerPreset(deep_tree, _create_soft_margin_settings(n_rows, n_rounds=48))]
    if n_classes <= _MAX_SMALL_TREE_CLASSES:
        small_tree = Tree(
            _compute_max_depth(n_rows),
            max_leaf_nodes=12 * n_classes,
            min_samples_leaf=8,
            max_features=0.5 * _compute_max_features_scale(table),
            resample_below=3.0,
        )
        presets.append(
            LearnerPreset(
                small_tree,
                _create_soft_margin_settings(n_rows, n_rounds=160 // n_classes, step_scale=0.4, pairs="never"),
            )
        )
    if n_rows <= _MAX_SMOOTH_ROWS:
        presets.append(LearnerPreset(RandomFeatures(), {"n_rounds": 1}))
    if table.texts or table.is_sparse:  # Their many rare terms need many rows.
        presets.append(LearnerPreset(Linear(), {"n_rounds": 1}))
    elif n_rows <= _MAX_SMOOTH_ROWS:
        presets.append(LearnerPreset(Linear(max_rows=max(5000, 20 * table.values.shape[1])), {"n_rounds": 1}))
    return presets


def create_default_presets(
    table: Table, n_rows: int, n_classes: int, hard_margin: bool, requires_mixture: bool = False
) -> list[LearnerPreset]:
    """Return the default learners for voter groups of `n_rows` rows.

    `requires_mixture` is for a warm start from a mixture, which must keep its learners, and for embeddings, whose
    principal components are useful even with many classes.
    """
    if hard_margin:
        return [LearnerPreset(Tree(_compute_max_depth(n_rows), max_features=0.3), {})]
    is_text_only = len(table.texts) == table.values.shape[1]
    if is_text_only and n_classes > _MAX_COMPONENT_CLASSES and n_rows <= _MAX_SMALL_TABLE_ROWS and not requires_mixture:
        return [LearnerPreset(Linear(), {"n_rounds": 1})]
    return (
        _create_small_table_presets(table, n_rows)
        if n_rows <= _MAX_SMALL_TABLE_ROWS
        else _create_large_table_presets(table, n_rows, n_classes)
    )
