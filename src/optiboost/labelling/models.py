"""Model fitting on queried rows, whose out-of-bag estimates would be biased."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, clone

from optiboost.data.containers import read_input
from optiboost.data.labels import encode_labels
from optiboost.estimators.base import BoostingClassifier, copy_with_distribution, copy_with_evidence, get_evidence
from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.labelling.pool import Pool
from optiboost.leakage.distribution_summary import MAX_SAMPLE_ROWS, DistributionSummary, sample_row_indices
from optiboost.model.vote import VotingRule
from optiboost.training.row_summaries import list_used_columns

_SUPPRESSION_REASON = "its rows were chosen for labelling, so they are no sample of the population"


class SingleClassPredictor:
    """A constant predictor, used while all labels have the same class."""

    def __init__(self, classes: np.ndarray) -> None:
        self.classes_ = classes

    def predict(self, X: Any) -> np.ndarray:
        return np.repeat(self.classes_, read_input(X, allow_nd=False).shape[0])

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.ones((len(self.predict(X)), 1))


def fit_on_queried_rows(estimator: ClassifierMixin, X: Any, labels: np.ndarray) -> Any:
    """Fit a clone of `estimator`, with its certificate and out-of-bag estimates suppressed."""
    classes, codes = encode_labels(labels, len(labels))
    if len(classes) == 1:
        return SingleClassPredictor(classes)
    model = clone(estimator)
    if not isinstance(model, BoostingClassifier):
        return model.fit(X, classes[codes])
    if isinstance(model, OptimalBoostClassifier):  # Groups mainly serve the out-of-bag estimates, which are discarded.
        independent_rows = model.independent_rows
        model.set_params(independent_rows=True).fit(X, classes[codes]).set_params(independent_rows=independent_rows)
    else:
        model.fit(X, classes[codes])
    # Voter groups calibrate their votes out of bag. Queried rows resemble noise, which would flatten the scores.
    voting_rule = VotingRule() if _is_unweighted_vote(model) else None
    model = copy_with_distribution(model, None)  # The pool differs from the queried rows by design.
    return copy_with_evidence(model, get_evidence(model).invalidate(_SUPPRESSION_REASON), voting_rule)


def copy_with_pool_distribution[Classifier: BoostingClassifier](model: Classifier, pool: Pool) -> Classifier:
    """Return a copy of `model` that checks new rows for drift from the pool, the population of its certificate."""
    encoder = model._model.encoder
    sample = encoder.transform(pool.select_rows(sample_row_indices(pool.n_rows, MAX_SAMPLE_ROWS)), warn_unknown=False)
    summary = DistributionSummary.from_sample(sample.to_row_major(), list_used_columns(encoder), pool.n_rows)
    return copy_with_distribution(model, summary)


def compute_class_scores(model: Any, X: Any) -> np.ndarray:
    """Return scores of shape (n_rows, n_classes), uncalibrated if possible, as a flat calibration would blur them."""
    return model._predict_with_scores(X)[1] if _is_unweighted_vote(model) else model.predict_proba(X)


def _is_unweighted_vote(model: Any) -> bool:
    """Class weights are applied through the calibration, so a model with `class_weight` must keep it."""
    return isinstance(model, OptimalBoostClassifier) and model.class_weight is None
