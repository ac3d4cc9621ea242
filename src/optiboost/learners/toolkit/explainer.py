"""The interface of SHAP explainers for a weighted sum of hypotheses."""

from typing import NamedTuple, Protocol

import numpy as np

from optiboost.data.table import Table


class Explainer(Protocol):
    """A row's weighted scores equal `base_values` plus the sum of its SHAP values over `features`.

    Both are required to be correct only for the classes after the first.

    Attributes
    ----------
    features : ndarray
        The distinct columns that can have a nonzero SHAP value.
    base_values : ndarray, classes
    """

    features: np.ndarray
    base_values: np.ndarray

    def compute_shap_values(self, table: Table) -> np.ndarray:
        """Return SHAP values as rows × features × classes. A row's values do not depend on the other rows."""


class ExplainerSettings(NamedTuple):
    """The options of an explainer.

    Attributes
    ----------
    n_classes : int
    background : Table or None
        The reference rows, if the user provided any.
    n_permutations : int
        The minimum number of column permutations, for explainers that sample.
    seed : tuple of int
    """

    n_classes: int
    background: Table | None
    n_permutations: int
    seed: tuple[int, ...]


def sum_squared_shap_values(values: np.ndarray) -> np.ndarray:
    """Sum the squares of each feature's SHAP values (rows × features × classes), which sum to 0 over the classes."""
    later_class_values = values[..., 1:]
    return (later_class_values**2).sum(axis=(0, 2)) + (later_class_values.sum(axis=2) ** 2).sum(axis=0)
