"""The base class of the two margin-maximising classifiers."""

from typing import Any, Literal

import numpy as np

from optiboost.boosting.config import BoostingConfig
from optiboost.boosting.rules import AdaBoostRule, StarRule, StepRule
from optiboost.data.errors import warn_at_caller
from optiboost.estimators.base import BoostingClassifier
from optiboost.estimators.types import AnyLearner, Auto
from optiboost.learners.custom.learner import as_learner
from optiboost.model.ensemble import Ensemble
from optiboost.runtime.validation import validate_parameter


class WeakLearningWarning(UserWarning):
    """Boosting found no edge over random guessing, or did not reach the margin that `gamma` requires."""


class MarginBooster(BoostingClassifier):
    n_estimators: int | Auto
    nu: float | Auto
    gamma: float | None
    step: Literal["star", "adaboost"]
    weight_cap: float | Auto | None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        validate_parameter("n_estimators", self.n_estimators, "auto", minimum=1)
        validate_parameter("nu", self.nu, "auto", interval="(0, 1)")
        validate_parameter("gamma", self.gamma, None, interval="(0, 0.5)")
        validate_parameter("step", self.step, "star", "adaboost")
        validate_parameter("weight_cap", self.weight_cap, "auto", None, interval="[1, inf)")

    def _create_margin_config(
        self, estimator: AnyLearner, n_classes: int, step_scale: float = 1.0, **settings: Any
    ) -> BoostingConfig:
        """Build the boosting configuration from the user's parameters, using `settings` for those set to "auto"."""
        if n_classes < 2:
            raise ValueError("y has only one class, and a classifier needs at least two.")
        learner = as_learner(estimator)
        if self.n_estimators != "auto":
            settings["n_rounds"] = int(self.n_estimators)
        if self.weight_cap != "auto":
            settings["weight_cap"] = self.weight_cap
        settings.setdefault("n_rounds", learner.default_rounds(n_classes) if self.gamma is None else None)
        rule: StepRule = AdaBoostRule(step_scale)
        if self.step == "star":
            rule = StarRule(None if self.nu == "auto" else float(self.nu), step_scale)
        uses_long_steps = self.gamma is None and self.nu == "auto"
        return BoostingConfig(learner, rule=rule, gamma=self.gamma, long_steps_on_pairs=uses_long_steps, **settings)

    def _format_margin_warning(self, count_text: str, min_edge: float) -> str:
        assert self.gamma is not None
        summary = (
            f"{count_text} voters did not reach margin gamma/2 = {self.gamma / 2:g}, so the theorem does not apply"
        )
        if min_edge < 2 * self.gamma * (1 - 1e-9):
            return (
                f"The weak-learning assumption failed: {summary}. An edge was only {min_edge:.3g}, below 2·gamma. "
                "Lower gamma or use a stronger weak learner."
            )
        remedies = []
        if self.n_estimators != "auto":
            remedies.append(f'n_estimators={self.n_estimators} ended boosting early; set it to "auto"')
        if self.weight_cap not in ("auto", None):
            remedies.append(f"weight_cap={self.weight_cap} limits the weights of the hardest rows; set it to None")
        if self.step == "star" and self.nu != "auto" and self.nu > 1.5 * self.gamma:
            remedies.append(f'nu={self.nu} targets a smaller margin; set it to "auto"')
        remedy = ". And ".join(remedies) or "some sample weights are too small to reach it within the round limit"
        return f"{summary}. Every edge was at least 2·gamma, but {remedy}."

    def _warn_if_margin_not_reached(self, ensemble: Ensemble) -> None:
        if self.gamma is None:
            return
        margins = np.zeros(ensemble.plan.n_voters)
        min_edge = 1.0
        for learner, mixture_weights in zip(ensemble.boosted_learners, ensemble.mixture_weights, strict=True):
            margins += mixture_weights * [history.min_margin for history in learner.histories]
            for history in learner.histories:
                min_edge = history.edges.min(initial=0.0 if history.stop_reason == "no_edge" else min_edge)
        if n_below_margin := np.count_nonzero(margins < self.gamma / 2 * (1 - 1e-12)):
            count_text = f"{n_below_margin} of {ensemble.plan.n_voters}"
            warn_at_caller(self._format_margin_warning(count_text, min_edge), WeakLearningWarning)
