"""Calibration curve."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from optiboost.bounds.binomial import compute_binomial_interval
from optiboost.data.labels import lookup_class_indices
from optiboost.evaluation.curves import CalibrationCurve
from optiboost.plots.display import REFERENCE_LINE, Display, escape_label, format_as_percent
from optiboost.runtime.validation import validate_parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from sklearn.base import BaseEstimator

_INTERVAL_DELTA = 0.05


class CalibrationDisplay(Display):
    """Observed frequency against predicted probability, in bins of about equal row count.

    Bars are exact 95% intervals. The axes end near the largest value, so that a rare class's curve is legible.

    Parameters
    ----------
    prob_true : array-like of shape (n_bins,)
        The fraction of each bin's rows that belong to the class.
    prob_pred : array-like of shape (n_bins,)
        Each bin's mean predicted probability.
    counts : array-like of shape (n_bins,)
        Each bin's number of rows.
    pos_label : label or None, default=None
        The positive class. None uses each row's predicted class.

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
    >>> X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    >>> model = AdaBoostClassifier().fit(X, y)
    >>> CalibrationDisplay.from_estimator(model, X, y, n_bins=2).prob_true
    array([0., 1.])
    """

    def __init__(self, prob_true: ArrayLike, prob_pred: ArrayLike, counts: ArrayLike, pos_label: object = None) -> None:
        self.prob_true = np.asarray(prob_true)
        self.prob_pred = np.asarray(prob_pred)
        self.counts = np.asarray(counts)
        self.pos_label = pos_label

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Any,
        y: ArrayLike,
        *,
        n_bins: int = 10,
        pos_label: object = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw a model's calibration on labelled rows.

        Parameters
        ----------
        estimator : fitted classifier
            The model to draw.
        X : table
            Rows that were not used in training.
        y : array-like of shape (n_rows,)
            Their labels.
        n_bins : int, default=10
            The maximum number of bins.
        pos_label : label or None, default=None
            None is `classes_[1]` with two classes, and each row's predicted class with more.
        ax : matplotlib.axes.Axes or None, default=None
            The axes to plot on. None creates a new figure.
        **style
            Passed to the line.

        Returns
        -------
        CalibrationDisplay
        """
        validate_parameter("n_bins", n_bins, minimum=1)
        probabilities = estimator.predict_proba(X)
        classes = estimator.classes_.tolist()
        if pos_label is None and len(classes) == 2:
            pos_label = classes[1]
        if pos_label is not None and pos_label not in classes:
            raise ValueError(f"pos_label {pos_label!r} is not one of the classes {classes}.")
        positive_index = None if pos_label is None else classes.index(pos_label)
        y_true = lookup_class_indices(y, estimator.classes_, len(probabilities))
        return cls.of(probabilities, y_true, positive_index, pos_label, n_bins).plot(ax, **style)

    @classmethod
    def of(
        cls, probabilities: np.ndarray, truth: np.ndarray, positive: int | None, pos_label: object, n_bins: int
    ) -> Self:
        """Bin probabilities, without drawing.

        Parameters
        ----------
        probabilities : ndarray of shape (n_rows, n_classes)
            Each row's probability of each class.
        truth : ndarray of int
            Each row's column in `probabilities`.
        positive : int or None
            The column to bin. None takes each row's largest probability.
        pos_label : label or None
            That column's name.
        n_bins : int
            The maximum number of bins.

        Returns
        -------
        CalibrationDisplay
        """
        return cls(*CalibrationCurve.from_probabilities(probabilities, truth, positive, n_bins), pos_label)

    def _draw(self, ax: Axes, **style: Any) -> None:
        bins = zip((self.prob_true * self.counts).round(6), self.counts, strict=True)
        low, high = np.transpose(
            [compute_binomial_interval(n_true, n_rows, _INTERVAL_DELTA) for n_true, n_rows in bins]
        )
        # The diagonal sets the axis limits. A rare class's points would otherwise all lie near the origin.
        axis_limit = max(high.max(), self.prob_pred.max())
        ax.plot([0, axis_limit], [0, axis_limit], **REFERENCE_LINE)
        style.setdefault("marker", "o")
        (self.line_,) = ax.plot(self.prob_pred, self.prob_true, **style)
        ax.vlines(self.prob_pred, low, high, color=self.line_.get_color(), alpha=0.4)
        class_description = "the predicted class" if self.pos_label is None else f"class {escape_label(self.pos_label)}"
        ax.set(xlabel=f"Predicted probability of {class_description}", ylabel="Observed frequency")
        format_as_percent(ax.xaxis, ax.yaxis)
