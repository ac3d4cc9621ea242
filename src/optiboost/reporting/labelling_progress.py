"""The error against the number of labels, from the metadata that `optiboost label` saves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from optiboost.bounds.binomial import compute_binomial_interval
from optiboost.evaluation.error_estimate import ModelEstimate
from optiboost.evaluation.training_metadata import Baseline
from optiboost.plots.display import Display, format_as_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _compute_interval(run: dict[str, Any], delta: float) -> tuple[float, float]:
    if run["error"] is None:
        return np.nan, np.nan
    return compute_binomial_interval(int(run["wrong"]), int(run["checks"]), delta, int(run["blank"]))


@dataclass
class LabellingProgress(Display):
    """The metrics after each run of `optiboost label`. The last entry describes the saved model. NaN means unknown.

    Attributes
    ----------
    n_labels, n_validation : ndarray
        The cumulative numbers of labels and of validation samples.
    error, low, high : ndarray
        The estimate, and its interval with confidence 1 − `delta`.
    bound : ndarray
        The proven bound, with confidence 1 − `bound_delta`. Earlier runs store too little to recompute it.
    baseline_error : float or None
        The error of always predicting the most common class of the last run's validation samples.
    delta, bound_delta : float
    trend : str
        A sentence on whether the last batches helped, or "".
    """

    n_labels: np.ndarray
    n_validation: np.ndarray
    error: np.ndarray
    low: np.ndarray
    high: np.ndarray
    bound: np.ndarray
    baseline_error: float | None
    delta: float
    bound_delta: float
    trend: str

    @classmethod
    def from_metadata(cls, metadata: dict[str, Any] | None, delta: float) -> Self | None:
        """Parse a model's metadata. Return None if "labelling" is absent or has another format, as user data may."""
        try:
            labelling_metadata = (metadata or {})["labelling"]
            runs = labelling_metadata["progress"]
            baseline_error = labelling_metadata.get("baseline_error")
            low, high = np.array([_compute_interval(run, delta) for run in runs]).T
            progress = cls(
                n_labels=np.array([int(run["labels"]) for run in runs]),
                n_validation=np.array([int(run["checks"]) for run in runs]),
                error=np.array([run["error"] for run in runs], float),
                low=low,
                high=high,
                bound=np.array([run["bound"] for run in runs], float),
                baseline_error=None if baseline_error is None else float(baseline_error),
                delta=delta,
                bound_delta=float(labelling_metadata["delta"]),
                trend=str(labelling_metadata.get("trend") or ""),
            )
        except KeyError, TypeError, ValueError:
            return None
        return progress if runs else None

    def to_estimate(self) -> ModelEstimate | None:
        """Return the estimate of the last run, or None if it had no labelled validation samples."""
        if np.isnan(self.error[-1]):
            return None
        interval = None if np.isnan(self.high[-1]) else (float(self.low[-1]), float(self.high[-1]))
        baseline = None if self.baseline_error is None else Baseline(None, self.baseline_error)
        n_rows = int(self.n_validation[-1])
        return ModelEstimate("validation", float(self.error[-1]), interval, self.delta, n_rows, baseline)

    def _draw(self, ax: Axes, **style: Any) -> None:
        (line,) = ax.plot(self.n_labels, self.error, marker="o", label="validation error", **style)
        draw_band = ax.fill_between if np.isfinite(self.low).sum() > 1 else ax.vlines
        draw_band(self.n_labels, self.low, self.high, color=line.get_color(), alpha=0.2)
        ax.plot(self.n_labels, self.bound, marker="v", linestyle="--", label=f"proven bound (δ = {self.bound_delta:g})")
        ax.set(xlabel="Labels", ylabel="Error", ylim=(0, None))
        ax.locator_params(axis="x", integer=True)
        format_as_percent(ax.yaxis)
        ax.legend()
