"""ROC and precision-recall curves. In Python, scikit-learn's own displays draw these for any classifier."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from optiboost.evaluation.curves import ThresholdCurve
from optiboost.plots.display import REFERENCE_LINE, Display, escape_label, format_as_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_LEGEND_CURVES = 6  # With more curves, only the worst few get a colour and a legend entry.
_N_HIGHLIGHTED_CURVES = 3
_POINTS_PER_AXIS = 200
_AXIS_LIMITS = (-0.02, 1.02)


def _downsample_thresholds(curve: ThresholdCurve) -> np.ndarray:
    """Return the indices of the thresholds to plot, evenly spaced in both true and false positives."""
    indices = [np.array([0, len(curve.thresholds) - 1])]
    for counts in (curve.true_positives, curve.false_positives):
        step_indices = np.searchsorted(counts, np.linspace(0, counts[-1], _POINTS_PER_AXIS))
        indices += [step_indices, (step_indices - 1).clip(0)]  # The point before a step preserves its corner.
    return np.unique(np.concatenate(indices))


class _CurveDisplay(Display):
    """One-vs-rest curves. `curves` maps each label to its curve, worst class first."""

    def __init__(self, curves: dict[str, ThresholdCurve]) -> None:
        self.curves = curves

    @abstractmethod
    def _draw_curve(self, ax: Axes, curve: ThresholdCurve, **style: Any) -> Any: ...

    @abstractmethod
    def _configure_axes(self, ax: Axes) -> None: ...

    def _draw(self, ax: Axes, **style: Any) -> None:
        n_curves = len(self.curves)
        n_highlighted = n_curves if n_curves <= _MAX_LEGEND_CURVES else _N_HIGHLIGHTED_CURVES
        curves = list(self.curves.values())
        handles = [self._draw_curve(ax, curve, zorder=3, **style) for curve in curves[:n_highlighted]]
        names = [escape_label(label, 24) for label in list(self.curves)[:n_highlighted]]
        other_handles = [self._draw_curve(ax, curve, color="0.75", linewidth=0.7) for curve in curves[n_highlighted:]]
        if other_handles:
            handles.append(other_handles[0])
            names.append(f"{len(other_handles)} other classes")
        if n_curves > 1:
            ax.figure.legend(handles, names, loc="outside upper center", ncols=2, frameon=False)
        ax.set(xlim=_AXIS_LIMITS, ylim=_AXIS_LIMITS)
        format_as_percent(ax.xaxis, ax.yaxis)
        self._configure_axes(ax)


class RocDisplay(_CurveDisplay):
    """Recall against the false positive rate."""

    def _draw_curve(self, ax: Axes, curve: ThresholdCurve, **style: Any) -> Any:
        indices = _downsample_thresholds(curve)
        (line,) = ax.plot(curve.false_positive_rate[indices], curve.recall[indices], **style)
        return line

    def _configure_axes(self, ax: Axes) -> None:
        ax.plot([0, 1], [0, 1], **REFERENCE_LINE)
        ax.set(xlabel="Other rows flagged (false positive rate)", ylabel="Rows of the class found (recall)")


class PrecisionRecallDisplay(_CurveDisplay):
    """Precision against recall, as a step function whose area is the average precision."""

    def _draw_curve(self, ax: Axes, curve: ThresholdCurve, **style: Any) -> Any:
        indices = _downsample_thresholds(curve)
        (line,) = ax.step(curve.recall[indices], curve.precision[indices], where="pre", **style)
        return line

    def _configure_axes(self, ax: Axes) -> None:
        if len(self.curves) == 1:
            (curve,) = self.curves.values()
            ax.axhline(curve.n_positives / curve.n_rows, **REFERENCE_LINE)
            max_precision = curve.precision.max()  # Rescale, or a rare class's curve would overlap the x axis.
            ax.set(ylim=(-0.02 * max_precision, 1.04 * max_precision))
        ax.set(xlabel="Rows of the class found (recall)", ylabel="Flagged rows that are right (precision)")
