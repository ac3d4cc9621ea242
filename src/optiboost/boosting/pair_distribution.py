"""Weights on (row, incorrect class) pairs, for hypotheses too simple to reach 50% accuracy on many classes.

An outcome is 1[h = y] − 1[h = the incorrect class].
"""

import numpy as np

from optiboost.boosting.distribution import Distribution, flatten_per_voter
from optiboost.boosting.pair_kernels import add_rewards_by_leaf, fill_class_rewards, reweight_pairs
from optiboost.boosting.row_kernels import cap_weights

_MAX_DRIFT = 100.0
_SMOOTHING = 0.02  # relative to a class's weight fraction. It keeps a step finite when no outcome is negative.


def _is_label_array(outcomes: np.ndarray) -> bool:
    return outcomes.dtype.kind != "f"


class PairDistribution(Distribution):
    """Weights of shape voters × classes × rows.

    A hypothesis that outputs labels changes few pairs, so its labels represent its outcomes and only those pairs are
    updated. The row sums are updated incrementally, and the weights are normalised only when their total has drifted
    by a factor of `_MAX_DRIFT`.
    """

    def __init__(self, priors: np.ndarray, labels: np.ndarray, n_classes: int, floor: float, cap: float | None) -> None:
        super().__init__(priors, labels, n_classes, floor * n_classes)
        self._floor = floor
        self._n_classes = n_classes
        self._rows = np.arange(len(labels))
        self._row_sums = priors
        self._decided_fractions = np.ones(len(priors))  # the fraction of the weight on which the last outcome was not 0
        weights = np.repeat(priors[:, None] / (n_classes - 1), n_classes, axis=1)
        weights[:, labels, self._rows] = 0.0
        self._init_weights(weights, cap)

    def compute_effective_sizes(self) -> np.ndarray:
        return super().compute_effective_sizes() * (self._n_classes - 1)

    def _get_max_row_weights(self) -> np.ndarray:
        return self._weights.max(axis=1) * (self._n_classes - 1)

    def draw_classes(self, voter: int, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Sample classes by the weight of their rows. Always taking the largest would leave the others unlearned."""
        weights = np.bincount(self._labels, self._row_sums[voter], self._n_classes)
        priorities = weights / rng.exponential(size=self._n_classes)
        return np.sort(np.argsort(-priorities, kind="stable")[:n_draws])

    def find_best_labels(self, voter: int, leaves: np.ndarray, n_leaves: int) -> np.ndarray:
        """Return the class with the maximum reward in each leaf, given each row's leaf."""
        leaf_rewards = np.zeros((self._n_classes, n_leaves))
        add_rewards_by_leaf(self.current[voter], self._row_sums[voter], self._labels, leaves, leaf_rewards)
        return leaf_rewards.argmax(axis=0)

    def get_voter_weights(self, voter: int, classes: np.ndarray | None = None) -> np.ndarray:
        """Return the reward for predicting each class (rows × classes). Maximising the reward maximises the edge."""
        classes = np.arange(self._n_classes) if classes is None else classes
        class_rewards = np.empty((len(self._labels), len(classes)))
        fill_class_rewards(self.current[voter], self._row_sums[voter], self._labels, classes, class_rewards)
        return class_rewards

    def compute_outcomes(self, predictions: np.ndarray) -> np.ndarray:
        if predictions.ndim == 2:
            return predictions
        true_class_scores = predictions[:, self._rows, self._labels][:, None]
        return flatten_per_voter(np.ascontiguousarray(true_class_scores - predictions.transpose(0, 2, 1)))

    def compute_errors(self, outcomes: np.ndarray) -> np.ndarray:
        if not _is_label_array(outcomes):
            return super().compute_errors(outcomes)
        indices = outcomes * np.intp(len(self._rows)) + self._rows
        predicted_weights = np.array([pairs.take(index) for pairs, index in zip(self.current, indices, strict=True)])
        is_misclassified = outcomes != self._labels
        totals = self._row_sums.sum(axis=1)
        self._decided_fractions = np.where(is_misclassified, predicted_weights, self._row_sums).sum(axis=1) / totals
        return ((self._row_sums + predicted_weights) * is_misclassified).sum(axis=1) / (2 * totals)

    def compute_decided_errors(self, errors: np.ndarray) -> np.ndarray:
        """A stump predicts two classes, so most outcomes are 0. A step from its overall edge would be far too small."""
        edges = 1.0 - 2.0 * errors
        decided_fractions = np.maximum(self._decided_fractions, edges) + _SMOOTHING / self._n_classes
        return np.where(self._decided_fractions < 1.0, 0.5 - 0.5 * edges / decided_fractions, errors)

    def update(self, outcomes: np.ndarray, steps: np.ndarray, errors: np.ndarray) -> None:
        if not _is_label_array(outcomes):
            super().update(outcomes, steps, errors)
            self._row_sums = self.current.sum(axis=1)
            return
        for voter in np.flatnonzero(steps).tolist():
            sums = self._row_sums[voter]
            reweight_pairs(self._weights[voter], sums, self._labels, outcomes[voter], steps[voter], self._floor)
            if self._limits is not None or not 1 / _MAX_DRIFT < sums.sum() < _MAX_DRIFT:
                self._normalise(voter)

    def _normalise(self, voter: int) -> None:
        voter_slice = slice(voter, voter + 1)
        total = self._weights[voter].sum()
        self._weights[voter_slice] /= total
        self._log_normalisers[voter_slice] += np.log(total)
        if self._limits is not None:
            cap_weights(
                flatten_per_voter(self._weights[voter_slice]),
                self._limits[voter_slice],
                flatten_per_voter(self.current[voter_slice]),
            )
        self.current[voter].sum(axis=0, out=self._row_sums[voter])
