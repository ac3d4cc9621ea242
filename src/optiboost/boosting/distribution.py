"""The boosting distribution D for a batch of voters.

Weights are on rows, or on (row, incorrect class) pairs. An outcome is a hypothesis's result on one of them: +1 if
correct, −1 if incorrect, and in between for a hypothesis that outputs class probabilities.
"""

from abc import ABC, abstractmethod

import numpy as np

from optiboost.boosting.row_kernels import cap_weights, compute_weighted_errors, fill_outcomes, update_weights

_MIN_PRIOR = 1e-100  # Lets the smallest initial weight decrease before it reaches the floor.


def flatten_per_voter(weights: np.ndarray) -> np.ndarray:
    """Return a two-dimensional view with one row per voter."""
    return weights.reshape(len(weights), -1)


def _compute_class_fractions(priors: np.ndarray, labels: np.ndarray, n_classes: int) -> np.ndarray:
    starts = np.searchsorted(labels, np.arange(1, n_classes, dtype=np.int16))
    totals = np.column_stack([rows.sum(axis=1) for rows in np.split(priors, starts, axis=1)])
    return totals / totals.sum(axis=1, keepdims=True)


class Distribution(ABC):
    current: np.ndarray  # the weak learner's input: `_weights`, capped if there is a cap
    _weights: np.ndarray
    _limits: np.ndarray | None

    def __init__(self, priors: np.ndarray, labels: np.ndarray, n_classes: int, min_row_weight: float) -> None:
        """Normalise the initial weights, `priors` (voters × rows), in place. The labels are sorted."""
        self.class_fractions = _compute_class_fractions(priors, labels, n_classes)
        self._labels = labels
        self._floor = min_row_weight
        self._log_normalisers = np.zeros(len(priors))
        is_present = priors > 0
        priors /= priors.sum(axis=1, keepdims=True)
        self._min_priors = np.where(is_present, priors, 1.0).min(axis=1)
        self._priors = None  # Stored only if non-uniform, since they use as much memory as the weights.
        if (priors.max(axis=1) > self._min_priors).any():
            np.maximum(priors, max(min_row_weight, _MIN_PRIOR), out=priors, where=is_present)
            self._priors = np.where(is_present, priors, 1.0)
            self._min_priors = self._priors.min(axis=1)

    def _init_weights(self, weights: np.ndarray, cap: float | None) -> None:
        """Set the initial weights. No weight may exceed `cap` times its initial value."""
        self._weights = weights
        self._limits = None if cap is None else cap * flatten_per_voter(weights)
        self.current = weights if cap is None else weights.copy()

    @abstractmethod
    def get_voter_weights(self, voter: int) -> np.ndarray:
        """Return the weights that are passed to the weak learner for `voter`."""

    @abstractmethod
    def compute_outcomes(self, predictions: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _get_max_row_weights(self) -> np.ndarray:
        """Return each row's weight, or the maximum over its pairs, on the scale of its prior."""

    def compute_effective_sizes(self) -> np.ndarray:
        """Return the m of the round bounds, which is 1 / (the minimum initial weight)."""
        return 1.0 / self._min_priors

    def compute_errors(self, outcomes: np.ndarray) -> np.ndarray:
        errors = np.empty(len(outcomes))
        compute_weighted_errors(flatten_per_voter(self.current), outcomes, errors)
        return errors

    def compute_decided_errors(self, errors: np.ndarray) -> np.ndarray:
        """Return the latest `errors` as fractions of the weight whose outcome was not 0."""
        return errors

    def update(self, outcomes: np.ndarray, steps: np.ndarray, errors: np.ndarray) -> None:
        update_weights(flatten_per_voter(self._weights), outcomes, steps, errors, self._floor, self._log_normalisers)
        if self._limits is not None:
            cap_weights(flatten_per_voter(self._weights), self._limits, flatten_per_voter(self.current))

    def compute_min_margin_sums(self) -> np.ndarray:
        """Return each voter's minimum Σ step·outcome.

        It is derived from the maximum ratio of weight to prior, since D(i) = prior(i)·exp(−Σ step·outcome) / ΠZ. A row
        that was clipped to the floor can only make it an underestimate.
        """
        if self._priors is None:
            max_weight_ratio = self._get_max_row_weights().max(axis=1) / self._min_priors
        else:
            max_weight_ratio = (self._get_max_row_weights() / self._priors).max(axis=1)
        return -np.log(max_weight_ratio) - self._log_normalisers


class RowDistribution(Distribution):
    """Weights on rows, as in the paper, of shape voters × rows."""

    def __init__(self, priors: np.ndarray, labels: np.ndarray, n_classes: int, floor: float, cap: float | None) -> None:
        super().__init__(priors, labels, n_classes, floor)
        self._init_weights(priors, cap)

    def get_voter_weights(self, voter: int) -> np.ndarray:
        return self.current[voter]

    def compute_outcomes(self, predictions: np.ndarray) -> np.ndarray:
        if predictions.ndim == 3:
            true_class_scores = predictions[:, np.arange(len(self._labels)), self._labels]
            return np.ascontiguousarray(2.0 * true_class_scores - 1.0)
        outcomes = np.empty(predictions.shape, np.int8)
        fill_outcomes(predictions, self._labels, outcomes)
        return outcomes

    def _get_max_row_weights(self) -> np.ndarray:
        return self._weights
