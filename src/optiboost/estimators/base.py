"""The base class of the three classifiers: their common parameters, fitted attributes and methods."""

import math
import warnings
from abc import ABC
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_random_state

from optiboost.bounds.certificate import Certificate
from optiboost.bounds.evidence import Evidence
from optiboost.data.labels import check_index_alignment, lookup_class_indices
from optiboost.data.schema import Schema
from optiboost.data.table import Table
from optiboost.data.weights import check_sample_weight
from optiboost.estimators.saving import FittedStateMixin
from optiboost.estimators.types import Auto, ClassWeight, Columns, RandomState, TableLike, Verbose
from optiboost.estimators.voter import Voter
from optiboost.leakage.distribution_summary import DistributionSummary
from optiboost.learners.base import Learner
from optiboost.model.certification import compute_certificate_from_rows
from optiboost.model.compression import COMPRESSION_METHODS, compress_model, iter_candidate_sizes
from optiboost.model.fitted import CompressionReport
from optiboost.model.vote import VotingRule, compute_margins
from optiboost.runtime.validation import ParameterError, validate_parameter

if TYPE_CHECKING:
    from onnx import ModelProto

    from optiboost.model.explain import Explanation


class BoostingClassifier(FittedStateMixin, ClassifierMixin, BaseEstimator, ABC):
    categorical_features: Columns
    class_weight: ClassWeight
    n_jobs: int | None
    random_state: RandomState
    verbose: Verbose

    def _check_parameters(self) -> None:
        """Validate the parameters that do not depend on the data. Subclasses extend this."""
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs != 0):
            raise ParameterError(
                f"The 'n_jobs' parameter must be None or an integer other than 0. Got {self.n_jobs!r}."
            )
        validate_parameter("verbose", self.verbose, "auto", True, False, minimum=0)
        random_state = self.random_state
        is_seed = isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32
        if not (is_seed or isinstance(random_state, np.random.Generator | np.random.RandomState | None)):
            raise ParameterError(
                f"The 'random_state' parameter must be None, a generator or an integer in [0, "
                f"2**32). Got {random_state!r}."
            )

    def _resolve_seed(self) -> int:
        random_state = self.random_state
        if isinstance(random_state, np.random.Generator):
            return int(random_state.integers(2**31))
        if random_state is None or isinstance(random_state, np.random.RandomState):
            return int(check_random_state(random_state).randint(2**31 - 1))
        return int(random_state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        estimator = getattr(self, "estimator", None)
        external_tags = [
            learner.__sklearn_tags__().input_tags
            for learner in (estimator if isinstance(estimator, list | tuple) else [estimator])
            if isinstance(learner, BaseEstimator) and not isinstance(learner, Learner)
        ]
        tags.input_tags.allow_nan = all(input_tags.allow_nan for input_tags in external_tags)
        tags.input_tags.sparse = all(input_tags.sparse for input_tags in external_tags)
        tags.input_tags.positive_only = any(input_tags.positive_only for input_tags in external_tags)
        return tags

    def set_params(self, **params: Any) -> Self:
        """Set the parameters of this estimator.

        Parameters
        ----------
        **params : dict
            As in scikit-learn. If `estimator` is a list, `estimator__0__max_depth` is its first learner's `max_depth`.

        Returns
        -------
        self : estimator
        """
        learners = params.get("estimator", getattr(self, "estimator", None))
        if isinstance(learners, list | tuple):
            for key in [key for key in params if key.startswith("estimator__")]:
                index, _, name = key.removeprefix("estimator__").partition("__")
                if not (index.isdecimal() and int(index) < len(learners)):
                    raise ValueError(
                        f"Invalid parameter {key!r}: 'estimator' is a list of {len(learners)} learners, "
                        "so the name must include an index, as in 'estimator__0__max_depth'."
                    )
                # The list and its learners may be shared with other estimators, so they are not modified.
                learners = list(learners)
                value = params.pop(key)
                learners[int(index)] = clone(learners[int(index)]).set_params(**{name: value}) if name else value
                params["estimator"] = learners
        return super().set_params(**params)

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted. The columns of `predict_proba` are in this order."""
        return self._model.classes

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    @property
    def n_features_in_(self) -> int:
        """The number of columns given to `fit`."""
        return self._model.encoder.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns given to `fit`. It exists only if they had names."""
        if self._model.encoder.names is None:
            raise AttributeError("feature_names_in_ is defined only when X has column names that are all text.")
        return np.array(self._model.encoder.names, object)

    @property
    def schema_(self) -> Schema:
        """The type that each column was read as, by name. It prints as a table, and governs every later input."""
        return self._model.encoder.schema

    @property
    def feature_importances_(self) -> np.ndarray:
        """The importance of each column, normalised to sum to 1.

        They are based on the squared SHAP values on synthetic rows; for `AdaBoostClassifier`, on the trees' gain.
        """
        return self._model.importances.copy()

    @property
    def voters_(self) -> list[Voter]:
        """A view of each voter: its rows, edges, weights and scores."""
        return [Voter(self._model, voter_index) for voter_index in range(self._model.ensemble.plan.n_voters)]

    def _collect_aligned_rows(self, X: TableLike, **row_arguments: Any) -> tuple[Any, ...]:
        """Return `X` and `row_arguments` in memory. Raise if their rows are in different orders."""
        check_index_alignment(X, **row_arguments)
        return X, *row_arguments.values()

    def _encode_input(self, X: TableLike) -> Table:
        return self._model.encoder.transform(X, type(self).__name__)

    def _encode_batch(self, X: TableLike) -> Table:
        """Encode rows whose predictions the caller will use. A subclass may check them."""
        return self._encode_input(X)

    def _predict_with_scores(self, X: TableLike) -> tuple[np.ndarray, np.ndarray]:
        return self._model.ensemble.voters.predict_with_scores(self._encode_input(X), self.n_jobs)

    def predict(self, X: TableLike) -> np.ndarray:
        """The majority class of the vote. Ties are broken by the larger mean score, then by the first class.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self.classes_[self._model.ensemble.voters.predict_classes(self._encode_batch(X), self.n_jobs)]

    def decision_function(self, X: TableLike) -> np.ndarray:
        """The log odds of `classes_[1]` or, with more classes, each one's log probability.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
        """
        if self.n_classes_ != 2:
            return self.predict_log_proba(X)
        logits = self._model.compute_logits(
            *self._model.ensemble.voters.predict_with_scores(self._encode_batch(X), self.n_jobs)
        )
        return logits[:, 1] - logits[:, 0]

    def predict_log_proba(self, X: TableLike) -> np.ndarray:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._model.predict_log_proba(self._encode_batch(X), self.n_jobs)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Each class's probability. The largest is always that of the class that `predict` gives.

        After a fit with weights, they describe the reweighted population.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self._model.predict_proba(self._encode_batch(X), self.n_jobs)

    def score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The fraction of rows that are predicted correctly. Labels are normalised, so 1 matches "1".

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.
        y : array-like of shape (n_rows,)
            The true labels.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            The weight of each row.

        Returns
        -------
        float
        """
        X, y, sample_weight = self._collect_aligned_rows(X, y=y, sample_weight=sample_weight)
        predicted_classes = self._model.ensemble.voters.predict_classes(self._encode_input(X), self.n_jobs)
        labels = lookup_class_indices(y, self.classes_, len(predicted_classes))
        return float(
            np.average(predicted_classes == labels, weights=check_sample_weight(sample_weight, len(predicted_classes)))
        )

    def margins(self, X: TableLike, y: ArrayLike) -> np.ndarray:
        """The voters' mean score for the true class, minus that of the best other class: y·f(x) for two.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.
        y : array-like of shape (n_rows,)
            The true labels.

        Returns
        -------
        ndarray of shape (n_rows,)
            Numbers from −1 to 1.
        """
        X, y = self._collect_aligned_rows(X, y=y)
        _, mean_scores = self._predict_with_scores(X)
        labels = lookup_class_indices(y, self.classes_, len(mean_scores))
        if (labels < 0).any():
            raise ValueError(f"Row {labels.argmin()} of y has a label that is not one of {self.classes_.tolist()}.")
        return compute_margins(mean_scores.T, labels)

    def certificate(
        self, delta: float = 0.05, X: TableLike = None, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Certificate:
        """A proven upper bound on the error rate on new rows.

        With no arguments it is computed from the out-of-bag training rows. Unlabelled rows make it tighter.
        Labelled rows that were held out give a bound for any model.

        Parameters
        ----------
        delta : float in (0, 1), default=0.05
            The bound may be false with at most this probability.
        X : table or None, default=None
            New rows from the same population as the training rows.
        y : array-like or None, default=None
            Their labels, if they are known.
        groups : array-like or None, default=None
            Which rows of `X` are related, as in `fit`. No group may contain a training row.

        Returns
        -------
        Certificate
            Its `bound` is None where none can be proved, and its `basis` then says why.

        Raises
        ------
        ValueError
            If `X` is, or includes many of, the training rows, or if many of `groups` were passed to `fit`.

        Warns
        -----
        DriftWarning
            If unlabelled rows differ from the training rows. They then do not tighten the bound.

        Examples
        --------
        >>> from sklearn.datasets import make_moons
        >>> from optiboost import OptimalBoostClassifier
        >>> X, y = make_moons(2400, noise=0.2, random_state=0)
        >>> model = OptimalBoostClassifier(random_state=0).fit(X[:400], y[:400])
        >>> model.certificate(X=X[400:]).bound < model.certificate().bound < 0.25
        True
        """
        validate_parameter("delta", delta, interval="(0, 1)")
        if X is None:
            if y is not None or groups is not None:
                raise ValueError("y and groups describe the rows of X, so X must not be None when either is given.")
            return self._model.evidence.compute_certificate(delta)
        X, y, groups = self._collect_aligned_rows(X, y=y, groups=groups)
        table = self._encode_input(X)
        if groups is None and getattr(self, "independent_rows", False):
            groups = np.arange(len(table))
        return compute_certificate_from_rows(self._model, table, y, groups, delta, self.n_jobs)

    def explain(
        self,
        X: TableLike,
        background: TableLike = None,
        *,
        n_permutations: int = 16,
        max_background: int | None = 100,
        random_state: int = 0,
    ) -> Explanation:
        """Each row's SHAP values: of the mean margin with two classes, and of each class's mean score with more.

        They are exact for trees and sampled for other learners, and always sum to the explained score.

        Parameters
        ----------
        X : table
            The rows to explain.
        background : table or None, default=None
            Reference rows. None uses the model's stored statistics of its training rows.
        n_permutations : int, default=16
            The minimum number of column permutations to sample, for each voter group.
        max_background : int or None, default=100
            A larger background is sampled down to this many rows.
        random_state : int, default=0
            Seeds the permutations and the sample of the background.

        Returns
        -------
        Explanation
            Its `values` are rows × columns, or rows × columns × classes, and add to its `base_values`.

        Examples
        --------
        >>> from optiboost import AdaBoostClassifier
        >>> model = AdaBoostClassifier().fit([[0, 5], [1, 5]], ["no", "yes"])
        >>> model.explain([[1, 5]]).values.tolist()
        [[1.0, 0.0]]
        """
        from optiboost.model.explain import explain_model

        return explain_model(
            self._model,
            self._encode_input(X),
            None if background is None else self._encode_input(background),
            n_permutations=n_permutations,
            max_background=max_background,
            seed=random_state,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )

    def compress(
        self,
        X: TableLike,
        n_estimators: int | Auto = "auto",
        *,
        max_disagreement: float = 0.01,
        method: Literal["auto", "sample", "truncate"] = "auto",
        random_state: int = 0,
    ) -> Self:
        """A copy with fewer hypotheses. Its `compression_` says how often it disagrees with this model on X.

        The copy has no `oob_score_`, and a certificate only from held-out rows other than X.

        Parameters
        ----------
        X : table
            New rows, without labels. Training rows have large margins, so they understate the disagreement.
        n_estimators : int or "auto", default="auto"
            The maximum number of hypotheses per voter and weak learner. "auto" tries increasing sizes, and
            selects the first whose disagreement is at most `max_disagreement`.
        max_disagreement : float in [0, 1], default=0.01
            The fraction of X on which "auto" may change the prediction. X needs 1 / `max_disagreement` rows, or 100
            if that is fewer.
        method : "sample", "truncate" or "auto", default="auto"
            Sample the hypotheses by weight, keep the first rounds, or take whichever disagrees less.
        random_state : int, default=0
            The seed of the sampling.

        Returns
        -------
        estimator
            A fitted copy. This model is not modified.

        Examples
        --------
        >>> from sklearn.datasets import make_moons
        >>> from optiboost import AdaBoostStarClassifier
        >>> X, y = make_moons(600, noise=0.2, random_state=0)
        >>> small = AdaBoostStarClassifier().fit(X[:300], y[:300]).compress(X[300:], 15)
        >>> small.compression_.hypotheses_after <= 15
        True
        """
        validate_parameter("n_estimators", n_estimators, "auto", minimum=1)
        validate_parameter("max_disagreement", max_disagreement, interval="[0, 1]")
        validate_parameter("random_state", random_state, minimum=0)
        validate_parameter("method", method, "auto", *COMPRESSION_METHODS)
        table = self._encode_input(X)
        is_auto_size = isinstance(n_estimators, str)
        if is_auto_size and len(table) < (min_rows := math.ceil(1 / max(max_disagreement, 0.01))):
            raise ValueError(
                f"X has {len(table)} rows, too few to measure max_disagreement={max_disagreement:g}. "
                f"Pass at least {min_rows}, or set n_estimators."
            )
        sizes = iter_candidate_sizes(self._model.ensemble) if is_auto_size else [int(n_estimators)]
        methods = list(COMPRESSION_METHODS) if method == "auto" else [method]
        fitted = compress_model(self._model, table, sizes, methods, max_disagreement, random_state, self.n_jobs)
        if fitted.ensemble.voters.n_hypotheses == self._model.ensemble.voters.n_hypotheses:
            remedy = "Raise max_disagreement" if is_auto_size else "Lower n_estimators"
            warnings.warn(f"Compression kept every hypothesis. {remedy}, or keep the original.", stacklevel=2)
        return self._copy_with_model(fitted)

    @property
    def compression_(self) -> CompressionReport:
        """The compression report. Only a model returned by `compress` has it, and only until it is refitted.

        It has `method`, `n_estimators`, `hypotheses_before`, `hypotheses_after`, `disagreement` and `n_rows`.
        """
        if self._model.compression is None:
            raise AttributeError("Only a model that `compress` returned has compression_.")
        return self._model.compression

    def to_onnx(self) -> ModelProto:
        """The model as ONNX, to serve it without optiboost.

        Returns
        -------
        onnx.ModelProto
            Its outputs are the labels and the probabilities. A model with numeric columns takes one float64 matrix.
            One with text, category or date columns takes an input for each column.

        Raises
        ------
        ValueError
            If a weak learner is not built in.

        Examples
        --------
        >>> from optiboost import AdaBoostClassifier
        >>> model = AdaBoostClassifier().fit([[0], [1]], ["no", "yes"])
        >>> [output.name for output in model.to_onnx().graph.output]
        ['label', 'probabilities']
        """
        from optiboost.serialization.onnx import to_onnx

        return to_onnx(self._model)


def get_evidence(estimator: BoostingClassifier) -> Evidence:
    return estimator._model.evidence


def copy_with_distribution[Classifier: BoostingClassifier](
    estimator: Classifier, distribution: DistributionSummary | None
) -> Classifier:
    """Return a shallow copy of the fitted `estimator` that compares new rows with `distribution`, or with nothing."""
    return estimator._copy_with_model(replace(estimator._model, training_distribution=distribution))


def copy_with_evidence[Classifier: BoostingClassifier](
    estimator: Classifier, evidence: Evidence, voting_rule: VotingRule | None = None
) -> Classifier:
    """Return a shallow copy of the fitted `estimator` whose certificate and estimates come from `evidence`.

    Derive `evidence` from `get_evidence(estimator)`, with `with_disagreements`, `with_validation` or `invalidate`.
    A `voting_rule` replaces the model's and changes its predictions, so `evidence` must then be invalidated.
    """
    fitted = replace(estimator._model, evidence=evidence)
    if voting_rule is not None:
        if not evidence.is_invalidated:
            raise ValueError("voting_rule changes the predictions, so evidence must be invalidated.")
        fitted = replace(fitted, ensemble=replace(fitted.ensemble, voting_rule=voting_rule))
    return estimator._copy_with_model(fitted)
