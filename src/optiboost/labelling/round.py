"""One labelling round: the models fitted to the current labels, and their evaluation on the holdout set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, clone

from optiboost.bounds.error_bounds import ValidationCounts, ValidationEvidence
from optiboost.data.sample_groups import encode_groups
from optiboost.estimators.base import BoostingClassifier, copy_with_evidence, get_evidence
from optiboost.labelling.figures import Gain
from optiboost.labelling.holdout import HoldoutSplit
from optiboost.labelling.leakage import iter_independent_row_masks
from optiboost.labelling.models import copy_with_pool_distribution, fit_on_queried_rows
from optiboost.labelling.pool import Pool, suppress_column_warnings

_TYPE_INFERENCE_ROWS = 2_000
# With fewer rows, the disagreement bound costs more than training on validation samples gains.
_MIN_COMPARISON_ROWS = 100
_MAX_COMPARISON_ROWS = 2_000


@dataclass(frozen=True)
class LabellingRound:
    """The query model trains on the queried rows only, and the final model also on the validation samples.

    Both are fitted lazily, so a loop that only calls `suggest` fits one model per round.
    """

    pool: Pool
    labels: np.ndarray
    is_labelled: np.ndarray
    groups: np.ndarray | None  # None if the user passed no `groups`.
    holdout: HoldoutSplit
    estimator: ClassifierMixin
    budget: int | None
    seed: int

    @classmethod
    def from_pool(
        cls,
        X: Any,
        y: Any,
        groups: Any,
        estimator: ClassifierMixin,
        budget: int | None,
        validation_fraction: float,
        seed: int,
    ) -> LabellingRound:
        pool = Pool(X)
        labels, is_labelled = pool.parse_labels(y)
        groups = None if groups is None else encode_groups(groups, pool.n_rows)
        holdout = HoldoutSplit.draw(np.arange(pool.n_rows) if groups is None else groups, validation_fraction, seed)
        parameters = estimator.get_params(deep=False)
        pool.infer_column_types(holdout.candidate_indices[:_TYPE_INFERENCE_ROWS], parameters)
        if isinstance(estimator, BoostingClassifier):
            type_parameters = {
                name: columns for name, columns in pool.column_type_parameters.items() if name in parameters
            }
            if isinstance(parameters.get("id_features"), str):
                type_parameters["id_features"] = pool.find_id_columns(holdout.candidate_indices) or None
            estimator = clone(estimator).set_params(**type_parameters)
        return cls(pool, labels, is_labelled, groups, holdout, estimator, budget, seed)

    def to_state(self) -> dict[str, Any]:
        """Return the pickle state, which must not reference any internal class."""
        inputs = {
            "X": self.pool.source,
            "y": self.labels,
            "groups": self.groups,
            "estimator": self.estimator,
            "budget": self.budget,
            "check_share": float(self.holdout.validation_fraction),
            "seed": self.seed,
        }
        models = {"chooser": self.query_model, "model": self.model}
        return {"inputs": inputs, "models": {name: model for name, model in models.items() if hasattr(model, "fit")}}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> LabellingRound:
        inputs = state["inputs"]
        restored = cls.from_pool(
            X=inputs["X"],
            y=inputs["y"],
            groups=inputs["groups"],
            estimator=inputs["estimator"],
            budget=inputs["budget"],
            validation_fraction=inputs["check_share"],
            seed=inputs["seed"],
        )
        attribute_by_key = {"chooser": "query_model", "model": "model"}
        vars(restored).update({attribute_by_key[key]: model for key, model in state["models"].items()})
        return restored

    @cached_property
    def queried_rows(self) -> np.ndarray:
        return self.holdout.candidate_indices[self.is_labelled[self.holdout.candidate_indices]]

    @cached_property
    def validation_rows(self) -> np.ndarray:
        return self.holdout.indices[: self.holdout.count_validation_samples(len(self.queried_rows))]

    @cached_property
    def labelled_validation_rows(self) -> np.ndarray:
        return self.validation_rows[self.is_labelled[self.validation_rows]]

    @cached_property
    def comparison_rows(self) -> np.ndarray:
        """The holdout rows after the validation samples. No model trains on them, even if they are labelled."""
        return self.holdout.indices[len(self.validation_rows) :][:_MAX_COMPARISON_ROWS]

    @property
    def trains_on_validation_rows(self) -> bool:
        return len(self.labelled_validation_rows) > 0 and len(self.comparison_rows) >= _MIN_COMPARISON_ROWS

    @property
    def training_rows(self) -> np.ndarray:
        return (
            np.concatenate([self.queried_rows, self.labelled_validation_rows])
            if self.trains_on_validation_rows
            else self.queried_rows
        )

    @cached_property
    def query_model(self) -> Any:
        return self._fit_rows(self.queried_rows) if len(self.queried_rows) else None

    @cached_property
    def model(self) -> Any:
        return self._fit_rows(self.training_rows) if self.trains_on_validation_rows else self.query_model

    @cached_property
    def certified_model(self) -> Any:
        """`model` with the validation evidence, if it can store it. Prediction alone does not need the counts."""
        if not isinstance(self.model, BoostingClassifier):
            return self.model
        model = copy_with_pool_distribution(self.model, self.pool)
        return copy_with_evidence(model, get_evidence(model).with_validation(self.validation_evidence))

    @cached_property
    def validation_evidence(self) -> ValidationEvidence | None:
        """None until a validation sample has a label."""
        if not len(self.labelled_validation_rows):
            return None
        return ValidationEvidence(
            counts=tuple(self.validation_counts),
            delta_fraction=float(self.holdout.compute_delta_fraction(len(self.queried_rows), self.budget)),
            n_validation_rows=len(self.validation_rows),
            is_grouped=self.groups is not None and int(self.groups.max()) + 1 < len(self.groups),
        )

    @cached_property
    def validation_counts(self) -> list[ValidationCounts]:
        """Error counts on all evaluation rows and, if leakage is suspected, on the independent rows only."""
        if not len(self.validation_rows):
            return [
                ValidationCounts(n_validation=0, n_misclassified=0, n_unlabelled=0, n_compared=None, n_disagreements=0)
            ]
        predictions = self._query_model_predictions
        is_validation = np.arange(len(predictions)) < len(self.validation_rows)
        is_misclassified = self._find_misclassified(predictions)
        is_unlabelled = is_validation & ~self.is_labelled[self._evaluation_rows]
        is_different = np.zeros(len(predictions), bool)
        if self.trains_on_validation_rows:
            is_different = ~is_validation & (self._predict_evaluation_rows(self.model) != predictions)
        return [
            ValidationCounts(
                n_validation=int((is_included & is_validation).sum()),
                n_misclassified=int((is_included & is_misclassified).sum()),
                n_unlabelled=int((is_included & is_unlabelled).sum()),
                n_compared=int((is_included & ~is_validation).sum()) if self.trains_on_validation_rows else None,
                n_disagreements=int((is_included & is_different).sum()),
                exclusion_reason=reason,
            )
            for is_included, reason in self._build_evaluation_masks()
        ]

    def compute_gain(self, is_recent: np.ndarray) -> Gain | None:
        """Compare the query model with one fitted without the recent labels, on the same validation samples."""
        previous_rows = self.queried_rows[~is_recent[self.queried_rows]]
        if len(previous_rows) in (0, len(self.queried_rows)) or not len(self.labelled_validation_rows):
            return None
        previous_predictions = self._predict_evaluation_rows(self._fit_rows(previous_rows))
        was_misclassified = self._find_misclassified(previous_predictions)
        is_misclassified = self._find_misclassified(self._query_model_predictions)
        return Gain(
            n_labels=int((is_recent & self.is_labelled).sum()),
            n_fixed=int((was_misclassified & ~is_misclassified).sum()),
            n_broken=int((is_misclassified & ~was_misclassified).sum()),
            changed_share=float(np.mean(previous_predictions != self._query_model_predictions)),
        )

    def _fit_rows(self, rows: np.ndarray) -> Any:
        with suppress_column_warnings():
            return fit_on_queried_rows(self.estimator, self.pool.select_rows(rows), self.labels[rows])

    @cached_property
    def _evaluation_rows(self) -> np.ndarray:
        return np.concatenate([self.validation_rows, self.comparison_rows])

    @cached_property
    def _query_model_predictions(self) -> np.ndarray:
        return self._predict_evaluation_rows(self.query_model)

    def _predict_evaluation_rows(self, model: Any) -> np.ndarray:
        with suppress_column_warnings():
            return np.asarray(model.predict(self.pool.select_rows(self._evaluation_rows)), object)

    def _find_misclassified(self, predictions: np.ndarray) -> np.ndarray:
        """Return a mask over the evaluation rows of the misclassified labelled validation samples."""
        indices = np.flatnonzero(self.is_labelled[self.validation_rows])
        is_misclassified = np.zeros(len(predictions), bool)
        is_misclassified[indices] = predictions[indices] != self.labels[self.labelled_validation_rows]
        return is_misclassified

    def _build_evaluation_masks(self) -> list[tuple[np.ndarray, str | None]]:
        """Return a mask of all evaluation rows, then a mask of independent rows for each suspected leakage reason."""
        masks: list[tuple[np.ndarray, str | None]] = [(np.ones(len(self._evaluation_rows), bool), None)]
        if self.groups is None and not getattr(self.estimator, "independent_rows", False):
            rows = np.concatenate([self.queried_rows, self._evaluation_rows])
            for is_independent, reason in iter_independent_row_masks(
                self.pool, rows, self.labels[rows], self.is_labelled[rows]
            ):
                masks.append((is_independent[len(self.queried_rows) :], reason))
        return masks
