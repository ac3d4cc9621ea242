"""Every caller of `detect_leakage` finds the same groups, whatever holds the rows."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from command_line import FAST_OPTIONS, run_cli, save_csv
from scipy import sparse
from synthetic import make_small_mixture

from optiboost import ActiveLearner, OptimalBoostClassifier, RelatedRowsWarning, Tree
from optiboost.data.table import Table
from optiboost.labelling.leakage import iter_independent_row_masks
from optiboost.labelling.pool import Pool
from optiboost.leakage.chunked_table import SpooledTable
from optiboost.leakage.detection import detect_leakage
from optiboost.workflows.training import train_file

N_GROUPS = 300
CAUSES = ["duplicates", "duplicates_with_id", "near_duplicates", "entity"]


def make_related_rows(cause, seed=0):
    """Generate four shuffled rows per group, with one random label per group."""
    rng = np.random.default_rng(seed)
    group_ids = rng.permutation(np.arange(4 * N_GROUPS) % N_GROUPS)
    X = rng.integers(9, size=(N_GROUPS, 8)).astype(float)[group_ids]
    if cause == "duplicates_with_id":
        X[:, 0] = rng.permutation(len(X))
    if cause == "near_duplicates":
        X += 0.01 * rng.normal(size=X.shape)
    if cause == "entity":
        X = np.column_stack([group_ids + 1000 * seed, rng.normal(size=(len(X), 7))])
    return X, rng.integers(2, size=N_GROUPS)[group_ids], group_ids


def assert_same_groups(actual, expected):
    assert len(set(actual)) == len(set(expected)) == len(set(zip(actual, expected, strict=True)))


@pytest.mark.parametrize("cause", CAUSES)
@pytest.mark.parametrize("to_container", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_leakage_detection_paths_agree(cause, to_container):
    X, y, group_ids = make_related_rows(cause)
    table = Table(to_container(X), np.zeros(8, bool))
    stream = SpooledTable()
    for rows in np.array_split(np.arange(len(y)), 5):
        stream.append(table.select_rows(rows))
    for source in (table, stream):
        report = detect_leakage(source, y)
        assert [finding.cause for finding in report.findings] == [cause.removesuffix("_with_id")]
        assert_same_groups(report.group_ids, group_ids)

    ((is_first, _),) = iter_independent_row_masks(Pool(to_container(X)), np.arange(len(y)), y, np.ones(len(y), bool))
    assert sorted(group_ids[is_first]) == list(range(N_GROUPS))

    with pytest.warns(RelatedRowsWarning, match=f"{N_GROUPS} groups"):
        model = make_small_mixture(id_features=None).fit(to_container(X), y)
    for voter in model.voters_:
        assert set(np.bincount(group_ids[voter.rows])) == {0, 4}

    rng = np.random.default_rng(1)
    model = make_small_mixture().fit(rng.normal(size=(100, 8)), rng.integers(2, size=100))
    certificate = model.certificate(X=to_container(X), y=y)
    assert certificate.population == "a random row of a new set of related rows"
    assert certificate.bound >= model.certificate(X=X, y=y, groups=group_ids).bound - 1e-12


def test_train_and_evaluate_group_the_rows_of_a_file(tmp_path):
    X, y, _ = make_related_rows("near_duplicates")
    path = save_csv(pd.DataFrame(X).add_prefix("x").assign(left=y), tmp_path / "rows.csv")
    with warnings.catch_warnings(action="always"):
        result = run_cli("train", path, "-t", "left", "-o", tmp_path / "m", "--json", *FAST_OPTIONS)
    assert json.loads(result.stdout)["rows_look_related"]
    assert "near-duplicates" in result.stderr
    result = run_cli("train", path, "-t", "left", "-o", tmp_path / "m", "--json", "--independent-rows", *FAST_OPTIONS)
    assert not json.loads(result.stdout)["rows_look_related"]

    X, y, _ = make_related_rows("near_duplicates", seed=1)
    result = run_cli("evaluate", tmp_path / "m", save_csv(pd.DataFrame(X).add_prefix("x").assign(left=y), path))
    assert f"{N_GROUPS} groups" in result.stderr


@pytest.mark.filterwarnings("ignore::optiboost.RelatedRowsWarning")
def test_time_split_does_not_test_on_duplicates_of_training_rows(tmp_path):
    rng = np.random.default_rng(0)
    rows = np.concatenate([np.arange(450) % 150, np.arange(100), 150 + np.arange(50)])
    frame = pd.DataFrame(rng.normal(size=(200, 6))).add_prefix("x").assign(left=rng.integers(2, size=200)).iloc[rows]
    path = save_csv(frame.assign(day=np.arange(600)), tmp_path / "rows.csv")
    estimator = OptimalBoostClassifier(Tree(12), 3, n_estimators=5, random_state=0)
    metrics = train_file(path, "left", estimator, time="day").metrics.to_dict()
    assert metrics["rows"] == 50
    assert metrics["error"] > 0.3


def test_active_learner_does_not_count_duplicates_of_queried_rows():
    X, y, _ = make_related_rows("near_duplicates")
    labels = np.where(np.arange(len(y)) < 1100, y, np.nan)
    estimator = OptimalBoostClassifier(Tree(12), 3, n_estimators=5, random_state=0)
    certificate = ActiveLearner(estimator).fit(X, labels).certificate()
    assert certificate.bound > 0.5
    assert "near-duplicates" in certificate.basis
    assert (
        "near-duplicates"
        not in ActiveLearner(estimator.set_params(independent_rows=True)).fit(X, labels).certificate().basis
    )
