"""Sample weights and class weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optiboost.runtime.validation import validate_parameter


def check_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, float)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_rows,)}!")
    if not np.isfinite(weights).all():
        raise ValueError("Input sample_weight contains NaN or infinity.")
    if (weights < 0).any():
        raise ValueError("Negative values in data passed to `sample_weight`.")
    return weights


def check_class_weight(class_weight: Any, classes: np.ndarray) -> np.ndarray | str | None:
    """Validate `class_weight` and return None, "balanced" or an array with one factor per class."""
    if not isinstance(class_weight, Mapping):
        validate_parameter("class_weight", class_weight, None, "balanced")
        return class_weight
    class_labels = classes.tolist()
    unknown_labels = [label for label in class_weight if label not in class_labels]
    # A cross-validation fold may lack a class, so an unknown label is an error only if some class has no weight.
    if unknown_labels and any(label not in class_weight for label in class_labels):
        raise ValueError(f"class_weight names {unknown_labels[0]!r}, which is not one of the classes {class_labels}.")
    for factor in class_weight.values():
        validate_parameter("class_weight", factor, interval="[0, inf)")
    return np.array([class_weight.get(label, 1.0) for label in class_labels], float)


def compute_row_weights(
    labels: np.ndarray, sample_weight: np.ndarray | None, class_weight: np.ndarray | str | None
) -> np.ndarray | None:
    """Return positive weights with maximum 1, computed from these rows only, or None if unweighted."""
    if sample_weight is None and class_weight is None:
        return None
    weights = np.ones(len(labels)) if sample_weight is None else (sample_weight / sample_weight.max()).clip(1e-300)
    if isinstance(class_weight, str):
        weights = weights / np.bincount(labels, weights)[labels]
    elif class_weight is not None:
        weights = weights * (class_weight / class_weight[labels].max())[labels]
    return (weights / weights.max()).clip(1e-150)
