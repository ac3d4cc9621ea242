"""A review's validated parameters and inputs."""

from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from sklearn.base import clone

from optiboost.bounds.finite_pool import NO_LABEL
from optiboost.data.normalization import is_missing
from optiboost.estimators.base import BoostingClassifier
from optiboost.labelling.pool import Pool
from optiboost.labelling.review.calibration import Suggestions
from optiboost.labelling.review.classes import ClassIndex, read_values
from optiboost.labelling.review.target import Target
from optiboost.runtime.validation import ParameterError, validate_parameter

_TYPE_INFERENCE_ROWS = 2_000


@dataclass(frozen=True)
class ReviewSettings:
    """The parameters that a saved review holds."""

    target: Target
    delta: float
    seed: int
    merge_duplicates: bool | Literal["auto"]
    text_model: str | None
    has_estimator: bool
    class_descriptions: dict[Hashable, str]

    def __post_init__(self) -> None:
        validate_parameter("delta", self.delta, interval="(0, 1)")
        validate_parameter("random_state", self.seed, minimum=0)
        validate_parameter("merge_duplicates", self.merge_duplicates, "auto", True, False)
        if self.text_model is not None and self.has_estimator:
            raise ParameterError(
                "The 'text_model' parameter applies to the built-in model. With 'estimator', set it on the "
                "estimator instead, as in OptimalBoostClassifier(text_model=...)."
            )


def prepare_estimator(estimator: Any, pool: Pool, seed: int) -> Any:
    """Return a copy in which every unset `random_state` is seeded, so that a resumed review fits the same models."""
    if estimator is None:
        return None
    if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in ("get_params", "fit", "predict")):
        raise ParameterError(f"The 'estimator' parameter must be None or a scikit-learn classifier. Got {estimator!r}.")
    seeds = {
        name: seed % 2**32
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    estimator = clone(estimator).set_params(**seeds)
    if isinstance(estimator, BoostingClassifier):
        parameters = estimator.get_params(deep=False)
        pool.infer_column_types(np.arange(0, pool.n_rows, pool.n_rows // _TYPE_INFERENCE_ROWS + 1), parameters)
        types = pool.column_type_parameters
        estimator.set_params(**{name: types[name] for name in types.keys() & parameters.keys()})
    return estimator


def read_suggestions(
    labels: Any, confidences: Any, row_count: int, classes: ClassIndex, positive_class: Hashable
) -> tuple[Suggestions, list[Hashable]]:
    """Return the suggestions, and the new classes that their indices refer to."""
    if labels is None:
        if confidences is not None:
            raise ParameterError("The 'suggested_confidence' parameter requires 'suggested_labels'.")
        return Suggestions(np.full(row_count, NO_LABEL, np.int32), np.full(row_count, np.nan)), []
    name = "suggested_labels"
    codes, new_classes = classes.encode(read_values(labels, row_count, name), name, positive_class)
    values = [
        np.nan if is_missing(value) else value for value in read_values(confidences, row_count, "suggested_confidence")
    ]
    for row, value in enumerate(values):
        if not isinstance(value, Real) or float(value) < 0 or float(value) > 1:
            raise ValueError(f"suggested_confidence must hold numbers in [0, 1], but row {row} has {value!r}.")
    return Suggestions(codes, np.where(codes == NO_LABEL, np.nan, np.array(values, float))), new_classes
