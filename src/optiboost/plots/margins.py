"""The margin distribution."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from optiboost.plots.display import REFERENCE_LINE, Display, format_as_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from sklearn.base import BaseEstimator

_MAX_POINTS = 1000


class MarginDisplay(Display):
    """The cumulative distribution of the margins. A negative margin means that the mean score misclassifies the row.

    Parameters
    ----------
    margins : array-like of shape (n_rows,)
        Each row's margin.

    Attributes
    ----------
    line_ : matplotlib.lines.Line2D
        The drawn line.
    ax_ : matplotlib.axes.Axes
        The axes of the last plot.
    figure_ : matplotlib.figure.Figure
        The figure that contains `ax_`.

    Examples
    --------
    >>> from optiboost import AdaBoostClassifier
    >>> X = [[0], [1], [2], [3]]
    >>> model = AdaBoostClassifier().fit(X, [0, 0, 1, 1])
    >>> MarginDisplay.from_estimator(model, X, [0, 1, 1, 1]).margins
    array([ 1., -1.,  1.,  1.])
    """

    def __init__(self, margins: ArrayLike) -> None:
        self.margins = np.asarray(margins, float)

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, X: Any, y: ArrayLike, *, ax: Axes | None = None, **style: Any
    ) -> Self:
        """Draw a model's margins on labelled rows.

        Parameters
        ----------
        estimator : fitted optiboost classifier
            The model to draw.
        X : table
            The rows.
        y : array-like of shape (n_rows,)
            Their labels.
        ax : matplotlib.axes.Axes or None, default=None
            The axes to plot on. None creates a new figure.
        **style
            Passed to the line.

        Returns
        -------
        MarginDisplay
        """
        return cls(estimator.margins(X, y)).plot(ax, **style)

    def _draw(self, ax: Axes, **style: Any) -> None:
        n_rows = len(self.margins)
        ranks = np.linspace(0, n_rows - 1, min(n_rows, _MAX_POINTS)).round().astype(int)
        margins = np.sort(self.margins)[ranks]
        cumulative_fractions = (ranks + 1) / n_rows
        (self.line_,) = ax.step([-1, *margins, 1], [0, *cumulative_fractions, 1], where="post", **style)
        ax.axvline(0, **REFERENCE_LINE)
        ax.set(xlabel="Margin", ylabel="Fraction of rows with at most this margin", xlim=(-1.02, 1.02))
        format_as_percent(ax.yaxis)
