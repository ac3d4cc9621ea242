"""A replacement for scikit-learn's `AdaBoostClassifier`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.validation import has_fit_parameter

from optiboost.boosting.config import BoostingConfig
from optiboost.boosting.rules import SammeRule
from optiboost.estimators.single_voter import SingleVoterBooster
from optiboost.estimators.tree_view import TreeView
from optiboost.estimators.types import ClassWeight, Columns, RandomState, TableLike, Verbose
from optiboost.learners.base import Learner
from optiboost.learners.custom.hypotheses import CustomHypotheses, RecodingClassifier
from optiboost.learners.custom.learner import SklearnLearner, as_learner
from optiboost.learners.tree.hypotheses import Forest
from optiboost.learners.tree.learner import Stump, Tree
from optiboost.learners.tree.search import derive_tree_seed
from optiboost.model.calibration import compute_softmax
from optiboost.model.ensemble import Ensemble, apply_samme_settings, create_samme_calibration
from optiboost.model.vote import VoteResult
from optiboost.runtime.validation import ParameterError, validate_parameter
from optiboost.training.batches import generate_voter_seeds


class _SammeLearner(SklearnLearner):
    """Passes a classifier the same weights and seeds as scikit-learn's AdaBoost does."""

    rescales_weights = False

    def __init__(self, learner: Any, random_state: Any) -> None:
        super().__init__(learner)
        self.random_state = random_state

    def create_rng(self, seed: int) -> Any:
        return check_random_state(self.random_state if isinstance(self.random_state, int | np.integer) else seed)


def _as_fast_tree(estimator: Any) -> Tree | None:
    """Return the `Tree` equivalent to a scikit-learn tree, or None if it sets a parameter that `Tree` lacks."""
    from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

    if type(estimator) not in (DecisionTreeClassifier, ExtraTreeClassifier):
        return None
    parameters = estimator.get_params()
    defaults = type(estimator)().get_params()
    supported_parameters = Tree().get_params()
    unsupported_names = parameters.keys() - supported_parameters.keys() - {"random_state"}
    if any(not np.array_equal(parameters[name], defaults[name]) for name in unsupported_names):
        return None
    return Tree(**{name: parameters[name] for name in parameters.keys() & supported_parameters.keys()})


class AdaBoostClassifier(SingleVoterBooster):
    """AdaBoost (SAMME) with the parameters, attributes and methods of scikit-learn's class.

    Parameters
    ----------
    estimator : classifier or None, default=None
        None is a tree of depth 1. A `DecisionTreeClassifier` takes the fast path if its parameters allow.
    n_estimators : int, default=50
        The maximum number of rounds. A perfect hypothesis ends boosting early.
    learning_rate : float, default=1.0
        A factor for each hypothesis's weight.
    random_state : int, generator or None, default=None
        Seeds the weak learner.
    categorical_features : "auto", or column names, numbers or a mask, default="auto"
        Columns of codes to treat as categorical, in addition to those inferred from their values.
    class_weight : dict, "balanced" or None, default=None
        A factor for each label, which multiplies `sample_weight`. If it is set, a leaf of the default stump needs
        a weight fraction of 1e-5, so that a class of negligible weight is never predicted.
    n_jobs : int or None, default=None
        The number of threads. None uses all available cores. The model does not depend on it.
    verbose : bool or "auto", default="auto"
        "auto" shows a progress bar for long fits on a terminal or in a notebook.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    estimators_ : list
        Each round's fitted classifier.
    estimator_weights_, estimator_errors_ : ndarray of shape (n_estimators,)
        Each round's weight and weighted error.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from optiboost import AdaBoostClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> AdaBoostClassifier(n_estimators=100).fit(X, y).score(X, y)
    1.0
    """

    def __init__(
        self,
        estimator: Tree | Stump | ClassifierMixin | None = None,
        *,
        n_estimators: int = 50,
        learning_rate: float = 1.0,
        random_state: RandomState = None,
        categorical_features: Columns = "auto",
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        verbose: Verbose = "auto",
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.random_state = random_state
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _create_learner(self) -> Learner:
        if self.estimator is None:
            learner: Learner = Tree(max_depth=1, min_weight_fraction_leaf=self._get_min_stump_leaf_weight())
        else:
            learner = _as_fast_tree(self.estimator) or as_learner(self.estimator)
        if isinstance(learner, Tree | Stump):
            return learner
        if not isinstance(learner, SklearnLearner):
            raise ParameterError("The 'estimator' parameter must be a Tree, a Stump or a scikit-learn classifier.")
        if not has_fit_parameter(self.estimator, "sample_weight"):
            raise ValueError(f"{type(self.estimator).__name__} doesn't support sample_weight.")
        return _SammeLearner(self.estimator, self.random_state)

    def _supports_nd_input(self) -> bool:
        return isinstance(self._create_learner(), SklearnLearner)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validate_parameter("n_estimators", self.n_estimators, minimum=1)
        validate_parameter("learning_rate", self.learning_rate, interval="(0, inf)")

    def _create_config(self, n_classes: int) -> BoostingConfig:
        rule = SammeRule(n_classes, float(self.learning_rate))
        return BoostingConfig(
            self._create_learner(), int(self.n_estimators), rule, pairs="never", stores_class_weights=True
        )

    def _finalize_ensemble(self, ensemble: Ensemble) -> Ensemble:
        if not ensemble.voters.components:
            raise ValueError(
                "The first weak hypothesis is equal to or worse than random, so there is nothing to boost. "
                "Use a stronger estimator, such as a deeper tree."
            )
        return apply_samme_settings(replace(ensemble, calibration=create_samme_calibration(ensemble.voters.n_classes)))

    @property
    def estimator_(self) -> Tree | Stump | ClassifierMixin:
        """The weak learner that was boosted, unfitted."""
        from sklearn.tree import DecisionTreeClassifier

        self._model  # noqa: B018  Raises NotFittedError before `fit`.
        return DecisionTreeClassifier(max_depth=1) if self.estimator is None else self.estimator

    @property
    def estimators_(self) -> list[Any]:
        """Each round's fitted classifier. A built-in tree is a view with the main members of scikit-learn's."""
        model = self._model
        hypotheses = model.ensemble.voters.components[0].hypotheses
        if isinstance(hypotheses, CustomHypotheses):
            return [
                hypothesis.model if isinstance(hypothesis, RecodingClassifier) else hypothesis
                for hypothesis in hypotheses.models
            ]
        assert isinstance(hypotheses, Forest)
        seed = int(generate_voter_seeds(model.ensemble.plan.seed, 0, 1)[0])
        criterion = getattr(self.estimator, "criterion", "gini")
        return [
            TreeView(model, round_index, criterion, derive_tree_seed(seed, round_index))
            for round_index in range(len(hypotheses))
        ]

    def __len__(self) -> int:
        return self._model.ensemble.voters.n_hypotheses

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def _pad_to_n_estimators(self, values: np.ndarray, fill_value: float) -> np.ndarray:
        return np.append(values, np.full(max(0, self.n_estimators - len(values)), fill_value))

    @property
    def estimator_weights_(self) -> np.ndarray:
        """Each round's weight, and 0 for a round that was not needed."""
        return self._pad_to_n_estimators(2 * self._model.ensemble.boosted_learners[0].histories[0].weights, 0.0)

    @property
    def estimator_errors_(self) -> np.ndarray:
        """Each round's weighted error, and 1 for a round that was not needed."""
        return self._pad_to_n_estimators(self._model.ensemble.boosted_learners[0].histories[0].errors, 1.0)

    def _compute_decision_values(self, mean_scores: np.ndarray) -> np.ndarray:
        n_classes = self.n_classes_
        if n_classes == 2:
            return 2 * (mean_scores[:, 1] - mean_scores[:, 0])
        return mean_scores - (1 - mean_scores) / (n_classes - 1) if n_classes > 2 else np.zeros((len(mean_scores), 1))

    def decision_function(self, X: TableLike) -> np.ndarray:
        """SAMME's scores. With two classes, a positive one means `classes_[1]`.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
        """
        return self._compute_decision_values(self._predict_with_scores(X)[1])

    def _iter_staged_votes(self, X: TableLike) -> Iterator[VoteResult]:
        return self._model.ensemble.voters.iter_staged_votes(self._encode_input(X), self.n_jobs)

    def staged_predict(self, X: TableLike) -> Iterator[np.ndarray]:
        """What `predict` would give after each round.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.

        Yields
        ------
        ndarray of shape (n_rows,)
        """
        return (self.classes_[vote_result.predicted_classes] for vote_result in self._iter_staged_votes(X))

    def staged_decision_function(self, X: TableLike) -> Iterator[np.ndarray]:
        """What `decision_function` would give after each round.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.

        Yields
        ------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
        """
        return (self._compute_decision_values(vote_result.mean_scores.T) for vote_result in self._iter_staged_votes(X))

    def staged_predict_proba(self, X: TableLike) -> Iterator[np.ndarray]:
        """What `predict_proba` would give after each round.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.

        Yields
        ------
        ndarray of shape (n_rows, n_classes)
        """
        return (
            compute_softmax(self._model.compute_logits(vote_result.predicted_classes, vote_result.mean_scores.T))
            for vote_result in self._iter_staged_votes(X)
        )

    def staged_score(self, X: TableLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Iterator[float]:
        """The accuracy after each round.

        Parameters
        ----------
        X : table
            Rows with the columns given to `fit`.
        y : array-like of shape (n_rows,)
            The true labels.
        sample_weight : array-like of shape (n_rows,) or None, default=None
            The weight of each row.

        Yields
        ------
        float
        """
        return (accuracy_score(y, predicted, sample_weight=sample_weight) for predicted in self.staged_predict(X))
