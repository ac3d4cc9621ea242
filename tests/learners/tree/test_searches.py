"""The searches for a round's stumps and trees, called as boosting calls them."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from tree_helpers import make_batch, make_mixed_sample, make_sample, traverse_tree

from optiboost import Stump, Tree
from optiboost.learners.tree import allocation
from optiboost.learners.tree import search as grower
from optiboost.learners.tree.batched_stumps import StumpSearch
from optiboost.learners.tree.histogram_plan import NEVER


def run_one_round(learner, sample, n_voters):
    """Return the search, the weights, the predictions and the trees of one boosting round."""
    weights = np.random.default_rng(0).uniform(0.5, 1.5, (n_voters, len(sample)))
    weights /= weights.sum(axis=1, keepdims=True)
    voters = np.arange(n_voters)
    tree_search = learner.start(make_batch(sample, n_voters))
    predictions = tree_search.fit_round(SimpleNamespace(current=weights), voters)
    tree_search.close()
    return tree_search, weights, predictions, tree_search.get_hypotheses(voters, 0 * voters)


@pytest.mark.parametrize("n_columns", [1, 2, 5, 7])
@pytest.mark.parametrize(("n_rows", "max_bins"), [(37, 255), (300, None)])
def test_batched_stumps_minimise_weighted_error(n_columns, n_rows, max_bins):
    mixed = make_mixed_sample(n_rows, 2)
    values = mixed.table.values[:, 4 : 4 + n_columns]
    stump_search, weights, predictions, forest = run_one_round(Stump(max_bins), make_sample(values, mixed.labels), 11)
    assert isinstance(stump_search, StumpSearch)
    sides = [
        np.where(np.isnan(x), missing, x > threshold)
        for x in values.T
        for threshold in np.unique(x)
        for missing in (0, 1)
    ]
    errors = (np.array(sides) != mixed.labels) @ weights.T
    min_errors = np.minimum(errors, 1 - errors).min(axis=0)
    assert ((predictions != mixed.labels) * weights).sum(axis=1) == pytest.approx(min_errors, abs=1e-6)
    assert_array_equal(predictions, [[traverse_tree(forest, voter, row) for row in values] for voter in range(11)])


@pytest.mark.parametrize("n_classes", [2, 4, 8])
@pytest.mark.parametrize("min_samples_leaf", [1, 3])
def test_gain_bounds_do_not_change_selected_splits(n_classes, min_samples_leaf, monkeypatch):
    sample = make_mixed_sample(900, n_classes)
    learner = Tree(9, min_samples_leaf=min_samples_leaf)
    *_, predictions, forest = run_one_round(learner, sample, 3)
    monkeypatch.setattr(allocation, "plan_histograms", lambda bins, *_: [np.full(len(bins), NEVER)] * 2)
    monkeypatch.setattr(allocation, "get_max_screened_rows", lambda _: 0)
    *_, expected_predictions, expected_forest = run_one_round(learner, sample, 3)
    assert_array_equal(predictions, expected_predictions)
    assert_array_equal(forest.feature, expected_forest.feature)
    assert_array_equal(forest.threshold, expected_forest.threshold)


@pytest.mark.parametrize("resample_below", [0, 2])
def test_saved_trees_match_training_predictions_and_have_no_redundant_split(resample_below):
    sample = make_mixed_sample(600, 3)
    *_, predictions, forest = run_one_round(Tree(6, min_samples_leaf=4, resample_below=resample_below), sample, 2)
    assert_array_equal(
        predictions, [[traverse_tree(forest, voter, row) for row in sample.table.values] for voter in range(2)]
    )
    splits = np.flatnonzero(forest.feature >= 0)
    left = (forest.left + np.repeat(forest.roots, forest.sizes))[splits]
    assert_array_equal(forest.n_rows[splits], forest.n_rows[left] + forest.n_rows[left + 1])
    has_two_leaves = (forest.feature[left] < 0) & (forest.feature[left + 1] < 0)
    assert (forest.label[left] != forest.label[left + 1])[has_two_leaves].all()


def test_buffer_expansion_preserves_all_trees():
    sample = make_mixed_sample(400, 2)
    *_, predictions, forest = run_one_round(Tree(None), sample, 300)
    for voter in (0, 255, 256, 299):
        assert_array_equal(predictions[voter], [traverse_tree(forest, voter, row) for row in sample.table.values])


@pytest.mark.parametrize(("n_cores", "n_workers"), [(1, 0), (2, 1), (8, 3)])
def test_worker_thread_count_is_limited_by_cores(n_cores, n_workers, monkeypatch):
    monkeypatch.setattr(grower, "count_available_cores", lambda: n_cores)
    mixed = make_mixed_sample(9000, 2)
    tree_search = Tree().start(make_batch(make_sample(mixed.table.values, mixed.labels, n_threads=4)))
    n_threads_before = threading.active_count()
    tree_search.fit_round(SimpleNamespace(current=np.full((1, 9000), 1 / 9000)), np.arange(1))
    n_threads_during = threading.active_count()
    tree_search.close()
    assert (n_threads_during, threading.active_count()) == (n_threads_before + n_workers, n_threads_before)
