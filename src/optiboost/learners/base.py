"""The interface between the boosting loop and a weak learner.

A user-defined learner only implements `WeakLearner`. The other classes are the batched interface, which the built-in
learners implement directly and `optiboost.learners.custom.learner` adapts all other learners to.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn.base import BaseEstimator

from optiboost.data.table import Table
from optiboost.learners.hypotheses import Hypotheses
from optiboost.learners.sample import TrainingSample
from optiboost.runtime.pickling import StablePickleMixin


class Weights(Protocol):
    current: np.ndarray  # voters × rows

    def get_voter_weights(self, voter: int) -> np.ndarray:
        """Return the weight of each row for `voter`."""


class PairWeights(Protocol):
    """Weights on (row, incorrect class) pairs, used when `Batch.uses_pair_weights` is set."""

    def get_voter_weights(self, voter: int, classes: np.ndarray | None = None) -> np.ndarray:
        """Return the reward for predicting each class, as rows × classes. The maximum reward gives the largest edge."""

    def draw_classes(self, voter: int, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Sample classes in proportion to the total weight of their rows."""

    def find_best_labels(self, voter: int, leaves: np.ndarray, n_leaves: int) -> np.ndarray:
        """Return the class with the highest reward in each leaf. `leaves` holds the leaf index of each row."""


class WeakLearner(Protocol):
    """The protocol for a user-defined weak learner: a `learn` method. Inheriting from this class is optional.

    Examples
    --------
    This learner predicts the sign of one column.

    >>> import numpy as np
    >>> from types import SimpleNamespace
    >>> from optiboost import AdaBoostStarClassifier
    >>> class BestColumn:
    ...     def learn(self, X, y, weights, rng):
    ...         column = np.argmax((weights * y) @ np.sign(X))
    ...         return SimpleNamespace(predict=lambda X: np.sign(X[:, column]))
    >>> X = [[1, 1, -1], [1, -1, 1], [-1, 1, 1], [-1, -1, -1]]
    >>> AdaBoostStarClassifier(BestColumn()).fit(X, ["yes", "yes", "yes", "no"]).predict(X).tolist()
    ['yes', 'yes', 'yes', 'no']
    """

    def learn(self, X: Any, y: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> Any:
        """Fit a hypothesis with a large edge. It must not modify `X` or the learner, which threads share.

        Parameters
        ----------
        X : ndarray or sparse matrix of shape (n_rows, n_columns)
            The training rows of one voter, numerically encoded.
        y : ndarray of shape (n_rows,)
            With two classes, ±1. With more, the index of each label in `classes_`.
        weights : ndarray of shape (n_rows,)
            This round's weights, which sum to 1.
        rng : numpy.random.Generator
            The voter's random number generator.

        Returns
        -------
        hypothesis
            An object whose `predict(X)` returns labels in the encoding of `y`.
        """


@dataclass(frozen=True)
class Batch:
    """Voters of one voter group that are boosted in lockstep."""

    sample: TrainingSample
    membership_mask: np.ndarray  # voters × rows: whether the voter trains on the row
    seeds: np.ndarray  # one per voter
    voter_group_seed: tuple[int, ...]
    uses_pair_weights: bool  # whether weights are on (row, incorrect class) pairs
    is_single_voter: bool  # whether the model has exactly one voter
    stores_class_weights: bool  # whether trees store the weight of each class in each node


class HypothesisSearch(ABC):
    """The state of a weak learner on one batch, including the hypotheses of all previous rounds."""

    @abstractmethod
    def fit_round(self, weights: Weights, voters: np.ndarray) -> np.ndarray:
        """Fit one hypothesis for each of `voters`, and return the predictions of the entire batch.

        If `Batch.uses_pair_weights` is set, `weights` is a `PairWeights`. Predictions are int16 labels (voters × rows)
        or class probabilities (voters × rows × classes). Only the entries for the training rows of `voters` are read.
        """

    @abstractmethod
    def get_hypotheses(self, voters: np.ndarray, rounds: np.ndarray) -> Hypotheses:
        """Return the hypotheses fitted for `voters` in `rounds`, sorted by voter."""

    def close(self) -> None:  # noqa: B027
        """Release any threads."""


class Learner(StablePickleMixin, BaseEstimator, ABC):
    lanes = 1  # Number of voters that can be boosted for the cost of one.
    uses_spare_threads = False  # Whether several threads can fit one hypothesis.
    shares_work = False  # Whether a batch has a large fixed cost, so that batches should be few and scheduled first.

    @abstractmethod
    def start(self, batch: Batch) -> HypothesisSearch: ...

    def check(self, table: Table, n_classes: int) -> None:
        """Raise an error if a parameter is out of range or incompatible with the data."""

    def batch_size(self, table: Table, n_rows: int, n_classes: int) -> int:
        """Return the number of voters to boost in lockstep. It does not affect the fitted model."""
        return 1

    def needs_pairs(self, n_classes: int) -> bool:
        """Return whether the hypotheses are too simple to reach a weighted accuracy of 1/2 with `n_classes` classes."""
        return False

    def default_rounds(self, n_classes: int) -> int:
        """Return the number of rounds for `n_estimators="auto"` when `gamma` is not set."""
        return min(50 * n_classes, 500) if self.needs_pairs(n_classes) else 100

    def hypothesis_bytes(self, n_rows: int, n_classes: int) -> int:
        """Estimate the size of one hypothesis, which is used to reject a model that would not fit in memory."""
        return 1000
