"""The HTML report of a review."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from optiboost import __version__
from optiboost.labelling.review_project.summary import ReviewSummary
from optiboost.plots.display import REFERENCE_LINE, Display, escape_label, format_as_percent
from optiboost.reporting import review_summary
from optiboost.reporting.charts import render_chart
from optiboost.reporting.formatting import format_confidence
from optiboost.reporting.page import load_template
from optiboost.runtime.printable import to_printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PLOTTED_CLASSES = 15
_SOURCE_TITLES = {"person": "Manual", "suggestion": "Suggestion", "model": "Model", "none": "No label"}


@dataclass
class _BoundDisplay(Display):
    summary: ReviewSummary

    def _draw(self, ax: Axes, **style: Any) -> None:
        progress, forecast = self.summary.progress, self.summary.forecast
        label_counts, bounds = [entry.label_count for entry in progress], [entry.bound for entry in progress]
        ax.plot(label_counts, bounds, marker=".", label="proven bound", clip_on=False, **style)
        ax.axhline(forecast.level, label="target", **REFERENCE_LINE)
        if forecast.is_recall or not forecast.level:
            ax.set_ylim(0, 1)
        else:  # The bound starts at 100%, far above a typical target.
            ax.set_yscale("symlog", linthresh=forecast.level, linscale=0.3)
            ticks = [tick for tick in (0.001, 0.01, 0.1, 0.3, 1) if tick > 1.4 * forecast.level]
            ax.set(ylim=(0, 1), yticks=[0, forecast.level, *ticks])
        format_as_percent(ax.yaxis)
        _configure_label_axis(ax, "Minimum recall" if forecast.is_recall else "Maximum error rate")
        ax.legend()


@dataclass
class _FoundDisplay(Display):
    summary: ReviewSummary

    def _draw(self, ax: Axes, **style: Any) -> None:
        progress = self.summary.progress
        ax.plot([entry.label_count for entry in progress], [entry.found_count for entry in progress], ".-", **style)
        ax.set_ylim(0, None)
        ax.locator_params(axis="y", integer=True)
        _configure_label_axis(ax, f"Rows of {escape_label(self.summary.positive_class)}")


@dataclass
class _ClassCountDisplay(Display):
    summary: ReviewSummary

    def _draw(self, ax: Axes, **style: Any) -> None:
        items = sorted(self.summary.class_counts.items(), key=lambda item: item[1].estimate)[-_MAX_PLOTTED_CLASSES:]
        indices = range(len(items))
        ax.barh(indices, [count.estimate for _, count in items], alpha=0.5, **style)
        ax.hlines(indices, [count.low for _, count in items], [count.high for _, count in items], color="black")
        ax.set_yticks(indices, [escape_label(label, 28) for label, _ in items])
        ax.set_xlabel("Rows")


def _configure_label_axis(ax: Axes, y_title: str) -> None:
    ax.set(xlabel="Manual labels", ylabel=y_title, xlim=(0, None))
    ax.locator_params(axis="x", integer=True)


def render_review_report(summary: ReviewSummary, title: str) -> str:
    """Render one self-contained page without scripts or network requests."""
    confidence = format_confidence(summary.certificate.delta)
    caption = f"With probability at least {confidence}, all points hold at once. Random samples tighten the bound."
    charts = [render_chart("Bound by number of labels", caption, _BoundDisplay(summary))]
    if summary.min_recall is not None:
        caption = "The likeliest positives are labelled first. The random draws that prove the bound follow."
        charts.append(render_chart("Positives found", caption, _FoundDisplay(summary)))
    elif summary.class_counts:
        caption = f"Bars are estimates, and lines are {confidence} intervals."
        charts.append(render_chart("Largest classes", caption, _ClassCountDisplay(summary)))
    sources = [f"{_SOURCE_TITLES[name]} {count:,}" for name, count in summary.source_counts.items() if count]
    status_rows = [row for row in review_summary.format_status_rows(summary) if row[0] not in ("Bound", "")]
    return load_template("review_page.html").render(
        name=to_printable(title),
        bound=review_summary.format_bound(summary),
        is_complete=summary.is_complete,
        status_rows=[*status_rows, ["Label sources", "; ".join(sources)]],
        charts=charts,
        class_rows=review_summary.format_class_counts(summary),
        confidence=confidence,
        methods=review_summary.format_methods(summary),
        version=__version__,
    )
