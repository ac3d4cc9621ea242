"""The report's plots, with their captions."""

import base64
import io
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from optiboost import plots
from optiboost.data.table import Table
from optiboost.evaluation.curves import CalibrationCurve, ThresholdCurve
from optiboost.model.explain import explain_model
from optiboost.model.fitted import FittedModel
from optiboost.plots.curves import PrecisionRecallDisplay, RocDisplay
from optiboost.plots.display import Display
from optiboost.plots.margins_by_round import compute_margins_by_round
from optiboost.reporting.formatting import format_confidence, quote_name
from optiboost.reporting.labelling_progress import LabellingProgress

_MIN_EXPLAINED_ROWS = 16
_MAX_EXPLAINED_ROWS = 128
_MAX_EXPLAINED_VALUES = 2**20  # rows × columns × classes
_MAX_PLOTTED_FEATURES = 15
_N_PLOTTED_ROUNDS = 12
_FIGURE_SIZE = (5.6, 4)
_STYLE: Any = {
    "svg.fonttype": "none",  # The browser renders the text, since it has fonts for every script.
    "svg.hashsalt": "optiboost",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


@dataclass(frozen=True)
class Chart:
    """A rendered plot with its title and caption.

    Attributes
    ----------
    title, caption : str
    image : str
        An SVG data URI for an <img> element, in which browsers run no scripts.
    """

    title: str
    caption: str
    image: str


@dataclass(frozen=True)
class SampledRows:
    """A shuffled sample of labelled rows, small enough for SHAP values and per-round margins.

    Attributes
    ----------
    table : Table
    y_true : ndarray of int
        Indices into the model's `classes`.
    """

    table: Table
    y_true: np.ndarray


def render_chart(title: str, caption: str, display: Display) -> Chart:
    """Draw `display` as an SVG image."""
    import matplotlib.style  # An optional dependency.
    from matplotlib.figure import Figure

    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(_FIGURE_SIZE, layout="constrained")
        display.plot(figure.subplots())
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return Chart(title, caption, "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode())


def render_curve_charts(curves: dict[str, ThresholdCurve], positive: str | None) -> list[Chart]:
    """Render the ROC and precision-recall curves. The list is empty if the rows have only one class."""
    if not curves:
        return []
    roc_caption = "Nearer the top left is better. The dashed line is a random ranking."
    precision_caption = "Finding more rows brings more false positives. Nearer the top right is better."
    if positive is None:
        roc_caption = f"Each curve is one class against the rest; the legend starts with the weakest. {roc_caption}"
    else:
        curves = {positive: curves[positive]}
        roc_caption = f"Each point is one threshold for flagging rows as {quote_name(positive)}. {roc_caption}"
        precision_caption += " The dashed line is a random ranking."
    return [
        render_chart("ROC curve", roc_caption, RocDisplay(curves)),
        render_chart("Precision and recall", precision_caption, PrecisionRecallDisplay(curves)),
    ]


def render_calibration_chart(curve: CalibrationCurve, positive: str | None, is_weighted: bool) -> Chart:
    """Plot observed frequency against predicted probability."""
    caption = "On the dashed line, predicted probabilities equal observed frequencies. Bars are 95% intervals."
    if is_weighted:
        caption += " Class weights move the probabilities off that line on purpose."
    return render_chart("Calibration", caption, plots.CalibrationDisplay(*curve, positive))


def render_importance_chart(fitted: FittedModel, sample: SampledRows | None, n_jobs: int | None) -> Chart:
    """Plot the most important features, by the SHAP values of `sample` or else by the stored importances."""
    if sample is None:
        importances = fitted.importances
        caption = "How much the model relies on each column, by its feature importances."
    else:
        max_rows = _MAX_EXPLAINED_VALUES // (fitted.encoder.n_columns * len(fitted.classes))
        table = sample.table.select_rows(slice(np.clip(max_rows, _MIN_EXPLAINED_ROWS, _MAX_EXPLAINED_ROWS)))
        importances = explain_model(fitted, table, n_permutations=4, n_jobs=n_jobs).importances
        caption = f"How far each column moves the score: its fraction of the absolute SHAP values of {len(table)} rows."
    display = plots.ImportanceDisplay(importances, fitted.encoder.names, _MAX_PLOTTED_FEATURES)
    return render_chart("Feature importances", f"{caption} This does not show cause and effect.", display)


def render_labelling_chart(progress: LabellingProgress) -> Chart:
    """Plot the error and its bound against the number of labels."""
    caption = (
        f"The validation rows are drawn at random. The band is their {format_confidence(progress.delta)} interval."
    )
    return render_chart("Error by number of labels", caption, progress)


def render_boosting_charts(fitted: FittedModel, sample: SampledRows | None, n_jobs: int | None) -> list[Chart]:
    """Plot the edges and, if `sample` is provided, the margins."""
    edges_chart = render_chart(
        "Edges by round",
        "Each hypothesis's lead over chance on its weighted rows: the median voter, and the range.",
        plots.EdgesByRoundDisplay.of(fitted),
    )
    if sample is None:
        return [edges_chart]
    rounds, margins = compute_margins_by_round(
        fitted.ensemble.voters, sample.table, sample.y_true, _N_PLOTTED_ROUNDS, n_jobs
    )
    distribution_chart = render_chart(
        "Margin distribution",
        f"The true class's lead in the voters' mean score, on {len(sample.y_true):,} rows. Further right is better.",
        plots.MarginDisplay(margins[-1]),
    )
    by_round_chart = render_chart(
        "Margins by round",
        "The same margins, had every voter stopped early.",
        plots.MarginsByRoundDisplay.of(rounds, margins),
    )
    return [edges_chart, distribution_chart, by_round_chart]
