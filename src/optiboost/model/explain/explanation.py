"""The return type of `explain`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optiboost.runtime.optional_dependencies import import_optional


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """SHAP values, under the names that `shap.Explanation` uses.

    With two classes, `values` is rows × columns, and a row's values plus its base value are the mean margin in
    favour of `classes_[1]`. With more, `values` is rows × columns × classes, and they are each class's mean score.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_columns) or (n_rows, n_columns, n_classes)
    base_values : ndarray of shape (n_rows,) or (n_rows, n_classes)
        The mean score of the background, which is the same in every row.
    data : ndarray of shape (n_rows, n_columns)
        The rows as the model reads them: categories are codes, dates are seconds, and free text is NaN.
    feature_names : list of str
    output_names : list of str or None
        The classes, unless there are two.
    levels : dict
        The category names that the codes index, by column.
    texts : dict
        Each row's free text, by column.

    Examples
    --------
    >>> from optiboost import AdaBoostClassifier
    >>> model = AdaBoostClassifier().fit([[0, 5], [1, 5]], ["no", "yes"])
    >>> model.explain([[1, 5]]).importances.tolist()
    [1.0, 0.0]
    """

    values: np.ndarray
    base_values: np.ndarray
    data: np.ndarray
    feature_names: list[str]
    output_names: list[str] | None
    levels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    texts: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def display_data(self) -> np.ndarray:
        """`data` with category names instead of codes, and with free text."""
        display_values = self.data.astype(object)
        for column, categories in self.levels.items():
            codes = np.nan_to_num(self.data[:, column], nan=-1).astype(np.intp)
            display_values[:, column] = np.array([*categories, np.nan], object)[codes]
        for column, texts in self.texts.items():
            display_values[:, column] = texts
        return display_values

    @property
    def importances(self) -> np.ndarray:
        """Each column's fraction of the total absolute SHAP value."""
        totals = np.abs(self.values).sum(axis=(0, *range(2, self.values.ndim)))
        return totals / (totals.sum() or 1.0)

    def to_shap(self) -> Any:
        """Convert to a `shap.Explanation`, for the functions in `shap.plots`.

        Returns
        -------
        shap.Explanation
        """
        return import_optional("shap", "shap").Explanation(
            self.values,
            self.base_values,
            self.data,
            display_data=self.display_data if self.levels or self.texts else None,
            feature_names=self.feature_names,
            output_names=self.output_names,
        )

    def __repr__(self) -> str:
        return f"Explanation(values of shape {self.values.shape})"
