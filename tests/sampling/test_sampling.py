"""Tests of the assignment of rows to voters, and that scheduling does not affect the model."""

import numpy as np
import pytest
import reference
from model_assertions import assert_same_model
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier
from synthetic import make_dataset

from optiboost import OptimalBoostClassifier, RandomFeatures, Stump, Tree
from optiboost.sampling import get_sub_sample
from optiboost.sampling.plans import AllSubSamples, BalancedSubSamples, Bootstraps, Partition, RandomSubSamples
from optiboost.sampling.recursion import compute_recursion_depth


def flatten_ranges(ranges):
    return [index for block in ranges for index in block]


@pytest.mark.parametrize("n_rows", [*range(1, 20), 63, 64, 65, 100, 257])
def test_indexed_sub_samples_match_algorithm_1(n_rows):
    expected = [sorted(rows) for rows in reference.generate_sub_samples(range(n_rows))]
    assert [flatten_ranges(get_sub_sample(n_rows, j)) for j in range(3 ** compute_recursion_depth(n_rows))] == expected
    assert [AllSubSamples(n_rows, len(expected)).get_voter_units(j).tolist() for j in range(len(expected))] == expected
    with pytest.raises(ValueError, match=f"index must be from 0 to {len(expected) - 1} for n_rows={n_rows},"):
        get_sub_sample(n_rows, len(expected))


@pytest.mark.parametrize(("n_rows", "expected_count", "expected_size"), [(1000, 243, 667), (100_000, 19_683, 66_667)])
def test_sub_sample_count_and_size_match_expected(n_rows, expected_count, expected_size):
    assert (3 ** compute_recursion_depth(n_rows), len(flatten_ranges(get_sub_sample(n_rows, expected_count - 1)))) == (
        expected_count,
        expected_size,
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("plan_class", [RandomSubSamples, BalancedSubSamples])
def test_random_triples_are_sub_samples_covering_every_row_twice(plan_class, seed):
    plan, all_sub_samples = (
        plan_class(70, 9, seed),
        [sorted(rows) for rows in reference.generate_sub_samples(range(70))],
    )
    assert all(plan.get_voter_units(j).tolist() in all_sub_samples for j in range(9))
    for first_voter in (0, 3, 6):
        rows = np.concatenate([plan.get_voter_units(first_voter + j) for j in range(3)])
        assert np.bincount(rows, minlength=70).min() >= 2


def test_draws_are_uniform():
    sub_sample_indices = RandomSubSamples(16, 2700, 0).get_sub_sample_indices(np.arange(0, 2700, 3))
    assert np.abs(np.bincount(sub_sample_indices, minlength=9) - 100).max() < 35


@pytest.mark.parametrize("seed", range(5))
def test_balanced_voter_group_excludes_every_tuning_row_once(seed):
    plan = BalancedSubSamples(256, 9, seed)
    for voter_group in plan.get_voter_groups():
        exclusion_counts = (plan.count_occurrences(voter_group.voters, np.array(voter_group.tuning_range)) == 0).sum(
            axis=0
        )
        assert exclusion_counts.tolist() == [0] + [1] * 63


@pytest.mark.parametrize(
    "plan", [AllSubSamples(21, 9), RandomSubSamples(50, 7, 1), Partition(23, 5), Bootstraps(20, 4, 0, 15)], ids=repr
)
def test_voter_groups_are_consistent_with_voter_rows(plan):
    voter_groups = plan.get_voter_groups()
    assert sorted(np.concatenate([voter_group.voters for voter_group in voter_groups])) == list(range(plan.n_voters))
    for voter_group in voter_groups:
        unit_indices = np.array(flatten_ranges(voter_group.training_ranges))
        if plan.get_no_certificate_reason() is None:
            assert not np.isin([*unit_indices, *voter_group.tuning_range], voter_group.oob_range).any()
        for voter, counts in zip(
            voter_group.voters, plan.count_occurrences(voter_group.voters, unit_indices), strict=True
        ):
            assert_array_equal(unit_indices.repeat(counts), plan.get_voter_units(voter))


def fit_voter_rows(X, y, sample_weight=None, **parameters):
    model = OptimalBoostClassifier(Stump(), n_estimators=1, **{"random_state": 0, **parameters})
    return [voter.rows.tolist() for voter in model.fit(X, y, sample_weight).voters_]


def test_voter_rows_are_indices_into_input_table():
    X, y = make_dataset(53)
    partitions = fit_voter_rows(X, y, np.arange(53) != 7, sampling="partition")
    assert sorted(np.concatenate(partitions)) == [row for row in range(53) if row != 7]
    assert sorted(map(len, partitions)) == [10, 10, 10, 11, 11]
    bootstrap_samples = fit_voter_rows(X, y, sampling="bootstrap", n_voters=4, max_samples=0.6)
    assert all(len(set(rows)) < len(rows) == 32 for rows in bootstrap_samples)


def test_rows_depend_on_the_seed_and_not_on_the_labels():
    X, y = make_dataset(53)
    assert fit_voter_rows(X, y) == fit_voter_rows(X, y[::-1]) != fit_voter_rows(X, y, random_state=1)


LEARNERS = {
    "stump": Stump(),
    "exact stump": Stump(None),
    "tree": Tree(3, max_features=0.5),
    "random tree": Tree(5, splitter="random"),
    "random features": RandomFeatures(16),
    "scikit-learn": DecisionTreeClassifier(max_depth=2, max_features=1),
}


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_threads_and_batch_size_do_not_change_model(name, n_classes, monkeypatch):
    X, y = make_dataset(120, 4, n_classes, missing=0.1)

    def fit_model(n_jobs):
        return OptimalBoostClassifier(LEARNERS[name], 30, n_estimators=2, n_jobs=n_jobs, random_state=0).fit(X, y)

    expected = fit_model(1)
    assert_same_model(fit_model(2), expected, X)
    if hasattr(LEARNERS[name], "batch_size"):
        for batch_size in (1, 3):
            monkeypatch.setattr(type(LEARNERS[name]), "batch_size", lambda *_, batch_size=batch_size: batch_size)
            assert_same_model(fit_model(1), expected, X)


@pytest.mark.parametrize("seed", range(10))
def test_exact_stump_voter_depends_only_on_its_training_rows(seed):
    def make_table(seed, missing):
        X, y = make_dataset(30, 4, seed=seed, missing=missing, noise=1)
        return np.column_stack([X[:, :2].round(), X[:, 2:]]), y

    (X, y), (other_X, other_y) = make_table(seed, 0.1 * (seed % 2)), make_table(seed + 100, 0.3)
    X[:, 1] *= seed % 3  # Sometimes constant, unless other rows make it vary.
    model = OptimalBoostClassifier(Stump(None), 3, n_estimators=15, random_state=seed)
    original_voter = model.fit(X, y).voters_[0]
    other_X[original_voter.rows], other_y[original_voter.rows] = X[original_voter.rows], y[original_voter.rows]
    refitted_voter = model.fit(other_X, other_y).voters_[0]
    X_test = make_dataset(500, 4, seed=999, missing=0.2)[0]
    np.testing.assert_allclose(refitted_voter.scores(X_test), original_voter.scores(X_test), atol=1e-9)
