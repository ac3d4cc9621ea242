"""Labels, weights and groups reach `fit`, paired with the right rows."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from optiboost import ActiveLearner, OptimalBoostClassifier, Tree

RNG = np.random.default_rng(0)
GROUPS = pd.Series(np.arange(60).repeat(5))
X = pd.DataFrame(RNG.normal(size=(60, 3))[GROUPS] + RNG.normal(scale=0.01, size=(300, 3)), columns=list("abc"))
Y = pd.Series(RNG.integers(2, size=60)[GROUPS])


def make_model():
    return OptimalBoostClassifier(Tree(None), n_voters=3, n_estimators=2, random_state=0)


def test_search_and_pipeline_route_groups_by_default():
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(make_model(), {"n_estimators": [2]}, cv=GroupKFold(2)).fit(X, Y, groups=GROUPS)
        pipeline = make_pipeline(StandardScaler(), make_model()).fit(X, Y, groups=GROUPS)
    expected = make_model().fit(X, Y, groups=GROUPS)
    for model in search.best_estimator_, pipeline[-1]:
        np.testing.assert_array_equal(model.voters_[0].rows, expected.voters_[0].rows)
        assert model.oob_score_ < 0.75


@pytest.mark.parametrize("missing", [np.nan, None])
def test_missing_value_in_list_of_string_groups_is_rejected(missing):
    with pytest.raises(ValueError, match="groups has a missing value in row 1"):
        make_model().fit(X[:4], [0, 1, 0, 1], groups=["a", missing, "b", missing])


def test_permuted_index_is_rejected_by_every_method():
    model = make_model().fit(X, Y, groups=GROUPS)
    for call in (
        lambda: make_model().fit(X, Y[::-1]),
        lambda: make_model().fit(X, Y, sample_weight=(Y + 1)[::-1]),
        lambda: make_model().fit(X, Y, groups=GROUPS[::-1]),
        lambda: model.score(X, Y[::-1]),
        lambda: model.margins(X, Y[::-1]),
        lambda: model.certificate(X=X + 1, y=Y, groups=GROUPS[::-1]),
        lambda: ActiveLearner().fit(X, Y[::-1]),
    ):
        with pytest.raises(ValueError, match="same index as X in another order"):
            call()
    assert model.score(X, Y[::-1].to_numpy()) < model.score(X, Y[::-1].loc[X.index])
