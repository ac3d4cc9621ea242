"""A view of one voter of a fitted model."""

from dataclasses import dataclass

import numpy as np

from optiboost.estimators.types import TableLike
from optiboost.model.ensemble import BoostingHistory, StopReason
from optiboost.model.fitted import FittedModel


@dataclass(frozen=True, repr=False, eq=False)
class Voter:
    """One boosted voter, from a model's `voters_`. Where weak learners are mixed, it is a weighted mean of them.

    Attributes
    ----------
    number : int
        Its index in `voters_`.

    Examples
    --------
    >>> from optiboost import AdaBoostStarClassifier
    >>> (voter,) = AdaBoostStarClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1]).voters_
    >>> voter
    Voter(0: 1 hypotheses, min_margin=1, stop_reason='perfect')
    """

    _model: FittedModel
    number: int

    @property
    def runs(self) -> list[tuple[float, BoostingHistory]]:
        """The mixture weight and boosting history of each weak learner whose mixture weight is not zero.

        A history has `edges`, `weights`, `min_margin` and `stop_reason`.
        """
        ensemble = self._model.ensemble
        pairs = zip(ensemble.mixture_weights[:, self.number].tolist(), ensemble.boosted_learners, strict=True)
        return [(mixture_weight, learner.histories[self.number]) for mixture_weight, learner in pairs if mixture_weight]

    @property
    def rows(self) -> np.ndarray:
        """The voter's rows, as sorted indices into the X given to `fit`. A bootstrap repeats some."""
        ensemble = self._model.ensemble
        order = ensemble.row_order.shuffle_rows()
        (counts,) = ensemble.plan.count_occurrences(
            np.array([self.number]), order.get_unit_indices(range(order.n_units))
        )
        return np.sort(order.rows.repeat(counts)).astype(np.intp)

    @property
    def edges(self) -> np.ndarray:
        """Each hypothesis's edge: 1 − 2 × its weighted error."""
        return np.concatenate([history.edges for _, history in self.runs])

    @property
    def weights(self) -> np.ndarray:
        """Each hypothesis's weight, as in Algorithm A.1, not normalised."""
        return np.concatenate([history.weights for _, history in self.runs])

    @property
    def min_margin(self) -> float:
        """The minimum margin on its training rows. For a mixture, or deep trees on several classes, a lower bound."""
        return sum(mixture_weight * history.min_margin for mixture_weight, history in self.runs)

    @property
    def stop_reason(self) -> StopReason:
        """Why boosting stopped. In a mixture, it is the reason of the learner with the largest mixture weight.

        - "max_rounds": it used all its rounds.
        - "margin_reached": every margin reached `gamma / 2`.
        - "perfect": a hypothesis classified every row correctly. In the margin boosters it alone is the voter.
        - "no_edge": the weak learner did no better than random guessing. With no hypothesis, a voter's scores are its
          class proportions.
        """
        return max(self.runs, key=lambda pair: pair[0])[1].stop_reason

    def _predict_with_scores(self, X: TableLike) -> tuple[np.ndarray, np.ndarray]:
        single_voter = self._model.ensemble.voters.select(np.array([self.number]))
        return single_voter.predict_with_scores(self._model.encoder.transform(X))

    def scores(self, X: TableLike) -> np.ndarray:
        """The fraction of the voter's weight that goes to each class.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._predict_with_scores(X)[1][:, : len(self._model.classes)]

    def predict(self, X: TableLike) -> np.ndarray:
        """The class with the largest score. A tie goes to the first class.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._model.classes[self._predict_with_scores(X)[0]]

    def __repr__(self) -> str:
        return (
            f"Voter({self.number}: {len(self.weights)} hypotheses, min_margin={self.min_margin:.4g}, "
            f"stop_reason={self.stop_reason!r})"
        )
