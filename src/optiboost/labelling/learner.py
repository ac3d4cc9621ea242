"""The active learner."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from optiboost.bounds.certificate import Certificate
from optiboost.data.labels import check_index_alignment, reject_unlabelled_markers
from optiboost.estimators.optimal import OptimalBoostClassifier
from optiboost.labelling.figures import ErrorEstimate, Gain, estimate_error
from optiboost.labelling.models import SingleClassPredictor
from optiboost.labelling.query_strategy import QueryStrategy, select_query_batch
from optiboost.labelling.round import LabellingRound
from optiboost.runtime.pickling import StablePickleMixin
from optiboost.runtime.validation import ParameterError, validate_parameter

_ROUND_STATE_KEY = "_current"


class ActiveLearner(StablePickleMixin, ClassifierMixin, BaseEstimator):
    """Select the rows of a pool to label, and bound the error of the resulting model.

    Most rows of a batch are those with the most uncertain predictions. The others are validation samples
    (*checks*), taken in random order from a holdout set (the *reserve*) that the query strategy never reads. All
    error estimates use the checks only. `fit` keeps no state between calls: the same pool, labels and parameters
    always give the same results.

    A pickle of the learner resumes the job, so it contains the whole pool, its labels and its groups. To deploy or
    share the model, save or pickle `model_`, which contains no rows if it is one of optiboost's classifiers.

    Parameters
    ----------
    estimator : classifier or None, default=None
        Any scikit-learn classifier with `predict_proba`. None is `OptimalBoostClassifier()`.
    budget : int or None, default=None
        The planned total number of labels, checks included. Set it before labelling starts. The certificate is
        then much tighter at that total, and somewhat looser at other totals.
    random_state : int, default=0
        Determines the holdout set, so it must be the same in every round, as must the pool's rows and their
        order. It also seeds an estimator whose `random_state` is None.
    check_share : float in [0, 0.5], default=0.2
        The fraction of the labels that are checks. It must be the same in every round. 0 disables error estimates.
    query_strategy : callable or None, default=None
        `query_strategy(model, X, n_rows, rng)` returns `n_rows` distinct indices into `X`, a random sample of up to
        50,000 unlabelled rows. `model` is None until two classes have labels. Neither depends on the holdout set,
        so the certificate holds for any function of these arguments. None selects diverse rows of low margin.

    Attributes
    ----------
    model_ : classifier
        The fitted model, to save, explain or export. It exists once two classes have labels. If it is one of
        optiboost's classifiers, its `certificate` is the learner's, also after saving and loading. It has no
        out-of-bag estimates, since its training rows are not a random sample.
    classes_ : ndarray
        The classes in the training rows.
    reserve_ : ndarray of int
        The indices of the holdout rows, in the order in which they become checks.
    checks_ : ndarray of int
        The prefix of `reserve_` that currently serves as checks. Do not disclose it to the labeller.
    training_rows_ : ndarray of int
        The indices of the training rows. A labelled holdout row is excluded until it becomes a check.

    Examples
    --------
    >>> import numpy as np
    >>> from optiboost import ActiveLearner
    >>> X = np.random.default_rng(0).normal(size=(2000, 2))
    >>> y_true = X[:, 0] > X[:, 1]
    >>> y = np.full(len(X), np.nan)
    >>> learner = ActiveLearner(budget=150).fit(X, y)
    >>> for _ in range(3):
    ...     rows = learner.suggest(50)
    ...     y[rows] = y_true[rows]
    ...     learner = learner.fit(X, y)
    >>> learner.certificate(0.05).bound < 0.25
    True
    """

    # With scikit-learn's metadata routing, a search or a pipeline passes `groups` on without `set_fit_request`.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        estimator: ClassifierMixin | None = None,
        budget: int | None = None,
        random_state: int = 0,
        *,
        check_share: float = 0.2,
        query_strategy: QueryStrategy | None = None,
    ) -> None:
        self.estimator = estimator
        self.budget = budget
        self.random_state = random_state
        self.check_share = check_share
        self.query_strategy = query_strategy

    def fit(self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Fit the model to the current labels.

        Parameters
        ----------
        X : table
            The full pool, in any container that the estimator accepts. It is not copied, so do not modify it.
        y : array-like of shape (n_rows,) or None, default=None
            The labels, with NaN, None or "" for unlabelled rows. None means that all rows are unlabelled.
        groups : array-like of shape (n_rows,) or None, default=None
            The group of each row, such as a patient. The holdout set then consists of entire groups, with one
            random row of each as a check. Pass the same groups in every round.

        Returns
        -------
        self : ActiveLearner
            If `fit` raises, the state of the previous round is unchanged.
        """
        validate_parameter("budget", self.budget, None, minimum=1)
        validate_parameter("check_share", self.check_share, interval="[0, 0.5]")
        validate_parameter("random_state", self.random_state, minimum=0)
        if not (self.query_strategy is None or callable(self.query_strategy)):
            raise ParameterError(
                f"The 'query_strategy' parameter must be None or a callable. Got {self.query_strategy!r} instead."
            )
        seed = int(self.random_state)
        if seed >= 2**32:
            raise ParameterError(f"The 'random_state' parameter must be below 2**32. Got {seed} instead.")
        reject_unlabelled_markers(y)
        check_index_alignment(X, y=y, groups=groups)
        current_round = LabellingRound.from_pool(
            X, y, groups, self._make_seeded_estimator(), self.budget, float(self.check_share), seed
        )
        _ = current_round.query_model  # Fit eagerly, so that invalid labels or parameters raise here.
        self._current_round = current_round
        return self

    def suggest(self, n_rows: int = 50, skipped: ArrayLike = ()) -> np.ndarray:
        """Return the next batch of rows to label: queried rows and checks, shuffled together.

        Parameters
        ----------
        n_rows : int, default=50
            The batch size. Fewer rows are returned only when the pool is exhausted.
        skipped : array-like of int, or a mask, default=()
            All previously suggested rows that remain unlabelled. They are not suggested again.

        Returns
        -------
        rows : ndarray of int
            Distinct indices of unlabelled rows of the pool.
        """
        validate_parameter("n_rows", n_rows, minimum=0)
        current_round = self._round
        holdout = current_round.holdout
        is_available = ~current_round.is_labelled & ~self._to_row_mask(skipped, "skipped")
        n_queried = holdout.count_batch_queries(n_rows, len(current_round.queried_rows), is_available)
        candidates = holdout.candidate_indices[is_available[holdout.candidate_indices]]
        rng = np.random.default_rng([current_round.seed, len(current_round.queried_rows)])
        query_model = None if isinstance(current_round.query_model, SingleClassPredictor) else current_round.query_model
        queried = select_query_batch(
            current_round.pool, query_model, current_round.queried_rows, candidates, n_queried, rng, self.query_strategy
        )
        validation_rows = holdout.indices[is_available[holdout.indices]][: n_rows - n_queried]
        return rng.permutation(np.concatenate([queried, validation_rows]))

    def n_rows_until(self, n_labels: int, skipped: ArrayLike = ()) -> int:
        """Count the rows that must still be labelled to reach a total, such as the budget.

        A skipped check counts toward the total. A holdout row that is not yet a check does not.

        Parameters
        ----------
        n_labels : int
            The total, checks included.
        skipped : array-like of int, or a mask, default=()
            As for `suggest`.

        Returns
        -------
        n_rows : int
            0 if the total has been reached.
        """
        validate_parameter("n_labels", n_labels, minimum=0)
        current_round = self._round
        holdout = current_round.holdout
        is_available = ~current_round.is_labelled & ~self._to_row_mask(skipped, "skipped")
        n_queried = holdout.count_budget_queries(n_labels)
        n_pending_validation = is_available[holdout.indices[: holdout.count_validation_samples(n_queried)]].sum()
        return max(0, n_queried - len(current_round.queried_rows)) + int(n_pending_validation)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each row.

        Parameters
        ----------
        X : table
            Rows with the pool's columns.

        Returns
        -------
        labels : ndarray of shape (n_rows,)
            The final model's predictions.
        """
        return self._predictor.predict(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict class probabilities. optiboost's classifiers calibrate them on out-of-bag rows.

        Parameters
        ----------
        X : table
            Rows with the pool's columns.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        return self._predictor.predict_proba(X)

    def certificate(self, delta: float = 0.05) -> Certificate:
        """Compute an upper bound on the model's error on new rows that holds in all rounds simultaneously.

        It therefore remains valid if you read it after every batch and stop when it is low enough.

        Parameters
        ----------
        delta : float in (0, 1), default=0.05
            The probability that the bound fails in at least one round.

        Returns
        -------
        certificate : Certificate
            Its `bound` is None until a check has a label.
        """
        validate_parameter("delta", delta, interval="(0, 1)")
        evidence = self._round.validation_evidence
        if evidence is None:
            return Certificate(None, delta, "no check has a label yet")
        return evidence.compute_certificate(delta)

    def error_estimate(self, delta: float = 0.05) -> ErrorEstimate:
        """Estimate the error, with a confidence interval, from a model that was not trained on the checks.

        The estimate is valid for this round only. To decide when to stop, use `certificate`.

        Parameters
        ----------
        delta : float in (0, 1), default=0.05
            The interval has confidence 1 − `delta`.

        Returns
        -------
        estimate : ErrorEstimate
            With `error`, `low` and `high`, and the underlying counts.
        """
        validate_parameter("delta", delta, interval="(0, 1)")
        estimates = [estimate_error(counts, delta) for counts in self._round.validation_counts]
        return max(estimates, key=lambda estimate: estimate.high)

    def gain(self, recent: ArrayLike) -> Gain | None:
        """Measure the effect of some labels, such as the last batches, by fitting one more model without them.

        Parameters
        ----------
        recent : array-like of int, or a mask
            The rows whose labels are evaluated.

        Returns
        -------
        gain : Gain or None
            None if no check has a label, or if `recent` contains none or all of the queried rows.
        """
        return self._round.compute_gain(self._to_row_mask(recent, "recent"))

    @property
    def model_(self) -> Any:
        if isinstance(self._predictor, SingleClassPredictor):
            (label,) = self.classes_.tolist()
            raise NotFittedError(f"There is no model yet, since every label in the training rows is {label!r}.")
        return self._round.certified_model

    @property
    def classes_(self) -> np.ndarray:
        return self._predictor.classes_

    @property
    def reserve_(self) -> np.ndarray:
        return self._round.holdout.indices.copy()

    @property
    def checks_(self) -> np.ndarray:
        return self._round.validation_rows.copy()

    @property
    def training_rows_(self) -> np.ndarray:
        return np.sort(self._round.training_rows)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__():
            state[_ROUND_STATE_KEY] = state.pop("_current_round").to_state()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if _ROUND_STATE_KEY in state:
            state["_current_round"] = LabellingRound.from_state(state.pop(_ROUND_STATE_KEY))
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        estimator = OptimalBoostClassifier() if self.estimator is None else self.estimator
        if hasattr(estimator, "__sklearn_tags__"):
            tags.input_tags = estimator.__sklearn_tags__().input_tags
        tags.target_tags.required = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_current_round" in vars(self)

    @property
    def _round(self) -> LabellingRound:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This ActiveLearner instance is not fitted yet. Call 'fit' with the pool first.")
        return self._current_round

    @property
    def _predictor(self) -> Any:
        if self._round.query_model is None:
            raise NotFittedError("There is no model yet. Label the rows that 'suggest' returns, and call 'fit' again.")
        return self._round.model

    def _make_seeded_estimator(self) -> ClassifierMixin:
        estimator = OptimalBoostClassifier() if self.estimator is None else self.estimator
        if not all(hasattr(estimator, method) for method in ("get_params", "fit", "predict_proba")):
            raise ParameterError(
                "The 'estimator' parameter must be None or a classifier with predict_proba, such as "
                f"OptimalBoostClassifier(Tree()). Got {estimator!r} instead."
            )
        seeds = {
            name: self.random_state
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        }
        return clone(estimator).set_params(**seeds)

    def _to_row_mask(self, rows: ArrayLike, name: str) -> np.ndarray:
        n_rows = self._round.pool.n_rows
        row_array = np.asarray(list(rows) if isinstance(rows, set | frozenset) else rows)
        if row_array.dtype == bool and row_array.shape == (n_rows,):
            return row_array
        if row_array.size and (row_array.dtype.kind not in "iu" or row_array.min() < 0 or row_array.max() >= n_rows):
            raise ValueError(f"{name} must be indices from 0 to {n_rows - 1:,}, or a mask of {n_rows:,} booleans.")
        mask = np.zeros(n_rows, bool)
        mask[row_array.astype(int)] = True
        return mask
