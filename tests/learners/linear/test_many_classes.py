"""The linear learner, and the default classifier on text, with many classes and few rows per class."""

from functools import partial

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from optiboost import Linear, OptimalBoostClassifier
from optiboost.estimators import defaults


def make_intent_dataset(row_count, class_count, seed=0):
    """Generate texts of two words from their class's four, and four words that all classes share."""
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (4 * class_count + 30, 4))
    words = np.array(["".join(word) for word in letters])
    rng = np.random.default_rng(seed)
    y = rng.integers(class_count, size=row_count)
    class_words = 30 + 4 * y[:, None] + rng.integers(4, size=(row_count, 2))
    shared_words = rng.geometric(0.2, (row_count, 4)) % 30
    return [" ".join(row) for row in words[np.hstack([class_words, shared_words])]], y


@pytest.mark.parametrize("alpha", [1e-4, "auto"])
def test_voter_is_as_accurate_as_logistic_regression_on_the_same_rows(alpha):
    texts, y = make_intent_dataset(1500, 150)
    model = OptimalBoostClassifier(Linear(alpha), 1, random_state=0).fit(texts[:1000], y[:1000])
    rows = model.voters_[0].rows
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=2)
    reference_model = make_pipeline(vectorizer, LogisticRegression(alpha=0.01)).fit(np.array(texts)[rows], y[rows])
    assert model.score(texts[1000:], y[1000:]) > reference_model.score(texts[1000:], y[1000:]) - 0.05


def test_warm_start_keeps_the_learners_of_a_mixture(monkeypatch):
    X, y = make_intent_dataset(100, 12)
    create_model = partial(OptimalBoostClassifier, n_voters=3, random_state=0, warm_start=True)
    with monkeypatch.context() as patch:
        patch.setattr(defaults, "_MAX_COMPONENT_CLASSES", 12)
        mixture = create_model().fit(X, y)
    for model, learner_count in [(mixture, 5), (create_model().fit(X, y), 1)]:
        assert len(model.set_params(n_voters=4).fit(X, y).voters_) == 4
        assert len(model._fitted.ensemble.boosted_learners) == learner_count
