"""Plot of the weak learners' edges by round."""

from collections import Counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from optiboost.learners.registry import LEARNERS, get_hypotheses_type_name
from optiboost.model.ensemble import BoostingHistory
from optiboost.model.fitted import FittedModel
from optiboost.model.voters import Voters
from optiboost.plots.display import REFERENCE_LINE, Display, configure_round_axis, escape_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from sklearn.base import BaseEstimator

_MAX_ROUNDS_WITH_MARKERS = 20


def _format_learner_title(voters: Voters) -> str:
    titles = {entry.type_name: entry.display_name for entry in LEARNERS.values()}
    hypotheses: list[Any] = [weighted.hypotheses for weighted in voters.components]
    title = titles.get(get_hypotheses_type_name(hypotheses[0]) or "", "learner")
    if not hasattr(hypotheses[0], "depths"):
        return title
    depth = max(trees.depths.max() for trees in hypotheses)
    return f"{title} of depth {depth}"


def _compute_voter_edges(histories: list[BoostingHistory], random_guess_error: float) -> np.ndarray:
    n_rounds = max(len(history.errors) for history in histories)
    edges = np.full((len(histories), n_rounds), np.nan)
    for voter_index, history in enumerate(histories):
        edges[voter_index, : len(history.errors)] = 1 - history.errors / random_guess_error
    return edges


class EdgesByRoundDisplay(Display):
    """Each round's edge: for each weak learner, a line for the median over voters and a band for the range.

    An edge is a hypothesis's advantage over random guessing on its weighted rows. For
    `optiboost.AdaBoostClassifier` with K classes, it is relative to SAMME's baseline: 1 − error / (1 − 1/K).

    Parameters
    ----------
    edges : dict of str to ndarray of shape (n_voters, n_rounds)
        Keyed by learner name. Rounds after a voter has stopped are NaN.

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
    >>> model = AdaBoostClassifier(n_estimators=1).fit([[0], [1], [2], [3]], [0, 1, 0, 1])
    >>> EdgesByRoundDisplay.from_estimator(model).edges
    {'trees of depth 1': array([[0.5]])}
    """

    def __init__(self, edges: dict[str, np.ndarray]) -> None:
        self.edges = edges

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, *, ax: Axes | None = None, **style: Any) -> Self:
        """Draw the edges that a model recorded in training.

        Parameters
        ----------
        estimator : fitted optiboost classifier
            The model to draw.
        ax : matplotlib.axes.Axes or None, default=None
            The axes to plot on. None creates a new figure.
        **style
            Passed to the lines.

        Returns
        -------
        EdgesByRoundDisplay
        """
        return cls.of(estimator._model).plot(ax, **style)

    @classmethod
    def of(cls, fitted: FittedModel) -> Self:
        """Collect the edges, without drawing.

        Parameters
        ----------
        fitted : FittedModel
            The model's data.

        Returns
        -------
        EdgesByRoundDisplay
        """
        random_guess_error = fitted.ensemble.random_guess_error
        edges = {}
        title_counts: Counter[str] = Counter()
        for learner in fitted.ensemble.boosted_learners:
            if not (learner.voters.components and learner.histories):
                continue
            title = _format_learner_title(learner.voters)
            title_counts[title] += 1
            if title_counts[title] > 1:
                title += f" ({title_counts[title]})"
            edges[title] = _compute_voter_edges(list(learner.histories), random_guess_error)
        return cls(edges)

    def _draw(self, ax: Axes, **style: Any) -> None:
        self.lines_ = []
        for title, edges in self.edges.items():
            rounds = np.arange(1, edges.shape[1] + 1)
            minimum, median, maximum = np.nanquantile(edges, [0, 0.5, 1], axis=0)
            marker = "o" if len(rounds) <= _MAX_ROUNDS_WITH_MARKERS else ""
            default_style: dict[str, Any] = {"label": escape_label(title), "marker": marker}
            (line,) = ax.plot(rounds, median, **(default_style | style))
            draw_band = ax.fill_between if len(rounds) > 1 else ax.vlines
            draw_band(rounds, minimum, maximum, color=line.get_color(), alpha=0.25)
            self.lines_.append(line)
        ax.axhline(0, **REFERENCE_LINE)
        configure_round_axis(ax, max((edges.shape[1] for edges in self.edges.values()), default=1))
        ax.set(ylabel="Edge")
        if len(self.lines_) > 1:
            ax.legend()
