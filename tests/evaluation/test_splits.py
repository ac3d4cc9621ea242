"""Tests of the hold-out and time splits."""

import subprocess
import sys

import numpy as np
import pytest

from optiboost.evaluation import split_by_time, split_holdout


@pytest.mark.parametrize("seed", range(5))
def test_holdout_partitions_rows_without_separating_groups(seed):
    groups = np.random.default_rng(seed).integers(40, size=200).astype(str)
    train, test = split_holdout(200, 0.3, groups=groups, random_state=seed)
    assert sorted([*train, *test]) == list(range(200))
    assert set(groups[train]).isdisjoint(groups[test])
    assert abs(len(test) - 60) <= np.unique_counts(groups).counts.max() / 2


def test_holdout_samples_at_most_max_rows():
    train, test = split_holdout(1000, max_rows=50, random_state=0)
    assert (len(train), len(test), len({*train, *test})) == (40, 10, 50)
    assert max(train) > 500


def test_time_split_keeps_ties_together_and_excludes_missing_times_and_seen_groups():
    times = np.array(["2024-01-02", "NaT", "2024-01-01", "2024-01-03", "2024-01-02", "2024-01-03"], "datetime64[D]")
    assert [indices.tolist() for indices in split_by_time(times)] == [[0, 2, 4], [3, 5]]
    assert split_by_time(times, groups=list("abcade")).test_indices.tolist() == [5]


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (lambda: split_holdout(3, groups=[1, 1, 1]), "different groups"),
        (lambda: split_holdout(3, groups=[1, 2]), "one value per row"),
        (lambda: split_holdout(3, groups=[1, 2, np.nan]), "missing"),
        (lambda: split_holdout(3, 1.0), "test_fraction"),
        (lambda: split_by_time(["9 May", "10 May"]), "numbers or datetime64"),
        (lambda: split_by_time([1, 1, np.nan]), "two different times"),
    ],
)
def test_invalid_splits_are_rejected(split, message):
    with pytest.raises(ValueError, match=message):
        split()


@pytest.mark.slow
def test_evaluation_imports_neither_scikit_learn_nor_matplotlib():
    script = "import sys, optiboost.evaluation.error_estimate; assert not {'sklearn', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
