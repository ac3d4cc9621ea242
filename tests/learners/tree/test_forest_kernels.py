"""Prediction and explanation with synthetic forests, against a naive row-by-row traversal."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tree_helpers import is_routed_right, make_forest_input, make_random_forest, traverse_tree

from optiboost.learners.toolkit.explainer import ExplainerSettings
from optiboost.learners.tree.bitmask_prediction import BitmaskPredictor
from optiboost.learners.tree.shap import PathExplainer
from optiboost.learners.tree.traversal_prediction import TraversalPredictor
from optiboost.runtime.pointers import as_read_only


@pytest.mark.parametrize("predictor", [TraversalPredictor, BitmaskPredictor])
@pytest.mark.parametrize(("depth", "n_classes"), [(1, 2), (2, 3), (7, 2), (5, 11)])
@pytest.mark.parametrize("n_rows", [1, 64, 583])
def test_scores_match_naive_traversal(predictor, depth, n_classes, n_rows):
    forest = make_random_forest(9, depth, n_classes, seed=depth)
    table = make_forest_input(n_rows, seed=n_rows)
    voters = np.arange(9) % 2
    weights = np.random.default_rng(0).normal(size=9)
    expected = np.zeros((2, n_classes, n_rows))
    for tree in range(9):
        for i, row in enumerate(table.values):
            expected[voters[tree], traverse_tree(forest, tree, row), i] += weights[tree]
    scores = np.zeros_like(expected)
    predictor(forest).add_scores(table, as_read_only(voters), as_read_only(weights), scores)
    assert_array_equal(scores, expected)


def compute_shapley_values(value_function):
    """Return the Shapley values (columns × classes), computed from the definition."""
    values = np.zeros((4, 3))
    for order in permutations(range(4)):
        for k, column in enumerate(order):
            values[column] += (value_function(order[: k + 1]) - value_function(order[:k])) / 24
    return values


def test_path_dependent_shap_values_match_definition():
    forest = make_random_forest(1, 5, 3, seed=3)
    table = make_forest_input(5, seed=0)

    def compute_expectation(row, known_features, node=0):
        if forest.feature[node] < 0:
            return np.eye(3)[forest.label[node]]
        children = forest.left[node] + np.arange(2)
        if forest.feature[node] in known_features:
            return compute_expectation(row, known_features, children[int(is_routed_right(forest, node, row))])
        return np.average(
            [compute_expectation(row, known_features, child) for child in children], 0, forest.n_rows[children]
        )

    explainer = PathExplainer(forest, np.ones(1), 3)
    expected = np.array(
        [
            compute_shapley_values(lambda known_features, row=row: compute_expectation(row, known_features))
            for row in table.values
        ]
    )
    assert len(explainer.features) == 4
    assert_allclose(explainer.compute_shap_values(table)[..., 1:], expected[..., 1:], atol=1e-12)
    assert_allclose(explainer.base_values, compute_expectation(table.values[0], ()))


def test_background_shap_values_match_definition():
    forest = make_random_forest(1, 5, 3, seed=3)
    table = make_forest_input(2, seed=0)
    background = make_forest_input(70, seed=1)

    def compute_expectation(row, known_features):
        mixed_rows = np.where(np.isin(np.arange(4), known_features), row, background.values)
        return np.bincount([traverse_tree(forest, 0, mixed_row) for mixed_row in mixed_rows], minlength=3) / 70

    values = forest.create_explainer(np.ones(1), ExplainerSettings(3, background, 1, (0,))).compute_shap_values(table)
    expected = np.array(
        [
            compute_shapley_values(lambda known_features, row=row: compute_expectation(row, known_features))
            for row in table.values
        ]
    )
    assert_allclose(values[..., 1:], expected[..., 1:], atol=1e-12)
