"""A Dask frame's columns and labels are interpreted as in a local fit."""

import numpy as np
import pandas as pd
import pytest
from clusters import start_local_client
from numpy.testing import assert_array_equal

from optiboost import Linear, OptimalBoostClassifier

pytest.importorskip("distributed")
import dask.dataframe as dd

from optiboost.dask import DaskOptimalBoostClassifier

SETTINGS = {"estimator": Linear(), "n_voters": 3, "n_estimators": 2, "random_state": 0}
Y = pd.Series(np.random.default_rng(0).integers(2, size=120))
X = pd.DataFrame(
    {
        "review": [f"parcel {row} was {('awful', 'lovely')[label]} in every way" for row, label in enumerate(Y)],
        "day": pd.date_range("2024-01-01", periods=120).strftime("%d/%m/%Y"),
    }
)


@pytest.fixture(scope="module")
def client():
    with start_local_client(1, processes=False, protocol="tcp") as client:
        yield client


def test_text_and_date_columns_match_local_fit(client):
    """The date order is ambiguous in the first partition alone."""
    remote = DaskOptimalBoostClassifier(client=client, sampling="partition", **SETTINGS)
    remote.fit(dd.from_pandas(X, chunksize=12), Y)
    local = OptimalBoostClassifier(sampling="partition", **SETTINGS).fit(X, Y)
    assert remote.schema_ == local.schema_
    assert_array_equal(remote.predict_proba(X), local.predict_proba(X))
    assert remote.score(X, Y) > 0.95


@pytest.mark.parametrize("sampling", ["partition", "hanneke"])
def test_labels_misaligned_by_dask_sorting_are_rejected(client, sampling):
    shuffled = X.sample(frac=1, random_state=0)
    model = DaskOptimalBoostClassifier(client=client, sampling=sampling, **SETTINGS)
    with pytest.raises(ValueError, match="y has the same index as X in another order"):
        model.fit(dd.from_pandas(shuffled, npartitions=2), Y[shuffled.index])


@pytest.mark.parametrize("sampling", ["partition", "hanneke"])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_groups_misaligned_by_dask_sorting_are_rejected(client, sampling, is_lazy):
    shuffled = X.assign(y=Y, group=X.index // 4).sample(frac=1, random_state=0)
    frame = dd.from_pandas(shuffled, npartitions=2)
    groups = dd.from_pandas(shuffled["group"], npartitions=2, sort=False) if is_lazy else shuffled["group"]
    model = DaskOptimalBoostClassifier(client=client, sampling=sampling, **SETTINGS)
    with pytest.raises(ValueError, match="groups has the same index as X in another order"):
        model.fit(frame[list(X)], frame["y"], groups=groups)


def test_evaluation_rejects_labels_misaligned_by_dask_sorting(client):
    model = DaskOptimalBoostClassifier(client=client, **SETTINGS).fit(X[:60], Y[:60])
    shuffled = X[60:].sample(frac=1, random_state=0)
    frame = dd.from_pandas(shuffled, npartitions=2)
    for evaluate in model.score, model.margins, lambda X, y: model.certificate(X=X, y=y):
        with pytest.raises(ValueError, match="y has the same index as X in another order"):
            evaluate(frame, Y[shuffled.index])
    assert_array_equal(model.margins(frame, dd.from_pandas(Y[60:], npartitions=3)), model.margins(X[60:], Y[60:]))


def test_rows_that_change_between_passes_are_rejected_with_in_memory_labels(client):
    frame = dd.from_pandas(X, npartitions=2)
    frame = frame.map_partitions(lambda block: block.sample(frac=1).set_axis(block.index), meta=frame._meta)
    with pytest.raises(ValueError, match="when it was computed again"):
        DaskOptimalBoostClassifier(client=client, sampling="partition", **SETTINGS).fit(frame, Y)
