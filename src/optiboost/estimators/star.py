"""A single margin-maximising booster."""

from dataclasses import replace
from typing import Literal

import numpy as np

from optiboost.boosting.config import BoostingConfig
from optiboost.data.errors import warn_at_caller
from optiboost.estimators.margin import MarginBooster, WeakLearningWarning
from optiboost.estimators.single_voter import SingleVoterBooster
from optiboost.estimators.types import AnyLearner, Auto, ClassWeight, Columns, RandomState, Verbose
from optiboost.learners.tree.learner import Stump
from optiboost.model.calibration import Calibration
from optiboost.model.ensemble import Ensemble


class AdaBoostStarClassifier(MarginBooster, SingleVoterBooster):
    """AdaBoost*_ν (Rätsch and Warmuth, 2005): one margin-maximising voter, trained on every row.

    No rows are out-of-bag, so its probabilities come from boosting's logistic link and are not calibrated, and its
    certificate needs held-out rows.

    Parameters
    ----------
    estimator : weak learner or None, default=None
        A built-in learner, a scikit-learn classifier or an object with a `learn` method. None is `Stump()`.
    n_estimators : int or "auto", default="auto"
        The maximum number of rounds. With `gamma`, "auto" is the number that the theory needs; otherwise it depends
        on the learner.
    nu : float in (0, 1) or "auto", default="auto"
        How far below the minimum edge the target margin lies. "auto" is half of that edge.
    gamma : float in (0, 0.5) or None, default=None
        The weak learner's assumed advantage. Boosting stops once all margins reach `gamma / 2`, and a
        `WeakLearningWarning` says why if they do not.
    step : "star" or "adaboost", default="star"
        The rule for a hypothesis's weight: that of AdaBoost*_ν, or that of plain AdaBoost.
    weight_cap : float, None or "auto", default="auto"
        The soft margin: no row's weight exceeds this many times its initial weight. "auto" is no cap.
    categorical_features : "auto", or column names, numbers or a mask, default="auto"
        Columns of codes to treat as categorical, in addition to those inferred from their values.
    class_weight : dict, "balanced" or None, default=None
        A factor for each label, which multiplies `sample_weight`.
    n_jobs : int or None, default=None
        The number of threads. None uses all available cores. The model does not depend on it.
    random_state : int, generator or None, default=None
        Seeds the weak learner.
    verbose : bool or "auto", default="auto"
        "auto" shows a progress bar for long fits on a terminal or in a notebook.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    voters_ : list of Voter
        The single voter, with its edges, weights and minimum margin.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from optiboost import AdaBoostStarClassifier
    >>> model = AdaBoostStarClassifier(gamma=0.05).fit(*load_breast_cancer(return_X_y=True))
    >>> model.voters_[0].stop_reason
    'margin_reached'
    """

    def __init__(
        self,
        estimator: AnyLearner | None = None,
        n_estimators: int | Auto = "auto",
        *,
        nu: float | Auto = "auto",
        gamma: float | None = None,
        step: Literal["star", "adaboost"] = "star",
        weight_cap: float | Auto | None = "auto",
        categorical_features: Columns = "auto",
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: Verbose = "auto",
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.nu = nu
        self.gamma = gamma
        self.step = step
        self.weight_cap = weight_cap
        self.categorical_features = categorical_features
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _create_config(self, n_classes: int) -> BoostingConfig:
        stump = Stump(min_weight_fraction_leaf=self._get_min_stump_leaf_weight() if self.gamma is None else 0.0)
        return self._create_margin_config(stump if self.estimator is None else self.estimator, n_classes)

    def _finalize_ensemble(self, ensemble: Ensemble) -> Ensemble:
        (history,) = ensemble.boosted_learners[0].histories
        if len(history.weights):
            self._warn_if_margin_not_reached(ensemble)
            slope = max(2.0, 2 * float(np.abs(history.weights).sum()))
            return replace(ensemble, calibration=Calibration(linear=slope))
        warn_at_caller(
            "The weak learner found no hypothesis with an edge over random guessing, so the weak-learning assumption "
            "failed and the model predicts the class prior. Use a stronger estimator, such as Tree(max_depth=3).",
            WeakLearningWarning,
        )
        return replace(ensemble, calibration=Calibration(linear=0.0, logarithmic=1.0))
