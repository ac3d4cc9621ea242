"""Tests of the input that a custom weak learner receives."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from optiboost import AdaBoostClassifier, OptimalBoostClassifier


@pytest.mark.parametrize("classifier", [AdaBoostClassifier, OptimalBoostClassifier])
@pytest.mark.filterwarnings("ignore::optiboost.ColumnWarning")
def test_text_column_works_with_classifier_that_rejects_nan(classifier):
    size = np.random.default_rng(0).normal(size=90)
    X = {"size": size, "remark": [f"the parcel number {row} came a little late today" for row in range(90)]}
    model = classifier(LogisticRegression(), n_estimators=2, random_state=0).fit(X, size > 0)
    assert model.score(X, size > 0) > 0.75
