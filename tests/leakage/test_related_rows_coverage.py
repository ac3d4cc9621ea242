"""The certificate holds on families of related rows that are passed without `groups`."""

import numpy as np
import pytest
from clusters import start_local_client

from benchmarks.related_rows import FAMILIES, TREE_PARAMETERS, simulate_fit, to_dask_collection
from optiboost import OptimalBoostClassifier

pytestmark = pytest.mark.slow

PARAMETERS = TREE_PARAMETERS | {"random_state": 0}


@pytest.mark.parametrize("name", FAMILIES)
def test_estimates_do_not_understate_error(name):
    outcome = simulate_fit(OptimalBoostClassifier(**PARAMETERS), FAMILIES[name](np.random.default_rng(0)))
    assert outcome.is_reported == (name not in ("independent", "common_row"))
    assert outcome.bound >= outcome.true_error
    if not name.startswith("sites"):  # Their estimates rest on a dozen groups.
        assert outcome.oob_error > 0.75 * outcome.true_error


@pytest.mark.parametrize("name", ["copies_20", "sites_20", "record_numbers"])
def test_bound_fails_without_detection(name):
    estimator = OptimalBoostClassifier(**PARAMETERS, independent_rows=True, id_features=None)
    outcome = simulate_fit(estimator, FAMILIES[name](np.random.default_rng(0)))
    assert outcome.bound < outcome.true_error


def test_dask_partitions_give_local_estimates():
    pytest.importorskip("distributed")
    from optiboost.dask import DaskOptimalBoostClassifier

    parameters = PARAMETERS | {"sampling": "partition"}
    with start_local_client(1) as client:
        for name in ("noise_0.01", "sparse", "smote", "texts_prefixed", "entities_sorted", "common_row"):
            dataset = FAMILIES[name](np.random.default_rng(0))
            outcome = simulate_fit(DaskOptimalBoostClassifier(client=client, **parameters), dataset, to_dask_collection)
            assert outcome == simulate_fit(OptimalBoostClassifier(**parameters), dataset), name
