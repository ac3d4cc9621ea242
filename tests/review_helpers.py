"""Small pools and a labelling loop for the tests of `Review`."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class FirstColumnClassifier(ClassifierMixin, BaseEstimator):
    """Predicts the last class where the first column is positive, whatever it was fitted on. It costs no time."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        last = 1 / (1 + np.exp(-8 * np.asarray(X)[:, :1]))
        other_count = len(self.classes_) - 1
        return np.hstack([np.repeat((1 - last) / other_count, other_count, axis=1), last])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def make_pool(row_count=600, seed=0, noise=0.05, threshold=0.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 2))
    y = (X[:, 0] + noise * rng.normal(size=row_count) > threshold).astype(int)
    return X, y


def run_review(review, y, batch_size=None, max_batches=1_000):
    """Answer batches until none is left, and return them."""
    batches = []
    while len(batches) < max_batches and len(indices := review.get_next_batch(batch_size)):
        review.add_labels(indices, y[indices])
        batches.append(indices.tolist())
    return batches
