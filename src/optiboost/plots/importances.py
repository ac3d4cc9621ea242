"""Feature importances."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from optiboost.plots.display import Display, escape_label, format_as_percent
from optiboost.runtime.validation import validate_parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from sklearn.base import BaseEstimator


class ImportanceDisplay(Display):
    """A bar for each of the most important columns.

    Parameters
    ----------
    importances : array-like of shape (n_columns,)
        Each column's fraction of the total importance.
    names : sequence or None, default=None
        The column names. None uses x0, x1, ...
    max_features : int, default=20
        The maximum number of bars.

    Attributes
    ----------
    bars_ : matplotlib.container.BarContainer
        The drawn bars.
    ax_ : matplotlib.axes.Axes
        The axes of the last plot.
    figure_ : matplotlib.figure.Figure
        The figure that contains `ax_`.

    Examples
    --------
    >>> display = ImportanceDisplay([0.2, 0.1, 0.7], ["age", "plan", "months"], max_features=2).plot()
    >>> [label.get_text() for label in display.ax_.get_yticklabels()]
    ['age', 'months']
    """

    def __init__(self, importances: ArrayLike, names: Sequence[object] | None = None, max_features: int = 20) -> None:
        validate_parameter("max_features", max_features, minimum=1)
        self.importances = np.asarray(importances, float)
        self.names = names
        self.max_features = max_features

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, *, max_features: int = 20, ax: Axes | None = None, **style: Any
    ) -> Self:
        """Draw a model's `feature_importances_`.

        Parameters
        ----------
        estimator : fitted classifier
            The model to draw.
        max_features : int, default=20
            The maximum number of bars.
        ax : matplotlib.axes.Axes or None, default=None
            The axes to plot on. None creates a new figure.
        **style
            Passed to the bars.

        Returns
        -------
        ImportanceDisplay
        """
        names = getattr(estimator, "feature_names_in_", None)
        return cls(estimator.feature_importances_, names, max_features).plot(ax, **style)

    def _draw(self, ax: Axes, **style: Any) -> None:
        descending_order = np.argsort(-self.importances, kind="stable")
        columns = descending_order[: self.max_features][::-1]  # Bars are listed from the bottom.
        names = [f"x{column}" if self.names is None else escape_label(self.names[column]) for column in columns]
        bar_indices = np.arange(len(columns))
        self.bars_ = ax.barh(bar_indices, self.importances[columns], **style)
        ax.set_yticks(bar_indices, names)
        title = "Fraction of importance"
        if len(columns) < len(self.importances):
            title += f" (top {len(columns)} of {len(self.importances):,} columns)"
        ax.set(xlabel=title, ylim=(-0.6, len(columns) - 0.4))
        ax.locator_params(axis="x", nbins=5)
        format_as_percent(ax.xaxis)
