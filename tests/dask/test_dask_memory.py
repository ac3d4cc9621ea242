"""A table that exceeds the free memory of all workers together."""

import math
import os

import numpy as np
import pytest
from clusters import start_local_client

from optiboost import OptimalBoostClassifier, Tree

pytest.importorskip("distributed")
import dask.array as da
import psutil

from optiboost.dask import DaskOptimalBoostClassifier

pytestmark = pytest.mark.slow

MEMORY_LIMIT, N_COLUMNS, BLOCK_ROWS = 750_000_000, 200, 15_000
SETTINGS = {"estimator": Tree(2), "n_estimators": 1, "random_state": 0}


def make_features(labels):
    X = np.zeros((len(labels), N_COLUMNS))
    X[:, 7] = labels + np.arange(len(labels)) % 10 / 20
    return X


def make_dask_table(n_blocks):
    """Build a table sorted by class, so that partitions made of contiguous blocks would learn nothing."""
    y = da.arange(n_blocks * BLOCK_ROWS, chunks=BLOCK_ROWS) >= n_blocks * BLOCK_ROWS // 2
    return y.map_blocks(make_features, new_axis=1, chunks=(BLOCK_ROWS, N_COLUMNS), meta=np.zeros((0, 0))), y


def measure_free_bytes():
    return MEMORY_LIMIT - psutil.Process().memory_info().rss


@pytest.fixture(scope="module")
def client():
    labels = np.arange(100) % 2  # Compilation uses memory, so fill the kernel cache before the workers start.
    OptimalBoostClassifier(**SETTINGS).fit(make_features(labels), labels)
    with start_local_client(memory_limit=MEMORY_LIMIT) as client:
        yield client


def test_partitions_train_without_losing_a_worker(client):
    initial_pids = client.run(os.getpid)
    # The smallest table that cannot be held without spilling, and that also exceeds the limit of one worker.
    table_bytes = max(MEMORY_LIMIT, sum(client.run(measure_free_bytes).values()))
    X, y = make_dask_table(math.ceil(table_bytes / (BLOCK_ROWS * N_COLUMNS * 8)))
    model = DaskOptimalBoostClassifier(sampling="partition", client=client, **SETTINGS).fit(X, y)
    assert client.run(os.getpid) == initial_pids
    assert len(model.voters_[0].rows) == len(X) // len(model.voters_)
    assert model.oob_score_ == 1.0


def test_table_exceeding_worker_memory_is_rejected(client):
    X, y = make_dask_table(5)
    with pytest.raises(ValueError, match=r"partition is too large.*to 3 or more"):
        DaskOptimalBoostClassifier(n_voters=1, sampling="partition", client=client, **SETTINGS).fit(X, y)
    with pytest.raises(ValueError, match="Every Dask worker needs the full table"):
        DaskOptimalBoostClassifier(client=client, **SETTINGS).fit(
            np.broadcast_to(0.0, (400_000, N_COLUMNS)), np.arange(400_000) % 2
        )
