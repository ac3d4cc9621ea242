"""Input that exceeds a documented limit is rejected before training, with a suggested fix."""

import numpy as np
import pytest
from synthetic import make_dataset

from optiboost import OptimalBoostClassifier, Tree
from optiboost.runtime import limits


@pytest.mark.parametrize(
    ("shape", "message"), [((2**31, 1), "rows; the limit.*sample"), ((2, 10**7 + 1), "columns; the limit.*Select")]
)
def test_oversized_shape_is_rejected(shape, message):
    with pytest.raises(ValueError, match=message):
        OptimalBoostClassifier().fit(np.broadcast_to(0.0, shape), [0, 1])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.arange(1001), "probably a regression problem"),
        (np.arange(1001.0), "probably a regression problem"),
        (np.arange(5001).astype(str), "5,001 classes; the limit.*merge"),
    ],
)
def test_too_many_classes_are_rejected(y, message):
    with pytest.raises(ValueError, match=message):
        OptimalBoostClassifier().fit(np.zeros((len(y), 1)), y)


def test_too_many_categories_are_rejected(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CATEGORIES", 2)
    with pytest.raises(ValueError, match="'town' has 3 repeated categories"):
        OptimalBoostClassifier().fit({"town": list("aabbcc")}, [0, 1] * 3)


@pytest.mark.parametrize("n_voters", ["all", 10**9])
def test_oversized_model_is_rejected(n_voters):
    with pytest.raises(ValueError, match="Set n_voters to a few dozen"):
        OptimalBoostClassifier(Tree(8), n_voters).fit(*make_dataset(100_000))


def test_excessive_working_memory_is_rejected(monkeypatch):
    monkeypatch.setattr(limits, "get_available_memory", lambda: 1 << 26)
    with pytest.raises(ValueError, match="Training would take about"):
        OptimalBoostClassifier(Tree(1), n_estimators=1).fit(*make_dataset(20_000, n_classes=500))


def test_all_voters_on_million_rows_is_rejected():
    model = OptimalBoostClassifier(Tree(1), "all", n_estimators=5, n_jobs=2)
    with pytest.raises(ValueError, match=r"59,049 voters.*GiB.*minute.*n_voters=27.*Dask"):
        model.fit(np.zeros((10**6, 1)), np.arange(10**6) % 2)
