"""Plot of the margins with every voter truncated to its first rounds."""

from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from optiboost.data.labels import lookup_class_indices
from optiboost.data.table import Table
from optiboost.model.vote import compute_margins
from optiboost.model.voters import Voters, WeightedHypotheses
from optiboost.plots.display import REFERENCE_LINE, Display, configure_round_axis
from optiboost.runtime.blas import serial_blas
from optiboost.runtime.chunks import make_chunk_slices
from optiboost.runtime.validation import validate_parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from sklearn.base import BaseEstimator

_QUANTILE_NAMES = {0.5: "median", 0.25: "25th percentile", 0.05: "5th percentile", 0.0: "minimum"}
_MAX_SCORES_PER_CHUNK = 2**24


def _split_into_segments(weighted: WeightedHypotheses, rounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split each voter's hypotheses into segments that end at `rounds`.

    Returns each hypothesis's segment, and the segments' coefficients after each of `rounds` (rounds × segments).
    They are scaled so that a truncated learner keeps its mixture weight in the voter.
    """
    n_checkpoints = len(rounds)
    round_of_hypothesis = weighted.flatten_voter_values(
        [np.arange(n_rounds) for n_rounds in np.bincount(weighted.voter_indices)]
    )
    checkpoint_of_hypothesis = np.searchsorted(rounds, round_of_hypothesis, "right")
    keys, segment_of_hypothesis = np.unique(
        weighted.voter_indices * n_checkpoints + checkpoint_of_hypothesis, return_inverse=True
    )
    voter_of_segment, checkpoint_of_segment = np.divmod(keys, n_checkpoints)

    is_included = checkpoint_of_segment <= np.arange(n_checkpoints)[:, None]
    included_weights = is_included * np.bincount(segment_of_hypothesis, np.abs(weighted.weights))
    voter_weights = np.array([np.bincount(voter_of_segment, weights) for weights in included_weights])
    totals = voter_weights[:, voter_of_segment]
    return segment_of_hypothesis, is_included * totals[-1] / totals


def _build_segment_voters(voters: Voters, rounds: np.ndarray) -> tuple[Voters, np.ndarray]:
    """Return one voter per segment, and the matrix (rounds × segments) that maps their scores to mean scores.

    The first segment holds the offsets.
    """
    segments = []
    coefficients = [np.ones((len(rounds), 1))]
    n_segments = 1
    for weighted in voters.components:
        segment_of_hypothesis, new_coefficients = _split_into_segments(weighted, rounds)
        segments.append(WeightedHypotheses(weighted.hypotheses, n_segments + segment_of_hypothesis, weighted.weights))
        coefficients.append(new_coefficients)
        n_segments += new_coefficients.shape[1]
    offsets = np.zeros((n_segments, voters.n_classes))
    offsets[0] = voters.offsets.sum(axis=0)
    return Voters(offsets, tuple(segments)), np.hstack(coefficients) / voters.n_voters


def compute_margins_by_round(
    voters: Voters, table: Table, y_true: np.ndarray, n_points: int, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the margins after up to `n_points` geometrically spaced rounds, in one pass over the hypotheses.

    Returns the rounds, which end at the last, and the margins (rounds × rows). `n_jobs=None` uses all cores.
    """
    last_round = max((np.bincount(weighted.voter_indices).max() for weighted in voters.components), default=1)
    rounds = np.unique(np.geomspace(1, last_round, n_points).round().astype(int))
    segments, coefficients = _build_segment_voters(voters, rounds)

    def to_margins(chunk_y_true: np.ndarray, scores: np.ndarray, rows: slice) -> np.ndarray:
        return compute_margins(np.tensordot(coefficients, scores, 1), chunk_y_true[rows])

    table = table.to_row_major()
    margins = []
    with serial_blas:
        # With many classes, even the minimum chunk of `map_scores` would use too much memory.
        for chunk in make_chunk_slices(len(table), segments.offsets.size, _MAX_SCORES_PER_CHUNK):
            margins += segments.map_scores(partial(to_margins, y_true[chunk]), table.select_rows(chunk), n_jobs)
    return rounds, np.hstack(margins)


class MarginsByRoundDisplay(Display):
    """Quantiles of the margins with every voter truncated after each of `rounds`.

    The learners of a mixture keep their final mixture weights at every round.

    Parameters
    ----------
    rounds : array-like of int
        The rounds after which the margins were computed.
    margins : dict of float to ndarray
        Each quantile's value after each of `rounds`.

    Attributes
    ----------
    lines_ : list of matplotlib.lines.Line2D
        The drawn lines.
    ax_ : matplotlib.axes.Axes
        The axes of the last plot.
    figure_ : matplotlib.figure.Figure
        The figure that contains `ax_`.

    Examples
    --------
    >>> from optiboost import AdaBoostClassifier
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 0, 1]
    >>> model = AdaBoostClassifier(n_estimators=9).fit(X, y)
    >>> display = MarginsByRoundDisplay.from_estimator(model, X, y, n_points=3)
    >>> display.rounds, display.margins[0.0] > 0
    (array([1, 3, 9]), array([False,  True,  True]))
    """

    def __init__(self, rounds: ArrayLike, margins: dict[float, np.ndarray]) -> None:
        self.rounds = np.asarray(rounds)
        self.margins = margins

    @classmethod
    def from_estimator(
        cls, estimator: BaseEstimator, X: Any, y: ArrayLike, *, n_points: int = 12, ax: Axes | None = None, **style: Any
    ) -> Self:
        """Plot a model's margins on labelled rows against the boosting round.

        Parameters
        ----------
        estimator : fitted optiboost classifier
            The model to draw.
        X : table
            The rows.
        y : array-like of shape (n_rows,)
            Their labels.
        n_points : int, default=12
            The maximum number of rounds to plot. They are spaced geometrically.
        ax : matplotlib.axes.Axes or None, default=None
            The axes to plot on. None creates a new figure.
        **style
            Passed to the lines.

        Returns
        -------
        MarginsByRoundDisplay
        """
        validate_parameter("n_points", n_points, minimum=2)
        table = estimator._encode_input(X)
        y_true = lookup_class_indices(y, estimator.classes_, len(table))
        if (y_true < 0).any():
            raise ValueError(f"Row {y_true.argmin()} of y has a label that is not in estimator.classes_.")
        voters = estimator._model.ensemble.voters
        rounds, margins = compute_margins_by_round(voters, table, y_true, n_points, estimator.n_jobs)
        return cls.of(rounds, margins).plot(ax, **style)

    @classmethod
    def of(cls, rounds: np.ndarray, margins: np.ndarray) -> Self:
        """Compute the quantiles, without drawing.

        Parameters
        ----------
        rounds : ndarray of int
            The rounds after which the margins were computed.
        margins : ndarray of shape (len(rounds), n_rows)
            Each row's margin.

        Returns
        -------
        MarginsByRoundDisplay
        """
        return cls(rounds, {quantile: np.quantile(margins, quantile, axis=1) for quantile in _QUANTILE_NAMES})

    def _draw(self, ax: Axes, **style: Any) -> None:
        self.lines_ = []
        for quantile, margins in self.margins.items():
            default_style: dict[str, Any] = {"label": _QUANTILE_NAMES.get(quantile, f"{quantile:.0%}"), "marker": "."}
            self.lines_ += ax.plot(self.rounds, margins, **(default_style | style))
        ax.axhline(0, **REFERENCE_LINE)
        configure_round_axis(ax, self.rounds.max())
        ax.set(ylabel="Margin")
        ax.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
