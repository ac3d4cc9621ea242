"""The state of a review's model: scores, predictions and their error probabilities."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import rankdata

from optiboost.bounds.finite_pool import NO_LABEL
from optiboost.labelling.pool import Pool
from optiboost.labelling.review.calibration import Calibration, Suggestions, calibrate_labels, calibrate_ranks
from optiboost.labelling.review.features import PoolFeatures
from optiboost.labelling.review.models import Scorer, fit_default_scorers, fit_estimator_scorers
from optiboost.labelling.review.scores import RowScores
from optiboost.runtime.blas import serial_blas

NEGATIVE, POSITIVE = 0, 1  # The classes that the bound and the model see under a recall target.
_REFIT_GROWTH = 1.04
_MAX_CLASSES_BESIDE_SUGGESTIONS = 200
_MIN_LABELS_PER_SUGGESTED_CLASS = 3


def binarize_labels(labels: np.ndarray, positive_class: int) -> np.ndarray:
    return np.where(labels == NO_LABEL, NO_LABEL, labels == positive_class).astype(np.int32)


class Predictor:
    """Fitted models are discarded after scoring the pool, so the state is a few arrays."""

    def __init__(self, row_count: int, is_ranking: bool) -> None:
        self.is_ranking = is_ranking
        self.scores = RowScores.create_empty(row_count)
        self.predictions = np.full(row_count, NEGATIVE if is_ranking else NO_LABEL, np.int32)
        self.training_size = -1  # The number of labels at the last fit, or −1 if a fit is required.
        self.class_count = 0  # The number of classes among those labels.
        self.has_model = False

    def append_rows(self, row_count: int) -> None:
        self.scores = self.scores.append_rows(row_count)
        self.predictions = np.append(self.predictions, Predictor(row_count, self.is_ranking).predictions)
        self.training_size = -1

    def is_stale(self, labels: np.ndarray) -> bool:
        """Refit on a geometric schedule, since fits dominate the time."""
        known = labels[labels != NO_LABEL]
        return len(known) > _REFIT_GROWTH * self.training_size or len(np.unique(known)) != self.class_count

    def fit(
        self,
        labels: np.ndarray,
        sampled_count: int,
        suggestions: Suggestions,
        estimator: Any,
        pool: Pool,
        get_features: Callable[[], PoolFeatures],
        rng: np.random.Generator,
    ) -> None:
        """Rescore the rows that have no label. Their predictions change only in `update_predictions`."""
        rows, unlabelled = np.flatnonzero(labels != NO_LABEL), np.flatnonzero(labels == NO_LABEL)
        classes, targets, counts = np.unique(labels[rows], return_inverse=True, return_counts=True)
        scorers: list[Scorer] = []
        weights = np.ones(2) if self.is_ranking else self.calibrate(labels, suggestions).scorer_weights
        fixed_primary = np.full(len(labels), NEGATIVE) if self.is_ranking else suggestions.labels
        # Threads would change the rounding, and so the rows that are selected.
        with serial_blas, warnings.catch_warnings():
            # The first batches are spread over the pool, so most of their classes can be distinct.
            warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
            if len(classes) > 1 and len(unlabelled):
                if estimator is not None:
                    scorers = fit_estimator_scorers(estimator, pool, rows, targets)
                if not scorers and (
                    self.is_ranking or _can_improve_suggestions(get_features(), suggestions, len(rows))
                ):
                    features = _append_suggestions(get_features(), suggestions)
                    scorers = fit_default_scorers(features, rows, targets, self.is_ranking, rng)
            scored_classes = classes if scorers else classes[np.argsort(-counts, kind="stable")]
            scores = self.scores.rescore(unlabelled, scorers, weights, scored_classes, fixed_primary, len(rows))
        if self.is_ranking and (scorers or suggestions.is_present.any()):
            priorities = -scores.margins[unlabelled].sum(axis=1)
            if suggestions.is_present.any():  # The model has them as features, and takes over as positives arrive.
                priorities += _compute_suggested_logits(suggestions)[unlabelled] / (1 + np.sum(labels == POSITIVE))
            # Randomly sampled rows lie among the unlabelled ones in the ranking, and the other labelled rows above.
            spacing = 1 + sampled_count / max(len(unlabelled), 1)
            scores.ranks[unlabelled] = max(len(rows) - sampled_count, 0) + spacing * rankdata(-priorities)
        self.scores, self.training_size, self.class_count = scores, len(rows), len(classes)
        self.has_model = bool(scorers)

    def calibrate(self, labels: np.ndarray, suggestions: Suggestions) -> Calibration:
        if self.is_ranking:
            positive = calibrate_ranks(self.scores, labels)
            return Calibration(1 - positive, positive, np.ones(2))
        class_count = max(labels.max(), suggestions.labels.max(), 1) + 1
        return calibrate_labels(self.scores, labels, suggestions, class_count, self.has_model)

    def compute_confidences(self, calibration: Calibration) -> np.ndarray:
        """Return the probability that each prediction is correct."""
        if self.is_ranking:
            return calibration.primary
        is_alternative = self.predictions == self.scores.alternative
        other = (1 - calibration.primary - calibration.alternative).clip(0) / 2
        fallback = np.where(is_alternative, calibration.alternative, other)
        confidences = np.where(self.predictions == self.scores.primary, calibration.primary, fallback)
        return confidences * (self.predictions != NO_LABEL)

    def update_predictions(self, calibration: Calibration, rows: np.ndarray, min_gains: np.ndarray | float) -> None:
        """Switch each of `rows` to its likelier candidate if that gains at least `min_gains` in probability."""
        if self.is_ranking:
            return
        candidates = np.where(
            calibration.alternative > calibration.primary, self.scores.alternative, self.scores.primary
        )[rows]
        gains = (np.maximum(calibration.primary, calibration.alternative) - self.compute_confidences(calibration))[rows]
        self.predictions[rows] = np.where(
            (gains >= min_gains) & (candidates != NO_LABEL), candidates, self.predictions[rows]
        )


def _can_improve_suggestions(features: PoolFeatures, suggestions: Suggestions, label_count: int) -> bool:
    """Tell whether a model is worth its time. It needs a few labels per class, and text if classes are many."""
    if not suggestions.is_present.all():
        return True
    class_count = np.count_nonzero(np.bincount(suggestions.labels))
    is_informative = features.terms.nnz or (features.dense.size and class_count <= _MAX_CLASSES_BESIDE_SUGGESTIONS)
    return bool(is_informative and label_count >= _MIN_LABELS_PER_SUGGESTED_CLASS * class_count)


def _compute_suggested_logits(suggestions: Suggestions) -> np.ndarray:
    """Return the logit of the positive class according to binary suggestions, or 0 where there is none."""
    return np.where(suggestions.labels == POSITIVE, 1, -1) * suggestions.features[:, 0] * suggestions.is_present


def _append_suggestions(features: PoolFeatures, suggestions: Suggestions) -> PoolFeatures:
    """Add a column per suggested class, so that the model learns where the suggestions are wrong."""
    classes = np.unique(suggestions.labels[suggestions.is_present])
    if not 0 < len(classes) <= _MAX_CLASSES_BESIDE_SUGGESTIONS:
        return features
    strengths = 0.5 + suggestions.features[:, :1].clip(0, 4) / 4
    columns = (suggestions.labels[:, None] == classes) * strengths
    return replace(features, dense=np.hstack([features.dense, columns], dtype=np.float32))
