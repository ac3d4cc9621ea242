"""A fit on a real cluster of two worker processes must equal the local fit, bit for bit."""

import pickle

import numpy as np
import pytest
from clusters import TIMEOUT_SECONDS, FaultInjectingLearner, interrupt_when, start_local_client, wait_until
from model_assertions import assert_same_model
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from synthetic import make_dataset, make_random_weights

import optiboost
from optiboost import OptimalBoostClassifier, RandomFeatures, Stump, Tree

pytest.importorskip("distributed")
import dask
import dask.array as da
import dask.dataframe as dd
import pandas as pd

from optiboost.dask import ClusterError, DaskOptimalBoostClassifier

pytestmark = pytest.mark.slow

SMALL_PARAMS = {"estimator": Tree(4, max_features=0.7), "n_voters": 7, "n_estimators": 3, "random_state": 0}
PARTITION_PARAMS = {**SMALL_PARAMS, "n_voters": 3, "sampling": "partition"}


@pytest.fixture(scope="module")
def shared_client():
    # Allow one worker failure per task: Dask's default of three would make the tests wait for more restarts.
    settings = {"distributed.scheduler.allowed-failures": 1, "distributed.deploy.lost-worker-timeout": "1h"}
    with dask.config.set(settings), start_local_client() as client:
        yield client


@pytest.fixture
def client(shared_client):
    shared_client.wait_for_workers(2, TIMEOUT_SECONDS)
    return shared_client


def make_remote_and_local(client, **parameters):
    return DaskOptimalBoostClassifier(client=client, **parameters), OptimalBoostClassifier(**parameters)


def is_idle(client):
    task_counts = client.run(lambda dask_worker: len(dask_worker.state.tasks) + len(dask_worker.data))
    return not any(task_counts.values())


@pytest.fixture(scope="module")
def frame():
    """Sorted by class. Each `pair` category occurs twice, far apart, and `late` starts with 150 missing values."""
    X, y = make_dataset(300, n_classes=3, missing=0.05)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
        colour=np.where(rng.random(300) < 0.7, np.array(["red", "green", "blue"])[y], "grey"),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(400, size=300), "D"),
        weight=make_random_weights(300) * (rng.random(300) > 0.1),
        label=np.array(["high", "low", "middle"])[y],
    )
    return table.sort_values("label", ignore_index=True).assign(
        name=[f"row {i}" for i in range(300)],
        pair=[f"pair {i % 150}" for i in range(300)],
        late=pd.Series([None] * 150 + ["x", "y", 3] * 50, dtype=object),
    )


def select_features(table):
    return table.drop(columns=["label", "weight"])


def to_dask_frame(table, n_partitions=4):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(table, npartitions=n_partitions)


@pytest.mark.parametrize(
    "parameters",
    [
        {"estimator": None, "n_voters": "auto"},
        {"estimator": [Tree(3), RandomFeatures(16)], "sampling": "bootstrap", "class_weight": "balanced"},
        {"estimator": Stump(max_bins=None), "n_voters": "all"},
        {"sampling": "partition"},
        {"n_voters": 1},
    ],
    ids=["default", "bootstrap", "all", "partition", "one voter"],
)
def test_in_memory_fit_matches_local_model(client, parameters):
    X, y = make_dataset(120, missing=0.05)
    remote, local = make_remote_and_local(client, **{**SMALL_PARAMS, **parameters})
    assert_same_model(remote.fit(X, y), local.fit(X, y))
    wait_until(lambda: is_idle(client))


def test_workers_receive_table_at_most_once(client, tmp_path):
    def count_received_bytes(dask_worker):
        return sum(entry["total"] for entry in dask_worker.transfer_incoming_log)

    (X, y), learner, bytes_before = (
        make_dataset(4000, 50),
        FaultInjectingLearner(tmp_path),
        client.run(count_received_bytes),
    )
    learner.inject_fault("delay")
    DaskOptimalBoostClassifier(learner, 12, n_estimators=2, client=client).fit(X, y)
    assert len({name.partition("-")[0] for name in learner.list_calls()}) == 2
    fetched_bytes = sum(client.run(count_received_bytes).values()) - sum(bytes_before.values())
    assert X.nbytes < fetched_bytes < 1.5 * X.nbytes  # The first worker receives the table from the client.


@pytest.mark.filterwarnings("ignore::optiboost.ColumnWarning")
def test_partitions_of_sorted_text_frame_match_local_fit(client, frame):
    settings = {**PARTITION_PARAMS, "estimator": [Tree(3), RandomFeatures(16)], "class_weight": "balanced"}
    (remote, local), table = make_remote_and_local(client, **settings), to_dask_frame(frame)
    remote.fit(select_features(table), table["label"], table["weight"])
    assert_same_model(remote, local.fit(select_features(frame), frame["label"], frame["weight"]))
    assert all(frame["label"][voter.rows].nunique() == 3 for voter in remote.voters_)
    wait_until(lambda: is_idle(client))


@pytest.mark.filterwarnings("ignore::optiboost.ColumnWarning")
def test_empty_partitions_and_arrow_strings_match_local_fit(client, frame):
    frame = frame.drop(columns="late")
    (remote, local), table = make_remote_and_local(client, **PARTITION_PARAMS), dd.from_pandas(frame, npartitions=6)
    table, frame = table[table["label"] != "low"], frame[frame["label"] != "low"]
    assert_same_model(
        remote.fit(select_features(table), table["label"]), local.fit(select_features(frame), frame["label"])
    )
    predicted = remote.predict(select_features(table)).compute(scheduler="sync")
    assert predicted.to_dict() == dict(zip(frame.index, local.predict(select_features(frame)), strict=True))


@pytest.mark.parametrize("sampling", ["partition", "hanneke"])
@pytest.mark.parametrize("input_format", ["different chunks", "labels in memory", "sparse", "unknown sizes"])
def test_dask_array_fit_matches_local_model(client, sampling, input_format):
    X, y = make_dataset(200, 4)
    blocks, labels = da.from_array(X, chunks=(70, 3)), y if input_format == "labels in memory" else da.from_array(y, 45)
    if input_format == "sparse":
        X, blocks = sparse.csr_array(X), blocks.rechunk((70, 4)).map_blocks(sparse.csr_array)
    if input_format == "unknown sizes":
        row_mask = da.from_array(X[:, 1] > -1, 70)
        blocks, labels, X, y = blocks[row_mask], labels.rechunk(70)[row_mask], X[X[:, 1] > -1], y[X[:, 1] > -1]
    remote, local = make_remote_and_local(client, **{**PARTITION_PARAMS, "sampling": sampling})
    assert_same_model(remote.fit(blocks, labels), local.fit(X, y))


def reorder_at_random(table):
    return table.sample(frac=1)


@pytest.mark.filterwarnings("ignore::optiboost.ColumnWarning")
def test_rows_that_change_between_passes_are_rejected(client, frame):
    table = to_dask_frame(frame.sample(frac=1, random_state=0, ignore_index=True)).map_partitions(reorder_at_random)
    with pytest.raises(ValueError, match="another order"):
        DaskOptimalBoostClassifier(client=client, **PARTITION_PARAMS).fit(select_features(table), table["label"])


def test_labels_stay_aligned_after_shuffle(client, frame):
    table = to_dask_frame(frame[["a", "b", "label"]].assign(label_copy=frame["label"])).shuffle("b", force=True)
    model = DaskOptimalBoostClassifier(client=client, **{**PARTITION_PARAMS, "estimator": Tree(4)})
    table = client.persist(table)
    try:
        model.fit(table[["a", "label_copy"]], table["label"])
    finally:
        client.cancel(table)
    assert model.oob_score_ == 1.0


def test_invalid_collections_raise_descriptive_errors(client):
    X, y = make_dataset(100)
    model = DaskOptimalBoostClassifier(client=client, **PARTITION_PARAMS)
    with pytest.raises(ValueError, match="X has 100, y has 99"):
        model.fit(da.from_array(X, 40), da.from_array(y[1:], 40))
    with pytest.raises(ValueError, match="no rows"):
        model.fit(da.from_array(X[:0]), y[:0])
    X[45, 1] = np.inf
    with pytest.raises(ValueError, match=r"partition 1 of X.*infinity, in row 5"):
        model.fit(da.from_array(X, 40), y)


def raise_on_compute(block):
    raise ZeroDivisionError


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba", "decision_function"])
def test_predictions_are_lazy(client, method, n_classes):
    X, y = make_dataset(90, n_classes=n_classes)
    remote = DaskOptimalBoostClassifier(client=client, **SMALL_PARAMS).fit(X, np.array(["a", "bb", "c"])[y])
    predict, expected = getattr(remote, method), getattr(remote.to_local(), method)(X)
    predict(da.from_array(X).map_blocks(raise_on_compute, meta=X[:0]))
    lazy = predict(da.from_array(X, ((40, 0, 50), 2)))
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(client.compute(lazy).result(), expected)
    table = pd.DataFrame(X, index=np.arange(90) * 2)
    result = client.compute(predict(dd.from_pandas(table, npartitions=3))).result()
    assert result.index.equals(table.index)
    np.testing.assert_array_equal(result.to_numpy(), expected)
    np.testing.assert_array_equal(predict(X), expected)


def test_estimator_converts_saves_pickles_clones_and_warm_starts(client, tmp_path):
    X, y = make_dataset(100)
    remote, local = make_remote_and_local(client, **SMALL_PARAMS, warm_start=True)
    assert remote.get_params().keys() - {"client"} == local.get_params().keys()
    assert clone(remote).client is client
    remote.set_params(n_voters=4).fit(X, y).set_params(n_voters=7).fit(X, y).save(tmp_path / "model")
    assert_same_model(remote, local.fit(X, y))
    for converted in (remote.to_local(), optiboost.load(tmp_path / "model")):
        assert type(converted) is OptimalBoostClassifier
        np.testing.assert_array_equal(converted.predict_proba(X), local.predict_proba(X))
    assert_same_model(pickle.loads(pickle.dumps(remote)), local)
    assert remote.client is client


def test_client_parameter_accepts_address_or_current_client(client):
    X, y = make_dataset(60)
    remote, local = make_remote_and_local(client.scheduler.address, **SMALL_PARAMS)
    assert_same_model(remote.fit(X, y), local.fit(X, y))
    with client.as_current():
        assert_same_model(remote.set_params(client=None).fit(X, y), local)
    for invalid_client, message in [(None, "no Dask client"), (3, "'client' parameter")]:
        with pytest.raises(ValueError, match=message):
            remote.set_params(client=invalid_client).fit(X, y)


def test_learner_error_propagates_to_caller(client, tmp_path):
    model = DaskOptimalBoostClassifier(FaultInjectingLearner(tmp_path), client=client)
    model.estimator.inject_fault("raise")
    with pytest.raises(ZeroDivisionError, match="injected fault"):
        model.fit(*make_dataset(60))
    with pytest.raises(NotFittedError):
        model.predict(np.zeros((1, 3)))
    wait_until(lambda: is_idle(client))


def test_keyboard_interrupt_cancels_all_tasks(client, tmp_path):
    learner = FaultInjectingLearner(tmp_path)
    learner.inject_fault("delay")
    with interrupt_when(lambda: len(learner.list_calls()) > 3):
        DaskOptimalBoostClassifier(learner, 4, n_estimators=20_000, nu=0.5, client=client).fit(*make_dataset(500))
    wait_until(lambda: is_idle(client))


@pytest.mark.parametrize("sampling", ["hanneke", "partition"])
def test_killed_worker_recomputes_only_unfinished_batch(client, tmp_path, sampling):
    (X, y), learner = make_dataset(400), FaultInjectingLearner(tmp_path)
    remote, local = make_remote_and_local(
        client, estimator=learner, n_voters=12, n_estimators=4, sampling=sampling, random_state=0
    )
    learner.inject_fault("delay")
    learner.inject_fault("crash_once")
    remote.fit(da.from_array(X, 100) if sampling == "partition" else X, y)
    assert not (tmp_path / "crash_once").exists()
    n_remote = len(learner.list_calls())
    (tmp_path / "delay").unlink()
    assert_same_model(remote, local.fit(X, y))
    n_local = len(learner.list_calls()) - n_remote
    assert n_local < n_remote <= n_local + 3 * 4  # A result may still be in transit when its worker exits.


def test_task_that_repeatedly_kills_workers_raises(client, tmp_path):
    model = DaskOptimalBoostClassifier(FaultInjectingLearner(tmp_path), 1, client=client)
    model.estimator.inject_fault("crash_always")
    with pytest.raises(ClusterError, match="killed several Dask workers"):
        model.fit(*make_dataset(60))
    assert not hasattr(model, "classes_")


def test_cluster_without_workers_times_out():
    with (
        start_local_client(0) as empty_client,
        dask.config.set({"optiboost.worker-timeout": "100ms"}),
        pytest.raises(ClusterError, match="no workers"),
    ):
        DaskOptimalBoostClassifier(client=empty_client, **SMALL_PARAMS).fit(*make_dataset(60))


@pytest.mark.parametrize("sampling", ["hanneke", "partition"])
@pytest.mark.parametrize("relation", ["groups", "duplicates"])
@pytest.mark.filterwarnings("ignore::optiboost.RelatedRowsWarning")
def test_related_rows_give_same_estimates_as_local_fit(client, sampling, relation):
    X, y = make_dataset(100)
    rows = np.random.default_rng(0).integers(100, size=400)
    X, y = X[rows], y[rows]
    groups = rows // 2 if relation == "groups" else None
    remote, local = make_remote_and_local(client, **{**PARTITION_PARAMS, "estimator": None, "sampling": sampling})
    lazy_groups = None if groups is None else da.from_array(groups, 150)
    remote.fit(da.from_array(X, (90, -1)), y, groups=lazy_groups)
    assert_same_model(remote, local.fit(X, y, groups=groups))
    np.testing.assert_array_equal(remote.oob_decision_function_, local.oob_decision_function_)
    assert "related rows" in str(remote.certificate())


def test_entity_column_is_detected_in_partitioned_fit(client):
    person_ids = np.arange(400).repeat(7)
    X = np.column_stack([person_ids, np.random.default_rng(0).normal(size=2800)])
    y = np.random.default_rng(1).integers(2, size=400)[person_ids]
    with pytest.warns(optiboost.RelatedRowsWarning, match="'x0'"):
        model = DaskOptimalBoostClassifier(client=client, **PARTITION_PARAMS).fit(da.from_array(X, (700, -1)), y)
    assert model.certificate().bound > 0.5
    assert model.oob_score_ < 0.6


def test_unindexed_labels_are_rejected_for_sorted_dask_frame(client):
    X, y = make_dataset(100)
    rows = np.random.default_rng(0).permutation(100)[:70]
    model = DaskOptimalBoostClassifier(client=client, **SMALL_PARAMS)
    with pytest.raises(ValueError, match="Dask may have sorted"):
        model.fit(dd.from_pandas(pd.DataFrame(X).iloc[rows], npartitions=2), y[rows])
    assert model.fit(dd.from_pandas(pd.DataFrame(X[rows]), npartitions=2), y[rows]).score(X[rows], y[rows]) > 0.8
