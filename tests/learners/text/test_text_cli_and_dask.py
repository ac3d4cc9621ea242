"""Tests of text columns on the command line and with Dask."""

import numpy as np
import pandas as pd
import pytest
from command_line import run_cli, save_csv
from numpy.testing import assert_array_equal
from sentences import make_ticket_dataset

from optiboost import Linear, OptimalBoostClassifier, Tree


def make_ticket_frame(n_rows, seed):
    X, y = make_ticket_dataset(n_rows, seed=seed)
    return pd.DataFrame(X).assign(topic=np.array(["billing", "shipping", "access"])[y])


def test_cli_supports_text_columns(tmp_path):
    train_path = save_csv(make_ticket_frame(200, 0), tmp_path / "training.csv")
    assert run_cli("train", train_path, "--target", "topic", "--output", tmp_path / "model").exit_code == 0
    test_frame = make_ticket_frame(50, 1)
    rows = run_cli("predict", tmp_path / "model", save_csv(test_frame.drop(columns="topic"), tmp_path / "new.csv")).rows
    assert [row["prediction"] for row in rows] == test_frame["topic"].tolist()


@pytest.mark.parametrize("sampling", ["hanneke", "partition"])
@pytest.mark.slow
def test_dask_fit_on_text_matches_local_fit(sampling):
    pytest.importorskip("distributed")
    import dask.dataframe as dd
    from clusters import start_local_client

    from optiboost.dask import DaskOptimalBoostClassifier

    parameters = {"estimator": [Tree(3), Linear()], "n_voters": 3, "n_estimators": 2, "random_state": 0}
    X = make_ticket_frame(200, 0)
    y = X.pop("topic")
    test_frame = make_ticket_frame(50, 1).drop(columns="topic")
    local_model = OptimalBoostClassifier(sampling=sampling, **parameters).fit(X, y)
    with start_local_client(n_workers=1) as client:
        dask_model = DaskOptimalBoostClassifier(client=client, sampling=sampling, **parameters)
        dask_model.fit(dd.from_pandas(X, npartitions=3), dd.from_pandas(y, npartitions=3))
    assert dask_model.feature_importances_[1] > 0.8
    assert_array_equal(dask_model.predict_proba(test_frame), local_model.predict_proba(test_frame))
