"""Base class and helpers for the plots."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

from optiboost.runtime.optional_dependencies import import_optional
from optiboost.runtime.printable import to_printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

REFERENCE_LINE: dict[str, Any] = {"color": "0.5", "linewidth": 0.8, "linestyle": "--"}


def escape_label(name: object, max_length: int = 40) -> str:
    """Truncate `name` and escape its dollar signs, which matplotlib would parse as mathtext."""
    return to_printable(name, max_length).replace("$", r"\$")


def configure_round_axis(ax: Axes, n_rounds: int) -> None:
    """Label the x axis with integer boosting rounds."""
    ax.set(xlabel="Round", xlim=(0, 1.02 * n_rounds + 1))
    ax.locator_params(axis="x", integer=True)


def format_as_percent(*axes: Axis) -> None:
    """Format the tick labels of `axes` as percentages."""
    for axis in axes:
        axis.set_major_formatter(lambda fraction, _: f"{round(100 * fraction, 6):g}%")


class Display(ABC):
    """Stores the computed data, so that `plot` can redraw it.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The axes of the last plot.
    figure_ : matplotlib.figure.Figure
        The figure that contains `ax_`.
    """

    @abstractmethod
    def _draw(self, ax: Axes, **style: Any) -> None: ...

    def plot(self, ax: Axes | None = None, **style: Any) -> Self:
        """Draw the plot.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or None, default=None
            The axes to plot on. None creates a new figure.
        **style
            Passed to matplotlib's lines or bars.

        Returns
        -------
        self
        """
        if ax is None:
            pyplot = import_optional("matplotlib.pyplot", "plots")
            ax = pyplot.figure(layout="constrained").subplots()
        self._draw(ax, **style)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self
